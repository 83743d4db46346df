//! The core, on generated frames. Codes are 8-bit unless a test says otherwise.

#[path = "../common/mod.rs"]
mod common;

mod controls;
mod flicker;
mod intent;
mod interface;

use common::{Image, rms};
use gstblazebvd::{Controls, Deflicker, Frame, Picture, Report, Settings};

const SIZE: (usize, usize) = (320, 180);

fn run(settings: &Settings, controls: impl Fn(usize) -> Controls, frames: &[Frame]) -> (Vec<Frame>, Vec<Report>) {
    let mut deflicker = Deflicker::new(settings).unwrap();
    let mut arriving = frames.iter();
    let pull = |(t, like): (usize, &Frame)| {
        while let Some(frame) = (!deflicker.ready()).then(|| arriving.next()).flatten() {
            deflicker.push(frame.clone()).unwrap();
        }
        let mut output = Frame::new(like.format()).unwrap();
        let report = deflicker.pull(&mut output.planes_mut(), &controls(t)).unwrap().unwrap();
        assert!(deflicker.take_failure().is_none());
        (output, report)
    };
    frames.iter().enumerate().map(pull).unzip()
}

fn filtered(frames: &[Frame]) -> Vec<Frame> {
    run(&Settings::default(), |_| Controls::default(), frames).0
}

fn clip(count: usize, draw: impl Fn(usize) -> Image) -> Vec<Frame> {
    (0..count).map(|t| draw(t).i420()).collect()
}

/// A slow pan over scenery.
fn shot(seed: u64) -> impl Fn(usize) -> Image {
    let scenery = Image::scenery((SIZE.0 + 256, SIZE.1), seed);
    move |t| scenery.crop(t, 0, SIZE)
}

fn codes(frame: &Frame, plane: usize) -> impl Iterator<Item = f32> {
    frame.planes()[plane].data.iter().map(|&code| f32::from(code))
}

fn code(frame: &Frame, plane: usize, x: usize, y: usize) -> f32 {
    let plane = frame.planes()[plane];
    f32::from(plane.data[y * plane.stride + x])
}

fn differences(a: &Frame, b: &Frame, plane: usize) -> impl Iterator<Item = f32> {
    codes(a, plane).zip(codes(b, plane)).map(|(a, b)| a - b)
}

fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let values: Vec<_> = values.collect();
    values.iter().sum::<f32>() / values.len() as f32
}

/// The RMS difference of luma in the frame where it is largest.
fn worst_error(a: &[Frame], b: &[Frame]) -> f32 {
    a.iter().zip(b).map(|(a, b)| rms(differences(a, b, 0))).fold(0.0, f32::max)
}

/// The share of the flicker in a plane that is left: how much the error changes from frame to frame.
fn share_left(given: &[Frame], output: &[Frame], truth: &[Frame], plane: usize) -> f32 {
    let flicker = |frames: &[Frame]| {
        let error = |t: usize| differences(&frames[t], &truth[t], plane);
        rms((1..frames.len()).flat_map(|t| error(t).zip(error(t - 1)).map(|(now, before)| now - before)))
    };
    flicker(output) / flicker(given)
}

/// Fails with the measured value.
#[track_caller]
fn at_most(value: f32, limit: f32, what: &str) {
    assert!(value <= limit, "{what}: {value} is above {limit}");
}
