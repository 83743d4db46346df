//! The one pass that applies a correction to a full-size picture, in the picture's own format.

use fearless_simd::prelude::*;
use ndarray::s;
use rayon::prelude::*;

use super::{
    Correction,
    table::{Place, Row, Table, blend_weights, load, product},
};
use crate::{
    frame::{CHANGE_ONE, Canvas, Changes, Format, Strip, View},
    simd::{Aligned, padded_row, vectorized},
};

/// The factors of Cb and Cr may be this many bits larger than a change.
const HEADROOM: u32 = 2;

/// A correction, made ready for pictures of one format.
struct Renderer {
    /// For each output channel and factor. The first covers the luma samples, the rest the chroma.
    tables: Vec<Table>,
    uniform: bool,
}

/// One thread's working rows.
struct Worker {
    strip: Strip,
    changes: Changes,
    rows: [Row; 3],
    /// At the size of chroma: luma, and the part of luma's change that depends on chroma.
    small_luma: Aligned<i16>,
    small_change: Aligned<i16>,
}

impl Worker {
    fn new(format: &Format) -> Self {
        let small = padded_row(format.size(1).0);
        let (strip, changes) = (Strip::new(format), Changes::new(format));
        Self { strip, changes, rows: Default::default(), small_luma: small.clone(), small_change: small }
    }
}

impl Correction {
    /// Writes `source` to `canvas` with `strength` of this correction.
    pub fn apply(&self, strength: f32, source: &View, canvas: Canvas) {
        if self.0.iter().all(|value| (strength * value * CHANGE_ONE).abs() < 1.0) {
            return canvas.bands().for_each(|mut band| band.copy(source));
        }
        let renderer = Renderer::new(self, strength, &source.format);
        canvas
            .bands()
            .for_each_init(|| Worker::new(&source.format), |worker, band| renderer.render(source, band, worker));
    }
}

impl Renderer {
    fn new(correction: &Correction, strength: f32, format: &Format) -> Self {
        let by_chroma = 65536.0 / Strip::new(format).chroma_one() / (1 << HEADROOM) as f32;
        let table = |index: usize| {
            let (output, factor) = (index / 3, index % 3);
            let scale = strength * CHANGE_ONE * if factor == 0 { 1.0 } else { by_chroma };
            Table::new(correction.0.slice(s![output, factor, .., .., ..]), scale, format.size(index.min(1)))
        };
        Self { tables: (0..9).into_par_iter().map(table).collect(), uniform: correction.0.shape()[3] == 1 }
    }

    fn render(&self, source: &View, mut band: Canvas, worker: &mut Worker) {
        for index in worker.strip.covering(&band.rows) {
            vectorized!(simd => worker.strip.read(simd, source, index));
            worker.strip.for_each_row(index + 1, |component, y| source.expect(component, y));
            match self.uniform {
                true => vectorized!(simd => self.find_changes::<_, true>(simd, &source.format, index, worker)),
                false => vectorized!(simd => self.find_changes::<_, false>(simd, &source.format, index, worker)),
            }
            worker.strip.for_each_row(index + 1, |component, y| band.expect(component, y));
            band.copy_shared(source, worker.strip.rows.clone());
            vectorized!(simd => worker.strip.write(simd, &mut worker.changes, &mut band));
        }
    }

    #[inline(always)]
    fn find_changes<S: Simd, const UNIFORM: bool>(&self, simd: S, format: &Format, index: usize, worker: &mut Worker) {
        let Worker { strip, changes, rows: [first, second, third], small_luma, small_change } = worker;
        let (across, lanes) = (format.subsampling(1).0, S::i16s::LEN);
        let blend = blend_weights(simd);
        let luma = [&strip.luma[0][..], &strip.luma[strip.rows.len() - 1]];
        match across {
            0 => shrink::<1>(luma, format.width, small_luma),
            1 => shrink::<2>(luma, format.width, small_luma),
            _ => shrink::<4>(luma, format.width, small_luma),
        }

        let [cb_change, cr_change] = &mut changes.chroma;
        for (output, change) in [&mut *small_change, cb_change, cr_change].into_iter().enumerate() {
            let constant = if output > 0 { Some(self.tables[3 * output].row(index, first)) } else { None };
            let by_cb = self.tables[3 * output + 1].row(index, second);
            let by_cr = self.tables[3 * output + 2].row(index, third);
            for (vector, change) in change.chunks_exact_mut(lanes).enumerate() {
                let x = vector * lanes;
                let place = Place::new(load(simd, small_luma, x));
                let cb =
                    rounded(simd, by_cb.look_up::<S, UNIFORM>(simd, x, place, blend), load(simd, &strip.chroma[0], x));
                let cr =
                    rounded(simd, by_cr.look_up::<S, UNIFORM>(simd, x, place, blend), load(simd, &strip.chroma[1], x));
                let mut sum = (cb + cr).max(-4095).min(4095) << HEADROOM;
                if let Some(constant) = constant {
                    sum += constant.look_up::<S, UNIFORM>(simd, x, place, blend);
                }
                sum.store_slice(change);
            }
        }

        for ((y, luma), change) in strip.rows.clone().zip(&strip.luma).zip(&mut changes.luma) {
            match across {
                0 => enlarge::<1>(small_change, change),
                1 => enlarge::<2>(small_change, change),
                _ => enlarge::<4>(small_change, change),
            }
            let constant = self.tables[0].row(y, first);
            for (vector, change) in change.chunks_exact_mut(lanes).enumerate() {
                let place = Place::new(load(simd, luma, vector * lanes));
                (load(simd, change, 0) + constant.look_up::<S, UNIFORM>(simd, vector * lanes, place, blend))
                    .store_slice(change);
            }
        }
    }
}

/// `mul_round` in every lane.
#[inline(always)]
fn rounded<S: Simd>(simd: S, a: S::i16s, b: S::i16s) -> S::i16s {
    product(simd, a, b) - ((a * b) >> 15)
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
