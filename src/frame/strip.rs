//! The rows that share one row of chroma, as fixed-point YCbCr whatever the format.
//!
//! Changes are added to the codes that were read, so a change of zero returns them bit for bit.

use std::ops::Range;

use fearless_simd::Simd;

use super::{Canvas, Format, Layout, Matrix, View};
use crate::simd::{Aligned, mul_high, mul_round, padded_row};

/// White in [`Strip::luma`], where black is 0.
pub const LUMA_ONE: f32 = i16::MAX as f32;
/// A change across the whole nominal range, for [`Strip::write`].
pub const CHANGE_ONE: f32 = 8192.0;

pub struct Strip {
    /// The picture's rows that were last read: one or two.
    pub rows: Range<usize>,
    pub luma: [Aligned<i16>; 2],
    /// Cb and Cr, in units of [`Self::chroma_one`].
    pub chroma: [Aligned<i16>; 2],
    /// Both rows of the first component, then the other two components.
    codes: [Aligned<u16>; 4],
    format: Format,
    matrix: Matrix,
    /// Of the first component, and of the other two.
    ranges: [Nominal; 2],
}

#[derive(Clone, Copy)]
struct Nominal {
    low: u16,
    span: u16,
    /// Bits by which a code falls short of 16.
    spare: u8,
    /// Codes at each end that a change must not reach.
    reserved: u16,
}

impl Strip {
    pub fn new(format: &Format) -> Self {
        let rows = |component| [0; 2].map(|_| padded_row(format.size(component).0));
        let codes = [0, 0, 1, 2].map(|component| padded_row(format.size(component).0));
        let (matrix, ranges) = (Matrix::new(format.kr_kb), [0, 1].map(|component| Nominal::new(format, component)));
        Self { rows: 0..0, luma: rows(0), chroma: rows(1), codes, format: *format, matrix, ranges }
    }

    /// The nominal range of chroma, from -0.5 to 0.5, in [`Self::chroma`].
    pub fn chroma_one(format: &Format) -> f32 {
        let Nominal { span, spare, .. } = Nominal::new(format, 1);
        if matches!(format.layout, Layout::Yuv { .. }) { f32::from(span << spare) } else { 2.0 * LUMA_ONE }
    }

    /// The lowest and the highest code of a component that may be created.
    pub fn limits(format: &Format, component: usize) -> (f32, f32) {
        let (low, high) = Nominal::new(format, component).limits();
        (f32::from(low), f32::from(high))
    }

    /// The chroma rows that cover the picture's `rows`.
    pub fn covering(&self, rows: &Range<usize>) -> Range<usize> {
        let down = self.format.subsampling(1).1;
        rows.start >> down..rows.end.div_ceil(1 << down)
    }

    /// Calls `visit` with the component and the number of each row of strip `index`.
    #[inline(always)]
    pub fn for_each_row(&self, index: usize, mut visit: impl FnMut(usize, usize)) {
        let down = self.format.subsampling(1).1;
        (index << down..(index + 1) << down).for_each(|y| visit(0, y));
        let components = self.format.components();
        (1..components.len()).filter(|&c| components[c].plane != components[c - 1].plane).for_each(|c| visit(c, index));
    }

