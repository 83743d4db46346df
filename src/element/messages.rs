//! What the element tells an application.

use gst::{ClockTime, Structure};

use super::properties::nick;
use crate::{Mode, Report, Stats};

pub fn frame(report: &Report, buffer: &gst::BufferRef, segment: &gst::Segment) -> Structure {
    let (segment, pts) = (segment.downcast_ref::<ClockTime>(), buffer.pts());
    Structure::builder("blazebvd")
        .field("timestamp", pts)
        .field("stream-time", segment.and_then(|segment| segment.to_stream_time(pts)))
        .field("running-time", segment.and_then(|segment| segment.to_running_time(pts)))
        .field("duration", buffer.duration())
        .field("flicker", f64::from(report.flicker))
        .field("divergence", f64::from(report.divergence))
        .field("clipped", f64::from(report.clipped))
        .field("brightness-before", f64::from(report.brightness.0))
        .field("brightness-after", f64::from(report.brightness.1))
        .field("singular", report.singular)
        .field("cut", report.cut)
        .field("repaired", report.repaired)
        .field("mode", nick(report.mode))
        .build()
}

pub fn limit(mode: Mode, load: f64) -> Structure {
    Structure::builder("blazebvd-limit").field("mode", nick(mode)).field("load", load).build()
}

pub fn stats(stats: &Stats) -> Structure {
    let mut structure = Structure::builder("application/x-blazebvd-stats")
        .field("frames", stats.frames.iter().sum::<u64>())
        .field("cuts", stats.cuts)
        .field("singular", stats.singular)
        .field("repaired", stats.repaired)
        .build();
    for (mode, frames) in Mode::ALL.into_iter().zip(stats.frames) {
        structure.set(format!("frames-{}", nick(mode)).as_str(), frames);
    }
    for (stage, time) in stats.times.named() {
        structure.set(format!("time-{stage}").as_str(), time.as_nanos() as u64);
    }
    structure
}
