//! Times each mode through the element and the library, beside ffmpeg's filters, in one run.
//! `cargo bench --bench speed -- WORD...` keeps the cases whose names have all the words.

#[path = "../tests/common/mod.rs"]
mod common;

use std::{
    error::Error,
    fs::{self, File},
    io::Write,
    path::Path,
    process::{Command, Stdio},
    sync::Arc,
    time::Instant,
};

use common::{Image, gains};
use gstblazebvd::{Controls, Deflicker, Format, Frame, Mode, Picture, Plane, Settings};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Different frames, which are played to and fro.
const DISTINCT: usize = 20;
const SOURCE: (usize, usize) = (640, 360);
/// Each time is the best of so many runs.
const RUNS: usize = 2;
const MODES: [&str; 4] = ["fast", "global", "local", "full"];

#[derive(Clone, Copy)]
struct Case {
    size: (usize, usize),
    /// GStreamer's name, and ffmpeg's options for it.
    format: (&'static str, &'static str),
    clip: &'static str,
    threads: usize,
}

fn cases() -> Vec<Case> {
    let usual = Case { size: (1920, 1080), format: ("i420", "-pix_fmt yuv420p"), clip: "flickering", threads: 0 };
    let sizes = [(424, 240), (640, 360), (3840, 2160), (7680, 4320)];
    let formats = [
        ("nv12", "-pix_fmt nv12"),
        ("uyvy", "-pix_fmt uyvy422"),
        ("v210", "-c:v v210"),
        ("i422-10le", "-pix_fmt yuv422p10le"),
        ("rgba", "-pix_fmt rgba"),
    ];
    let mut cases = vec![usual, Case { threads: 1, ..usual }];
    cases.extend(["clean", "flashing"].map(|clip| Case { clip, ..usual }));
    cases.extend(sizes.map(|size| Case { size, ..usual }));
    cases.extend(formats.map(|format| Case { format, ..usual }));
    cases
}

impl Case {
    fn name(&self) -> String {
        let threads = if self.threads == 1 { ", one thread" } else { "" };
        format!("{}p {} {}{threads}", self.size.1, self.format.0, self.clip)
    }

    fn frames(&self) -> usize {
        (300 * 1920 * 1080 / (self.size.0 * self.size.1)).clamp(2 * DISTINCT, 300)
    }

    /// The clip's frames, in order.
    fn draw(&self, folder: &Path) -> Outcome<Vec<Arc<[u8]>>> {
        let (scenery, gains) = (Image::scenery((SOURCE.0 + 2 * DISTINCT, SOURCE.1), 0), gains(DISTINCT, 0.2, 0));
        let mut small = File::create(folder.join("small"))?;
        for (t, gain) in gains.into_iter().enumerate() {
            let gain = match self.clip {
                "flickering" => gain,
                "flashing" if t % 10 == 5 => 2.5,
                _ => 1.0,
            };
            let frame = scenery.crop(2 * t, 0, SOURCE).times(gain).i420();
            frame.planes().iter().try_for_each(|plane| small.write_all(plane.data))?;
        }
        let ((width, height), options) = (self.size, self.format.1);
        let line = format!("-v error -f rawvideo -s 640x360 -i small -s {width}x{height} {options} -f rawvideo -");
        let raw =
            Command::new("ffmpeg").args(line.split(' ')).current_dir(folder).stderr(Stdio::inherit()).output()?.stdout;
        let frames: Vec<Arc<[u8]>> = raw.chunks(raw.len() / DISTINCT).map(Arc::from).collect();
        Ok(frames
            .iter()
            .chain(frames.iter().rev().skip(1).take(DISTINCT - 2))
            .cycle()
            .take(self.frames())
            .cloned()
            .collect())
    }

