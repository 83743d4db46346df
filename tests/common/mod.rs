//! Generated video, for tests and benchmarks.

#![allow(dead_code)]

use fastrand::Rng;
use gstblazebvd::{Format, Frame};

pub type Rgb = [f32; 3];

/// R, G and B from 0 to 1.
#[derive(Clone)]
pub struct Image {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<Rgb>,
}

impl Image {
    pub fn new((width, height): (usize, usize), paint: impl Fn(usize, usize) -> Rgb) -> Self {
        Self { width, height, pixels: (0..width * height).map(|i| paint(i % width, i / width)).collect() }
    }

    /// Coloured clouds with detail at every scale, from about 0.15 to 0.7.
    pub fn scenery(size: (usize, usize), seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let lattice: Vec<f32> = (0..1 << 14).map(|_| rng.f32() - 0.5).collect();
        let noise = |x: usize, y: usize, layer: usize, cell: usize| {
            let at =
                |i: usize, j: usize| lattice[((x / cell + i) + 521 * (y / cell + j) + 3001 * layer) % lattice.len()];
            let [across, down] = [x, y].map(|place| (place % cell) as f32 / cell as f32);
            let [upper, lower] = [0, 1].map(|j| at(0, j) + across * (at(1, j) - at(0, j)));
            upper + down * (lower - upper)
        };
        Self::new(size, |x, y| {
            let grey = 0.42 + 0.3 * noise(x, y, 0, 61) + 0.2 * noise(x, y, 1, 17) + 0.12 * noise(x, y, 2, 5);
            [3, 4, 5].map(|layer| grey * (1.0 + 0.4 * noise(x, y, layer, 47)))
        })
    }

    pub fn at(&self, x: usize, y: usize) -> Rgb {
        self.pixels[y * self.width + x]
    }

    pub fn crop(&self, left: usize, top: usize, size: (usize, usize)) -> Self {
        Self::new(size, |x, y| self.at(left + x, top + y))
    }

    pub fn map(&self, change: impl Fn(usize, usize, Rgb) -> Rgb) -> Self {
        Self::new((self.width, self.height), |x, y| change(x, y, self.at(x, y)))
    }

    pub fn times(&self, gain: f32) -> Self {
        self.map(|_, _, rgb| rgb.map(|value| gain * value))
    }

    pub fn i420(&self) -> Frame {
        let mut frame = Frame::new(Format::i420(self.width, self.height)).unwrap();
        let ycc = self.map(|_, _, rgb| {
            let [red, green, blue] = rgb.map(|value| value.clamp(0.0, 1.0));
            let luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue;
            [16.0 + 219.0 * luma, 128.0 + 224.0 * (blue - luma) / 1.8556, 128.0 + 224.0 * (red - luma) / 1.5748]
        });
        for (channel, plane) in frame.planes_mut().into_iter().enumerate() {
            let side = if channel == 0 { 1 } else { 2 };
            for (i, code) in plane.data.iter_mut().enumerate() {
                let (x, y) = (i % plane.stride * side, i / plane.stride * side);
                let sample =
                    |k: usize| ycc.at((x + k % side).min(self.width - 1), (y + k / side).min(self.height - 1))[channel];
                *code = ((0..side * side).map(sample).sum::<f32>() / (side * side) as f32).round() as u8;
            }
        }
        frame
    }
}

/// Values within `swing` of 1, with a mean of 1.
pub fn gains(count: usize, swing: f32, seed: u64) -> Vec<f32> {
    let mut rng = Rng::with_seed(seed);
    let draws: Vec<_> = (0..count).map(|_| swing * (2.0 * rng.f32() - 1.0)).collect();
    let mean = draws.iter().sum::<f32>() / count as f32;
    draws.iter().map(|draw| 1.0 + draw - mean).collect()
}

pub fn rms(values: impl IntoIterator<Item = f32>) -> f32 {
    let (count, squares) =
        values.into_iter().fold((0u32, 0.0), |(n, sum), value| (n + 1, sum + f64::from(value).powi(2)));
    assert!(count > 0);
    (squares / f64::from(count)).sqrt() as f32
}

/// A folder with copies of the built-in models.
pub fn model_folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in ["gfrm.onnx", "raft.onnx", "fusion.onnx", "tcm.onnx"] {
        std::fs::copy(format!("{}/models/{file}", env!("CARGO_MANIFEST_DIR")), folder.path().join(file)).unwrap();
    }
    folder
}
