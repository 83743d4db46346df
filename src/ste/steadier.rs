//! Holds overall exposure and colour against swings that are too slow to be told from intended ones.

use ndarray::Axis;

use super::curves::{self, Curve};
use crate::{
    correction::{Correction, cell_terms},
    frame::Thumbnail,
};

/// The logarithm of the largest gain.
const MOST_CHANGE: f32 = 0.7;
/// Keeps the noise of a nearly black picture from being taken for a large swing.
const DARK: f32 = 0.02;

/// For each of R, G and B: the logarithm of the steady level, and its slope. With the slope, it
/// catches up with a sunset.
#[derive(Default)]
pub struct Steadier(Option<[(f32, f32); 3]>);

impl Steadier {
    /// Adds to `correction` what removes swings shorter than `timescale` pictures.
    pub fn steady(&mut self, correction: &Correction, thumbnail: &Thumbnail, timescale: f32) -> Correction {
        let changes = correction.cell_changes(cell_terms(thumbnail).view());
        let mean = |channel| thumbnail.mean(channel) + changes.index_axis(Axis(0), channel).mean().unwrap_or(0.0);
        let levels = thumbnail.matrix.rgb([0, 1, 2].map(mean)).map(|level| (level.max(0.0) + DARK).ln());
        let (tracks, rate) = (self.0.get_or_insert(levels.map(|level| (level, 0.0))), 1.0 / timescale.max(2.0));
        let gains = [0, 1, 2].map(|channel| {
            let (steady, slope) = &mut tracks[channel];
            let miss = levels[channel] - (*steady + *slope);
            *steady += *slope + rate * (2.0 - rate) * miss;
            *slope += rate * rate * miss;
            (*steady - levels[channel]).clamp(-MOST_CHANGE, MOST_CHANGE).exp()
        });
        let further = curves::correction(gains.map(Curve::gain), &thumbnail.matrix);
        correction.mixed(thumbnail.matrix.ycc(gains)[0], &further, 1.0)
    }
}
