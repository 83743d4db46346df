//! Small copies of a picture, on which every decision is made.

use std::ops::Range;

use fearless_simd::{f32x8, prelude::*};
use ndarray::{Array3, ArrayView3, ArrayViewMut2, Axis, s};

use super::{LUMA_ONE, Matrix, Part, Strip, View};
use crate::{
    simd::{Aligned, mul_round, padded_row, vectorized},
    threads,
};

/// Rows and columns of a thumbnail, whatever the picture's shape.
pub const THUMBNAIL: (usize, usize) = (96, 160);
/// Thumbnail pixels along the side of a cell.
pub const CELL: usize = 4;
/// Rows and columns of cells.
pub const GRID: (usize, usize) = (THUMBNAIL.0 / CELL, THUMBNAIL.1 / CELL);

/// Of a large picture, evenly spaced rows are read: at least this many for each row of a thumbnail.
const LEAST_ROWS: usize = 3;
/// How near to black or white a channel starts to count as clipped.
const CLIP_MARGIN: f32 = 0.03;

#[derive(Clone)]
pub struct Thumbnail {
    /// Y, Cb, Cr, and how surely some channel is clipped.
    pub pixels: Array3<f32>,
    /// The least and the greatest luma of the full-size picture in each cell.
    pub extremes: Array3<f32>,
    pub matrix: Matrix,
}

impl Thumbnail {
    /// Averages `view` over the areas of `rows` by `columns` pixels, which are multiples of a cell.
    pub fn new(view: &View, size: (usize, usize)) -> Self {
        threads::if_worthwhile(view.format.width * view.format.height, || Self::reduce(view, size))
    }

    fn reduce(view: &View, (rows, columns): (usize, usize)) -> Self {
        let mut pixels = Array3::zeros((4, rows, columns));
        let mut extremes = Array3::zeros((2, rows / CELL, columns / CELL));
        let across = [0, 1].map(|component| AreaFilter::new(view.format.size(component).0, columns));
        threads::for_each(
            pixels.axis_chunks_iter_mut(Axis(1), CELL).zip(extremes.axis_iter_mut(Axis(1))).enumerate(),
            || Reducer::new(view, &across, rows),
            |reducer, (index, (mut pixels, extremes))| {
                for (y, pixels) in pixels.axis_iter_mut(Axis(1)).enumerate() {
                    vectorized!(simd => reducer.reduce(simd, index * CELL + y, pixels));
                }
                vectorized!(_ => reducer.take_extremes(extremes));
            },
        );
        let mut thumbnail = Self { pixels, extremes, matrix: Matrix::new(view.format.kr_kb) };
        vectorized!(_ => thumbnail.mark_clipped());
        thumbnail
    }

    #[inline(always)]
    pub fn channel(&self, index: usize) -> &[f32] {
        self.pixels.index_axis(Axis(0), index).to_slice().expect("the array is in standard order")
    }

    pub fn mean(&self, channel: usize) -> f32 {
        self.pixels.index_axis(Axis(0), channel).mean().expect("it has pixels")
    }

    /// Y, Cb and Cr of every pixel.
    #[inline(always)]
    pub fn colours(&self) -> impl Iterator<Item = [f32; 3]> {
        (self.channel(0).iter().zip(self.channel(1)).zip(self.channel(2))).map(|((&y, &cb), &cr)| [y, cb, cr])
    }

    #[inline(always)]
    fn mark_clipped(&mut self) {
        let mut clipped = vec![0.0; self.channel(0).len()];
        for (clipped, colour) in clipped.iter_mut().zip(self.colours()) {
            let [red, green, blue] = self.matrix.rgb(colour);
            let room = (1.0 - red.max(green).max(blue)).min(red.min(green).min(blue));
            *clipped = (1.0 - room / CLIP_MARGIN).clamp(0.0, 1.0);
        }
        self.pixels
            .index_axis_mut(Axis(0), 3)
            .into_slice()
            .expect("the array is in standard order")
            .copy_from_slice(&clipped);
    }
}

