//! The pictures that are held. Each is measured when it arrives and corrected when it leaves, so
//! the stages' delays do not add up. A picture is a progressive frame or a field.

use std::{collections::VecDeque, sync::Arc};

use super::{
    Report, Times,
    corrector::{Corrector, Queue},
    draft::Draft,
    preview,
    report::timed,
};
use crate::{
    Controls, Frame, Mode, Picture, PlaneMut, Preview, Result,
    correction::{Correction, Effect, UNSEEN},
    frame::{Canvas, Part, THUMBNAIL, Thumbnail, View},
    stages::{
        lfrm::{Damage, Source},
        raft::Links,
    },
    ste::{Equalization, LONGEST_RUN, Steadier},
    window::{Anchors, Shot, Window},
};

/// Telecine and transfers of silent film show a picture at most this many more times.
const MOST_REPEATS: usize = 3;

#[derive(Default)]
pub struct Schedule {
    window: Window,
    held: VecDeque<Held>,
    /// Of the first picture that is held.
    draft: Option<Draft>,
    previous: Option<Previous>,
    last_good: Option<Departed>,
    steadier: Steadier,
}

struct Held {
    frame: Arc<dyn Picture>,
    part: Part,
    ends_frame: bool,
    thumbnail: Arc<Thumbnail>,
    /// To the picture before.
    links: Option<Links>,
}

/// The picture that left last.
struct Previous {
    thumbnail: Arc<Thumbnail>,
    correction: Arc<Correction>,
    repeats: usize,
}

/// A picture that has left, kept to repair the next.
struct Departed {
    picture: Held,
    correction: Arc<Correction>,
    distance: usize,
}

impl Schedule {
    pub fn frames(&self) -> usize {
        self.held.iter().filter(|held| held.ends_frame).count()
    }

    pub fn release(&mut self) {
        self.last_good = None;
    }

    pub fn push(&mut self, frame: Arc<dyn Picture>) -> Result<()> {
        let parts = Part::all(&frame.format());
        for &part in parts {
            let thumbnail = Arc::new(Thumbnail::new(&View::new(&*frame, part)?, THUMBNAIL));
            self.window.push(&thumbnail);
            let ends_frame = parts.last() == Some(&part);
            self.held.push_back(Held { frame: frame.clone(), part, ends_frame, thumbnail, links: None });
        }
        Ok(())
    }

    pub fn pull(
        &mut self,
        corrector: &mut Corrector,
        planes: &mut [PlaneMut],
        controls: &Controls,
        times: &mut Times,
    ) -> Result<Option<Report>> {
        let Some(format) = self.held.front().map(|held| held.frame.format()) else { return Ok(None) };
        let mut reports = Vec::new();
        for &part in Part::all(&format) {
            reports.push(self.pull_picture(corrector, Canvas::new(format, planes, part)?, controls, times)?);
        }
        Ok(reports.into_iter().reduce(Report::merged))
    }

