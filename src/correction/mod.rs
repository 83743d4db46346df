//! The correction that every stage yields: a grid over x, y and luma of small colour transforms.
//!
//! Each of Y, Cb and Cr changes by `a + b * Cb + c * Cr`, where `a`, `b` and `c` are interpolated
//! between the cells' centres and between evenly spaced knots of luma. It cannot blur or ghost.

mod apply;
mod table;

use std::array::from_fn;

use ndarray::{Array3, Array5, ArrayView3, s};

use crate::frame::{CELL, GRID, Thumbnail};

/// Knots of luma, from black to white.
pub const KNOTS: usize = 9;
/// A correction is a weighted sum of this many terms: each knot's hat times 1, Cb and Cr.
pub const TERMS: usize = 3 * KNOTS;
/// A change that rounds to nothing at 8 bits.
pub const UNSEEN: f32 = 0.4 / 255.0;

/// Indexed by output channel, factor (1, Cb, Cr), knot, row and column. One that is the same all
/// over the picture has a single cell.
#[derive(Clone)]
pub struct Correction(pub Array5<f32>);

impl Correction {
    pub fn identity() -> Self {
        Self(Array5::zeros((3, 3, KNOTS, 1, 1)))
    }

    fn is_uniform(&self) -> bool {
        self.0.shape()[3] == 1
    }

    /// The mean change of Y, Cb and Cr in each cell of a picture with these [`cell_terms`].
    pub fn cell_changes(&self, terms: ArrayView3<f32>) -> Array3<f32> {
        let mut changes = Array3::zeros((3, GRID.0, GRID.1));
        for (mut change, weights) in changes.outer_iter_mut().zip(self.0.outer_iter()) {
            for (index, term) in terms.outer_iter().enumerate() {
                let weights = weights.slice(s![index / KNOTS, index % KNOTS, .., ..]);
                ndarray::Zip::from(&mut change).and(term).and_broadcast(weights).for_each(|sum, a, b| *sum += a * b);
            }
        }
        changes
    }

    /// `own` times this correction plus `theirs` times `other`.
    pub fn mixed(&self, own: f32, other: &Self, theirs: f32) -> Self {
        Self((&(&self.0 * own) + &(&other.0 * theirs)).as_standard_layout().into_owned())
    }

    /// Drops the differences between cells if they do next to nothing to these mean `colours`. Rounding
    /// would turn them into contours on smooth areas.
    pub fn simplify(&mut self, colours: &Array3<f32>) {
        if !self.is_uniform() {
            let means = self.0.exact_chunks((1, 1, 1, GRID.0, GRID.1)).into_iter().filter_map(|cells| cells.mean());
            let even = Self(Array5::from_shape_vec((3, 3, KNOTS, 1, 1), means.collect()).expect("the lengths agree"));
            let alike = |cell| {
                self.change(colours, cell)
                    .iter()
                    .zip(even.change(colours, cell))
                    .all(|(a, b)| (a - b).abs() < 2.0 * UNSEEN)
            };
            if ndarray::indices(GRID).into_iter().all(alike) {
                *self = even;
            }
        }
    }

    /// What it does to the mean colour of one cell.
    #[inline(always)]
    fn change(&self, colours: &Array3<f32>, (y, x): (usize, usize)) -> [f32; 3] {
        let (knot, above) = locate(colours[[0, y, x]]);
        let (row, column) = if self.is_uniform() { (0, 0) } else { (y, x) };
        let (_, _, _, rows, columns) = self.0.dim();
        let (cells, values) = (rows * columns, self.0.as_slice().expect("the array is in standard order"));
        let values = &values[knot * cells + row * columns + column..];
        let term = |output: usize, factor: usize| {
            let at = (3 * output + factor) * KNOTS * cells;
            values[at] + above * (values[at + cells] - values[at])
        };
        from_fn(|output| term(output, 0) + term(output, 1) * colours[[1, y, x]] + term(output, 2) * colours[[2, y, x]])
    }

    /// Takes away `share` of what the correction does to luma `level` in one cell.
    pub fn pin(&mut self, (row, column): (usize, usize), level: f32, share: f32) {
        let (knot, above) = locate(level);
        let below = 1.0 - above;
        if self.is_uniform() {
            // One that is the same everywhere is twice as quick to apply.
            let change = |output| below * self.0[[output, 0, knot, 0, 0]] + above * self.0[[output, 0, knot + 1, 0, 0]];
            if (0..3).all(|output| (share * change(output)).abs() < UNSEEN) {
                return;
            }
            self.0 = self
                .0
                .broadcast((3, 3, KNOTS, GRID.0, GRID.1))
                .expect("it has a single cell")
                .as_standard_layout()
                .into_owned();
        }
        for (output, factor) in ndarray::indices((3, 3)) {
            let [low, high] = [knot, knot + 1].map(|knot| [output, factor, knot, row, column]);
            // The least change of the two knots that does it.
            let excess = share * (below * self.0[low] + above * self.0[high]) / (below * below + above * above);
            self.0[low] -= below * excess;
            self.0[high] -= above * excess;
        }
    }
}

/// What a correction does to the mean colours of a picture's cells.
pub struct Effect {
    /// The mean and the RMS of the change of luma.
    pub mean: f32,
    pub rms: f32,
    /// Of any channel in any cell.
    pub largest: f32,
}

impl Effect {
    pub fn new(correction: &Correction, colours: &Array3<f32>) -> Self {
        let (mut sum, mut squares, mut largest) = (0.0, 0.0, 0.0f32);
        for cell in ndarray::indices(GRID) {
            let changes = correction.change(colours, cell);
            (sum, squares) = (sum + changes[0], squares + changes[0] * changes[0]);
            largest = changes.iter().fold(largest, |largest, change| largest.max(change.abs()));
        }
        let cells = (GRID.0 * GRID.1) as f32;
        Self { mean: sum / cells, rms: (squares / cells).sqrt(), largest }
    }
}

/// The knot below `luma`, and how far it is from there to the next.
fn locate(luma: f32) -> (usize, f32) {
    let position = luma.clamp(0.0, 1.0) * (KNOTS - 1) as f32;
    let knot = (position as usize).min(KNOTS - 2);
    (knot, position - knot as f32)
}

/// The mean of each term over each cell, in which the models fit a correction.
pub fn cell_terms(thumbnail: &Thumbnail) -> Array3<f32> {
    let (_, rows, columns) = thumbnail.pixels.dim();
    let cells = (rows / CELL, columns / CELL);
    let mut sums = vec![[[0.0; 4]; KNOTS]; cells.0 * cells.1];
    let mut colours = thumbnail.colours();
    for y in 0..rows {
        for (x, [luma, cb, cr]) in (0..columns).zip(&mut colours) {
            let (cell, (knot, above)) = (&mut sums[y / CELL * cells.1 + x / CELL], locate(luma));
            for (knot, hat) in [(knot, 1.0 - above), (knot + 1, above)] {
                cell[knot].iter_mut().zip([1.0, cb, cr, 0.0]).for_each(|(sum, factor)| *sum += hat * factor);
            }
        }
    }
    Array3::from_shape_fn((TERMS, cells.0, cells.1), |(term, y, x)| {
        sums[y * cells.1 + x][term % KNOTS][term / KNOTS] / (CELL * CELL) as f32
    })
}
