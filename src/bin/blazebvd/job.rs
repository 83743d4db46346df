//! One run of a pipeline: its branches, its progress, and how it ends.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use gst::{MessageView, prelude::*};
use gst_video::VideoInfo;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use crate::{
    analysis::Analysis,
    graph::{self, SHORT_QUEUE},
    input::{Input, check_size},
    output::{Output, Traits},
};

/// What the output could not hold, to be said at the end.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<Vec<String>>>);

impl Notes {
    pub fn add(&self, note: impl Into<String>) {
        let (mut notes, note) = (self.0.lock(), note.into());
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}

pub struct Job {
    pub pipeline: gst::Pipeline,
    pub output: Output,
    pub notes: Notes,
    /// Counts frames.
    pub progress: ProgressBar,
    /// Taken by the first video stream.
    filters: Mutex<Option<Vec<gst::Element>>>,
}

impl Job {
    pub fn run(input: Input, filters: Vec<gst::Element>, output: Output) -> Result<(Analysis, Vec<String>)> {
        static INTERRUPTED: AtomicBool = AtomicBool::new(false);
        ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed))?;
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} frames, {per_sec:0}, {eta} left")?;
        let progress = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        let (pipeline, bar) = (gst::Pipeline::new(), progress.clone());
        graph::pad(&filters[0], "sink").add_probe(gst::PadProbeType::BUFFER, move |_, _| {
            bar.inc(1);
            gst::PadProbeReturn::Ok
        });
        output.add_to(&pipeline)?;
        let job = Arc::new(Self { pipeline, output, notes: Notes::default(), progress, filters: Some(filters).into() });

        let name = input.name.clone();
        let outcome = input.start(&job).and_then(|check| {
            // A failure shows on the bus, with its cause.
            let _ = job.pipeline.set_state(gst::State::Playing);
            let analysis = job.wait(&INTERRUPTED, &name)?;
            check()?;
            ensure!(job.progress.position() > 0, "{name} has no frames that can be decoded");
            Ok(analysis)
        });
        job.pipeline.set_state(gst::State::Null)?;
        job.progress.finish_and_clear();
        Ok((outcome?, std::mem::take(&mut job.notes.0.lock())))
    }

    pub fn has_video(&self) -> bool {
        self.filters.lock().is_none()
    }

    /// Sends the frames of `source`, which come out of `chain` as `info` says, through the filters to the output.
    pub fn attach_video(
        &self,
        source: &gst::Pad,
        mut chain: Vec<gst::Element>,
        info: &VideoInfo,
        traits: Traits,
    ) -> Result<()> {
        check_size(info.width(), info.height())?;
        let filters = self.filters.lock().take().context("there is one video stream")?;
        let scan = gst::Caps::builder("video/x-raw").field("interlace-mode", info.interlace_mode().to_str()).build();
        let takes_it = graph::pad(&filters[0], "sink").pad_template_caps().can_intersect(&scan);
        ensure!(takes_it, "the video is interlaced; deinterlace it first");
        chain.extend(graph::elements(&[SHORT_QUEUE, "videoconvert"])?.into_iter().chain(filters));
        let (ending, sink) = self.output.video(info, traits, &self.notes)?;
        chain.extend(graph::elements(&[SHORT_QUEUE])?.into_iter().chain(ending));
        graph::attach(&self.pipeline, source, &chain, sink)
    }

    fn wait(&self, interrupted: &AtomicBool, name: &str) -> Result<Analysis> {
        let (bus, mut analysis) = (self.pipeline.bus().expect("a pipeline has a bus"), Analysis::default());
        loop {
            ensure!(!interrupted.load(Ordering::Relaxed), "interrupted; nothing was written");
            let Some(message) = bus.timed_pop(gst::ClockTime::try_from(Duration::from_millis(50))?) else { continue };
            match message.view() {
                MessageView::Eos(_) => return Ok(analysis),
                MessageView::Element(message) => message.structure().into_iter().for_each(|s| analysis.take(s)),
                MessageView::Warning(warning) if warning.error().matches(gst::LibraryError::Failed) => {
                    self.notes.add(warning.error().message());
                }
                MessageView::Warning(warning) if warning.error().matches(gst::StreamError::Decode) => {
                    self.notes.add("part of the input is damaged");
                }
                MessageView::Error(message) => bail!(explain(message, name)),
                _ => {}
            }
        }
    }
}

/// Our own errors name their cause and remedy. GStreamer's need both added.
fn explain(message: &gst::message::Error, name: &str) -> String {
    let error = message.error();
    let text = error.message().trim_end_matches('.');
    let source = message.src().map_or("", |source| source.type_().name());
    if error.matches(gst::CoreError::Failed) || ["GstBlazeBvd", "GstSuperSloMo"].contains(&source) {
        text.into()
    } else if source == "GstFileSink" {
        let cause = if error.matches(gst::ResourceError::NoSpaceLeft) { "the disk is full" } else { text };
        format!("cannot write the output ({cause}); make room, or write it elsewhere")
    } else {
        format!("cannot process {name} ({text}); check that it is a whole video file that plays")
    }
}
