//! What both elements do alike: starting, stopping, holding input and answering queries.

use gst::{FlowError, FlowSuccess, prelude::*, subclass::prelude::*};
use gst_base::{
    prelude::*,
    subclass::base_transform::{InputBuffer, PrepareOutputBufferSuccess},
};
use gst_video::{VideoInfo, subclass::prelude::*};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::{
    CAT,
    frame::{Input, Spares},
    latency::{self, Latency},
    properties::Properties,
};
use crate::{Error, Provider, Settings};

/// How much time must be missing before a DISCONT frame counts as unrelated to the one before.
/// Decoders set the flag after every frame that they drop for lateness, too.
pub const MAX_MISSING_TIME: gst::ClockTime = gst::ClockTime::SECOND;

pub type Flow<T = FlowSuccess> = Result<T, FlowError>;

/// No lock is held while another is taken, or during a push or a bus message: either may call
/// back into the element.
pub struct State<S> {
    pub properties: Mutex<Properties>,
    pub latency: Mutex<Latency>,
    /// Present from `start` to `stop`. Held during inference, so only the streaming thread takes it.
    running: Mutex<Option<Running<S>>>,
}

struct Running<S> {
    stream: S,
    format: Option<(VideoInfo, Spares)>,
    has_warned: bool,
}

impl<S> Default for State<S> {
    fn default() -> Self {
        Self { properties: Mutex::default(), latency: Mutex::default(), running: Mutex::default() }
    }
}

impl<S> State<S> {
    fn running(&self) -> Flow<MappedMutexGuard<'_, Running<S>>> {
        MutexGuard::try_map(self.running.lock(), Option::as_mut).map_err(|_| FlowError::Flushing)
    }

    fn format(&self) -> Flow<MappedMutexGuard<'_, (VideoInfo, Spares)>> {
        MappedMutexGuard::try_map(self.running()?, |running| running.format.as_mut())
            .map_err(|_| FlowError::NotNegotiated)
    }
}

pub trait Filter: VideoFilterImpl<ParentType = gst_video::VideoFilter> {
    type Stream: 'static;

    fn state(&self) -> &State<Self::Stream>;

    fn stream(&self) -> Flow<MappedMutexGuard<'_, Self::Stream>> {
        self.state().running().map(|running| MappedMutexGuard::map(running, |running| &mut running.stream))
    }

    /// `open` gives the stream, the provider that it runs on, and how many frames it holds back.
    fn start_stream(
        &self,
        open: impl FnOnce(&Settings) -> crate::Result<(Self::Stream, Provider, usize)>,
    ) -> Result<(), gst::ErrorMessage> {
        let State { properties, latency, running } = self.state();
        let (settings, deadline) = {
            let properties = properties.lock();
            (properties.settings.clone(), properties.deadline)
        };
        let (stream, provider, delay) = open(&settings).map_err(core_error)?;
        gst::info!(CAT, imp = self, "Running on {provider:?} with {settings:?}");
        *running.lock() = Some(Running { stream, format: None, has_warned: false });
        *latency.lock() = Latency::new(delay, deadline);
        self.set_active_provider(provider);
        Ok(())
    }

    fn stop_stream(&self) -> Result<(), gst::ErrorMessage> {
        *self.state().running.lock() = None;
        self.set_active_provider(Provider::Auto);
        Ok(())
    }

    fn set_active_provider(&self, provider: Provider) {
        self.state().properties.lock().active_provider = provider;
        self.obj().notify("active-provider");
    }

    fn set_input_format(&self, caps: &gst::Caps, info: &VideoInfo) -> Result<(), gst::LoggableError> {
        let format = Some((info.clone(), Spares::new(caps, info)?));
        self.state().running().map_err(|_| gst::loggable_error!(CAT, "Caps before the element has started"))?.format =
            format;
        latency::update(&self.state().latency, self.obj().upcast_ref(), |latency| latency.set_rate(info.fps()));
        Ok(())
    }

    /// Takes `buffer` back from the base class, unless that has dropped it. Left to generate the output,
    /// the base class would pair each with the newest input and set DISCONT too early.
    fn submit(&self, is_discont: bool, buffer: gst::Buffer) -> Flow<Option<gst::Buffer>> {
        // Renegotiates if downstream has asked for it.
        self.parent_submit_input_buffer(is_discont, buffer)?;
        let buffer = self.take_queued_buffer();
        let duration = buffer.as_ref().and_then(|buffer| buffer.duration());
        latency::update(&self.state().latency, self.obj().upcast_ref(), |latency| latency.observe(duration));
        Ok(buffer)
    }

    fn map_input(&self, buffer: gst::Buffer, is_reversed: bool) -> Flow<Input> {
        let info = self.state().format()?.0.clone();
        Input::map(buffer, &info, is_reversed).map_err(|error| self.fail(error))
    }

    /// `input`, or a copy if upstream needs it back.
    fn hold(&self, input: Input) -> Flow<Input> {
        let held = input.held(self, &self.state().format()?.1);
        held.map_err(|error| self.fail(error))
    }

    /// A buffer from the negotiated pool, with the timestamps, flags and metas of `template`.
    fn output_buffer(&self, template: &gst::BufferRef) -> Flow<gst::Buffer> {
        match self.parent_prepare_output_buffer(InputBuffer::Readable(template))? {
            PrepareOutputBufferSuccess::Buffer(buffer) => Ok(buffer),
            PrepareOutputBufferSuccess::InputBuffer => unreachable!("the element is never in place"),
        }
    }

    /// Answers what the element itself does not.
    fn answer(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        use gst::{PadDirection::*, QueryViewMut::*};

        let element = self.obj();
        let element = element.upcast_ref::<gst_base::BaseTransform>();
        match (direction, query.view_mut()) {
            (Src, Latency(query)) => latency::answer(&self.state().latency, element.sink_pad(), query),
            // The base class would answer from the buffers that it pushed, which are none.
            (Src, Position(_)) => element.sink_pad().peer_query(query),
            (Sink, Position(_)) => element.src_pad().peer_query(query),
            (Src, Scheduling(query)) => {
                query.add_scheduling_modes([gst::PadMode::Push]);
                true
            }
            _ => BaseTransformImplExt::parent_query(self, direction, query),
        }
    }

    /// Posts the first `failure` of a model, after what the element does `instead`.
    fn warn_once(&self, instead: &str, failure: Option<Error>) {
        let is_first =
            || self.state().running().is_ok_and(|mut running| !std::mem::replace(&mut running.has_warned, true));
        if let Some(error) = failure.filter(|_| is_first()) {
            gst::element_imp_warning!(self, gst::LibraryError::Failed, ("{instead} {error}"));
        }
    }

    fn fail(&self, error: gst::ErrorMessage) -> FlowError {
        self.post_error_message(error);
        FlowError::Error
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
