//! Runs the stages that yield a correction, fading each in or out when the mode's limit changes.

use super::{Times, draft::Draft, report::timed};
use crate::{
    Error, Mode, Result,
    correction::Correction,
    frame::Thumbnail,
    stages::{
        Stages,
        evidence::Evidence,
        lfrm::{Damage, Repair},
        raft::{Links, Raft},
    },
    threads,
    window::{Shot, Window},
};

/// Pictures over which a stage fades in or out.
const FADE: u8 = 8;

pub struct Corrector {
    pub stages: Stages,
    pub failure: Option<Error>,
    /// How far GFRM and TCM have faded in, up to [`FADE`].
    fades: [u8; 2],
    limit: Mode,
}

/// The picture that is leaving, and those after it.
pub struct Queue<'a> {
    /// The one that left last.
    pub previous: Option<&'a Thumbnail>,
    pub thumbnails: Vec<&'a Thumbnail>,
    /// From each to the one before it, found when they are first needed.
    pub links: Vec<&'a mut Option<Links>>,
    /// Of the one that is leaving, if it was made early. Afterwards, of the next.
    pub draft: &'a mut Option<Draft>,
}

impl Corrector {
    pub fn new(stages: Stages) -> Self {
        Self { stages, failure: None, fades: [FADE; 2], limit: Mode::Full }
    }

    /// The last stage that is running.
    pub fn mode(&self) -> Mode {
        let limit = match self.fades {
            [0, _] => Mode::Fast,
            [_, 0] => self.limit.clamp(Mode::Global, Mode::Local),
            _ => Mode::Full,
        };
        self.stages.mode().min(limit)
    }

    pub fn correct(&mut self, window: &Window, queue: &mut Queue, limit: Mode, times: &mut Times) -> Correction {
        self.limit = limit;
        for (fade, mode) in self.fades.iter_mut().zip([Mode::Global, Mode::Full]) {
            *fade = if limit >= mode { FADE.min(*fade + 1) } else { fade.saturating_sub(1) };
        }
        let mode = self.mode();
        let shot = &window.shot();
        let Draft { curves: mut correction, anchors, refined } =
            queue.draft.take().unwrap_or_else(|| self.draft(shot, queue, times));
        let refined = settle(&mut self.stages.gfrm, refined, &mut self.failure);

        if let Some(tcm) = self.stages.tcm.as_mut().filter(|_| shot.at == 0 || mode < Mode::Full) {
            tcm.forget();
        }
        if let Some((prior, mut evidence)) = refined {
            // A draft that was made early has not seen the newest picture.
            evidence.look_around(shot);
            // A shot's first picture waits for its turn, so that it fares the same after a cut as at the start.
            let next = window.next_shot().filter(|next| next.at > 0);
            let last = self.finish(&evidence, &prior, next, queue, times);
            correction = faded(correction, prior, self.fades[0]);
            if let Some(last) = last {
                correction = faded(correction, last, self.fades[1]);
            }
        }
        timed(&mut times.ste, || {
            correction.simplify(&shot.scenes[shot.at].colours);
            anchors.pin(&mut correction, &shot.scenes[shot.at]);
        });
        correction
    }

    /// Drafts the picture that is leaving, while RAFT finds the links that TCM will need.
    fn draft(&mut self, shot: &Shot, queue: &mut Queue, times: &mut Times) -> Draft {
        let (mode, thumbnail) = (self.mode(), queue.thumbnails[0]);
        let Stages { gfrm, raft, .. } = &mut self.stages;
        let (gfrm, draft_times) = (gfrm.as_mut().filter(|_| mode >= Mode::Global), [&mut times.ste, &mut times.gfrm]);
        let (linked, draft) = threads::join(
            || raft.as_mut().filter(|_| mode == Mode::Full).map(|raft| timed(&mut times.raft, || queue.link(raft))),
            || Draft::new(shot, thumbnail, gfrm, draft_times),
        );
        settle(raft, linked, &mut self.failure);
        draft
    }

    /// TCM's correction. Where the look-ahead allows, the `next` picture gets its draft and its last link meanwhile.
    fn finish(
        &mut self,
        evidence: &Evidence,
        prior: &Correction,
        next: Option<Shot>,
        queue: &mut Queue,
        times: &mut Times,
    ) -> Option<Correction> {
        let (Mode::Full, Stages { gfrm, raft: Some(raft), tcm: Some(tcm), .. }) = (self.mode(), &mut self.stages)
        else {
            return None;
        };
        let (Queue { thumbnails, links, draft, .. }, mut last, mut linked) = (queue, None, None);
        let (used, unused) = links.split_at_mut(thumbnails.len().min(Links::MOST_USED));
        let arrivals = used.iter().map(|links| links.as_ref());
        let mut correct = || last = Some(timed(&mut times.tcm, || tcm.correct(evidence, prior, arrivals.clone())));
        if let (Some(next), [slot, ..], [earlier, later, ..]) = (next, unused, &thumbnails[used.len() - 1..]) {
            let mut link = || raft.link(earlier, later).map(|links| **slot = Some(links));
            let mut draft_next = || Draft::new(&next, thumbnails[1], gfrm.as_mut(), [&mut times.ste, &mut times.gfrm]);
            let mut link = || linked = Some(timed(&mut times.raft, &mut link));
            threads::share([&mut correct, &mut link, &mut || **draft = Some(draft_next())]);
        } else {
            correct();
        }
        settle(&mut self.stages.raft, linked, &mut self.failure);
        settle(&mut self.stages.tcm, last, &mut self.failure)
    }

    pub fn repair(&mut self, damage: &Damage, strength: f32) -> Option<Repair> {
        let Stages { lfrm, raft, .. } = &mut self.stages;
        let repair = lfrm.as_mut().zip(raft.as_mut()).map(|(lfrm, raft)| lfrm.plan(damage, raft, strength));
        settle(lfrm, repair, &mut self.failure)
    }

    pub fn recycle(&mut self, repair: Repair) {
        if let Some(lfrm) = &mut self.stages.lfrm {
            lfrm.spare = Some(repair);
        }
    }
}

impl Queue<'_> {
    fn link(&mut self, raft: &mut Raft) -> Result<()> {
        let earlier = [self.previous].into_iter().chain(self.thumbnails.iter().copied().map(Some));
        for ((earlier, later), links) in earlier.zip(&self.thumbnails).zip(&mut self.links).take(Links::MOST_USED) {
            if let (Some(earlier), None) = (earlier, &links) {
                **links = Some(raft.link(earlier, later)?);
            }
        }
        Ok(())
    }
}

/// What `stage` gave, if it ran. One that failed is given up.
fn settle<S, T>(stage: &mut Option<S>, outcome: Option<Result<T>>, failure: &mut Option<Error>) -> Option<T> {
    let give_up = |error| {
        *stage = None;
        failure.get_or_insert(error);
    };
    outcome?.map_err(give_up).ok()
}

fn faded(from: Correction, to: Correction, fade: u8) -> Correction {
    let share = f32::from(fade) / f32::from(FADE);
    if fade == FADE { to } else { from.mixed(1.0 - share, &to, share) }
}
