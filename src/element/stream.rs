//! The flow of buffers and events: what is held, and when it is drained or dropped.

use std::{
    collections::VecDeque,
    ops::ControlFlow,
    time::{Duration, Instant},
};

use gst::{ClockTime, EventView, FlowError, FlowSuccess, prelude::*, subclass::prelude::*};
use gst_base::{prelude::*, subclass::prelude::*};

use super::{
    CAT,
    filter::{Filter, Flow, MAX_MISSING_TIME, core_error},
    frame::{Input, Output},
    imp::BlazeBvd,
    messages,
};
use crate::{Controls, Deflicker, Error, Mode, Report, Stats};

pub struct Stream {
    deflicker: Deflicker,
    /// Everything that waits to leave, in order. Its frames are the ones that the core holds.
    queue: VecDeque<Item>,
    last_pts: Option<ClockTime>,
    mode: Mode,
    /// How long the newest frame took to enter the core.
    intake: Duration,
}

/// What there is to tell of a frame that the core has written.
struct Outcome {
    report: Report,
    stats: Stats,
    failure: Option<Error>,
    busy: Duration,
    wanted: Mode,
}

enum Item {
    Frame(Input),
    Event(gst::Event),
}

/// Which frames are to leave.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    /// Those that have their look-ahead.
    Ready,
    All,
}

impl Stream {
    pub fn new(deflicker: Deflicker, mode: Mode) -> Self {
        Self { deflicker, queue: VecDeque::new(), last_pts: None, mode, intake: Duration::ZERO }
    }

    fn push(&mut self, input: Input) -> Result<(), gst::ErrorMessage> {
        let start = Instant::now();
        self.deflicker.push(input.clone()).map_err(core_error)?;
        self.intake = start.elapsed();
        self.last_pts = input.buffer().pts();
        self.queue.push_back(Item::Frame(input));
        Ok(())
    }

    fn next(&mut self, due: Due) -> Option<Item> {
        match self.queue.front()? {
            Item::Frame(_) if due == Due::Ready && !self.deflicker.ready() => None,
            _ => self.queue.pop_front(),
        }
    }

    /// Writes the core's oldest frame, which is `input`, into `buffer`.
    fn pull(
        &mut self,
        input: &Input,
        buffer: gst::Buffer,
        controls: &Controls,
    ) -> Result<(gst::Buffer, Outcome), gst::ErrorMessage> {
        let (start, mut output) = (Instant::now(), Output::map(buffer, input.info())?);
        let report = self.deflicker.pull(&mut output.planes(), controls).map_err(core_error)?;
        let report = report.expect("the core holds the queue's frames");
        input.copy_alpha_to(&mut output)?;
        let failure = self.deflicker.take_failure();
        let (stats, busy) = (*self.deflicker.stats(), self.intake + start.elapsed());
        Ok((output.into_buffer(), Outcome { report, stats, failure, busy, wanted: self.mode }))
    }

    /// Forgets all frames and history. Waiting events stay.
    fn reset(&mut self) {
        self.deflicker.reset();
        self.queue.retain(|item| matches!(item, Item::Event(_)));
        self.last_pts = None;
    }
}

impl BlazeBvd {
    pub(super) fn handle_buffer(&self, buffer: gst::Buffer) -> Flow {
        let input = self.map_input(buffer, self.obj().segment().rate() < 0.0)?;

        // Key frames are unrelated pictures. The segment that said so has drained the queue.
        if (self.obj().segment().flags()).contains(gst::SegmentFlags::TRICKMODE_KEY_UNITS) {
            let output = input.copy_to(self.output_buffer(input.buffer())?);
            return self.obj().src_pad().push(output.map_err(|error| self.fail(error))?);
        }
        if self.follows_a_jump(input.buffer())? {
            self.emit(Due::All)?;
            self.stream()?.reset();
        }
        let input = self.hold(input)?;
        let pushed = self.stream()?.push(input);
        pushed.map_err(|error| self.fail(error))?;
        self.emit(Due::Ready)
    }

    pub(super) fn handle_event(&self, event: gst::Event) -> bool {
        let element = self.obj();
        match event.view() {
            // These come from any thread, so they must not wait for the stream's lock.
            _ if !event.is_serialized() => {}
            EventView::FlushStop(_) => return self.flush(event),
            EventView::Caps(caps) if element.sink_pad().current_caps() == Some(caps.caps_owned()) => {
                return true;
            }
            EventView::Segment(segment) if *segment.segment() == element.segment() => {
                return self.send_in_turn(event);
            }
            EventView::Eos(_) => {
                // No buffer will follow to carry this failure to the source, which would report it.
                if let Err(flow @ (FlowError::NotNegotiated | FlowError::NotSupported)) = self.finish() {
                    gst::element_imp_error!(
                        self,
                        gst::StreamError::Failed,
                        ("Downstream refused the last frames: {flow}")
                    );
                }
            }
            // A lasting failure comes back with the next buffer.
            EventView::Caps(_)
            | EventView::Segment(_)
            | EventView::SegmentDone(_)
            | EventView::StreamStart(_)
            | EventView::StreamGroupDone(_) => _ = self.finish(),
            // The frames before these are due, and no more may come.
            EventView::Gap(_) => _ = self.drain(),
            _ if gst_video::StillFrameEvent::parse(&event).is_ok() => _ = self.drain(),
            _ => return self.send_in_turn(event),
        }
        self.parent_sink_event(event)
    }

