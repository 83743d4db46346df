//! MP4, MOV, Matroska and WebM.

use std::path::Path;

use anyhow::{Context, Result};
use gst::prelude::*;
use gst_video::VideoInfo;

use super::{
    Branch, Options,
    encoding::{Traits, encode},
};
use crate::{
    graph::{self, LONG_QUEUE},
    job::Notes,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Mp4,
    Mov,
    Matroska,
    WebM,
}

impl Kind {
    pub fn of(extension: &str) -> Option<Self> {
        match extension {
            "mp4" | "m4v" => Some(Self::Mp4),
            "mov" => Some(Self::Mov),
            "mkv" => Some(Self::Matroska),
            "webm" => Some(Self::WebM),
            _ => None,
        }
    }
}

pub struct Container {
    pub kind: Kind,
    pub lossless: bool,
    /// Sound and subtitles cannot follow a picture whose time is stretched.
    pub keeps_time: bool,
    muxer: gst::Element,
    sink: gst::Element,
}

impl Container {
    pub fn new(kind: Kind, path: &Path, Options { lossless, slowdown, .. }: Options) -> Result<Self> {
        let muxer = graph::element(match kind {
            Kind::Mp4 => "mp4mux",
            Kind::Mov => "qtmux",
            Kind::Matroska => "matroskamux",
            Kind::WebM => "webmmux",
        })?;
        let sink = graph::element("filesink")?;
        sink.set_property("location", path);
        Ok(Self { kind, lossless, keeps_time: slowdown.is_none_or(|factor| factor == 1.0), muxer, sink })
    }

    pub fn add_to(&self, pipeline: &gst::Pipeline) -> Result<()> {
        pipeline.add_many([&self.muxer, &self.sink])?;
        Ok(self.muxer.link(&self.sink)?)
    }

    pub fn video(&self, info: &VideoInfo, traits: Traits, notes: &Notes) -> Result<Branch> {
        self.branch(encode(self.kind, self.lossless, info, traits, notes)?, "video")
    }

    /// Leads `chain` to a new track: `video`, `audio` or `subtitle`.
    pub fn branch(&self, mut chain: Vec<gst::Element>, track: &str) -> Result<Branch> {
        chain.push(graph::element(LONG_QUEUE)?);
        let pad = self.muxer.request_pad_simple(&format!("{track}_%u"));
        Ok((chain, Some(pad.context("the input gains a stream midway; cut it there")?)))
    }

    pub fn holds(&self, track: &str, caps: &gst::Caps) -> bool {
        // The class's own templates are left floating in webmmux, so taking one would free it.
        let templates = self.muxer.factory().expect("a factory made it").static_pad_templates();
        templates.iter().any(|template| template.name_template().starts_with(track) && caps.is_subset(&template.caps()))
    }
}
