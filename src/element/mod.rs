//! The GStreamer plugin and its elements, `blazebvd` and `superslomo`.
//!
//! ```sh
//! gst-launch-1.0 filesrc location=in.mp4 ! decodebin ! blazebvd ! x264enc ! mp4mux ! filesink location=out.mp4
//! ```
//!
//! They adapt [`Deflicker`](crate::Deflicker) and [`Interpolator`](crate::Interpolator) to GStreamer's
//! stream contract, and do no picture processing of their own.

mod caps;
mod filter;
mod frame;
mod governor;
mod imp;
mod latency;
mod messages;
mod properties;
mod stream;
mod superslomo;

use std::sync::LazyLock;

use gst::{glib, prelude::*};

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| gst::DebugCategory::new("blazebvd", gst::DebugColorFlags::empty(), Some("Video deflicker")));

glib::wrapper! {
    /// The `blazebvd` element.
    pub struct BlazeBvd(ObjectSubclass<imp::BlazeBvd>)
        @extends gst_video::VideoFilter, gst_base::BaseTransform, gst::Element, gst::Object;
}

/// Makes both elements available to this process without a plugin file. Call it after `gst::init`.
///
/// # Errors
/// If GStreamer refuses the plugin.
pub fn register_static() -> Result<(), glib::BoolError> {
    plugin_register_static()
}

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    crate::disable_telemetry();
    gst::Element::register(Some(plugin), "blazebvd", gst::Rank::NONE, BlazeBvd::static_type())?;
    gst::Element::register(Some(plugin), "superslomo", gst::Rank::NONE, superslomo::SuperSloMo::static_type())
}

gst::plugin_define!(
    blazebvd,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    // GStreamer knows a fixed list of licences, which has no dual one.
    "MIT/X11",
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME"),
    "Unknown package origin"
);
