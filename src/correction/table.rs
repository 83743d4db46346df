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
    simd::{Aligned, MAX_LANES, mul_high, padded, padded_row, round, vectorized},
};

const BLOCK: usize = KNOTS - 1;
/// Twice the difference of any two entries must fit in 16 bits.
const LIMIT: f32 = 8190.0;
static ACROSS: [[i16; BLOCK]; MAX_LANES / BLOCK] = [[2048, 6144, 10240, 14336, 18432, 22528, 26624, 30720]; _];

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

#[derive(Default)]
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
        let places: Vec<_> = (0..padded(length))
            .step_by(BLOCK)
            .map(|x| between(x as f32, width, columns))
            .map(|(left, right, part)| (left, right, (part * 32768.0) as i16))
            .collect();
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
}

/// A way to read a table. The choice is made once for a picture, outside the loops.
pub trait LookUp {
    type Prepared<'a, S: Simd>;

    /// For the `length` samples of row `y`.
    fn prepare<'a, S: Simd>(
        simd: S,
        table: &Table,
        y: usize,
        length: usize,
        scratch: &'a mut Row,
    ) -> Self::Prepared<'a, S>;

    /// The coefficient for the vector of samples that starts at `x`.
    fn look_up<S: Simd>(simd: S, row: &Self::Prepared<'_, S>, x: usize, place: Place<S>) -> S::i16s;
}

/// For a table of a single cell.
pub struct Uniform;
pub struct Varying;

impl LookUp for Uniform {
    type Prepared<'a, S: Simd> = [S::i16s; 2];

    #[inline(always)]
    fn prepare<S: Simd>(simd: S, table: &Table, _: usize, _: usize, _: &mut Row) -> [S::i16s; 2] {
        [load(simd, &table.rows[0].middles, 0), load(simd, &table.rows[0].rises, 0)]
    }

    #[inline(always)]
    fn look_up<S: Simd>(simd: S, &[middles, rises]: &[S::i16s; 2], _: usize, place: Place<S>) -> S::i16s {
        let rise = rises.swizzle_dyn_within_blocks(place.shuffle);
        middles.swizzle_dyn_within_blocks(place.shuffle) + product(simd, rise, place.offset)
    }
}

impl LookUp for Varying {
    /// The middles, the rises, and how far each lane is from its block's table to the next, in 32768ths.
    type Prepared<'a, S: Simd> = (&'a [i16], &'a [i16], S::i16s);

    #[inline(always)]
    fn prepare<'a, S: Simd>(
        simd: S,
        table: &Table,
        y: usize,
        length: usize,
        scratch: &'a mut Row,
    ) -> Self::Prepared<'a, S> {
        let (above, below, part) = between(y as f32 + 0.5, table.height, table.rows.len());
        let (above, below) = (&table.rows[above], &table.rows[below]);
        scratch.middles.resize(above.middles.len(), 0);
        scratch.rises.resize(above.rises.len(), 0);
        blend(&above.middles, &below.middles, part, &mut scratch.middles);
        blend(&above.rises, &below.rises, part, &mut scratch.rises);
        // If the compiler sees these values, it multiplies by each lane in its own way.
        let across = load(simd, std::hint::black_box(&ACROSS).as_flattened(), 0);
        (&scratch.middles[..length + BLOCK], &scratch.rises[..length + BLOCK], across)
    }

    #[inline(always)]
    fn look_up<S: Simd>(
        simd: S,
        &(middles, rises, across): &Self::Prepared<'_, S>,
        x: usize,
        place: Place<S>,
    ) -> S::i16s {
        let (middles, rises) = (&middles[x..][..S::i16s::LEN + BLOCK], &rises[x..][..S::i16s::LEN + BLOCK]);
        let left = Uniform::look_up(simd, &[load(simd, middles, 0), load(simd, rises, 0)], x, place);
        let right = Uniform::look_up(simd, &[load(simd, middles, BLOCK), load(simd, rises, BLOCK)], x, place);
        left + product(simd, (right - left).saturating_add(right - left), across)
    }
}

impl<S: Simd> Place<S> {
    #[inline(always)]
    pub fn new(luma: S::i16s) -> Self {
        Self { shuffle: ((luma >> 12) * 0x0202 + 0x0100).bitcast(), offset: (luma << 4) ^ i16::MIN }
    }
}

/// Fills each block of `entries` with these sums of neighbouring knots, from between the cells at its place.
#[inline(always)]
fn spread<S: Simd>(simd: S, cells: &[[f32; KNOTS]], places: &[(usize, usize, i16)], by: [f32; 2], entries: &mut [i16]) {
    let mut fixed = vec![[0; BLOCK]; cells.len()];
    for (fixed, knots) in fixed.iter_mut().zip(cells) {
        let sums = f32x8::from_slice(simd, &knots[..BLOCK]) * by[0] + f32x8::from_slice(simd, &knots[1..]) * by[1];
        let raised = sums.max(-LIMIT).min(LIMIT) + 32768.0;
        fixed.iter_mut().zip(raised.as_slice()).for_each(|(entry, &value)| *entry = (round(value) ^ 0x8000) as i16);
    }
    for (entries, &(left, right, weight)) in entries.as_chunks_mut::<BLOCK>().0.iter_mut().zip(places) {
        let (left, right) = (fixed[left], fixed[right]);
        *entries = std::array::from_fn(|i| left[i] + mul_high((right[i] - left[i]) * 2, weight));
    }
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