    /// Gives every buffer back to upstream, keeping the history.
    pub(super) fn release_input(&self) {
        let _ = self.drain();
        if let Ok(mut stream) = self.stream() {
            stream.deflicker.release();
        }
    }

    /// Pushes the frames that are due, each followed by the events that came after it.
    fn emit(&self, due: Due) -> Flow {
        loop {
            let item = self.stream()?.next(due);
            match item {
                None => return Ok(FlowSuccess::Ok),
                Some(Item::Event(event)) => _ = self.parent_sink_event(event),
                Some(Item::Frame(input)) => {
                    // The queue has lost a frame that the core may still hold.
                    let output = self.correct(input).inspect_err(|_| self.reset())?;
                    self.obj().src_pad().push(output)?;
                }
            }
        }
    }

    fn correct(&self, input: Input) -> Result<gst::Buffer, FlowError> {
        let buffer = self.output_buffer(input.buffer())?;
        let controls = self.controls_at(input.buffer().pts());
        let pulled = self.stream()?.pull(&input, buffer, &controls);
        let (output, outcome) = pulled.map_err(|error| self.fail(error))?;
        self.publish(outcome, &output);
        Ok(output)
    }

    fn publish(&self, Outcome { report, stats, failure, busy, wanted }: Outcome, buffer: &gst::BufferRef) {
        let element = self.obj();
        let post = |structure| self.post_message(gst::message::Element::builder(structure).src(&*element).build());
        self.state.properties.lock().stats = stats;
        self.warn_once("Going on without a stage:", failure);
        if self.state.properties.lock().post_messages {
            post(messages::frame(&report, buffer, &element.segment()));
        }
        if element.is_qos() {
            let latency = *self.state.latency.lock();
            let load = busy.div_duration_f64(latency.duration_of(1).into()) * element.segment().rate().abs();
            let change = {
                let mut governor = self.governor.lock();
                governor.observe(load, latency.live, report.mode, wanted).map(|limit| (limit, governor.load))
            };
            change.into_iter().for_each(|(limit, load)| _ = post(messages::limit(limit, load)));
        }
    }

    /// Empties the queue. If downstream refuses a frame the rest are dropped, but not the events.
    fn drain(&self) -> Flow {
        self.emit(Due::All).inspect_err(|flow| {
            gst::debug!(CAT, imp = self, "Dropping the held frames: {flow}");
            self.reset();
            let _ = self.emit(Due::All);
        })
    }

    /// Drains, then forgets the history, as what follows is unrelated.
    fn finish(&self) -> Flow {
        let flow = self.drain();
        self.reset();
        flow
    }

    fn reset(&self) {
        if let Ok(mut stream) = self.stream() {
            stream.reset();
        }
    }

    fn flush(&self, flush_stop: gst::Event) -> bool {
        if let Ok(mut stream) = self.stream() {
            stream.reset();
            stream.queue.clear();
        }
        let forwarded = self.parent_sink_event(flush_stop);
        // Upstream will not repeat the sticky events that never left. The sink pad still has
        // those that outlive a flush; storing one that has already left does nothing.
        let element = self.obj();
        element.sink_pad().sticky_events_foreach(|event| {
            if event.type_() != gst::EventType::Caps {
                let _ = element.src_pad().store_sticky_event(event);
            }
            ControlFlow::Continue(gst::EventForeachAction::Keep)
        });
        forwarded
    }

    /// Sends `event` once the frames that came before it have left.
    fn send_in_turn(&self, event: gst::Event) -> bool {
        if let Ok(mut stream) = self.stream()
            && !stream.queue.is_empty()
        {
            stream.queue.push_back(Item::Event(event));
            return true;
        }
        self.parent_sink_event(event)
    }

    fn follows_a_jump(&self, buffer: &gst::BufferRef) -> Result<bool, FlowError> {
        let limit = self.state.latency.lock().duration_of(1).saturating_add(MAX_MISSING_TIME);
        // Timestamps fall in reverse playback.
        let step = (self.stream()?.last_pts.zip(buffer.pts())).map(|(last, pts)| last.absdiff(pts));
        Ok(buffer.flags().contains(gst::BufferFlags::DISCONT) && step > Some(limit))
    }

    /// The controls for the frame at `pts`, following a controller if there is one.
    fn controls_at(&self, pts: Option<ClockTime>) -> Controls {
        let element = self.obj();
        if let Ok(segment) = element.segment().downcast::<ClockTime>()
            && let Some(time) = segment.to_stream_time(pts)
        {
            // Fails where a controller has no value, which leaves the strength as it was.
            let _ = element.sync_values(time);
        }
        let limit = if element.is_qos() { self.governor.lock().limit() } else { Mode::Full };
        self.state.properties.lock().controls(limit)
    }
}
