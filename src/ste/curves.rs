//! From matched histograms to a correction.

use super::{Quantiles, SLICES};
use crate::{
    correction::{Correction, KNOTS},
    frame::Matrix,
};

/// Where the levels leave it open, a change is taken for gain, rather than for offset or bend.
const RIDGES: [f64; 3] = [1e-5, 1e-3, 1e-4];

/// The change of one channel by level: gain, offset and bend. Matching slice by slice would
/// also copy what motion does to a histogram, and cause banding.
pub struct Curve([f32; 3]);

impl Curve {
    pub fn gain(factor: f32) -> Self {
        Self([factor - 1.0, 0.0, 0.0])
    }

    pub fn fit(own: &Quantiles, target: &Quantiles) -> Self {
        // The normal equations, each followed by its right-hand side.
        let mut system = [[0.0; 4]; 3];
        for (&level, &wanted) in own.0.iter().zip(&target.0) {
            let row = [level, 1.0, level * (1.0 - level), wanted - level].map(f64::from);
            for (i, j) in ndarray::indices((3, 4)) {
                system[i][j] += row[i] * row[j] / SLICES as f64;
            }
        }
        (0..3).for_each(|i| system[i][i] += RIDGES[i]);
        for (pivot, i) in ndarray::indices((3, 3)).into_iter().filter(|(pivot, i)| pivot != i) {
            let (row, factor) = (system[pivot], system[i][pivot] / system[pivot][pivot]);
            system[i].iter_mut().zip(row).for_each(|(value, by)| *value -= factor * by);
        }
        Self([0, 1, 2].map(|i| (system[i][3] / system[i][i]) as f32))
    }

    fn change(&self, level: f32) -> f32 {
        self.0[0] * level + self.0[1] + self.0[2] * level * (1.0 - level)
    }

    fn slope(&self, level: f32) -> f32 {
        (self.0[0] + self.0[2] * (1.0 - 2.0 * level)).max(-1.0)
    }
}

/// The curves of R, G and B, expanded to first order about the greys.
pub fn correction(curves: [Curve; 3], matrix: &Matrix) -> Correction {
    let mut correction = Correction::identity();
    for (factor, knot) in ndarray::indices((3, KNOTS)) {
        let grey = knot as f32 / (KNOTS - 1) as f32;
        let rgb = [0, 1, 2].map(|channel| match factor {
            0 => curves[channel].change(grey),
            _ => curves[channel].slope(grey) * matrix.to_rgb[channel][factor],
        });
        for (output, value) in matrix.ycc(rgb).into_iter().enumerate() {
            correction.0[[output, factor, knot, 0, 0]] = value;
        }
    }
    correction
}
