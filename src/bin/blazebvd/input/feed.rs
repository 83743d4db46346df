//! Frames that the tool reads itself, and hands to the pipeline from a thread of its own.

use std::io::BufRead;

use anyhow::Result;
use gst::{ClockTime, prelude::*};
use gst_video::VideoInfo;

use super::{Origin, Source};
use crate::{graph, job::Job, output::Traits, y4m};

/// Takes a frame, with its duration if that is not the usual one.
pub type Sender<'a> = &'a mut dyn FnMut(gst::Buffer, Option<ClockTime>) -> Result<()>;

pub struct Feed {
    pub info: VideoInfo,
    pub count: Option<u64>,
    /// The format may have alpha that the source has not.
    pub has_alpha: bool,
    pub read: Box<dyn FnOnce(Sender) -> Result<()> + Send>,
}

impl Feed {
    pub fn start(self, job: &Job, name: String) -> Result<()> {
        let Self { info, count, has_alpha, read } = self;
        let source = gst_app::AppSrc::builder().caps(&info.to_caps()?).format(gst::Format::Time).block(true).build();
        job.pipeline.add(&source)?;
        job.attach_video(
            &graph::pad(source.upcast_ref(), "src"),
            Vec::new(),
            &info,
            Traits { has_alpha, ..Traits::of(info.format()) },
        )?;
        count.into_iter().for_each(|count| job.progress.set_length(count));

        // It refuses frames until it has started. A failure shows on the bus.
        if job.pipeline.set_state(gst::State::Paused).is_err() {
            return Ok(());
        }
        std::thread::spawn(move || {
            let (rate, mut sent, mut now) = (info.fps(), 0, ClockTime::ZERO);
            let outcome = read(&mut |mut buffer, duration| {
                sent += 1;
                let regular = ClockTime::SECOND.mul_div_round(sent * rate.denom() as u64, rate.numer() as u64);
                let end = duration.map(|duration| now + duration).or(regular).unwrap_or(ClockTime::MAX);
                buffer.make_mut().set_pts(now);
                buffer.make_mut().set_duration(end.saturating_sub(std::mem::replace(&mut now, end)));
                Ok(source.push_buffer(buffer).map(drop)?)
            });
            match outcome {
                Ok(()) => _ = source.end_of_stream(),
                Err(error) => graph::report(&source, &error.context(format!("cannot read {name}"))),
            }
        });
        Ok(())
    }
}

/// `length` is the whole stream's, in bytes.
pub fn y4m(mut reader: impl BufRead + Send + 'static, length: Option<u64>) -> Result<Source> {
    let (layout, info) = y4m::read_header(&mut reader)?;
    let (origin, own) = (Origin::Y4m(layout.clone()), info.clone());
    let read = move |send: Sender| {
        while let Some(frame) = y4m::read_frame(&mut reader, &layout, &own)? {
            send(frame, None)?;
        }
        Ok(())
    };
    let count = length.map(|length| length / info.size() as u64);
    Ok((origin, Some(Feed { info, count, has_alpha: false, read: Box::new(read) })))
}
