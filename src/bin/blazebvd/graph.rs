//! Small steps in building a pipeline. No text of the user's is ever parsed as a description.

use anyhow::{Context, Result};
use gst::prelude::*;

/// Makes an element from its name and any `property=value` after it.
pub fn element(description: &str) -> Result<gst::Element> {
    let (name, properties) = description.split_once(' ').unwrap_or((description, ""));
    let element = gst::ElementFactory::make(name).build().ok().with_context(|| {
        format!("GStreamer's {name} is missing; install its base, good, bad, ugly and libav plugins")
    })?;
    set(&element, properties);
    Ok(element)
}

pub fn set(element: &gst::Element, properties: &str) {
    for (name, value) in properties.split(' ').filter_map(|pair| pair.split_once('=')) {
        element.set_property_from_str(name, value);
    }
}

pub fn elements(descriptions: &[&str]) -> Result<Vec<gst::Element>> {
    descriptions.iter().copied().map(element).collect()
}

/// Holds a few frames, so that the elements on its two sides run side by side.
pub const SHORT_QUEUE: &str = "queue max-size-buffers=3 max-size-bytes=0 max-size-time=0";
/// For coded streams, which must wait at the muxer for the look-ahead and the encoder.
pub const LONG_QUEUE: &str = "queue max-size-buffers=0 max-size-bytes=1000000000 max-size-time=0";

/// A `capsfilter`, or a `capssetter`.
pub fn with_caps(name: &str, caps: gst::Caps) -> Result<gst::Element> {
    element(name).inspect(|element| element.set_property("caps", caps))
}

pub fn pad(element: &gst::Element, name: &str) -> gst::Pad {
    element.static_pad(name).expect("the element always has this pad")
}

/// Adds `chain` to the pipeline and links it from `source`, and to `sink` if it does not end in one.
pub fn attach(
    pipeline: &gst::Pipeline,
    source: &gst::Pad,
    chain: &[gst::Element],
    sink: Option<gst::Pad>,
) -> Result<()> {
    pipeline.add_many(chain)?;
    for pair in chain.windows(2) {
        pair[0].link_pads_full(Some("src"), &pair[1], Some("sink"), gst::PadLinkCheck::empty())?;
    }
    if let Some((last, sink)) = chain.last().zip(sink) {
        pad(last, "src").link_full(&sink, gst::PadLinkCheck::empty())?;
    }
    chain.iter().rev().try_for_each(|element| element.sync_state_with_parent())?;
    source.link_full(&pad(&chain[0], "sink"), gst::PadLinkCheck::empty())?;
    Ok(())
}

/// Lets `edit` change all caps that pass `pad`.
pub fn edit_caps(pad: &gst::Pad, edit: impl Fn(&mut gst::StructureRef) + Send + Sync + 'static) {
    pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
        if let Some(event) = info.event_mut()
            && let gst::EventView::Caps(caps) = event.view()
        {
            let mut caps = caps.caps_owned();
            caps.make_mut().iter_mut().for_each(&edit);
            *event = gst::event::Caps::new(&caps);
        }
        gst::PadProbeReturn::Ok
    });
}

/// Ends the job with `error`, from any thread.
pub fn report(element: &impl IsA<gst::Element>, error: &anyhow::Error) {
    element.post_error_message(gst::error_msg!(gst::CoreError::Failed, ("{error:#}")));
}
