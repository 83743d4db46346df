//! Runs the core on the CPU and on CUDA, compares the pictures and times both. It needs no GStreamer:
//! `cargo run --release --no-default-features --example providers [MODEL_FOLDER]`.

#[path = "../tests/common/mod.rs"]
mod common;

use std::{process::ExitCode, time::Instant};

use common::{Image, gains, rms};
use gstblazebvd::{Controls, Deflicker, Frame, Picture, Provider, Result, Settings};

const SIZE: (usize, usize) = (1920, 1080);
const FRAMES: usize = 100;
/// In 8-bit codes. Rounding alone moves a few samples by one.
const MOST_RMS_DIFFERENCE: f32 = 0.5;

fn run(provider: Provider, given: &[Frame]) -> Result<Vec<Frame>> {
    let model_dir = std::env::args_os().nth(1).map(Into::into);
    let mut deflicker = Deflicker::new(&Settings { provider, model_dir, ..Settings::default() })?;
    let (mut arriving, mut output) = (given.iter().cloned(), given.to_vec());
    let start = Instant::now();
    for frame in &mut output {
        while let Some(next) = (!deflicker.ready()).then(|| arriving.next()).flatten() {
            deflicker.push(next)?;
        }
        deflicker.pull(&mut frame.planes_mut(), &Controls::default())?;
    }
    println!("{provider:?}: {:.0} frames a second", FRAMES as f64 / start.elapsed().as_secs_f64());
    for (stage, time) in deflicker.stats().times.named() {
        println!("  {stage}: {:.2?} a frame", time / FRAMES as u32);
    }
    deflicker.take_failure().map_or(Ok(output), Err)
}

fn compare() -> Result<bool> {
    let (scenery, gains) = (Image::scenery((SIZE.0 + 4 * FRAMES, SIZE.1), 0), gains(FRAMES, 0.2, 0));
    // With flashes, so that all four models run.
    let frame = |t: usize| scenery.crop(4 * t, 0, SIZE).times(if t % 25 == 12 { 2.5 } else { gains[t] }).i420();
    let given: Vec<_> = (0..FRAMES).map(frame).collect();
    let (cpu, cuda) = (run(Provider::Cpu, &given)?, run(Provider::Cuda, &given)?);
    let planes = cpu.iter().zip(&cuda).flat_map(|(a, b)| a.planes().into_iter().zip(b.planes()));
    let differences = planes.map(|(a, b)| rms(a.data.iter().zip(b.data).map(|(&a, &b)| f32::from(a.abs_diff(b)))));
    let worst = differences.fold(0.0, f32::max);
    println!("RMS difference in the plane where it is largest: {worst:.3} codes");
    Ok(worst <= MOST_RMS_DIFFERENCE)
}

fn main() -> ExitCode {
    gstblazebvd::disable_telemetry();
    let agree = compare().inspect_err(|error| eprintln!("{error}"));
    if matches!(agree, Ok(true)) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
