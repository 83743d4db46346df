//! Whether two pictures show the same scene, judged by texture that flicker leaves alone.

use ndarray::s;

use crate::{
    frame::{THUMBNAIL, Thumbnail, cell_means},
    simd::vectorized,
};

const ROWS: usize = THUMBNAIL.0 / 2;
const COLUMNS: usize = THUMBNAIL.1 / 2;
/// Rows and columns of a block, which is searched for on its own.
const BLOCK: (usize, usize) = (12, 16);
/// How far a block is searched for, down and across.
const REACH: (usize, usize) = (5, 14);
const STRIDE: usize = COLUMNS + 2 * REACH.1;
/// A block with less than this energy is blank.
const LEAST_ENERGY: f32 = 0.04 * (BLOCK.0 * BLOCK.1) as f32;
/// A block that matches this well where it is, is not searched for.
const GOOD_MATCH: f32 = 0.6;

/// The mixed derivative of luma, which is blind to bands and bars in either direction, with its
/// contrast levelled and a margin of zeros.
pub struct Sketch(Vec<f32>);

impl Sketch {
    pub fn new(thumbnail: &Thumbnail) -> Self {
        let luma = cell_means(thumbnail.pixels.slice(s![..1, .., ..]), 2);
        let luma = luma.as_slice().expect("a new array is contiguous");
        let knee = 0.002 + 0.015 * luma.iter().sum::<f32>() / luma.len() as f32;
        let mut sketch = vec![0.0; (ROWS + 2 * REACH.0) * STRIDE];
        for y in 1..ROWS - 1 {
            let rows = luma[(y - 1) * COLUMNS..][..COLUMNS].windows(3).zip(luma[(y + 1) * COLUMNS..].windows(3));
            for (value, (above, below)) in sketch[(y + REACH.0) * STRIDE + REACH.1 + 1..].iter_mut().zip(rows) {
                let twist = below[2] - below[0] - above[2] + above[0];
                *value = twist / (twist.abs() + knee);
            }
        }
        Self(sketch)
    }

    /// The mean correlation of the blocks with their best matches: about 0.25 for unrelated pictures.
    pub fn likeness(&self, other: &Self) -> f32 {
        let (mut sum, mut compared, mut one_sided) = (0.0, 0, 0);
        for (y, x) in ndarray::indices((ROWS / BLOCK.0, COLUMNS / BLOCK.1)) {
            let corner = y * BLOCK.0 * STRIDE + x * BLOCK.1;
            let home = corner + REACH.0 * STRIDE + REACH.1;
            let (block, energy) = (&self.0[home..], vectorized!(_ => dot(&self.0[home..], &self.0[home..])));
            let other_energy = vectorized!(_ => dot(&other.0[home..], &other.0[home..]));
            if energy.min(other_energy) < LEAST_ENERGY {
                one_sided += usize::from(energy.max(other_energy) > 3.0 * LEAST_ENERGY);
                continue;
            }
            let correlation = |start: usize| {
                let found = &other.0[start..];
                vectorized!(_ => dot(block, found) / (energy * dot(found, found).max(LEAST_ENERGY)).sqrt())
            };
            let mut best = correlation(home);
            if best < GOOD_MATCH {
                let shifts = ndarray::indices((2 * REACH.0 + 1, 2 * REACH.1 + 1)).into_iter();
                best = shifts.map(|(down, across)| correlation(corner + down * STRIDE + across)).fold(best, f32::max);
            }
            sum += best;
            compared += 1;
        }
        match compared {
            // Two blank pictures are alike; a blank and a detailed one are not.
            0..=1 => f32::from(one_sided < 4),
            _ => sum / compared as f32,
        }
    }
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; BLOCK.1];
    for y in 0..BLOCK.0 {
        for ((sum, a), b) in sums.iter_mut().zip(&a[y * STRIDE..][..BLOCK.1]).zip(&b[y * STRIDE..][..BLOCK.1]) {
            *sum += a * b;
        }
    }
    sums.iter().sum()
}
