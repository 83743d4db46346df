//! The delay that an element reports.

use gst::{ClockTime, prelude::*};
use parking_lot::Mutex;

/// Assumed until either the caps or a buffer says how long a frame lasts.
const FALLBACK_FRAME: ClockTime = ClockTime::from_mseconds(40);

#[derive(Clone, Copy, Default)]
pub struct Latency {
    lookahead: u64,
    /// Allowed for processing, in a live stream.
    allowance: ClockTime,
    /// As upstream last said.
    pub live: bool,
    /// Frames a second, as numerator and denominator, both positive.
    rate: Option<(u64, u64)>,
    /// Stands in for a missing rate. It only grows, so that variable timing does not make the
    /// pipeline recompute its latency at every frame.
    longest_frame: Option<ClockTime>,
    announced: Option<ClockTime>,
}

impl Latency {
    pub fn new(lookahead: usize, allowance: ClockTime) -> Self {
        Self { lookahead: lookahead as u64, allowance, ..Self::default() }
    }

    pub fn set_rate(&mut self, rate: gst::Fraction) {
        let (frames, seconds) = (rate.numer(), rate.denom());
        self.rate = (frames > 0 && seconds > 0).then_some((frames as u64, seconds as u64));
        self.longest_frame = None;
    }

    pub fn observe(&mut self, duration: Option<ClockTime>) {
        self.longest_frame = self.longest_frame.max(duration.filter(|time| !time.is_zero()));
    }

    fn delay(&self) -> ClockTime {
        self.duration_of(self.lookahead).saturating_add(if self.live { self.allowance } else { ClockTime::ZERO })
    }

    /// Whether the look-ahead's duration differs from what it was at the last call.
    fn take_news(&mut self) -> bool {
        let delay = self.duration_of(self.lookahead);
        self.announced.replace(delay) != Some(delay)
    }

    /// The time that `frames` frames last, rounded up.
    pub fn duration_of(&self, frames: u64) -> ClockTime {
        match self.rate {
            Some((per, seconds)) => ClockTime::SECOND.mul_div_ceil(frames * seconds, per).unwrap_or(ClockTime::MAX),
            None => self.longest_frame.unwrap_or(FALLBACK_FRAME).saturating_mul(frames),
        }
    }
}

/// Applies `change`, and tells the application if the delay is not the one it last heard of.
pub fn update(latency: &Mutex<Latency>, element: &gst::Element, change: impl FnOnce(&mut Latency)) {
    let is_news = {
        let mut latency = latency.lock();
        change(&mut latency);
        latency.take_news()
    };
    if is_news {
        // Fails only without a bus.
        let _ = element.post_message(gst::message::Latency::builder().src(element).build());
    }
}

/// Adds the delay to that of all that lies upstream of `sink`.
pub fn answer(latency: &Mutex<Latency>, sink: &gst::Pad, query: &mut gst::query::Latency) -> bool {
    let mut upstream = gst::query::Latency::new();
    if !sink.peer_query(&mut upstream) {
        return false;
    }
    let (live, min, max) = upstream.result();
    let mut latency = latency.lock();
    latency.live = live;
    let delay = latency.delay();
    query.set(live, min.saturating_add(delay), max.map(|max| max.saturating_add(delay)));
    true
}
