//! The core's interface: frames in, frames out.

mod corrector;
mod draft;
mod preview;
mod report;
mod schedule;

use std::sync::Arc;

use corrector::Corrector;
pub use report::{Report, Stats, Times};
use schedule::Schedule;

use crate::{
    Controls, Error, MAX_LOOKAHEAD, Picture, PlaneMut, Provider, Result, Settings, stages::Stages, threads::Threads,
};

/// Removes flicker from a sequence of frames: [`push`](Self::push) each, and
/// [`pull`](Self::pull) while it is [`ready`](Self::ready). At the end, pull until nothing is left.
pub struct Deflicker {
    threads: Threads,
    lookahead: usize,
    corrector: Corrector,
    schedule: Schedule,
    stats: Stats,
}

impl Deflicker {
    /// Loads and tries the models that `settings.mode` needs.
    ///
    /// # Errors
    /// If a setting is out of range, or ONNX Runtime, CUDA or a model is needed and cannot be used.
    pub fn new(settings: &Settings) -> Result<Self> {
        let lookahead = settings.lookahead;
        if lookahead > MAX_LOOKAHEAD {
            return Err(Error::Settings(format!(
                "a lookahead of {lookahead} is too long; use {MAX_LOOKAHEAD} or less"
            )));
        }
        let threads = Threads::new(settings.threads)?;
        let corrector = Corrector::new(threads.lend(|| Stages::load(settings))?);
        Ok(Self { threads, lookahead, corrector, schedule: Schedule::default(), stats: Stats::default() })
    }

    /// The provider in use, which is never `Auto`.
    pub fn provider(&self) -> Provider {
        self.corrector.stages.provider
    }

    /// Takes the next frame. It is held until it has been pulled, and may be kept a little longer for repairs.
    ///
    /// # Errors
    /// If its format is not supported or its planes are too small. It is then left out.
    pub fn push(&mut self, picture: impl Picture) -> Result<()> {
        self.threads.lend(|| report::timed(&mut self.stats.times.analysis, || self.schedule.push(Arc::new(picture))))
    }

    /// Whether the oldest frame has all its look-ahead.
    pub fn ready(&self) -> bool {
        self.held() > self.lookahead
    }

    /// How many frames have been pushed and not yet pulled.
    pub fn held(&self) -> usize {
        self.schedule.frames()
    }

    /// Writes the oldest frame to `planes`, corrected, in the format that it came in. A separate
    /// alpha plane is not written. Gives `None` if no frame is held.
    ///
    /// # Errors
    /// If `planes` are too small. The frame is then still held.
    pub fn pull(&mut self, planes: &mut [PlaneMut], controls: &Controls) -> Result<Option<Report>> {
        let strength = if controls.strength > 0.0 { controls.strength.min(1.0) } else { 0.0 };
        let controls = Controls { strength, ..*controls };
        let times = &mut self.stats.times;
        let report = self.threads.lend(|| self.schedule.pull(&mut self.corrector, planes, &controls, times))?;
        Ok(report.inspect(|report| self.stats.count(report)))
    }

    /// Why a model has been given up since the last call. Frames go on through the stages that still work.
    pub fn take_failure(&mut self) -> Option<Error> {
        self.corrector.failure.take()
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    /// Lets go of the frame that has left and is kept for repairs.
    pub fn release(&mut self) {
        self.schedule.release();
    }

    /// Drops the held frames and forgets the stream.
    pub fn reset(&mut self) {
        self.schedule = Schedule::default();
    }
}
