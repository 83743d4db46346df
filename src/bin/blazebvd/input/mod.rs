//! What can be read: any file through GStreamer, and those that it misreads through [`Feed`].

mod feed;
mod media;
mod stills;

use std::{
    fs::File,
    io::{BufRead, BufReader, stdin},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};

use crate::{
    job::Job,
    sequence::{Pattern, still_format, stills_in},
    y4m,
};
use feed::Feed;

pub struct Input {
    pub name: String,
    /// Those that must never be overwritten.
    pub files: Vec<PathBuf>,
    pub origin: Origin,
    /// `None` if GStreamer reads the one file.
    feed: Option<Feed>,
}

/// What an output of the same kind takes over.
pub enum Origin {
    Video,
    Y4m(y4m::Layout),
    /// With their colour profile.
    Stills(Option<Vec<u8>>),
}

type Source = (Origin, Option<Feed>);

/// Says at the end whether the input was whole.
pub type Check = Box<dyn FnOnce() -> Result<()>>;

impl Input {
    /// `rate` is for stills.
    pub fn open(path: &Path, rate: Option<gst::Fraction>) -> Result<Self> {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let (files, (origin, feed)) = Self::identify(path, rate).with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, files, origin, feed })
    }

    fn identify(path: &Path, rate: Option<gst::Fraction>) -> Result<(Vec<PathBuf>, Source)> {
        if path == "-" {
            return Ok((vec!["/dev/stdin".into()], feed::y4m(BufReader::with_capacity(1 << 20, stdin()), None)?));
        }
        let stills = match Pattern::parse(path).filter(|_| !path.exists()) {
            Some(pattern) => Some(stills_in(&pattern.folder)?.into_iter().filter(|p| pattern.matches(p)).collect()),
            None if path.is_dir() => Some(stills_in(path)?),
            None => still_format(path).map(|_| vec![path.into()]),
        };
        if let Some(files) = stills {
            return Ok((files.clone(), stills::sequence(files, rate.unwrap_or(25.into()))?));
        }
        let mut reader = BufReader::with_capacity(1 << 20, File::open(path)?);
        let (length, start) = (reader.get_ref().metadata()?.len(), reader.fill_buf()?);
        ensure!(!start.is_empty(), "it is empty");
        let source = if start.starts_with(y4m::MAGIC) {
            feed::y4m(reader, Some(length))?
        } else if start.starts_with(b"GIF8") {
            (Origin::Video, Some(stills::gif(path.into())?))
        } else {
            (Origin::Video, None)
        };
        Ok((vec![path.into()], source))
    }

    pub fn start(self, job: &Arc<Job>) -> Result<Check> {
        if matches!(&self.origin, Origin::Y4m(layout) if layout.has_alpha) {
            job.notes.add("alpha is left out");
        }
        match self.feed {
            Some(feed) => feed.start(job, self.name).map(|()| Box::new(|| Ok(())) as Check),
            None => media::start(job, &self.files[0]),
        }
    }
}

/// To be asked before any memory is set aside for a picture.
pub fn check_size(width: u32, height: u32) -> Result<()> {
    let most = gstblazebvd::MAX_SIDE as u32;
    ensure!(width.max(height) <= most, "{width} x {height} is too large; scale it to {most} x {most} or less");
    Ok(())
}
