//! The flow of buffers and events through `superslomo`.

use gst::{ClockTime, EventView, FlowError, FlowSuccess, glib, prelude::*, subclass::prelude::*};
use gst_base::{
    prelude::*,
    subclass::base_transform::{InputBuffer, PrepareOutputBufferSuccess},
    subclass::prelude::*,
};
use gst_video::VideoInfo;
use parking_lot::{MappedMutexGuard, MutexGuard};

use super::{
    Imp, stretch,
    timeline::{Span, Tick, Timeline, stretched},
};
use crate::{
    Interpolator,
    element::{
        frame::{Input, Output, Spares},
        imp::core_error,
        latency,
        stream::MAX_MISSING_TIME,
    },
};

type Flow = Result<FlowSuccess, FlowError>;

pub struct Stream {
    interpolator: Interpolator,
    /// The input's format, and the output's rate.
    format: Option<(VideoInfo, Spares, gst::Fraction)>,
    run: Option<Run>,
    has_warned: bool,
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
        Self { interpolator, format: None, run: None, has_warned: false }
    }

    pub fn set_format(
        &mut self,
        caps: &gst::Caps,
        info: &VideoInfo,
        rate: gst::Fraction,
    ) -> Result<(), glib::BoolError> {
        self.format = Some((info.clone(), Spares::new(caps, info)?, rate));
        self.run.iter_mut().for_each(|run| run.timeline.set_rate(rate));
        Ok(())
    }

    fn reset(&mut self) {
        self.interpolator.reset();
        self.run = None;
    }
}

impl Imp {
    pub(super) fn handle_buffer(&self, buffer: gst::Buffer) -> Flow {
        latency::update(&self.latency, self.obj().upcast_ref(), |latency| latency.observe(buffer.duration()));
        let usual = self.latency.lock().duration_of(1);
        let (pts, duration) = (buffer.pts(), buffer.duration().filter(|time| !time.is_zero()).unwrap_or(usual));
        let (segment, slowdown) = (self.obj().segment(), self.slowdown());
        let (input, rate) = self.hold(buffer)?;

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
            let template = InputBuffer::Readable(if is_fresh { last.buffer() } else { &bare });
            let PrepareOutputBufferSuccess::Buffer(mut buffer) = self.parent_prepare_output_buffer(template)? else {
                unreachable!("the element is never in place")
            };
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

    fn draw(&self, time: f32, nearer: &Input, buffer: gst::Buffer) -> Result<gst::Buffer, FlowError> {
        let mut stream = self.stream()?;
        let drawn = Output::map(buffer, nearer.info()).and_then(|mut output| {
            stream.interpolator.draw(time, &mut output.planes()).map_err(core_error)?;
            nearer.copy_alpha_to(&mut output).map(|()| output.into_buffer())
        });
        let failure = stream.interpolator.take_failure().filter(|_| !std::mem::replace(&mut stream.has_warned, true));
        drop(stream);
        if let Some(error) = failure {
            gst::element_imp_warning!(self, gst::LibraryError::Failed, ("Repeating frames where {error}"));
        }
        drawn.map_err(|error| self.fail(error))
    }

    /// `buffer`, or a copy if upstream needs it back. Also gives the output's rate.
    fn hold(&self, buffer: gst::Buffer) -> Result<(Input, gst::Fraction), FlowError> {
        let stream = self.stream()?;
        let (info, spares, rate) = stream.format.as_ref().ok_or(FlowError::NotNegotiated)?;
        let held =
            Input::map(buffer, info, false).and_then(|input| input.held(self, spares)).map(|input| (input, *rate));
        drop(stream);
        held.map_err(|error| self.fail(error))
    }

    fn stream(&self) -> Result<MappedMutexGuard<'_, Stream>, FlowError> {
        MutexGuard::try_map(self.stream.lock(), Option::as_mut).map_err(|_| FlowError::Flushing)
    }

    fn fail(&self, error: gst::ErrorMessage) -> FlowError {
        self.post_error_message(error);
        FlowError::Error
    }
}
