//! Each kernel beside a plain reference, with every set of vector instructions that this processor has.

use fastrand::Rng;
use ndarray::{Array5, ArrayD};

use crate::{
    Format, Frame, Picture,
    correction::{Correction, KNOTS},
    frame::{GRID, THUMBNAIL, Thumbnail, between},
    simd::at_each_level,
    stages::blend::{self, Guard, Warpable},
};

const SPANS: [(f32, f32); 3] = [(16.0, 219.0), (128.0, 224.0), (128.0, 224.0)];

/// Smooth waves, with `grain` codes of noise.
fn picture(rng: &mut Rng, (width, height): (usize, usize), grain: f32) -> Frame {
    let mut frame = Frame::new(Format::i420(width, height)).unwrap();
    for (plane, swing) in frame.planes_mut().into_iter().zip([70.0, 30.0, 30.0]) {
        let phase = 6.0 * rng.f32();
        for (i, code) in plane.data.iter_mut().enumerate() {
            let wave = (phase + (i % plane.stride) as f32 / 23.0 + (i / plane.stride) as f32 / 31.0).sin();
            *code = (125.0 + swing * wave + grain * rng.f32()) as u8;
        }
    }
    frame
}

fn code(frame: &Frame, plane: usize, x: usize, y: usize) -> f32 {
    let plane = frame.planes()[plane];
    f32::from(plane.data[y * plane.stride + x])
}

fn level(frame: &Frame, plane: usize, x: usize, y: usize) -> f32 {
    (code(frame, plane, x, y) - SPANS[plane].0) / SPANS[plane].1
}

fn lerp((first, second, part): (usize, usize, f32), value: impl Fn(usize) -> f32) -> f32 {
    value(first) + part * (value(second) - value(first))
}

fn samples(frame: &Frame) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
    let format = frame.format();
    (0..3).flat_map(move |plane| ndarray::indices(format.size(plane)).into_iter().map(move |(x, y)| (plane, x, y)))
}

#[test]
fn a_correction_is_applied_as_its_grid_says() {
    for (seed, cells) in [(0, (1, 1)), (1, GRID)] {
        let mut rng = Rng::with_seed(seed);
        let (given, phases) = (picture(&mut rng, (650, 94), 20.0), [0; 9].map(|_| 6.0 * rng.f32()));
        let correction = Correction(Array5::from_shape_fn((3, 3, KNOTS, cells.0, cells.1), |(i, j, knot, y, x)| {
            0.06 * (phases[3 * i + j] + knot as f32 / 2.0 + y as f32 / 7.0 + x as f32 / 9.0).sin()
        }));
        let expected = |plane: usize, x: usize, y: usize| {
            let ((width, height), half) = (given.format().size(plane), usize::from(plane == 0));
            let luma = match plane {
                0 => level(&given, 0, x, y),
                _ => (0..4).map(|i| level(&given, 0, 2 * x + i % 2, 2 * y + i / 2) / 4.0).sum(),
            };
            let knots = ((8.0 * luma) as usize, (8.0 * luma) as usize + 1, (8.0 * luma).fract());
            let (across, down) = (between(x as f32 + 0.5, width, cells.1), between(y as f32 + 0.5, height, cells.0));
            let term = |j| lerp(knots, |k| lerp(down, |v| lerp(across, |u| correction.0[[plane, j, k, v, u]])));
            let by_chroma: f32 = (1..3).map(|j| term(j) * level(&given, j, x >> half, y >> half)).sum();
            code(&given, plane, x, y) + SPANS[plane].1 * (term(0) + by_chroma)
        };
        at_each_level(|| {
            let found =
                Frame::drawn(&given.view(), None, |canvas| correction.apply(1.0, &given.view(), canvas)).unwrap();
            let miss = |(plane, x, y)| code(&found, plane, x, y) - expected(plane, x, y).clamp(16.0, 235.0);
            let misses = ndarray::Array1::from_iter(samples(&given).map(miss));
            let (worst, bias) = (misses.fold(0.0, |worst, miss| miss.abs().max(worst)), misses.mean().unwrap());
            assert!(worst < 1.5 && bias.abs() < 0.1, "{worst} codes at worst and {bias} on average");
        });
    }
}

