//! Registers the element statically, and prints each frame's flicker: `cargo run --example embed -- VIDEO`.

use std::error::Error;

use gst::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: embed VIDEO")?;
    gstblazebvd::disable_telemetry();
    gst::init()?;
    gstblazebvd::element::register_static()?;

    let line = "filesrc name=source ! decodebin ! videoconvert ! blazebvd post-messages=true ! fakesink";
    let pipeline = gst::parse::launch(line)?.downcast::<gst::Pipeline>().expect("it has several elements");
    pipeline.by_name("source").expect("it is named above").set_property("location", path);
    // A failure to start is also posted on the bus, with its cause.
    let _ = pipeline.set_state(gst::State::Playing);

    let mut outcome = Ok(());
    for message in pipeline.bus().expect("a pipeline has one").iter_timed(gst::ClockTime::NONE) {
        match (message.view(), message.structure()) {
            (gst::MessageView::Eos(_), _) => break,
            (gst::MessageView::Error(error), _) => {
                outcome = Err(error.error().into());
                break;
            }
            (_, Some(frame)) if frame.has_name("blazebvd") => {
                println!("flicker {:.1} levels", 255.0 * frame.get::<f64>("flicker")?);
            }
            _ => {}
        }
    }
    pipeline.set_state(gst::State::Null)?;
    outcome
}
