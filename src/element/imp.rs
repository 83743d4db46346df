//! The element's class: life cycle, negotiation and queries. Buffers and events are in `stream`.

use std::sync::LazyLock;

use gst::{glib, prelude::*, subclass::prelude::*};
use gst_base::{prelude::*, subclass::BaseTransformMode};
use gst_video::{VideoInfo, subclass::prelude::*};
use parking_lot::Mutex;

use super::{
    caps,
    filter::{Filter, Flow, State},
    frame,
    governor::Governor,
    properties::Properties,
    stream::Stream,
};
use crate::{Deflicker, Stats};

#[derive(Default)]
pub struct BlazeBvd {
    pub(super) state: State<Stream>,
    pub(super) governor: Mutex<Governor>,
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
        self.state.properties.lock().set(spec.name(), value);
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.state.properties.lock().get(spec.name())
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
        self.state.properties.lock().stats = Stats::default();
        *self.governor.lock() = Governor::default();
        self.start_stream(|settings| {
            let deflicker = Deflicker::new(settings)?;
            let provider = deflicker.provider();
            Ok((Stream::new(deflicker, settings.mode), provider, settings.lookahead))
        })
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.stop_stream()
    }

    fn submit_input_buffer(&self, is_discont: bool, buffer: gst::Buffer) -> Flow {
        self.submit(is_discont, buffer)?.map_or(Ok(gst::FlowSuccess::Ok), |buffer| self.handle_buffer(buffer))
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
        // Not at an allocation query: decoders repeat that among their first frames, which would lose
        // their look-ahead. Buffers that upstream might be waiting for are never held.
        if let (gst::PadDirection::Sink, gst::QueryView::Drain(_)) = (direction, query.view()) {
            self.release_input();
        }
        self.answer(direction, query)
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
        self.set_input_format(caps, info)
    }
}

impl Filter for BlazeBvd {
    type Stream = Stream;

    fn state(&self) -> &State<Stream> {
        &self.state
    }
}
