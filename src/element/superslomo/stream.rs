//! The flow of buffers and events through `superslomo`.

use gst::{ClockTime, EventView, FlowSuccess, prelude::*, subclass::prelude::*};
use gst_base::{prelude::*, subclass::prelude::*};

use super::{
    Imp, USUAL_RATE, stretch,
    timeline::{Span, Tick, Timeline, stretched},
};
use crate::{
    Interpolator,
    element::{
        filter::{Filter, Flow, MAX_MISSING_TIME, core_error},
        frame::{Input, Output},
    },
};

pub struct Stream {
    interpolator: Interpolator,
    /// The output's.
    rate: gst::Fraction,
    run: Option<Run>,
}

/// Frames that follow one another without a break.
struct Run {
    timeline: Timeline,
    last: Input,
    span: Span,
    /// Whether the last input's metas have yet to leave. Captions must not be repeated.
    is_fresh: bool,
    is_discont: bool,
}

impl Stream {
    pub fn new(interpolator: Interpolator) -> Self {
        Self { interpolator, rate: USUAL_RATE.into(), run: None }
    }

    pub fn set_rate(&mut self, rate: gst::Fraction) {
        self.rate = rate;
        self.run.iter_mut().for_each(|run| run.timeline.set_rate(rate));
    }

    fn reset(&mut self) {
        self.interpolator.reset();
        self.run = None;
    }
}

impl Imp {
    pub(super) fn handle_buffer(&self, buffer: gst::Buffer) -> Flow {
        let usual = self.state.latency.lock().duration_of(1);
        let (pts, duration) = (buffer.pts(), buffer.duration().filter(|time| !time.is_zero()).unwrap_or(usual));
        let (segment, slowdown) = (self.obj().segment(), self.slowdown());
        let input = self.hold(self.map_input(buffer, false)?)?;
        let rate = self.stream()?.rate;

        let spans = self.stream()?.run.as_ref().map(|run| (run.span, run.timeline.span(pts, duration, run.span)));
        let follows = |(before, span): &(Span, Span)| {
            let is_long = span.start - before.end > stretched(MAX_MISSING_TIME, slowdown).nseconds().into();
            let is_jump = is_long && input.buffer().flags().contains(gst::BufferFlags::DISCONT);
            span.start >= before.start && !is_jump && !segment.flags().contains(gst::SegmentFlags::TRICKMODE_KEY_UNITS)
        };
        let spans = spans.filter(follows);
        if spans.is_none() {
            self.finish()?;
        }
        let pushed = self.stream()?.interpolator.push(input.clone());
        pushed.map_err(|error| self.fail(core_error(error)))?;
        let Some((before, span)) = spans else {
            let (timeline, span) = Timeline::new(slowdown, segment.rate() < 0.0, rate, pts, duration);
            self.stream()?.run = Some(Run { timeline, last: input, span, is_fresh: true, is_discont: true });
            return Ok(FlowSuccess::Ok);
        };
        let flow = self.emit(before.start, span.start, Some(&input));
        if let Some(run) = &mut self.stream()?.run {
            (run.last, run.span, run.is_fresh) = (input, span, true);
        }
        flow
    }

    pub(super) fn handle_event(&self, event: gst::Event) -> bool {
        let (element, factor) = (self.obj(), self.slowdown());
        match event.view() {
            _ if !event.is_serialized() => {}
            EventView::FlushStop(_) => self.stream().into_iter().for_each(|mut stream| stream.reset()),
            EventView::Caps(caps) if element.sink_pad().current_caps() == Some(caps.caps_owned()) => return true,
            EventView::Gap(gap) => {
                let _ = self.finish();
                let (start, duration) = gap.get();
                let gap = gst::event::Gap::builder(stretched(start, factor)).seqnum(event.seqnum());
                return self.parent_sink_event(gap.duration(duration.map(|time| stretched(time, factor))).build());
            }
            EventView::Segment(given) => {
                let mut segment = given.segment().clone();
                let out = |value| stretch(value, factor);
                segment.set_start(out(segment.start()));
                segment.set_stop(out(segment.stop()));
                segment.set_time(out(segment.time()));
                segment.set_base(out(segment.base()));
                segment.set_offset(out(segment.offset()));
                segment.set_position(out(segment.position()));
                segment.set_duration(out(segment.duration()));
                if segment != element.segment() {
                    let _ = self.finish();
                }
                return self.parent_sink_event(gst::event::Segment::builder(&segment).seqnum(event.seqnum()).build());
            }
            // A lasting failure comes back with the next buffer.
            EventView::Eos(_)
            | EventView::Caps(_)
            | EventView::SegmentDone(_)
            | EventView::StreamStart(_)
            | EventView::StreamGroupDone(_) => _ = self.finish(),
            _ => {}
        }
        self.parent_sink_event(event)
    }

    /// Repeats the last frame for as long as it lasts, and forgets the stream.
    pub(super) fn finish(&self) -> Flow {
        let span = self.stream()?.run.as_ref().map(|run| run.span);
        let flow = span.map_or(Ok(FlowSuccess::Ok), |span| self.emit(span.start, span.end, None));
        self.stream()?.reset();
        flow
    }

    /// Pushes the frames that are due between the last input and the `next`.
    fn emit(&self, start: i128, end: i128, next: Option<&Input>) -> Flow {
        loop {
            let due = self.stream()?.run.as_mut().and_then(|run| {
                let tick = run.timeline.next(start, end)?;
                Some((tick, run.last.clone(), std::mem::take(&mut run.is_fresh), std::mem::take(&mut run.is_discont)))
            });
            let Some((Tick { time, pts, duration }, last, is_fresh, is_discont)) = due else {
                return Ok(FlowSuccess::Ok);
            };
            let bare = gst::Buffer::new();
            let mut buffer = self.output_buffer(if is_fresh { last.buffer() } else { &bare })?;
            let fields = buffer.make_mut();
            fields.set_pts(pts);
            fields.set_dts(ClockTime::NONE);
            fields.set_duration(duration);
            fields.set_offset(gst::ffi::GST_BUFFER_OFFSET_NONE);
            fields.set_offset_end(gst::ffi::GST_BUFFER_OFFSET_NONE);
            fields.unset_flags(gst::BufferFlags::DISCONT);
            fields.set_flags(if is_discont { gst::BufferFlags::DISCONT } else { gst::BufferFlags::empty() });

            let (time, nearer) = next.map_or((1.0, &last), |next| (time, if time > 0.5 { next } else { &last }));
            self.obj().src_pad().push(self.draw(time, nearer, buffer)?)?;
        }
    }

    fn draw(&self, time: f32, nearer: &Input, buffer: gst::Buffer) -> Flow<gst::Buffer> {
        let mut stream = self.stream()?;
        let drawn = Output::map(buffer, nearer.info()).and_then(|mut output| {
            stream.interpolator.draw(time, &mut output.planes()).map_err(core_error)?;
            nearer.copy_alpha_to(&mut output).map(|()| output.into_buffer())
        });
        let failure = stream.interpolator.take_failure();
        drop(stream);
        self.warn_once("Repeating frames where", failure);
        drawn.map_err(|error| self.fail(error))
    }
}
