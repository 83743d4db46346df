//! Long runs: `cargo bench --bench soak -- [endurance] [restarts] [instances] [live]`, or all with no name.

#[path = "../tests/common/mod.rs"]
mod common;

use std::{
    error::Error,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use common::{Image, gains};
use gst::prelude::*;
use gst_video::{VideoConverter, VideoFormat, VideoFrameRef, VideoInfo, VideoInterlaceMode};
use gstblazebvd::Picture;
use parking_lot::Mutex;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SIZE: (usize, usize) = (320, 180);
/// Frames after which the clip repeats.
const PERIOD: usize = 100;

/// A pan to and fro under flicker, with one flash.
fn clip(info: &VideoInfo) -> Outcome<Vec<gst::Buffer>> {
    let (scenery, gains) = (Image::scenery((SIZE.0 + PERIOD, SIZE.1), 0), gains(PERIOD, 0.15, 0));
    let source = VideoInfo::builder(VideoFormat::I420, SIZE.0 as u32, SIZE.1 as u32).fps(info.fps());
    let source = source.interlace_mode(info.interlace_mode()).build()?;
    let converter = VideoConverter::new(&source, info, None)?;
    let frame = |t: usize| {
        let frame = scenery.crop(t.min(PERIOD - t), 0, SIZE).times(if t == 30 { 2.5 } else { gains[t] }).i420();
        let small =
            gst::Buffer::from_slice(frame.planes().iter().flat_map(|plane| plane.data.to_vec()).collect::<Vec<_>>());
        let mut buffer = gst::Buffer::with_size(info.size())?;
        let mut output = VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), info)?;
        converter.frame_ref(&VideoFrameRef::from_buffer_ref_readable(&small, &source)?, &mut output);
        drop(output);
        Ok(buffer)
    };
    (0..PERIOD).map(frame).collect()
}

/// The clip again and again, through the element and `tail`.
struct Chain(gst::Pipeline);

impl Chain {
    fn new(info: &VideoInfo, frames: usize, live: bool, tail: &str) -> Outcome<Self> {
        let (rate, clip) = (format!("{}/{}", info.fps().numer(), info.fps().denom()), clip(info)?);
        let clock = format!(
            "videotestsrc is-live={live} num-buffers={frames} ! video/x-raw,width=16,height=16,framerate={rate}"
        );
        let line =
            format!("{clock} ! capssetter name=source replace=true ! queue ! blazebvd name=filter ! {tail} name=sink");
        let chain = Self(gst::parse::launch(&line)?.downcast().expect("it has several elements"));
        chain.element("source").set_property("caps", info.to_caps()?);
        // The source only keeps time. Its pictures are exchanged for ours.
        chain.pad("source", "src").add_probe(gst::PadProbeType::BUFFER, move |_, probe| {
            let tick = probe.buffer_mut().expect("the probe is for buffers");
            let mut frame = clip[tick.offset() as usize % PERIOD].copy();
            tick.copy_into(frame.make_mut(), gst::BufferCopyFlags::TIMESTAMPS, ..).expect("times can be copied");
            *tick = frame;
            gst::PadProbeReturn::Ok
        });
        Ok(chain)
    }

    fn small(frames: usize) -> Outcome<Self> {
        let info = VideoInfo::builder(VideoFormat::I420, SIZE.0 as u32, SIZE.1 as u32).fps((25, 1)).build()?;
        Self::new(&info, frames, false, "fakesink")
    }

    fn element(&self, name: &str) -> gst::Element {
        self.0.by_name(name).expect("it is named in the line")
    }

    fn pad(&self, element: &str, name: &str) -> gst::Pad {
        self.element(element).static_pad(name).expect("it is always there")
    }