    fn pull_picture(
        &mut self,
        corrector: &mut Corrector,
        canvas: Canvas,
        controls: &Controls,
        times: &mut Times,
    ) -> Result<Report> {
        let (correction, repeats) = self.find_correction(corrector, controls, times);
        let (shot, held) = (self.window.shot(), self.held.make_contiguous());
        let (current, tones, strength) = (&held[0], &shot.tones[shot.at], controls.strength);
        let effect = Effect::new(&correction, &shot.scenes[shot.at].colours);
        let kept = controls.keep_flashes && tones.singular && effect.mean < 0.0;
        // Deep formats would show what is only the models' noise.
        let strength = if kept || effect.largest < UNSEEN { 0.0 } else { strength };

        let mut repair = None;
        if tones.singular && strength > 0.0 && corrector.mode() >= Mode::Local {
            let before = self.last_good.as_ref().filter(|good| good.distance <= shot.at.min(LONGEST_RUN));
            let before = before.map(|good| good.picture.source(&good.correction, good.distance)).transpose()?;
            let next = next_good(&shot, &current.thumbnail);
            let after =
                next.as_ref().map(|(distance, curves)| held[*distance].source(curves, *distance)).transpose()?;
            let damage = Damage::assess(current.source(&correction, 0)?, [before, after]);
            repair = timed(&mut times.lfrm, || corrector.repair(&damage?, strength));
        }
        let input = View::new(&*current.frame, current.part)?;
        let mut draw = |canvas: Canvas| match &repair {
            Some(repair) => timed(&mut times.lfrm, || repair.apply(canvas)),
            None => timed(&mut times.apply, || correction.apply(strength, &input, canvas)),
        };
        match controls.preview {
            Preview::Output => draw(canvas),
            other => {
                preview::draw(other, &input, &Frame::drawn(&input, None, draw)?.view(), &current.thumbnail, canvas)
            }
        }

        let brightness = shot.scenes[shot.at].brightness;
        let report = Report {
            cut: shot.scenes[shot.at].cut,
            singular: tones.singular,
            repaired: repair.is_some(),
            divergence: tones.divergence,
            flicker: effect.rms,
            clipped: current.thumbnail.mean(3),
            brightness: (brightness, brightness + if kept { 0.0 } else { effect.mean }),
            mode: corrector.mode(),
        };
        repair.into_iter().for_each(|repair| corrector.recycle(repair));
        self.advance(correction, repeats, &report);
        Ok(report)
    }

    /// The correction of the picture that is leaving, and how many times it has been used before.
    fn find_correction(
        &mut self,
        corrector: &mut Corrector,
        controls: &Controls,
        times: &mut Times,
    ) -> (Arc<Correction>, usize) {
        let (shot, per_frame) = (self.window.shot(), if self.held[0].part == Part::Whole { 1.0 } else { 2.0 });
        let (links, thumbnails) = self.held.iter_mut().map(|held| (&mut held.links, &*held.thumbnail)).unzip();
        let previous = self.previous.as_ref().map(|last| &*last.thumbnail);
        let mut queue = Queue { previous, thumbnails, links, draft: &mut self.draft };
        let mut correction = corrector.correct(&self.window, &mut queue, controls.limit, times);
        if shot.at == 0 || controls.timescale == 0 {
            self.steadier = Steadier::default();
        }
        if controls.timescale > 0 {
            correction = self.steadier.steady(&correction, queue.thumbnails[0], per_frame * controls.timescale as f32);
        }
        match &self.previous {
            Some(last) if shot.repeats() && last.repeats < MOST_REPEATS => (last.correction.clone(), last.repeats + 1),
            _ => (Arc::new(correction), 0),
        }
    }

    fn advance(&mut self, correction: Arc<Correction>, repeats: usize, report: &Report) {
        self.window.advance();
        let picture = self.held.pop_front().expect("a picture has just left");
        self.previous =
            Some(Previous { thumbnail: picture.thumbnail.clone(), correction: correction.clone(), repeats });
        match &mut self.last_good {
            Some(good) if report.singular => good.distance += 1,
            last_good => {
                let useful = !report.singular && report.mode >= Mode::Local;
                *last_good = useful.then_some(Departed { picture, correction, distance: 1 });
            }
        }
    }
}

impl Held {
    fn source<'a>(&'a self, correction: &'a Correction, distance: usize) -> Result<Source<'a>> {
        Ok(Source { view: View::new(&*self.frame, self.part)?, thumbnail: &self.thumbnail, correction, distance })
    }
}

/// How far it is to the next picture that is not singular, and STE's correction of that.
fn next_good(shot: &Shot, thumbnail: &Thumbnail) -> Option<(usize, Correction)> {
    let distance = shot.tones[shot.at..].iter().take(LONGEST_RUN + 1).position(|tones| !tones.singular)?;
    let next = Shot { at: shot.at + distance, ..*shot };
    let mut curves = Equalization::new(next.tones, next.at).correction(&thumbnail.matrix);
    Anchors::new(&next).pin(&mut curves, &next.scenes[next.at]);
    Some((distance, curves))
}