/// The mean of each square of `side` pixels, channel by channel.
pub fn cell_means(pixels: ArrayView3<f32>, side: usize) -> Array3<f32> {
    let (channels, rows, columns) = pixels.dim();
    let mut means = Array3::zeros((channels, rows / side, columns / side));
    for (mut means, pixels) in means.rows_mut().into_iter().zip(pixels.exact_chunks((1, side, columns))) {
        let sums = pixels.slice(s![0, .., ..]).sum_axis(Axis(0));
        for (mean, sums) in means.iter_mut().zip(sums.as_slice().expect("a new array is contiguous").chunks(side)) {
            *mean = sums.iter().sum::<f32>() / (side * side) as f32;
        }
    }
    means
}

/// The two of `cells` whose centres lie around `position` of `size`, and the second one's weight.
#[inline(always)]
pub fn between(position: f32, size: usize, cells: usize) -> (usize, usize, f32) {
    let position = (position * cells as f32 / size as f32 - 0.5).clamp(0.0, (cells - 1) as f32);
    let first = position as usize;
    (first, (first + 1).min(cells - 1), position - first as f32)
}

/// The part of `from` samples that sample `index` of `to` covers.
fn span(index: usize, from: usize, to: usize) -> Range<f32> {
    (index * from) as f32 / to as f32..((index + 1) * from) as f32 / to as f32
}

fn touched(span: &Range<f32>) -> Range<usize> {
    span.start as usize..span.end.ceil() as usize
}

/// The share of `span` that lies in `sample`.
fn share(span: &Range<f32>, sample: usize) -> f32 {
    (span.end.min(sample as f32 + 1.0) - span.start.max(sample as f32)).max(0.0) / (span.end - span.start)
}

/// Area averaging along a row, eight taps at a time.
struct AreaFilter {
    starts: Vec<usize>,
    weights: Vec<f32>,
    taps: usize,
}

impl AreaFilter {
    fn new(from: usize, to: usize) -> Self {
        let spans: Vec<_> = (0..to).map(|index| span(index, from, to)).collect();
        let taps = spans.iter().map(|span| touched(span).len()).max().unwrap_or(1).next_multiple_of(8);
        let starts = spans.iter().map(|span| touched(span).start).collect();
        let mut weights = vec![0.0; to * taps];
        for (weights, span) in weights.chunks_mut(taps).zip(&spans) {
            weights.iter_mut().zip(touched(span)).for_each(|(weight, sample)| *weight = share(span, sample));
        }
        Self { starts, weights, taps }
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, row: &[f32], means: &mut [f32]) {
        // A known count unrolls the loop.
        match self.taps {
            8 => self.apply_taps(simd, 8, row, means),
            16 => self.apply_taps(simd, 16, row, means),
            taps => self.apply_taps(simd, taps, row, means),
        }
    }

    #[inline(always)]
    fn apply_taps<S: Simd>(&self, simd: S, taps: usize, row: &[f32], means: &mut [f32]) {
        for ((mean, &start), weights) in means.iter_mut().zip(&self.starts).zip(self.weights.chunks_exact(taps)) {
            let mut sum = f32x8::splat(simd, -0.0);
            for (weights, samples) in weights.as_chunks::<8>().0.iter().zip(row[start..start + taps].as_chunks::<8>().0)
            {
                sum += f32x8::from_slice(simd, weights) * f32x8::from_slice(simd, samples);
            }
            *mean = sum.reduce_sum();
        }
    }
}

/// One thread's working rows.
struct Reducer<'a> {
    view: &'a View<'a>,
    across: &'a [AreaFilter; 2],
    strip: Strip,
    /// The thumbnail's height.
    rows: usize,
    /// Halved, for the sake of 16-bit weights.
    sums: [Aligned<i16>; 3],
    floats: Aligned<f32>,
    least: Aligned<i16>,
    greatest: Aligned<i16>,
}

