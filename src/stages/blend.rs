//! Eq. 9 at full size: two neighbours, warped and blended into a picture component by component.

use std::array::from_fn;

use ndarray::{Array2, ArrayD, ArrayView3};

use crate::{
    Format, Layout,
    frame::{CELL, Canvas, Matrix, Strip, THUMBNAIL, View, between},
    inference::Port,
    simd::{padded, round, vectorized},
    threads,
};

/// The size at which the models refine the flow.
pub const FINE: (usize, usize) = (2 * THUMBNAIL.0, 2 * THUMBNAIL.1);
/// What they yield: the flows to both neighbours, their weights, and a change of Y, Cb and Cr.
pub const MAPS: Port = ("blend", &[9, FINE.0 / CELL, FINE.1 / CELL]);

/// A run of samples shares one flow vector, so that they are read together. Narrow pictures have shorter runs.
const LONGEST_RUN: usize = 16;
/// Neighbours with less weight than this are not read.
const LEAST_WEIGHT: f32 = 0.002;
/// A sample moves by at most this many times its distance from the neighbours' at the same place,
/// which leaves bars and captions as they are.
const MOST_OVERSHOOT: f32 = 8.0;
/// Less motion than this many samples, in a place where both neighbours are alike, is the flow's own noise.
const LEAST_PASSAGE: f32 = 2.0;

/// For one component, in its samples and codes: the flows to both neighbours, their weights, and an offset.
type Recipe = [f32; 7];

/// Where [`MOST_OVERSHOOT`] is measured.
#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    Samples,
    /// For a picture that is itself one of the neighbours, since single samples of the two agree by chance. Where
    /// whole runs do, a change still stands if both warped neighbours show it: something thin is passing.
    Runs,
}

/// A picture that can be read at any place.
#[derive(Default)]
pub struct Warpable([Padded; 3]);

impl Warpable {
    /// Becomes `view`, in the memory that it has.
    pub fn load(&mut self, view: &View) {
        let components = self.0.iter_mut().enumerate().take(view.format.components().len());
        threads::for_each(components, || (), |(), (index, padded)| padded.load(view, index));
    }
}

/// Writes `own` to `canvas` with `strength` of what `maps` take from the pictures before and after it.
pub fn blend(own: &View, neighbours: [&Warpable; 2], maps: &ArrayD<f32>, strength: f32, guard: Guard, canvas: Canvas) {
    let maps = maps.view().into_dimensionality().expect("the shape was checked");
    let component = |index| Component {
        neighbours: neighbours.map(|picture| &picture.0[index]),
        recipes: recipes(&own.format, index, maps, strength),
        nominal: Strip::limits(&own.format, index),
        guard,
    };
    let components: Vec<_> = (0..own.format.components().len()).map(component).collect();
    canvas.fill(own, |index, y, codes| match &components[index] {
        wide if wide.neighbours[0].width > 10 * wide.recipes.ncols() => {
            vectorized!(_ => wide.blend_row::<LONGEST_RUN>(y, codes))
        }
        narrow => vectorized!(_ => narrow.blend_row::<8>(y, codes)),
    });
}

fn recipes(format: &Format, index: usize, maps: ArrayView3<f32>, strength: f32) -> Array2<Recipe> {
    let ((width, height), (low, high)) = (format.size(index), Strip::limits(format, index));
    let (width, height, matrix) = (width as f32, height as f32, Matrix::new(format.kr_kb));
    Array2::from_shape_fn((maps.dim().1, maps.dim().2), |(y, x)| {
        let [x0, y0, x1, y1, earlier, later, offsets @ ..]: [f32; 9] =
            from_fn(|map| maps[[map, y, x]].clamp(-1.0, 1.0));
        let offset =
            (high - low) * if let Layout::Rgb(_) = format.layout { matrix.rgb(offsets) } else { offsets }[index];
        [x0 * width, y0 * height, x1 * width, y1 * height, strength * earlier, strength * later, strength * offset]
    })
}

struct Component<'a> {
    neighbours: [&'a Padded; 2],
    recipes: Array2<Recipe>,
    nominal: (f32, f32),
    guard: Guard,
}

