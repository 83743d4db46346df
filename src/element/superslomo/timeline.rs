//! When each output frame is due, and where that lies between two inputs.

use gst::{ClockTime, prelude::*};

/// Matroska and FLV round times to this, so frames that are this near count as simultaneous.
const TOLERANCE: i128 = 1_000_000;
const SECOND: i128 = 1_000_000_000;

/// The time that an input frame covers, once stretched. It is negated in reverse, so that it always rises.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: i128,
    pub end: i128,
}

pub struct Timeline {
    slowdown: f64,
    reversed: bool,
    rate: gst::Fraction,
    origin: i128,
    /// Frames since the origin. Times are found from this, so that rounding does not add up.
    count: i128,
}

/// An output frame.
pub struct Tick {
    /// From 0 at the earlier input to 1 at the later.
    pub time: f32,
    pub pts: Option<ClockTime>,
    pub duration: ClockTime,
}

pub fn stretched(time: ClockTime, factor: f64) -> ClockTime {
    ClockTime::from_nseconds(((time.nseconds() as f64 * factor).round() as u64).min(ClockTime::MAX.nseconds()))
}

impl Timeline {
    /// Its first frame is due at the start of the input at `pts`.
    pub fn new(
        slowdown: f64,
        reversed: bool,
        rate: gst::Fraction,
        pts: Option<ClockTime>,
        duration: ClockTime,
    ) -> (Self, Span) {
        let mut timeline = Self { slowdown, reversed, rate, origin: 0, count: 0 };
        let span = timeline.span(pts.or(Some(ClockTime::ZERO)), duration, Span { start: 0, end: 0 });
        timeline.origin = span.start;
        (timeline, span)
    }

    /// A frame without a time follows the one `before`.
    pub fn span(&self, pts: Option<ClockTime>, duration: ClockTime, before: Span) -> Span {
        let stretch = |time| i128::from(stretched(time, self.slowdown).nseconds());
        let start = match pts {
            Some(pts) if self.reversed => -stretch(pts.saturating_add(duration)),
            Some(pts) => stretch(pts),
            None => before.end,
        };
        Span { start, end: start + stretch(duration) }
    }

    pub fn set_rate(&mut self, rate: gst::Fraction) {
        (self.origin, self.count, self.rate) = (self.due(0), 0, rate);
    }

    fn due(&self, ahead: i128) -> i128 {
        self.origin + (self.count + ahead) * SECOND * i128::from(self.rate.denom()) / i128::from(self.rate.numer())
    }

    /// The next frame, if it is due before `end`.
    pub fn next(&mut self, start: i128, end: i128) -> Option<Tick> {
        let (due, after) = (self.due(0), self.due(1));
        let tolerance = ((TOLERANCE as f64 * self.slowdown) as i128).min((end - start).min(after - due) / 8);
        // A lone frame is shown, however short it is.
        if due >= end - tolerance && self.count > 0 {
            return None;
        }
        self.count += 1;
        let time = if due - start <= tolerance { 0.0 } else { (due - start) as f32 / (end - start) as f32 };
        let clock = |time: i128| u64::try_from(time.max(0)).ok().filter(|&time| time < u64::MAX).map(u64::nseconds);
        Some(Tick {
            time,
            pts: clock(if self.reversed { -after } else { due }),
            duration: clock(after - due).unwrap_or_default(),
        })
    }
}
