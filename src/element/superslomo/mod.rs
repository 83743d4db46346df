//! The `superslomo` element's class: life cycle, negotiation, and the stretching of events and queries.

mod stream;
mod timeline;

use std::sync::LazyLock;

use gst::{ClockTime, GenericFormattedValue, glib, prelude::*, subclass::prelude::*};
use gst_base::{prelude::*, subclass::BaseTransformMode};
use gst_video::{VideoInfo, subclass::prelude::*};
use parking_lot::Mutex;

use super::{
    caps,
    filter::{Filter, Flow, State},
    frame,
    properties::Properties,
};
use crate::Interpolator;
use stream::Stream;
use timeline::stretched;

/// The properties that it has in common with `blazebvd`.
const SHARED: [&str; 6] =
    ["execution-provider", "device-id", "active-provider", "model-dir", "n-threads", "processing-deadline"];
/// For an input with no rate, if downstream takes any.
const USUAL_RATE: i32 = 25;

glib::wrapper! {
    /// The `superslomo` element.
    pub struct SuperSloMo(ObjectSubclass<Imp>)
        @extends gst_video::VideoFilter, gst_base::BaseTransform, gst::Element, gst::Object;
}

pub struct Imp {
    state: State<Stream>,
    /// As it was set, and as it was at the last start.
    slowdowns: Mutex<[f64; 2]>,
}

#[glib::object_subclass]
impl ObjectSubclass for Imp {
    const NAME: &'static str = "GstSuperSloMo";
    type Type = SuperSloMo;
    type ParentType = gst_video::VideoFilter;

    fn new() -> Self {
        Self { state: State::default(), slowdowns: [1.0; 2].into() }
    }
}

impl ObjectImpl for Imp {
    fn properties() -> &'static [glib::ParamSpec] {
        static SPECS: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(|| {
            let slowdown = glib::ParamSpecDouble::builder("slowdown")
                .nick("Slowdown")
                .blurb("How many times longer the video lasts");
            let slowdown = slowdown.minimum(0.001).maximum(1000.0).default_value(1.0).mutable_ready().build();
            [slowdown]
                .into_iter()
                .chain(Properties::specs().into_iter().filter(|spec| SHARED.contains(&spec.name())))
                .collect()
        });
        &SPECS
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        match spec.name() {
            "slowdown" => self.slowdowns.lock()[0] = value.get().expect("GObject has checked the type"),
            name => self.state.properties.lock().set(name, value),
        }
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        match spec.name() {
            "slowdown" => self.slowdowns.lock()[0].to_value(),
            name => self.state.properties.lock().get(name),
        }
    }
}

impl GstObjectImpl for Imp {}

impl ElementImpl for Imp {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Super SloMo frame interpolation",
                "Filter/Effect/Video",
                "Draws frames between others, for slow motion and for changes of frame rate",
                "The blazebvd authors",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| caps::templates(&["progressive"]));
        &*TEMPLATES
    }
}

impl BaseTransformImpl for Imp {
    const MODE: BaseTransformMode = BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        self.slowdowns.lock().copy_within(..1, 1);
        self.start_stream(|settings| {
            let interpolator = Interpolator::new(settings)?;
            let provider = interpolator.provider();
            Ok((Stream::new(interpolator), provider, 1))
        })
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.stop_stream()
    }

    fn transform_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        // The output cannot have a variable rate.
        let slowest = gst::Fraction::new(i32::from(direction == gst::PadDirection::Sink), i32::MAX);
        let mut caps = caps.clone();
        for structure in caps.make_mut().iter_mut() {
            structure.set("framerate", gst::FractionRange::new(slowest, gst::Fraction::from(i32::MAX)));
            structure.remove_field("max-framerate");
        }
        Some(filter.map_or(caps.clone(), |filter| filter.intersect_with_mode(&caps, gst::CapsIntersectMode::First)))
    }

    fn fixate_caps(&self, direction: gst::PadDirection, caps: &gst::Caps, mut other: gst::Caps) -> gst::Caps {
        let own = caps.structure(0).and_then(|structure| structure.get::<gst::Fraction>("framerate").ok());
        let wanted = own.filter(|rate| rate.numer() > 0).unwrap_or(USUAL_RATE.into());
        for structure in other.make_mut().iter_mut() {
            structure.fixate_field_nearest_fraction("framerate", wanted);
        }
        self.parent_fixate_caps(direction, caps, other)
    }

    fn submit_input_buffer(&self, is_discont: bool, buffer: gst::Buffer) -> Flow {
        self.submit(is_discont, buffer)?.map_or(Ok(gst::FlowSuccess::Ok), |buffer| self.handle_buffer(buffer))
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        self.handle_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        let back = |value| stretch(value, 1.0 / self.slowdown());
        let event = match event.view() {
            gst::EventView::Seek(seek) => {
                let (rate, flags, start_type, start, stop_type, stop) = seek.get();
                let seek = gst::event::Seek::builder(rate, flags, start_type, back(start), stop_type, back(stop));
                seek.seqnum(event.seqnum()).build()
            }
            // Upstream would drop frames, and wider gaps cost no less to fill.
            gst::EventView::Qos(_) => return true,
            _ => event,
        };
        self.obj().sink_pad().push_event(event)
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        use gst::{PadDirection::*, QueryViewMut::*};

        let (element, out) = (self.obj(), |value| stretch(value, self.slowdown()));
        match (direction, query.view_mut()) {
            (Src, Position(query)) => {
                return element.sink_pad().peer_query(query).then(|| query.set(out(query.result()))).is_some();
            }
            (Src, Duration(query)) => {
                return element.sink_pad().peer_query(query).then(|| query.set(out(query.result()))).is_some();
            }
            (Src, Seeking(query)) => {
                let is_answered = element.sink_pad().peer_query(query);
                let (seekable, start, end) = query.result();
                query.set(seekable, out(start), out(end));
                return is_answered;
            }
            (Sink, Drain(_)) => _ = self.finish(),
            _ => {}
        }
        self.answer(direction, query)
    }

    fn transform_meta<'a>(
        &self,
        _: &mut gst::BufferRef,
        meta: gst::MetaRef<'a, gst::Meta>,
        _: &'a gst::BufferRef,
    ) -> bool {
        // A timecode counts frames at the old rate.
        !frame::pins_memory(&meta) && meta.api() != gst_video::VideoTimeCodeMeta::meta_api()
    }
}

impl VideoFilterImpl for Imp {
    fn set_info(
        &self,
        caps: &gst::Caps,
        info: &VideoInfo,
        _: &gst::Caps,
        output: &VideoInfo,
    ) -> Result<(), gst::LoggableError> {
        self.set_input_format(caps, info)?;
        self.stream().into_iter().for_each(|mut stream| stream.set_rate(output.fps()));
        Ok(())
    }
}

impl Filter for Imp {
    type Stream = Stream;

    fn state(&self) -> &State<Stream> {
        &self.state
    }
}

impl Imp {
    fn slowdown(&self) -> f64 {
        self.slowdowns.lock()[1]
    }
}

fn stretch(value: GenericFormattedValue, factor: f64) -> GenericFormattedValue {
    match value {
        GenericFormattedValue::Time(time) => time.map(|time: ClockTime| stretched(time, factor)).into(),
        other => other,
    }
}