    /// Collects what `measure` makes of each frame's number and bytes.
    fn watch<T: Send + 'static>(
        &self,
        measure: impl Fn(usize, &[u8]) -> Option<T> + Send + Sync + 'static,
    ) -> Arc<Mutex<Vec<T>>> {
        let results = Arc::new(Mutex::new(Vec::new()));
        let shared = results.clone();
        self.pad("sink", "sink").add_probe(gst::PadProbeType::BUFFER, move |_, probe| {
            let buffer = probe.buffer().expect("the probe is for buffers");
            shared
                .lock()
                .extend(measure(buffer.offset() as usize, &buffer.map_readable().expect("it is system memory")));
            gst::PadProbeReturn::Ok
        });
        results
    }

    fn start(&self) -> Outcome {
        Ok(self.0.set_state(gst::State::Playing).map(drop)?)
    }

    fn wait(&self) -> Outcome {
        for message in self.0.bus().expect("a pipeline has one").iter_timed(gst::ClockTime::NONE) {
            match message.view() {
                gst::MessageView::Eos(_) => break,
                gst::MessageView::Error(error) => return Err(error.error().into()),
                gst::MessageView::Latency(_) => _ = self.0.recalculate_latency(),
                _ => {}
            }
        }
        Ok(())
    }

    fn stop(&self) -> Outcome {
        Ok(self.0.set_state(gst::State::Null).map(drop)?)
    }

    fn run(&self) -> Outcome {
        self.start().and_then(|()| self.wait()).and_then(|()| self.stop())
    }
}

fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
    kib.expect("the status has it") / 1024.0
}

fn endurance() -> Outcome {
    let chain = Chain::small(100_000)?;
    let samples = chain.watch(|t, bytes| {
        let luma = &bytes[..SIZE.0 * SIZE.1];
        (t % 10_000 == 9_950)
            .then(|| (t, resident_mib(), luma.iter().map(|&code| f64::from(code)).sum::<f64>() / luma.len() as f64))
    });
    chain.run()?;
    samples.lock().iter().for_each(|(t, memory, luma)| println!("frame {t}: {memory:.1} MiB, mean luma {luma:.3}"));
    Ok(())
}

fn restarts() -> Outcome {
    let chain = Chain::small(10)?;
    for start in 1..=200 {
        chain.run()?;
        if start % 20 == 0 {
            println!("after {start} starts: {:.1} MiB", resident_mib());
        }
    }
    Ok(())
}

fn instances() -> Outcome {
    let chains = (0..5).map(|_| Chain::small(3 * PERIOD)).collect::<Outcome<Vec<_>>>()?;
    let digest = |_, bytes: &[u8]| {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        Some(hasher.finish())
    };
    let digests: Vec<_> = chains.iter().map(|chain| chain.watch(digest)).collect();
    chains[0].run()?;
    for step in [Chain::start, Chain::wait, Chain::stop] {
        chains[1..].iter().try_for_each(step)?;
    }
    let alone = digests[0].lock().clone();
    let alike = digests[1..].iter().filter(|digests| *digests.lock() == alone).count();
    println!("{alike} of 4 instances at once give the same {} frames as one alone", alone.len());
    Ok(())
}

fn live() -> Outcome {
    let info = VideoInfo::builder(VideoFormat::V210, 1920, 1080).fps((25, 1));
    let info = info.interlace_mode(VideoInterlaceMode::Interleaved).build()?;
    let sink = "queue max-size-bytes=0 ! fakesink sync=true qos=true max-lateness=5000000";
    let chain = Chain::new(&info, 10 * 60 * 25, true, sink)?;
    chain.start().and_then(|()| chain.wait())?;
    ["filter", "sink"].iter().for_each(|name| println!("{}", chain.element(name).property::<gst::Structure>("stats")));
    chain.stop()
}

fn main() -> Outcome {
    gstblazebvd::disable_telemetry();
    gst::init()?;
    gstblazebvd::element::register_static()?;
    let names: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let runs =
        [("endurance", endurance as fn() -> Outcome), ("restarts", restarts), ("instances", instances), ("live", live)];
    runs.iter()
        .filter(|(name, _)| names.is_empty() || names.iter().any(|word| word == name))
        .try_for_each(|(_, run)| run())
}
