//! One coefficient of a correction, laid out so that a byte shuffle looks it up by luma.
//!
//! A shuffle picks among eight 16-bit values within each block of eight lanes. So every eighth
//! sample of a row gets its own table of the eight stretches between knots, and the samples between
//! two tables blend them.

use fearless_simd::{f32x8, prelude::*};
use ndarray::{ArrayView3, s};

use super::KNOTS;
use crate::{
    frame::between,
    simd::{Aligned, mul_high, padded, padded_row, round, vectorized},
};

const BLOCK: usize = KNOTS - 1;
/// Twice the difference of any two entries must fit in 16 bits.
const LIMIT: f32 = 8190.0;

/// Each stretch's value at its middle, and its rise from knot to knot, for every block of a row.
pub struct Row {
    middles: Aligned<i16>,
    rises: Aligned<i16>,
}

impl Default for Row {
    fn default() -> Self {
        Self { middles: padded_row(0), rises: padded_row(0) }
    }
}

pub struct Table {
    /// One for each row of cells.
    rows: Vec<Row>,
    height: usize,
}

/// Where a vector of luma falls among the knots.
#[derive(Clone, Copy)]
pub struct Place<S: Simd> {
    shuffle: S::u8s,
    /// From the stretch's middle, in 65536ths of its length.
    offset: S::i16s,
}

impl Table {
    /// `values` is indexed by knot, row and column. The table covers `width` by `height` samples.
    pub fn new(values: ArrayView3<f32>, scale: f32, (width, height): (usize, usize)) -> Self {
        let (_, rows, columns) = values.dim();
        let length = if columns == 1 { 0 } else { padded(width) };
        let places: Vec<_> = (0..padded(length)).step_by(BLOCK).map(|x| between(x as f32, width, columns)).collect();
        let row = |y: usize| {
            let (mut cells, values) = (vec![[0.0; KNOTS]; columns], values.slice(s![.., y, ..]));
            for (knot, values) in values.outer_iter().enumerate() {
                cells.iter_mut().zip(values).for_each(|(cell, value)| cell[knot] = scale * value);
            }
            let mut row = Row { middles: padded_row(length), rises: padded_row(length) };
            vectorized!(simd => {
                spread(simd, &cells, &places, [0.5, 0.5], &mut row.middles);
                spread(simd, &cells, &places, [-1.0, 1.0], &mut row.rises);
            });
            row
        };
        Self { rows: (0..rows).map(row).collect(), height }
    }

    /// The tables for row `y` of samples, made in `scratch` if they vary over the picture.
    #[inline(always)]
    pub fn row<'a>(&'a self, y: usize, scratch: &'a mut Row) -> &'a Row {
        if let [only] = &self.rows[..] {
            return only;
        }
        let (above, below, weight) = between(y as f32 + 0.5, self.height, self.rows.len());
        let (above, below) = (&self.rows[above], &self.rows[below]);
        scratch.middles.resize(above.middles.len(), 0);
        scratch.rises.resize(above.rises.len(), 0);
        blend(&above.middles, &below.middles, weight, &mut scratch.middles);
        blend(&above.rises, &below.rises, weight, &mut scratch.rises);
        scratch
    }
}

impl<S: Simd> Place<S> {
    #[inline(always)]
    pub fn new(luma: S::i16s) -> Self {
        Self { shuffle: ((luma >> 12) * 0x0202 + 0x0100).bitcast(), offset: (luma << 4) ^ i16::MIN }
    }
}

impl Row {
    /// The coefficient for the vector of samples that starts at `x`.
    #[inline(always)]
    pub fn look_up<S: Simd, const UNIFORM: bool>(&self, simd: S, x: usize, place: Place<S>, blend: S::i16s) -> S::i16s {
        if UNIFORM {
            return self.by_luma(simd, 0, place);
        }
        let (left, right) = (self.by_luma(simd, x, place), self.by_luma(simd, x + BLOCK, place));
        left + product(simd, (right - left).saturating_add(right - left), blend)
    }

    #[inline(always)]
    fn by_luma<S: Simd>(&self, simd: S, x: usize, place: Place<S>) -> S::i16s {
        let middle = load(simd, &self.middles, x).swizzle_dyn_within_blocks(place.shuffle);
        let rise = load(simd, &self.rises, x).swizzle_dyn_within_blocks(place.shuffle);
        middle + product(simd, rise, place.offset)
    }
}

/// Fills each block of `entries` with these sums of neighbouring knots, from between the cells at its place.
#[inline(always)]
fn spread<S: Simd>(simd: S, cells: &[[f32; KNOTS]], places: &[(usize, usize, f32)], by: [f32; 2], entries: &mut [i16]) {
    for (entries, &(left, right, part)) in entries.as_chunks_mut::<BLOCK>().0.iter_mut().zip(places) {
        let [left, right] = [&cells[left], &cells[right]];
        let left = f32x8::from_slice(simd, &left[..BLOCK]) * by[0] + f32x8::from_slice(simd, &left[1..]) * by[1];
        let right = f32x8::from_slice(simd, &right[..BLOCK]) * by[0] + f32x8::from_slice(simd, &right[1..]) * by[1];
        let mixed = (left + (right - left) * part).max(-LIMIT).min(LIMIT) + 32768.0;
        entries.iter_mut().zip(mixed.as_slice()).for_each(|(entry, &value)| *entry = (round(value) ^ 0x8000) as i16);
    }
}

/// How far each lane is from its block's table to the next, in 32768ths.
#[inline(always)]
pub fn blend_weights<S: Simd>(simd: S) -> S::i16s {
    // If the compiler sees these values, it multiplies by each lane in its own way.
    std::hint::black_box(S::i16s::from_fn(simd, |lane| (lane % BLOCK * 4096 + 2048) as i16))
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, row: &[i16], x: usize) -> S::i16s {
    S::i16s::from_slice(simd, &row[x..x + S::i16s::LEN])
}

/// [`mul_high`] in every lane, which compiles to one instruction.
#[inline(always)]
pub fn product<S: Simd>(simd: S, a: S::i16s, b: S::i16s) -> S::i16s {
    let mut product = S::i16s::splat(simd, 0);
    for ((product, &a), &b) in product.as_mut_slice().iter_mut().zip(a.as_slice()).zip(b.as_slice()) {
        *product = mul_high(a, b);
    }
    product
}

#[inline(always)]
fn blend(first: &[i16], second: &[i16], part: f32, blended: &mut [i16]) {
    let weight = (part * 32768.0) as i16;
    for ((blended, first), second) in blended.iter_mut().zip(first).zip(second) {
        *blended = first + mul_high((second - first) * 2, weight);
    }
}
