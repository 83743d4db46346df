//! The element between two pads, with all that leaves it kept in order.

use std::sync::{Arc, Once};

use gst::{ClockTime, glib, prelude::*};
use gst_video::{VideoFormat, VideoInfo};
use parking_lot::Mutex;

pub const FRAME: ClockTime = ClockTime::from_mseconds(40);

pub fn init() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        gst::init().unwrap();
        glib::log_set_always_fatal(glib::LogLevels::LEVEL_WARNING | glib::LogLevels::LEVEL_CRITICAL);
        gstblazebvd::element::register_static().unwrap();
    });
}

#[derive(Debug)]
pub enum Item {
    Buffer(gst::Buffer),
    Event(gst::Event),
}

pub struct Rig {
    pub element: gst::Element,
    pub bus: gst::Bus,
    pub feed: gst::Pad,
    pub drain: gst::Pad,
    /// What downstream answers to a buffer.
    pub flow: Arc<Mutex<Result<gst::FlowSuccess, gst::FlowError>>>,
    /// What downstream takes.
    pub wanted: Arc<Mutex<gst::Caps>>,
    items: Arc<Mutex<Vec<Item>>>,
}

impl Rig {
    pub fn idle(properties: &str, live: bool) -> Self {
        Self::around(&format!("blazebvd {properties}"), live)
    }

    /// Upstream is live, with 10 ms of latency, only if `live`.
    pub fn around(description: &str, live: bool) -> Self {
        init();
        let (element, bus) = (gst::parse::launch(description).unwrap(), gst::Bus::new());
        element.set_bus(Some(&bus));
        let (items, flow) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Ok(gst::FlowSuccess::Ok))));
        let (buffers, events, answer) = (items.clone(), items.clone(), flow.clone());
        let feed = gst::Pad::builder(gst::PadDirection::Src).query_function(move |pad, parent, query| {
            let gst::QueryViewMut::Latency(latency) = query.view_mut() else {
                return gst::Pad::query_default(pad, parent, query);
            };
            latency.set(live, ClockTime::from_mseconds(10), ClockTime::NONE);
            true
        });
        let wanted = Arc::new(Mutex::new(gst::Caps::new_any()));
        let taken = wanted.clone();
        let drain = gst::Pad::builder(gst::PadDirection::Sink)
            .query_function(move |pad, parent, query| {
                let gst::QueryViewMut::Caps(caps) = query.view_mut() else {
                    return gst::Pad::query_default(pad, parent, query);
                };
                let taken = taken.lock().clone();
                caps.set_result(&caps.filter().map_or(taken.clone(), |filter| filter.intersect(&taken)));
                true
            })
            .chain_function(move |_, _, buffer| answer.lock().inspect(|_| buffers.lock().push(Item::Buffer(buffer))))
            .event_function(move |_, _, event| {
                events.lock().push(Item::Event(event));
                true
            });
        let (feed, drain) = (feed.build(), drain.build());
        feed.link(&element.static_pad("sink").unwrap()).unwrap();
        element.static_pad("src").unwrap().link(&drain).unwrap();
        Self { element, bus, feed, drain, flow, wanted, items }
    }

    pub fn new(properties: &str, info: &VideoInfo) -> Self {
        let rig = Self::idle(properties, false);
        rig.start(info);
        rig
    }

    pub fn start(&self, info: &VideoInfo) {
        self.drain.set_active(true).unwrap();
        self.element.set_state(gst::State::Playing).unwrap();
        self.feed.set_active(true).unwrap();
        self.send(gst::event::StreamStart::new("test"));
        self.send(gst::event::Caps::new(&info.to_caps().unwrap()));
        self.send(segment(0));
        self.take();
    }

    pub fn stop(&self) {
        self.element.set_state(gst::State::Null).unwrap();
        self.feed.set_active(false).unwrap();
        self.drain.set_active(false).unwrap();
    }

    #[track_caller]
    pub fn send(&self, event: gst::Event) {
        assert!(self.feed.push_event(event));
    }

    #[track_caller]
    pub fn push(&self, buffers: impl IntoIterator<Item = gst::Buffer>) {
        for buffer in buffers {
            self.feed.push(buffer).unwrap();
        }
    }

    pub fn flush(&self) {
        self.send(gst::event::FlushStart::new());
        self.send(gst::event::FlushStop::new(true));
        self.send(segment(0));
    }

    pub fn take(&self) -> Vec<Item> {
        std::mem::take(&mut self.items.lock())
    }

    pub fn buffers(&self) -> Vec<gst::Buffer> {
        self.take()
            .into_iter()
            .filter_map(|item| if let Item::Buffer(buffer) = item { Some(buffer) } else { None })
            .collect()
    }

    /// The frames' numbers and the events' names, such as "0 1 tag 2 eos".
    pub fn story(&self) -> String {
        let word = |item: &Item| match item {
            Item::Buffer(buffer) => buffer.offset().to_string(),
            Item::Event(event) => event.type_().name().to_string(),
        };
        self.take().iter().map(word).collect::<Vec<_>>().join(" ")
    }

    /// All that comes out for `buffers`.
    pub fn process(&self, buffers: &[gst::Buffer]) -> Vec<gst::Buffer> {
        self.push(buffers.iter().cloned());
        self.send(gst::event::Eos::new());
        self.buffers()
    }

    pub fn error(&self) -> String {
        let message = self.bus.pop_filtered(&[gst::MessageType::Error]).unwrap();
        let gst::MessageView::Error(error) = message.view() else { unreachable!() };
        error.error().to_string()
    }

    pub fn messages(&self, name: &str) -> Vec<gst::Structure> {
        let structures = self.bus.iter().filter_map(|message| message.structure().map(ToOwned::to_owned));
        structures.filter(|structure| structure.has_name(name)).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
        self.bus.set_flushing(true);
    }
}

pub fn info(format: VideoFormat, (width, height): (usize, usize)) -> VideoInfo {
    init();
    VideoInfo::builder(format, width as u32, height as u32).fps((25, 1)).build().unwrap()
}

pub fn small() -> VideoInfo {
    info(VideoFormat::I420, (64, 48))
}

pub fn segment(base: u64) -> gst::Event {
    let mut segment = gst::FormattedSegment::<ClockTime>::new();
    segment.set_base(ClockTime::from_seconds(base));
    gst::event::Segment::new(&segment)
}

pub fn stamped(mut buffer: gst::Buffer, number: u64) -> gst::Buffer {
    let fields = buffer.make_mut();
    fields.set_pts(FRAME * number);
    fields.set_duration(FRAME);
    fields.set_offset(number);
    buffer
}

/// Flat frames that flicker.
pub fn frames(info: &VideoInfo, numbers: impl IntoIterator<Item = u64>) -> Vec<gst::Buffer> {
    let frame = |number| {
        let mut buffer = gst::Buffer::with_size(info.size()).unwrap();
        buffer.make_mut().map_writable().unwrap().fill(120 + (number * 7 % 16) as u8);
        stamped(buffer, number)
    };
    numbers.into_iter().map(frame).collect()
}

pub fn bytes(buffer: &gst::Buffer) -> Vec<u8> {
    buffer.map_readable().unwrap().to_vec()
}