    /// Frames a second and peak MiB of a whole process, start-up and reading included.
    fn time(&self, folder: &Path, line: &str) -> Outcome<(f64, u64)> {
        let mut best = f64::MAX;
        for _ in 0..RUNS {
            let (start, mut command) = (Instant::now(), Command::new("time"));
            if !command.args(["-f", "%M", "-o", "peak"]).args(line.split(' ')).current_dir(folder).status()?.success() {
                return Err(format!("{line} failed; run scripts/setup and source scripts/env").into());
            }
            best = best.min(start.elapsed().as_secs_f64());
        }
        Ok((self.frames() as f64 / best, fs::read_to_string(folder.join("peak"))?.trim().parse::<u64>()? / 1024))
    }

    /// Frames a second, and the milliseconds that each stage takes for a frame.
    fn time_library(&self, mode: Mode, clip: &[Arc<[u8]>]) -> Outcome<(f64, String)> {
        let (width, height) = self.size;
        let mut output = Frame::new(Format::i420(width, height))?;
        let mut deflicker = Deflicker::new(&Settings { mode, threads: self.threads, ..Settings::default() })?;
        let start = Instant::now();
        for bytes in clip {
            deflicker.push(Raw(self.size, bytes.clone()))?;
            if deflicker.ready() {
                deflicker.pull(&mut output.planes_mut(), &Controls::default())?;
            }
        }
        while deflicker.pull(&mut output.planes_mut(), &Controls::default())?.is_some() {}
        let (count, times) = (clip.len() as f64, deflicker.stats().times.named());
        let stages = times.map(|(stage, time)| format!("{stage} {:.1}", 1000.0 * time.as_secs_f64() / count));
        Ok((count / start.elapsed().as_secs_f64(), stages.join(", ")))
    }

    fn report(&self) -> Outcome<()> {
        let temporary = tempfile::tempdir()?;
        let (folder, (width, height), (format, options)) = (temporary.path(), self.size, self.format);
        let (clip, mut file) = (self.draw(folder)?, File::create(folder.join("clip"))?);
        clip.iter().try_for_each(|bytes| file.write_all(bytes))?;
        file.sync_all()?;

        print!("| {} |", self.name());
        let input = if format == "v210" { "-f v210".to_owned() } else { format!("-f rawvideo {options}") };
        for filter in ["deflicker", "tmidequalizer"] {
            let line = format!("ffmpeg -v error {input} -s {width}x{height} -i clip -vf {filter} -f null -");
            print!(" {:.0} |", self.time(folder, &line)?.0);
        }
        let (parse, bytes) = (format!("rawvideoparse width={width} height={height} format={format}"), clip[0].len());
        let source = format!("gst-launch-1.0 -q filesrc location=clip blocksize={bytes} ! {parse}");
        let (mut peak, mut stages) = (0, String::new());
        for (mode, name) in Mode::ALL.into_iter().zip(MODES) {
            let rate;
            (rate, peak) =
                self.time(folder, &format!("{source} ! blazebvd mode={name} n-threads={} ! fakesink", self.threads))?;
            print!(" {rate:.0}");
            if format == "i420" {
                let rate;
                (rate, stages) = self.time_library(mode, &clip)?;
                print!(" ({rate:.0})");
            }
            print!(" |");
        }
        println!(" {peak} | {stages} |");
        Ok(())
    }
}

/// An I420 picture of this size in shared memory.
struct Raw((usize, usize), Arc<[u8]>);

impl Picture for Raw {
    fn format(&self) -> Format {
        Format::i420(self.0.0, self.0.1)
    }

    fn planes(&self) -> Vec<Plane<'_>> {
        let Self((width, height), bytes) = self;
        let plane = |(quarters, stride)| Plane { data: &bytes[quarters * width * height / 4..], stride };
        [(0, *width), (4, width / 2), (5, width / 2)].map(plane).into()
    }
}

fn main() -> Outcome<()> {
    gstblazebvd::disable_telemetry();
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    println!("| | deflicker | tmidequalizer | {} | MiB | ms a frame in `full` |", MODES.join(" | "));
    println!("{}|", "|---".repeat(9));
    cases().iter().filter(|case| words.iter().all(|word| case.name().contains(word))).try_for_each(Case::report)
}
