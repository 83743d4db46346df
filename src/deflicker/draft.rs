//! A picture's correction as far as STE and GFRM take it.

use std::time::Duration;

use super::report::timed;
use crate::{
    Result,
    correction::Correction,
    frame::Thumbnail,
    stages::{evidence::Evidence, gfrm::Gfrm},
    ste::Equalization,
    window::{Anchors, Shot},
};

pub struct Draft {
    pub curves: Correction,
    pub anchors: Anchors,
    /// GFRM's correction, and what it was told.
    pub refined: Option<Result<(Correction, Evidence)>>,
}

impl Draft {
    pub fn new(
        shot: &Shot,
        thumbnail: &Thumbnail,
        gfrm: Option<&mut Gfrm>,
        [ste_time, gfrm_time]: [&mut Duration; 2],
    ) -> Self {
        let (ste, curves, anchors) = timed(ste_time, || {
            let ste = Equalization::new(shot.tones, shot.at);
            let curves = ste.correction(&thumbnail.matrix);
            (ste, curves, Anchors::new(shot))
        });
        let refined = gfrm.map(|gfrm| {
            timed(gfrm_time, || {
                let evidence = Evidence::new(shot, thumbnail, &ste, &curves, &anchors);
                Ok((gfrm.correct(&evidence)?, evidence))
            })
        });
        Self { curves, anchors, refined }
    }
}
