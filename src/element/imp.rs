//! The element's class: life cycle, negotiation and queries. Buffers and events are in `stream`.

use std::sync::LazyLock;

use gst::{glib, prelude::*, subclass::prelude::*};
use gst_base::{prelude::*, subclass::BaseTransformMode};
use gst_video::{VideoInfo, subclass::prelude::*};
use parking_lot::Mutex;

use super::{
    caps, frame,
    governor::Governor,
    latency::{self, Latency},
    properties::Properties,
    stream::Stream,
};
use crate::{Deflicker, Error, Provider, Stats};

pub static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| gst::DebugCategory::new("blazebvd", gst::DebugColorFlags::empty(), Some("Video deflicker")));

/// No lock is held while another is taken, or during a push or a bus message: either may call
/// back into the element.
#[derive(Default)]
pub struct BlazeBvd {
    pub(super) properties: Mutex<Properties>,
    pub(super) latency: Mutex<Latency>,
    pub(super) governor: Mutex<Governor>,
    /// Present from `start` to `stop`. Held during inference, so only the streaming thread takes it.
    pub(super) stream: Mutex<Option<Stream>>,
}

#[glib::object_subclass]
impl ObjectSubclass for BlazeBvd {
    const NAME: &'static str = "GstBlazeBvd";
    type Type = super::BlazeBvd;
    type ParentType = gst_video::VideoFilter;
}

impl ObjectImpl for BlazeBvd {
    fn properties() -> &'static [glib::ParamSpec] {
        static SPECS: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(Properties::specs);
        &SPECS
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.properties.lock().set(spec.name(), value);
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.properties.lock().get(spec.name())
    }

    fn constructed(&self) {
        self.parent_constructed();
        // Otherwise the base class clears the GAP flag.
        self.obj().set_gap_aware(true);
    }
}

impl GstObjectImpl for BlazeBvd {}

impl ElementImpl for BlazeBvd {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "BlazeBVD deflicker",
                "Filter/Effect/Video",
                "Removes flicker from video without being told its cause",
                "The blazebvd authors",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        // `fields` and `alternate` lay a frame out differently.
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> =
            LazyLock::new(|| caps::templates(&["progressive", "interleaved", "mixed"]));
        &*TEMPLATES
    }
}

impl BaseTransformImpl for BlazeBvd {
    // The input may be a decoder's reference picture, and passthrough would reorder held frames.
    const MODE: BaseTransformMode = BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let (settings, deadline) = {
            let mut properties = self.properties.lock();
            properties.stats = Stats::default();
            (properties.settings.clone(), properties.deadline)
        };
        let deflicker = Deflicker::new(&settings).map_err(core_error)?;
        let provider = deflicker.provider();
        gst::info!(CAT, imp = self, "Mode {:?} on {provider:?}", settings.mode);
        *self.stream.lock() = Some(Stream::new(deflicker, settings.mode));
        *self.latency.lock() = Latency::new(settings.lookahead, deadline);
        *self.governor.lock() = Governor::default();
        self.set_active_provider(provider);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.stream.lock() = None;
        self.set_active_provider(Provider::Auto);
        Ok(())
    }

    /// Pushes all output itself and leaves the base class nothing to generate, since that would
    /// pair each output with the newest input and set DISCONT too early.
    fn submit_input_buffer(&self, is_discont: bool, buffer: gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        // Renegotiates if downstream has asked for it.
        let flow = self.parent_submit_input_buffer(is_discont, buffer)?;
        self.take_queued_buffer().map_or(Ok(flow), |buffer| self.handle_buffer(buffer))
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        self.handle_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        let gst::EventView::Qos(qos) = event.view() else { return self.parent_src_event(event) };
        if matches!(qos.get(), (kind, _, lateness, _) if kind != gst::QOSType::Throttle && lateness > 0) {
            self.governor.lock().note_late_frame();
        }
        // The base class would drop late input, leaving holes in the window.
        self.obj().sink_pad().push_event(event)
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        use gst::{PadDirection::*, QueryViewMut::*};

        let element = self.obj();
        match (direction, query.view_mut()) {
            (Src, Latency(query)) => return latency::answer(&self.latency, element.sink_pad(), query),
            // The base class would answer from the buffers that it pushed, which are none.
            (Src, Position(_)) => return element.sink_pad().peer_query(query),
            (Sink, Position(_)) => return element.src_pad().peer_query(query),
            (Src, Scheduling(query)) => {
                query.add_scheduling_modes([gst::PadMode::Push]);
                return true;
            }
            // Not at an allocation query: decoders repeat that among their first frames, which would lose
            // their look-ahead. Buffers that upstream might be waiting for are never held.
            (Sink, Drain(_)) => self.release_input(),
            _ => {}
        }
        BaseTransformImplExt::parent_query(self, direction, query)
    }

    /// Geometry does not change, so metas tagged with size or orientation stay true. The base
    /// class has already left out those that describe memory.
    fn transform_meta<'a>(
        &self,
        _output: &mut gst::BufferRef,
        meta: gst::MetaRef<'a, gst::Meta>,
        _input: &'a gst::BufferRef,
    ) -> bool {
        !frame::pins_memory(&meta)
    }
}

impl VideoFilterImpl for BlazeBvd {
    fn set_info(
        &self,
        caps: &gst::Caps,
        info: &VideoInfo,
        _: &gst::Caps,
        _: &VideoInfo,
    ) -> Result<(), gst::LoggableError> {
        let mut stream = self.stream.lock();
        (stream.as_mut())
            .ok_or_else(|| gst::loggable_error!(CAT, "Caps before the element has started"))?
            .set_format(caps, info)?;
        drop(stream);
        latency::update(&self.latency, self.obj().upcast_ref(), |latency| latency.set_rate(info.fps()));
        Ok(())
    }
}

impl BlazeBvd {
    fn set_active_provider(&self, provider: Provider) {
        self.properties.lock().active_provider = provider;
        self.obj().notify("active-provider");
    }
}

/// The core's message, which names cause and remedy, in the fitting GStreamer error domain.
pub fn core_error(error: Error) -> gst::ErrorMessage {
    match error {
        Error::Settings(_) => gst::error_msg!(gst::LibraryError::Settings, ("{error}")),
        Error::Format(_) => gst::error_msg!(gst::StreamError::Format, ("{error}")),
        Error::Runtime(_) | Error::Cuda(_) => gst::error_msg!(gst::LibraryError::Init, ("{error}")),
        Error::Model { .. } => gst::error_msg!(gst::ResourceError::Read, ("{error}")),
        Error::Inference { .. } => gst::error_msg!(gst::LibraryError::Failed, ("{error}")),
    }
}
