//! The local flicker removal module: gives the clipped parts of a singular picture the texture of
//! its neighbours. It is the only stage that moves pixels.

use ndarray::{ArrayD, Axis, Zip, aview1, s, stack};

use super::{
    blend::{self, FINE, Guard, Warpable},
    raft::{LINK_CHANNELS, Raft},
};
use crate::{
    Frame, Result, Settings,
    correction::Correction,
    frame::{Canvas, GRID, Thumbnail, View},
    inference::{Interface, Model},
    threads,
};

const PICTURE: &[usize] = &[3, FINE.0, FINE.1];
/// A picture is repaired if this share of it is clipped where a neighbour is not.
const LEAST_LOSS: f32 = 0.01;

static INTERFACE: Interface = Interface {
    file: "fusion.onnx",
    built_in: include_bytes!("../../models/fusion.onnx"),
    inputs: &[&[
        ("before", PICTURE),
        ("current", PICTURE),
        ("after", PICTURE),
        ("clipped", &[1, FINE.0, FINE.1]),
        ("links", &[2, LINK_CHANNELS, GRID.0, GRID.1]),
        ("timing", &[3]),
    ]],
    outputs: &[blend::MAPS],
};

/// A picture that takes part in a repair.
pub struct Source<'a> {
    pub view: View<'a>,
    pub thumbnail: &'a Thumbnail,
    pub correction: &'a Correction,
    /// In pictures, from the one that is repaired.
    pub distance: usize,
}

/// A singular picture, and the nearest good ones before and after it.
pub struct Damage<'a> {
    current: Source<'a>,
    neighbours: [Option<Source<'a>>; 2],
}

impl<'a> Damage<'a> {
    /// `None` if there is nothing that the neighbours could give.
    pub fn assess(current: Source<'a>, neighbours: [Option<Source<'a>>; 2]) -> Option<Self> {
        let format = current.view.format;
        let neighbours = neighbours.map(|source| source.filter(|source| source.view.format == format));
        let loss = |neighbour: &Source| {
            let (own, other) = (aview1(current.thumbnail.channel(3)), aview1(neighbour.thumbnail.channel(3)));
            Zip::from(own).and(other).fold(0.0, |sum, own, other| sum + (own - other).max(0.0)) / own.len() as f32
        };
        let worthwhile = neighbours.iter().flatten().any(|neighbour| loss(neighbour) > LEAST_LOSS);
        worthwhile.then_some(Self { current, neighbours })
    }
}

pub struct Lfrm {
    model: Model,
    /// The last one, whose memory the next takes over.
    pub spare: Option<Repair>,
}

impl Lfrm {
    pub fn load(settings: &Settings) -> Result<Self> {
        Ok(Self { model: Model::load(&INTERFACE, settings)?, spare: None })
    }

    pub fn plan(&mut self, damage: &Damage, raft: &mut Raft, strength: f32) -> Result<Repair> {
        // The picture stands in for a missing neighbour, which the model then gives no weight.
        let current = &damage.current;
        let [before, after] = damage.neighbours.each_ref().map(|source| source.as_ref().unwrap_or(current));
        let [has_before, has_after] = damage.neighbours.each_ref().map(|source| f32::from(source.is_some()));
        let timing = [before.distance as f32 / (before.distance + after.distance) as f32, has_before, has_after];

        let ([a, b, c], mut neighbours) =
            self.spare.take().map_or_else(Default::default, |spare| (spare.frames.map(Some), spare.neighbours));
        let corrected = |source: &Source, spare| {
            Frame::drawn(&source.view, spare, |canvas| source.correction.apply(strength, &source.view, canvas))
        };
        let frames = [corrected(before, a)?, corrected(current, b)?, corrected(after, c)?];
        let links = raft.link(before.thumbnail, after.thumbnail)?;
        let fine = frames.each_ref().map(|frame| Thumbnail::new(&frame.view(), FINE));
        let given = Thumbnail::new(&current.view, FINE);
        let links = stack![Axis(0), links.backward, links.forward];

        let mut inputs: Vec<_> = fine.iter().map(|picture| picture.pixels.slice(s![..3, .., ..]).into_dyn()).collect();
        inputs.extend([given.pixels.slice(s![3.., .., ..]).into_dyn(), links.view(), aview1(&timing).into_dyn()]);
        let load = || neighbours.iter_mut().zip([0, 2]).for_each(|(picture, i)| picture.load(&frames[i].view()));
        let [maps] = threads::join(|| self.model.run(&inputs), load).0?;
        Ok(Repair { frames, neighbours, maps, strength })
    }
}

/// The corrected pictures before, now and after, and how they are to be blended.
pub struct Repair {
    frames: [Frame; 3],
    neighbours: [Warpable; 2],
    maps: ArrayD<f32>,
    strength: f32,
}

impl Repair {
    pub fn apply(&self, canvas: Canvas) {
        blend::blend(
            &self.frames[1].view(),
            self.neighbours.each_ref(),
            &self.maps,
            self.strength,
            Guard::Samples,
            canvas,
        );
    }
}