impl<'a> Reducer<'a> {
    fn new(view: &'a View, across: &'a [AreaFilter; 2], rows: usize) -> Self {
        let (format, width) = (&view.format, view.format.width);
        let sums = [0, 1, 1].map(|component| padded_row(format.size(component).0));
        let (floats, mut least) = (padded_row(width + across[0].taps), padded_row(width));
        least.fill(i16::MAX);
        Self { view, across, strip: Strip::new(format), rows, sums, floats, least, greatest: padded_row(width) }
    }

    /// Averages the picture into row `y` of pixels.
    #[inline(always)]
    fn reduce<S: Simd>(&mut self, simd: S, y: usize, mut pixels: ArrayViewMut2<f32>) {
        let Self { strip, sums, view, .. } = self;
        let height = view.format.height;
        let skip = (height / (LEAST_ROWS * self.rows)).max(1);
        // Both fields are to show the same places, though one lies half a row lower.
        let phase = match view.part {
            Part::Whole => 0.0,
            Part::TopField => 0.25,
            Part::BottomField => -0.25,
        };
        let (whole, edge) = (span(y, height, self.rows), height as f32);
        let down = (whole.start + phase).clamp(0.0, edge - 0.01)..(whole.end + phase).clamp(0.01, edge);
        let strips = strip.covering(&touched(&down));

        sums.iter_mut().for_each(|sums| sums.fill(0));
        for index in (strips.start / skip * skip..strips.end).step_by(skip) {
            strip.read(simd, view, index);
            strip.for_each_row(index + skip, |component, y| view.expect(component, y));
            let mut total = 0.0;
            for (y, luma) in strip.rows.clone().zip(&strip.luma) {
                // Each row stands for those that are skipped below it.
                let weight = (0..skip).map(|below| share(&down, y + below * strip.rows.len())).sum();
                accumulate(&mut sums[0], luma, weight);
                total += weight;
            }
            accumulate(&mut sums[1], &strip.chroma[0], total);
            accumulate(&mut sums[2], &strip.chroma[1], total);
            for ((least, greatest), &luma) in self.least.iter_mut().zip(&mut *self.greatest).zip(&*strip.luma[0]) {
                (*least, *greatest) = (luma.min(*least), luma.max(*greatest));
            }
        }
        for (channel, (mut pixels, sums)) in pixels.rows_mut().into_iter().zip(&*sums).enumerate() {
            let scale = 2.0 / if channel == 0 { LUMA_ONE } else { Strip::chroma_one(&view.format) };
            self.floats.iter_mut().zip(&**sums).for_each(|(float, &sum)| *float = scale * f32::from(sum));
            self.across[channel.min(1)].apply(simd, &self.floats, pixels.as_slice_mut().expect("rows are contiguous"));
        }
    }

    /// The extremes of the rows reduced since the last call.
    #[inline(always)]
    fn take_extremes(&mut self, mut extremes: ArrayViewMut2<f32>) {
        for x in 0..extremes.ncols() {
            let columns = touched(&span(x, self.view.format.width, extremes.ncols()));
            extremes[[0, x]] =
                f32::from(self.least[columns.clone()].iter().fold(i16::MAX, |a, &b| a.min(b))) / LUMA_ONE;
            extremes[[1, x]] = f32::from(self.greatest[columns].iter().fold(0, |a, &b| b.max(a))) / LUMA_ONE;
        }
        self.least.fill(i16::MAX);
        self.greatest.fill(0);
    }
}

#[inline(always)]
fn accumulate(sums: &mut [i16], samples: &[i16], weight: f32) {
    let weight = (weight * 32768.0 + 0.5) as i16;
    for (sum, &sample) in sums.iter_mut().zip(samples) {
        *sum += mul_round(sample, weight);
    }
}