#[test]
fn a_thumbnail_is_the_mean_of_each_area() {
    for across in [2, 12, 20] {
        let given = picture(&mut Rng::with_seed(2), (across * THUMBNAIL.1, 2 * THUMBNAIL.0), 40.0);
        at_each_level(|| {
            for ((plane, y, x), found) in
                Thumbnail::new(&given.view(), THUMBNAIL).pixels.indexed_iter().filter(|(at, _)| at.0 < 3)
            {
                let (width, height) = if plane == 0 { (across, 2) } else { (across / 2, 1) };
                let area = ndarray::indices((width, height)).into_iter();
                let sum: f32 = area.map(|(i, j)| level(&given, plane, x * width + i, y * height + j)).sum();
                assert!((found - sum / (width * height) as f32).abs() < 3e-4, "{plane} at {x}, {y}");
            }
        });
    }
}

/// Keys' cubic convolution of `count` samples, with the edges repeated.
fn cubic(place: f32, count: usize, sample: impl Fn(usize) -> f32) -> f32 {
    let weight = |d: f32| if d < 1.0 { (1.25 * d - 2.25) * d * d + 1.0 } else { -0.75 * (d - 1.0) * (d - 2.0).powi(2) };
    let taps = [-1.0, 0.0, 1.0, 2.0].map(|tap| place.floor() + tap);
    taps.iter().map(|&at| weight((at - place).abs()) * sample((at as usize).min(count - 1))).sum()
}

#[test]
fn a_blend_is_the_weighted_sum_of_the_warped_neighbours() {
    for size in [(90, 40), (900, 40)] {
        let mut rng = Rng::with_seed(3);
        let [before, own, after] = [0; 3].map(|_| picture(&mut rng, size, 30.0));
        let maps = [0.013, -0.04, -0.027, 0.11, 0.5, 0.3, 0.0, 0.0, 0.0];
        let shifted = |frame: &Frame, flow: &[f32], (plane, x, y): (usize, usize, usize)| {
            let (width, height) = frame.format().size(plane);
            let (x, y) = (x as f32 + flow[0] * width as f32, y as f32 + flow[1] * height as f32);
            cubic(y.clamp(0.0, (height - 1) as f32), height, |y| cubic(x, width, |x| code(frame, plane, x, y)))
        };
        at_each_level(|| {
            let (mut earlier, mut later) = <(Warpable, Warpable)>::default();
            earlier.load(&before.view());
            later.load(&after.view());
            let grid = ArrayD::from_shape_fn(blend::MAPS.1, |at| maps[at[0]]);
            let draw = |canvas: crate::frame::Canvas| {
                blend::blend(&own.view(), [&earlier, &later], &grid, 1.0, Guard::Runs, canvas)
            };
            let found = Frame::drawn(&own.view(), None, draw).unwrap();
            for at @ (plane, x, y) in samples(&own) {
                let expected = 0.5 * shifted(&before, &maps, at)
                    + 0.3 * shifted(&after, &maps[2..], at)
                    + 0.2 * code(&own, plane, x, y);
                assert!((code(&found, plane, x, y) - expected).abs() < 0.51, "{plane} at {x}, {y}");
            }
        });
    }
}

#[test]
fn a_blend_draws_a_thin_passer_and_keeps_out_of_a_bar() {
    let with_line_at = |line: usize| {
        let mut frame = Frame::new(Format::i420(128, 8)).unwrap();
        let luma = &mut frame.planes_mut()[0];
        for (x, code) in (0..luma.stride).cycle().zip(luma.data.iter_mut()) {
            *code = if x >= 96 { 16 } else { 100 + 100 * u8::from(x == line) };
        }
        frame
    };
    let (before, mut neighbours) = (with_line_at(20), <[Warpable; 2]>::default());
    neighbours[0].load(&before.view());
    neighbours[1].load(&with_line_at(52).view());
    let maps = ArrayD::from_shape_fn(blend::MAPS.1, |at| [-0.125, 0.0, 0.125, 0.0, 0.5, 0.5, 0.0, 0.0, 0.0][at[0]]);
    let found = Frame::drawn(&before.view(), None, |canvas| {
        blend::blend(&before.view(), neighbours.each_ref(), &maps, 1.0, Guard::Runs, canvas)
    });
    let found = found.unwrap();
    assert_eq!([20, 36, 52, 96, 110].map(|x| code(&found, 0, x, 4)), [100.0, 200.0, 100.0, 16.0, 16.0]);
}
