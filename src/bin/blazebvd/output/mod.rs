//! What can be written, chosen by its name.

mod container;
mod encoding;
mod frames;
mod staging;
mod tracks;

use std::{fs::File, io::stdout, os::fd::AsFd, path::Path};

use anyhow::{Context, Result, bail, ensure};
use gst_video::VideoInfo;

use crate::{
    graph,
    input::{Input, Origin},
    job::Notes,
    sequence::Pattern,
    y4m,
};
use container::{Container, Kind};
pub use encoding::Traits;
use frames::Stills;
pub use staging::Staging;

#[derive(Clone, Copy)]
pub struct Options {
    pub force: bool,
    pub lossless: bool,
    /// `None` if each frame that goes in gives one that comes out.
    pub slowdown: Option<f64>,
}

pub enum Output {
    Container(Container),
    /// With the input's layout, if that is Y4M too.
    Y4m(File, Option<y4m::Layout>),
    Stills(Stills),
    Nothing,
}

/// Elements, and the muxer's pad that they lead to unless they end in a sink.
pub type Branch = (Vec<gst::Element>, Option<gst::Pad>);

impl Output {
    pub fn create(path: &Path, input: &Input, options: Options) -> Result<(Self, Option<Staging>)> {
        let layout = match &input.origin {
            Origin::Y4m(layout) if !layout.has_alpha => Some(layout.clone()),
            _ => None,
        };
        if path == "-" {
            ensure!(!std::io::IsTerminal::is_terminal(&stdout()), "Y4M is not for a terminal; pipe it or name a file");
            return Ok((Self::Y4m(stdout().as_fd().try_clone_to_owned()?.into(), layout), None));
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_folder = path.is_dir() || extension.is_empty() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let pattern = Pattern::parse(path).filter(|_| !is_folder);
        if is_folder || pattern.is_some() {
            let (stills, staging) = Stills::create(path, pattern, input, options)?;
            return Ok((Self::Stills(stills), Some(staging)));
        }
        let kind = Kind::of(&extension);
        if kind.is_none() && extension != "y4m" {
            let known = ".mp4, .mov, .mkv, .webm or .y4m, or name a folder or a pattern such as %04d.png";
            bail!("cannot write {}: end it in {known}", path.display());
        }
        let (staging, staged) = Staging::file(path, &input.files, options.force)?;
        let output = match kind {
            Some(kind) => Self::Container(Container::new(kind, &staged, options)?),
            None => Self::Y4m(File::create(staged).context("cannot write the output")?, layout),
        };
        Ok((output, Some(staging)))
    }

    pub fn add_to(&self, pipeline: &gst::Pipeline) -> Result<()> {
        if let Self::Container(container) = self { container.add_to(pipeline) } else { Ok(()) }
    }

    /// For frames that began as `info` and have `traits`.
    pub fn video(&self, info: &VideoInfo, traits: Traits, notes: &Notes) -> Result<Branch> {
        match self {
            Self::Container(container) => container.video(info, traits, notes),
            Self::Y4m(file, layout) => Ok((frames::y4m(file.try_clone()?, layout.clone(), traits, notes)?, None)),
            Self::Stills(stills) => Ok((stills.clone().chain(info, traits, notes)?, None)),
            Self::Nothing => Ok((graph::elements(&["fakesink"])?, None)),
        }
    }

    /// Whether a stream that is not video must be parsed or decoded further.
    pub fn needs_decoding(&self, caps: &gst::Caps) -> bool {
        matches!(self, Self::Container(container) if container.keeps_time && tracks::needs_decoding(container, caps))
    }

    /// For any stream but the first video.
    pub fn other(&self, caps: &gst::Caps, notes: &Notes) -> Result<Branch> {
        if let Self::Container(container) = self
            && container.keeps_time
            && let Some(branch) = tracks::branch(container, caps, notes)?
        {
            return Ok(branch);
        }
        notes.add(format!("{} left out", tracks::describe(caps)));
        Ok((graph::elements(&["fakesink async=false"])?, None))
    }
}
