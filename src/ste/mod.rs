//! Scale-time equalization: smoothing histograms over time, and the priors that follow from it.

mod curves;
mod histogram;
mod jitter;
mod scale;
mod singular;
mod steadier;

use histogram::{Histogram, Quantiles, SLICES, illumination};
pub use jitter::Flicker;
use ndarray::Array3;
pub use singular::LONGEST_RUN;
pub use steadier::Steadier;

use crate::{
    correction::Correction,
    frame::{Matrix, Thumbnail},
    simd::vectorized,
};

/// How many pictures on each side bear on a picture's jitter and on whether it is singular.
const RADIUS: usize = 4;
/// Eq. 6's thresholds of darkness and of exposure.
const EXPOSED: std::ops::RangeInclusive<f32> = 0.03..=0.97;

/// The distributions of R, G, B and illumination.
type Distributions = [Quantiles; 4];
const ILLUMINATION: usize = 3;

/// What STE knows of one picture. The verdicts may change until [`RADIUS`] more have come.
pub struct Tones {
    distributions: Distributions,
    /// The RMS size of the abrupt part of the change from the picture before.
    pub jitter: f32,
    pub divergence: f32,
    pub singular: bool,
}

impl Tones {
    pub fn new(thumbnail: &Thumbnail) -> Self {
        let mut bins = [0; 4].map(|_| vec![0; thumbnail.channel(0).len()]);
        let [reds, greens, blues, values] = &mut bins;
        let places = reds.iter_mut().zip(greens).zip(blues).zip(values);
        vectorized!(_ => for ((((red, green), blue), value), colour) in places.zip(thumbnail.colours()) {
            let rgb = thumbnail.matrix.rgb(colour);
            (*red, *green, *blue) = (Histogram::bin(rgb[0]), Histogram::bin(rgb[1]), Histogram::bin(rgb[2]));
            *value = Histogram::bin(illumination(rgb));
        });
        let distributions = Histogram::of_each(bins.each_ref().map(Vec::as_slice)).each_ref().map(Histogram::quantiles);
        Self { distributions, jitter: 0.0, divergence: 0.0, singular: false }
    }
}

/// Brings the verdicts on the last `changed` pictures of a shot, and on those near them, up to date.
pub fn review(shot: &mut [Tones], changed: usize) {
    let open = shot.len().saturating_sub(changed + RADIUS)..shot.len();
    for at in open.clone() {
        shot[at].jitter = jitter::measure(shot, at);
        shot[at].divergence = singular::divergence(shot, at);
    }
    for at in open {
        shot[at].singular = singular::is_singular(shot, at);
    }
}

/// One picture's distributions, and what they would be without flicker.
pub struct Equalization {
    own: Distributions,
    target: Distributions,
    pub flicker: Flicker,
}

impl Equalization {
    pub fn new(shot: &[Tones], at: usize) -> Self {
        let flicker = Flicker::estimate(shot, at);
        Self { own: shot[at].distributions, target: scale::target(shot, at, flicker), flicker }
    }

    pub fn correction(&self, matrix: &Matrix) -> Correction {
        curves::correction(
            [0, 1, 2].map(|channel| curves::Curve::fit(&self.own[channel], &self.target[channel])),
            matrix,
        )
    }

    /// The filtered illumination map, and Eq. 6's exposure mask.
    pub fn maps(&self, thumbnail: &Thumbnail) -> Array3<f32> {
        let (own, target) = (&self.own[ILLUMINATION], &self.target[ILLUMINATION]);
        let curve: [f32; 256] = std::array::from_fn(|level| own.matched(level as f32 / 255.0, target));
        let (_, rows, columns) = thumbnail.pixels.dim();
        let mut maps = vec![0.0; 2 * rows * columns];
        let (map, mask) = maps.split_at_mut(rows * columns);
        for ((filtered, mask), colour) in map.iter_mut().zip(mask).zip(thumbnail.colours()) {
            let value = illumination(thumbnail.matrix.rgb(colour));
            *filtered = curve[usize::from(Histogram::bin(value) >> 2) % 256];
            *mask = f32::from(badly_exposed(value, *filtered));
        }
        Array3::from_shape_vec((2, rows, columns), maps).expect("the lengths agree")
    }
}

/// Eq. 6, on the input as well as on the filtered map, where a corrected flash no longer looks clipped.
fn badly_exposed(value: f32, filtered: f32) -> bool {
    !(EXPOSED.contains(&value) & EXPOSED.contains(&filtered))
}

/// The pictures of `shot` within `radius` of `at`.
fn around(shot: &[Tones], at: usize, radius: usize) -> std::ops::Range<usize> {
    at.saturating_sub(radius)..shot.len().min(at + radius + 1)
}

fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f32::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The mean level of each quarter of the pixels in R, G and B: what flicker moves, with little of
/// what motion does to a histogram's shape.
fn profile(distributions: &Distributions) -> [f32; 12] {
    let quarter = SLICES / 4;
    std::array::from_fn(|i| distributions[i / 4].0[i % 4 * quarter..][..quarter].iter().sum::<f32>() / quarter as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eq6_masks_both_ends_of_both_maps() {
        let cases = [(0.5, 0.5), (0.03, 0.97), (0.5, 0.02), (0.5, 0.98), (1.0, 0.6), (0.0, 0.2)];
        assert_eq!(
            cases.map(|(value, filtered)| badly_exposed(value, filtered)),
            [false, false, true, true, true, true]
        );
    }
}
