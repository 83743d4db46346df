//! The one pass that applies a correction to a full-size picture, in the picture's own format.

use fearless_simd::prelude::*;
use ndarray::s;

use super::{
    Correction,
    table::{LookUp, Place, Row, Table, Uniform, Varying, load, product},
};
use crate::{
    frame::{CHANGE_ONE, Canvas, Format, Strip, View},
    simd::{Aligned, padded_row, vectorized},
    threads,
};

/// The factors of Cb and Cr may be this many bits larger than a change.
const HEADROOM: u32 = 2;

impl Correction {
    /// Writes `source` to `canvas` with `strength` of this correction.
    pub fn apply(&self, strength: f32, source: &View, canvas: Canvas) {
        threads::if_worthwhile(source.format.width * source.format.height, || self.render(strength, source, canvas));
    }

    fn render(&self, strength: f32, source: &View, canvas: Canvas) {
        let format = &source.format;
        if strength == 0.0 {
            return canvas.copy_all(source);
        }
        let by_chroma = 65536.0 / Strip::chroma_one(format) / (1 << HEADROOM) as f32;
        let table = |index: usize| {
            let (output, factor) = (index / 3, index % 3);
            let scale = strength * CHANGE_ONE * if factor == 0 { 1.0 } else { by_chroma };
            Table::new(self.0.slice(s![output, factor, .., .., ..]), scale, format.size(index.min(1)))
        };
        let (mut tables, uniform) = (Tables::default(), self.is_uniform());
        let slots = tables.iter_mut().enumerate();
        match uniform {
            // These are made sooner than a thread wakes.
            true => slots.for_each(|(index, slot)| *slot = table(index)),
            false => threads::for_each(slots, || (), |(), (index, slot)| *slot = table(index)),
        }
        threads::for_each(
            canvas.bands(),
            || Worker::new(format),
            |worker, band| worker.render(&tables, uniform, source, band),
        );
    }
}

/// For each output channel and factor. The first covers the luma samples, the rest the chroma.
type Tables = [Table; 9];

/// One thread's working rows. They are reused as far as can be, to stay in the nearest cache.
struct Worker {
    strip: Strip,
    rows: [Row; 9],
    /// At the size of chroma: luma, and then the part of luma's change that depends on chroma.
    small: Aligned<i16>,
    /// That part at the size of luma.
    large: Aligned<i16>,
}

impl Worker {
    fn new(format: &Format) -> Self {
        let (small, large) = (padded_row(format.size(1).0), padded_row(format.width));
        Self { strip: Strip::new(format), rows: Default::default(), small, large }
    }

    fn render(&mut self, tables: &Tables, uniform: bool, source: &View, mut band: Canvas) {
        let format = &source.format;
        for index in self.strip.covering(&band.rows) {
            vectorized!(simd => self.strip.read(simd, source, index));
            self.strip.for_each_row(index + 1, |component, y| source.expect(component, y));
            match uniform {
                true => vectorized!(simd => self.find_changes::<_, Uniform>(simd, tables, format, index)),
                false => vectorized!(simd => self.find_changes::<_, Varying>(simd, tables, format, index)),
            }
            self.strip.for_each_row(index + 1, |component, y| band.expect(component, y));
            band.copy_shared(source, self.strip.rows.clone());
            vectorized!(simd => self.strip.write(simd, &mut band));
        }
    }

    /// Replaces the strip's luma and chroma by their changes.
    #[inline(always)]
    fn find_changes<S: Simd, L: LookUp>(&mut self, simd: S, tables: &Tables, format: &Format, index: usize) {
        let Self { strip, rows: [luma_row, r1, r2, r3, r4, r5, r6, r7, r8], small, large } = self;
        let (across, lanes) = (format.subsampling(1).0, S::i16s::LEN);
        let luma = [&strip.luma[0][..], &strip.luma[strip.rows.len() - 1]];
        match across {
            0 => shrink::<1>(luma, format.width, small),
            1 => shrink::<2>(luma, format.width, small),
            _ => shrink::<4>(luma, format.width, small),
        }

        let length = small.len();
        macro_rules! rows {
            ($($table:literal: $scratch:ident),+) => { [$(L::prepare(simd, &tables[$table], index, length, $scratch)),+] };
        }
        let rows = rows!(1: r1, 2: r2, 3: r3, 4: r4, 5: r5, 6: r6, 7: r7, 8: r8);
        let [cb, cr] = &mut strip.chroma;
        let vectors = small.chunks_exact_mut(lanes).zip(cb.chunks_exact_mut(lanes)).zip(cr.chunks_exact_mut(lanes));
        for (x, ((luma, cb), cr)) in (0..).step_by(lanes).zip(vectors) {
            let (place, chroma) = (Place::new(load(simd, luma, 0)), [load(simd, cb, 0), load(simd, cr, 0)]);
            macro_rules! at {
                ($row:literal) => {
                    L::look_up(simd, &rows[$row], x, place)
                };
            }
            by_chroma(simd, [at!(0), at!(1)], chroma).store_slice(luma);
            (at!(2) + by_chroma(simd, [at!(3), at!(4)], chroma)).store_slice(cb);
            (at!(5) + by_chroma(simd, [at!(6), at!(7)], chroma)).store_slice(cr);
        }

        match across {
            0 => enlarge::<1>(small, large),
            1 => enlarge::<2>(small, large),
            _ => enlarge::<4>(small, large),
        }
        for (y, luma) in strip.rows.clone().zip(&mut strip.luma) {
            let row = L::prepare(simd, &tables[0], y, luma.len(), luma_row);
            for (x, (luma, by_chroma)) in
                (0..).step_by(lanes).zip(luma.chunks_exact_mut(lanes).zip(large.chunks_exact(lanes)))
            {
                let place = Place::new(load(simd, luma, 0));
                (load(simd, by_chroma, 0) + L::look_up(simd, &row, x, place)).store_slice(luma);
            }
        }
    }
}

/// The change that `factors` of Cb and Cr make.
#[inline(always)]
fn by_chroma<S: Simd>(simd: S, factors: [S::i16s; 2], [cb, cr]: [S::i16s; 2]) -> S::i16s {
    // One product is rounded down and the other up, so that they have no bias.
    (product(simd, factors[0], cb) - product(simd, -factors[1], cr)).max(-4095).min(4095) << HEADROOM
}

/// The mean of each `N` by 2 samples of two rows that are `width` long.
#[inline(always)]
fn shrink<const N: usize>([upper, lower]: [&[i16]; 2], width: usize, means: &mut [i16]) {
    let bits = N.ilog2() + 1;
    for ((mean, upper), lower) in means.iter_mut().zip(upper.as_chunks::<N>().0).zip(lower.as_chunks::<N>().0) {
        *mean = (0..N).map(|i| (upper[i] >> bits) + (lower[i] >> bits)).sum();
    }
    if !width.is_multiple_of(N) {
        means[width / N] = upper[width - 1] / 2 + lower[width - 1] / 2;
    }
}

#[inline(always)]
fn enlarge<const N: usize>(small: &[i16], large: &mut [i16]) {
    for (large, &small) in large.as_chunks_mut::<N>().0.iter_mut().zip(small) {
        *large = [small; N];
    }
}
