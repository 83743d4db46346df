//! Before and after, side by side. `compositor` would resample variable timing.

use std::{collections::VecDeque, sync::Arc};

use anyhow::{Context, Result};
use gst::{PadProbeReturn, PadProbeType, prelude::*};
use gst_video::{VideoConverter, VideoConverterConfig, VideoFrameRef, VideoInfo};
use parking_lot::Mutex;

use crate::graph;

/// `filter`, and what puts each of its inputs to the left of the output.
pub fn around(filter: gst::Element) -> Result<Vec<gst::Element>> {
    let (joiner, inputs) = (graph::element("identity drop-allocation=true")?, Arc::new(Mutex::new(VecDeque::new())));
    let waiting = inputs.clone();
    graph::pad(&filter, "sink").add_probe(PadProbeType::BUFFER, move |_, info| {
        waiting.lock().extend(info.buffer().cloned());
        PadProbeReturn::Ok
    });
    let (sink, source) = (graph::pad(&joiner, "sink"), graph::pad(&joiner, "src"));
    graph::edit_caps(&source, |caps| caps.set("width", 2 * caps.get("width").unwrap_or(0)));
    source.add_probe(PadProbeType::BUFFER, move |pad, info| {
        let (before, after) = inputs.lock().pop_front().zip(info.buffer_mut()).expect("each output had an input");
        match join(&sink, [&before, after]) {
            Ok(both) => *after = both,
            Err(error) => pad.parent_element().into_iter().for_each(|joiner| graph::report(&joiner, &error)),
        }
        PadProbeReturn::Ok
    });
    Ok(vec![filter, joiner])
}

fn join(pad: &gst::Pad, halves: [&gst::Buffer; 2]) -> Result<gst::Buffer> {
    let mut caps = pad.current_caps().context("frames came before their format")?;
    let half = VideoInfo::from_caps(&caps)?;
    caps.make_mut().set("width", 2 * half.width() as i32);
    let whole = VideoInfo::from_caps(&caps)?;
    let mut buffer = gst::Buffer::with_size(whole.size())?;
    halves[1].copy_into(buffer.make_mut(), gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS, ..)?;
    let mut canvas = VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &whole)?;
    for (side, picture) in (0..).zip(halves) {
        let mut config = VideoConverterConfig::new();
        config.set_dest_x(side * half.width() as i32);
        config.set_dest_width(Some(half.width() as i32));
        config.set_fill_border(false);
        let picture = VideoFrameRef::from_buffer_ref_readable(picture, &half)?;
        VideoConverter::new(&half, &whole, Some(config))?.frame_ref(&picture, &mut canvas);
    }
    drop(canvas);
    Ok(buffer)
}
