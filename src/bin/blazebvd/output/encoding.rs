//! The choice of encoder, and of the format among its own that loses least.

use anyhow::{Context, Result};
use gst_video::{VideoBufferFlags, VideoFormat, VideoFormatInfo, VideoInfo, prelude::*};

use super::container::Kind;
use crate::{graph, job::Notes};

/// What a picture has that a format may lack.
#[derive(Clone, Copy)]
pub struct Traits {
    pub has_alpha: bool,
    pub depth: u32,
    pub is_rgb: bool,
    /// Chroma samples for every four of luma.
    pub chroma: u32,
}

impl Traits {
    pub fn of(format: VideoFormat) -> Self {
        let info = VideoFormatInfo::from_format(format);
        let chroma = if info.is_gray() { 0 } else { 4 >> (info.w_sub()[1] + info.h_sub()[1]).min(2) };
        Self { has_alpha: info.has_alpha(), depth: info.depth()[0], is_rgb: info.is_rgb(), chroma }
    }

    /// The first of `formats` that loses least, and then adds least.
    pub fn nearest(self, formats: impl IntoIterator<Item = VideoFormat>) -> Option<VideoFormat> {
        formats.into_iter().min_by_key(|&format| {
            let other = Self::of(format);
            let lost = (
                self.has_alpha && !other.has_alpha,
                self.chroma.saturating_sub(other.chroma),
                self.depth.saturating_sub(other.depth),
            );
            (lost, self.is_rgb != other.is_rgb, other.has_alpha, other.chroma, other.depth)
        })
    }

    pub fn note_losses(self, format: VideoFormat, notes: &Notes) {
        let other = Self::of(format);
        if self.has_alpha && !other.has_alpha {
            notes.add("alpha is left out (.mkv and .mov keep it)");
        }
        if self.depth > other.depth {
            notes.add(format!("{} bits become {}", self.depth, other.depth));
        }
        if self.chroma > other.chroma {
            notes.add(format!("colour is stored as {}", if other.chroma == 1 { "4:2:0" } else { "4:2:2" }));
        } else if self.is_rgb && !other.is_rgb {
            notes.add("RGB is stored as YUV");
        }
    }
}

/// Converts frames to `format`.
pub fn convert(format: VideoFormat) -> Result<Vec<gst::Element>> {
    let caps = gst::Caps::builder("video/x-raw").field("format", format.to_str()).build();
    Ok(vec![graph::element("videoconvert")?, graph::with_caps("capsfilter", caps)?])
}

/// The encoder and its parser.
fn codec(kind: Kind, lossless: bool, info: &VideoInfo, traits: Traits) -> &'static [&'static str] {
    // Of the two, only HEVC keeps HDR's metadata, and only H.264 fields and tiny pictures.
    let suits_hevc = !info.is_interlaced() && info.width().min(info.height()) >= 64;
    match (kind, lossless) {
        // With any lag, vp9enc loses the last frames when they are large.
        (Kind::WebM, true) => &["vp9enc lag-in-frames=0 cpu-used=4 deadline=1000000 min-quantizer=0 max-quantizer=0"],
        (Kind::WebM, false) => {
            &["vp9enc lag-in-frames=0 cpu-used=4 deadline=1000000 min-quantizer=10 max-quantizer=10"]
        }
        (Kind::Matroska, _) if lossless || traits.has_alpha => &["avenc_ffv1"],
        (Kind::Mov, false) if traits.has_alpha => &["avenc_prores_ks profile=4444"],
        (_, false) if traits.depth > 8 && suits_hevc => {
            &["x265enc speed-preset=fast option-string=crf=16", "h265parse"]
        }
        (_, true) if traits.depth > 8 && suits_hevc => {
            &["x265enc speed-preset=fast option-string=lossless=1", "h265parse"]
        }
        (_, false) => &["x264enc pass=qual quantizer=16 option-string=vbv-maxrate=0:vbv-bufsize=0", "h264parse"],
        (_, true) => &["x264enc pass=quant quantizer=0", "h264parse"],
    }
}

pub fn encode(
    kind: Kind,
    lossless: bool,
    info: &VideoInfo,
    traits: Traits,
    notes: &Notes,
) -> Result<Vec<gst::Element>> {
    let descriptions = codec(kind, lossless, info, traits);
    let (encoder, needs_even) = (graph::elements(descriptions)?, descriptions[0].starts_with("x26"));
    let taken = graph::pad(&encoder[0], "sink").pad_template_caps();
    let formats = gst_video::VIDEO_FORMATS_ALL.iter().rev().copied().filter(|format| {
        taken.can_intersect(&gst::Caps::builder("video/x-raw").field("format", format.to_str()).build())
    });

    let mut wanted = traits;
    if traits.is_rgb && !lossless && !traits.has_alpha {
        // What every player plays.
        wanted = Traits { is_rgb: false, chroma: 1, depth: traits.depth.min(10), ..traits };
    }
    let is_odd = needs_even && (info.width() % 2, info.height() % 2) != (0, 0);
    if is_odd && (lossless || wanted.depth > 8) {
        wanted.chroma = 4;
        notes.add("an odd size is stored as 4:4:4, which some players lack");
    }
    // Planes are what the padding and every encoder take.
    let is_plain = |format: &VideoFormat| !matches!(format, VideoFormat::Nv12 | VideoFormat::Yv12 | VideoFormat::Yuv9);
    let format = wanted.nearest(formats.filter(is_plain)).context("the encoder takes no known format")?;
    traits.note_losses(format, notes);
    if info.is_interlaced() && kind == Kind::WebM {
        notes.add("WebM does not mark video as interlaced");
    }

    let mut chain = convert(format)?;
    if is_odd && wanted.chroma < 4 {
        notes.add("an odd width or height is padded with one black line");
        chain.push(padding()?);
    }
    declare_field_order(&chain[chain.len() - 1], encoder[0].clone());
    Ok(chain.into_iter().chain(encoder).collect())
}

/// The size is known only when the frames come: they may have been turned, or put side by side.
fn padding() -> Result<gst::Element> {
    let padding = graph::element("videobox")?;
    graph::edit_caps(&graph::pad(&padding, "sink"), {
        let padding = padding.downgrade();
        move |caps| {
            for (padding, (side, edge)) in
                padding.upgrade().iter().cycle().zip([("width", "right"), ("height", "bottom")])
            {
                padding.set_property(edge, -(caps.get(side).unwrap_or(0) % 2));
            }
        }
    });
    Ok(padding)
}

/// Decoders flag the order of the fields on each frame, but x264enc takes it from its first caps. So the encoder
/// that follows `before` is started again when the first frame is known.
fn declare_field_order(before: &gst::Element, encoder: gst::Element) {
    graph::pad(before, "src").add_probe(gst::PadProbeType::BUFFER, move |pad, info| {
        let flags = info.buffer().map_or(VideoBufferFlags::empty(), |frame| frame.video_flags());
        if flags.contains(VideoBufferFlags::INTERLACED) {
            let order = if flags.contains(VideoBufferFlags::TFF) { "top-field-first" } else { "bottom-field-first" };
            graph::edit_caps(pad, move |caps| {
                if !caps.has_field("field-order") {
                    caps.set("field-order", order);
                }
            });
            let restart = || {
                let sink = graph::pad(&encoder, "sink");
                pad.unlink(&sink)?;
                encoder.set_state(gst::State::Null)?;
                encoder.sync_state_with_parent()?;
                anyhow::Ok(pad.link(&sink)?)
            };
            restart().err().into_iter().for_each(|error| graph::report(&encoder, &error));
        }
        gst::PadProbeReturn::Remove
    });
}
