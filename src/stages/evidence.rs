//! What GFRM and TCM are told about the picture that is leaving. The model card describes each tensor.

use ndarray::{Array2, Array3, Array4, ArrayViewD, Axis, arr1, aview1, concatenate, s};

use crate::{
    correction::{Correction, TERMS, cell_terms},
    frame::{CELL, GRID, Thumbnail, cell_means},
    inference::Port,
    ste::Equalization,
    window::{Anchors, Shot},
};

/// How many pictures on each side the models see.
pub const REACH: usize = 8;
const SLOTS: usize = 2 * REACH + 1;

pub const PORTS: &[Port] = &[
    ("terms", &[TERMS, GRID.0, GRID.1]),
    ("guide", &[8, GRID.0, GRID.1]),
    ("timeline", &[2, SLOTS]),
    ("summary", &[3]),
    ("neighbours", &[SLOTS, 3, GRID.0, GRID.1]),
];

#[derive(Clone)]
pub struct Evidence {
    pub terms: Array3<f32>,
    guide: Array3<f32>,
    neighbours: Array4<f32>,
    timeline: Array2<f32>,
    summary: [f32; 3],
}

impl Evidence {
    pub fn new(shot: &Shot, thumbnail: &Thumbnail, ste: &Equalization, curves: &Correction, anchors: &Anchors) -> Self {
        let terms = cell_terms(thumbnail);
        let guide = concatenate![
            Axis(0),
            curves.cell_changes(terms.view()),
            cell_means(ste.maps(thumbnail).view(), CELL),
            cell_means(thumbnail.pixels.slice(s![3.., .., ..]), CELL),
            anchors.steadiness
        ];
        let (neighbours, timeline) = (Array4::zeros((SLOTS, 3, GRID.0, GRID.1)), Array2::zeros((2, SLOTS)));
        let summary = [ste.flicker.spread, ste.flicker.hold, shot.at as f32];
        let mut evidence = Self { terms, guide, neighbours, timeline, summary };
        evidence.look_around(shot);
        evidence
    }

    /// Takes in the pictures on each side, as `shot` has them now.
    pub fn look_around(&mut self, shot: &Shot) {
        for slot in 0..SLOTS {
            let t = (shot.at + slot).saturating_sub(REACH).min(shot.scenes.len() - 1);
            let present = t + REACH == shot.at + slot;
            self.neighbours.index_axis_mut(Axis(0), slot).assign(&shot.scenes[t].colours);
            self.timeline.column_mut(slot).assign(&arr1(&[present, present && shot.tones[t].singular].map(f32::from)));
        }
    }

    pub fn without_past(&self) -> Self {
        let mut evidence = self.clone();
        evidence.timeline.slice_mut(s![.., ..REACH]).fill(0.0);
        evidence
    }

    /// In the order of [`PORTS`].
    pub fn tensors(&self) -> Vec<ArrayViewD<'_, f32>> {
        vec![
            self.terms.view().into_dyn(),
            self.guide.view().into_dyn(),
            self.timeline.view().into_dyn(),
            aview1(&self.summary).into_dyn(),
            self.neighbours.view().into_dyn(),
        ]
    }
}