    /// Reads chroma row `index` and the luma rows that go with it.
    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, view: &View, index: usize) {
        let down = self.format.subsampling(1).1;
        self.rows = index << down..self.format.height.min((index + 1) << down);
        let [luma_range, chroma_range] = self.ranges;
        for ((y, codes), luma) in self.rows.clone().zip(&mut self.codes).zip(&mut self.luma) {
            view.read(simd, 0, y, codes);
            luma_range.levels(codes, luma);
        }
        for (component, chroma) in (1..self.format.components().len()).zip(&mut self.chroma) {
            let codes = &mut self.codes[component + 1];
            view.read(simd, component, index, codes);
            match self.format.layout {
                Layout::Rgb(_) => luma_range.levels(codes, chroma),
                _ => chroma_range.centred(codes, chroma),
            }
        }
        if let Layout::Grey(_) = self.format.layout {
            self.chroma.iter_mut().for_each(|chroma| chroma.fill(0));
        }
        if let Layout::Rgb(_) = self.format.layout {
            let [kr, _, kb] = self.matrix.to_ycc[0];
            let fixed = |value: f32| (value * 65536.0) as i16;
            // The chroma scales are above a half, so they are halved here and doubled below.
            let [to_cb, to_cr] = [kb, kr].map(|k| fixed(0.25 / (1.0 - k)));
            let (kr, kb, [cb, cr]) = (fixed(kr), fixed(kb), &mut self.chroma);
            for ((y, cb), cr) in self.luma[0].iter_mut().zip(&mut **cb).zip(&mut **cr) {
                let (red, green, blue) = (*y, *cb, *cr);
                *y = green.saturating_add(mul_high(red - green, kr) + mul_high(blue - green, kb)).max(0);
                let (half_cb, half_cr) = (mul_high(blue - *y, to_cb) << 1, mul_high(red - *y, to_cr) << 1);
                (*cb, *cr) = (half_cb.saturating_add(half_cb), half_cr.saturating_add(half_cr));
            }
        }
    }

    /// Writes the strip, whose luma and chroma have been replaced by the changes to be made to them.
    #[inline(always)]
    pub fn write<S: Simd>(&mut self, simd: S, band: &mut Canvas) {
        let [luma_range, chroma_range] = self.ranges;
        if let Layout::Rgb(_) = self.format.layout {
            let [red, green, blue] = self.matrix.to_rgb.map(|row| row.map(|value| (value * 16384.0) as i16));
            let [cb, cr] = &mut self.chroma;
            for ((y, cb), cr) in self.luma[0].iter_mut().zip(&mut **cb).zip(&mut **cr) {
                let (luma, u, v) = (*y, (*cb).clamp(-8191, 8191) << 2, (*cr).clamp(-8191, 8191) << 2);
                *y = luma.saturating_add(mul_round(v, red[2]));
                *cb = luma.saturating_add(mul_round(u, green[1]) + mul_round(v, green[2]));
                *cr = luma.saturating_add(mul_round(u, blue[1]));
            }
        }
        for ((y, codes), change) in self.rows.clone().zip(&mut self.codes).zip(&self.luma) {
            luma_range.add(change, codes);
            band.write(simd, 0, y, codes);
        }
        for (component, change) in (1..self.format.components().len()).zip(&self.chroma) {
            let codes = &mut self.codes[component + 1];
            chroma_range.add(change, codes);
            band.write(simd, component, self.rows.start >> self.format.subsampling(1).1, codes);
        }
    }
}

impl Nominal {
    fn new(format: &Format, component: usize) -> Self {
        let (depth, is_yuv) = (format.sample.depth(), matches!(format.layout, Layout::Yuv { .. }));
        let (spare, eight_bit_step) = (16 - depth, 1 << (depth - 8));
        if format.full_range {
            // SDI keeps the outermost codes for its timing, even in full range. It carries RGB at 10 and 12 bits.
            let reserved = if is_yuv || matches!(depth, 10 | 12) { eight_bit_step } else { 0 };
            return Self { low: 0, span: u16::MAX >> spare, spare, reserved };
        }
        let span = if is_yuv && component > 0 { 224 } else { 219 };
        Self { low: 16 * eight_bit_step, span: span * eight_bit_step, spare, reserved: 0 }
    }

    #[inline(always)]
    fn limits(self) -> (u16, u16) {
        (self.low + self.reserved, self.low + self.span - self.reserved)
    }

    #[inline(always)]
    fn levels(self, codes: &[u16], levels: &mut [i16]) {
        let top = (self.span << self.spare) >> 1;
        let stretch = (u32::from(i16::MAX as u16 - top) * 65536 / u32::from(top)) as i16;
        for (level, code) in levels.iter_mut().zip(codes) {
            let aligned = ((code.saturating_sub(self.low).min(self.span) << self.spare) >> 1) as i16;
            *level = aligned + mul_high(aligned, stretch);
        }
    }

    #[inline(always)]
    fn centred(self, codes: &[u16], values: &mut [i16]) {
        for (value, code) in values.iter_mut().zip(codes) {
            *value = ((code << self.spare) ^ 0x8000) as i16;
        }
    }

    /// No code leaves the nominal range, or moves further out of it.
    #[inline(always)]
    fn add(self, changes: &[i16], codes: &mut [u16]) {
        // A change has 12 bits; deeper codes move in steps.
        let coarse = 4u8.saturating_sub(self.spare);
        let (scale, (low, high)) = (((self.span >> coarse) * 8) as i16, self.limits());
        let half_step = (32768 / i32::from(scale)) as i16;
        let steps = |change: i16| mul_high(change.saturating_add(half_step), scale);
        let limited = |code: u16, moved: u16| moved.max(low.min(code)).min(high.max(code));
        let samples = codes.iter_mut().zip(changes);
        if coarse == 0 {
            samples.for_each(|(code, &change)| {
                *code = limited(*code, (*code as i16).saturating_add(steps(change)).max(0) as u16)
            });
        } else {
            for (code, &change) in samples {
                let steps = steps(change).clamp(-4095, 4095);
                let (up, down) = (steps.max(0) as u16, (-steps).max(0) as u16);
                *code = limited(*code, code.saturating_add(up << coarse).saturating_sub(down << coarse));
            }
        }
    }
}