impl Component<'_> {
    #[inline(always)]
    fn blend_row<const RUN: usize>(&self, y: usize, codes: &mut [u16]) {
        let ([before, after], (low, high)) = (&self.neighbours, self.nominal);
        let (above, below, part) = between(y as f32 + 0.5, before.height, self.recipes.nrows());
        let row: Vec<_> =
            self.recipes.row(above).iter().zip(self.recipes.row(below)).map(|(a, b)| mix(a, b, part)).collect();
        let mut left = row[0];
        for (x, codes) in (0..before.width).step_by(RUN).zip(codes.as_chunks_mut::<RUN>().0) {
            let (first, second, part) = between((x + RUN) as f32, before.width, row.len());
            let right = mix(&row[first], &row[second], part);
            let middle = mix(&left, &right, 0.5);
            let (was, will_be) = (before.run::<RUN>(x + LONGEST_RUN, y), after.run::<RUN>(x + LONGEST_RUN, y));
            let (mut earlier, mut later) = (was, will_be);
            if middle[4] + middle[5] > LEAST_WEIGHT {
                earlier = before.shifted(x as f32 + middle[0], y as f32 + middle[1]);
                later = after.shifted(x as f32 + middle[2], y as f32 + middle[3]);
            }
            let apart = (0..RUN).map(|i| (was[i] - will_be[i]).abs() as u32).max().unwrap_or(0);
            let moves = f32::from((middle[0] - middle[2]).abs() + (middle[1] - middle[3]).abs() > LEAST_PASSAGE);
            for (i, code) in codes.iter_mut().enumerate() {
                let (own, part) = (f32::from(*code), (i as f32 + 0.5) / RUN as f32);
                let by = |map: usize| left[map] + part * (right[map] - left[map]);
                let change = by(4) * (earlier[i] - own) + by(5) * (later[i] - own) + by(6);
                let seen = match self.guard {
                    Guard::Samples => (was[i] - own).abs().max((will_be[i] - own).abs()),
                    Guard::Runs => (moves * (earlier[i] - own).abs().min((later[i] - own).abs())).max(apart as f32),
                };
                let most = MOST_OVERSHOOT * seen;
                let blended = (own + change.max(-most).min(most)).max(low.min(own)).min(high.max(own));
                *code = round(blended);
            }
            left = right;
        }
    }
}

/// One component's codes, with the edges repeated for a run to the left and two to the right.
#[derive(Default)]
struct Padded {
    codes: Vec<u16>,
    stride: usize,
    width: usize,
    height: usize,
}

impl Padded {
    fn load(&mut self, view: &View, index: usize) {
        let (width, height) = view.format.size(index);
        let stride = padded(width) + 2 * LONGEST_RUN;
        let mut codes = std::mem::take(&mut self.codes);
        codes.resize(stride * height, 0);
        for (y, row) in codes.chunks_mut(stride).enumerate() {
            vectorized!(simd => view.read(simd, index, y, &mut row[LONGEST_RUN..]));
            let (first, last) = (row[LONGEST_RUN], row[LONGEST_RUN + width - 1]);
            row[..LONGEST_RUN].fill(first);
            row[LONGEST_RUN + width..].fill(last);
        }
        *self = Self { codes, stride, width, height };
    }

    /// `x` counts the padding.
    #[inline(always)]
    fn run<const RUN: usize>(&self, x: usize, y: usize) -> [f32; RUN] {
        // `from_fn` would not be inlined, and so not vectorised.
        let mut run = [0.0; RUN];
        for (value, &code) in run.iter_mut().zip(&self.codes[y * self.stride + x..][..RUN]) {
            *value = f32::from(code);
        }
        run
    }

    /// The run that starts at `x` and `y`, by cubic interpolation. Linear would soften it.
    #[inline(always)]
    fn shifted<const RUN: usize>(&self, x: f32, y: f32) -> [f32; RUN] {
        let (left, across) = cubic_taps(x + LONGEST_RUN as f32, 1.0, (self.width + LONGEST_RUN) as u16);
        let (top, down) = cubic_taps(y, 0.0, self.height as u16 - 1);
        let mut sums = [0.0; RUN];
        for (row, down) in (top..).zip(down) {
            let row = row.saturating_sub(1).min(self.height - 1);
            let codes = &self.codes[row * self.stride + left - 1..][..RUN + 3];
            for (i, sum) in sums.iter_mut().enumerate() {
                let tap = |tap: usize| across[tap] * f32::from(codes[i + tap]);
                *sum += down * ((tap(0) + tap(1)) + (tap(2) + tap(3)));
            }
        }
        sums
    }
}

/// The sample before `place`, and the weights of the four around it. The models were trained with these.
#[inline(always)]
fn cubic_taps(place: f32, first: f32, last: u16) -> (usize, [f32; 4]) {
    /// For each power of the distance from that sample, the highest first.
    const KEYS: [[f32; 4]; 4] =
        [[-0.75, 1.25, -1.25, 0.75], [1.5, -2.25, 1.5, -0.75], [-0.75, 0.0, 0.75, 0.0], [0.0, 1.0, 0.0, 0.0]];
    let place = place.max(first).min(f32::from(last));
    let before = place as u16;
    let (part, mut weights) = (place - f32::from(before), KEYS[0]);
    for terms in &KEYS[1..] {
        weights.iter_mut().zip(terms).for_each(|(weight, term)| *weight = *weight * part + term);
    }
    (usize::from(before), weights)
}

#[inline(always)]
fn mix<const N: usize>(first: &[f32; N], second: &[f32; N], part: f32) -> [f32; N] {
    from_fn(|i| first[i] + part * (second[i] - first[i]))
}
