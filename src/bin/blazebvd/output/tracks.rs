//! Sound and subtitles: copied where the container allows, and converted where it does not.

use anyhow::Result;
use gst::glib;

use super::{
    Branch,
    container::{Container, Kind},
};
use crate::{graph, job::Notes};

fn name(caps: &gst::Caps) -> &str {
    caps.structure(0).map_or("", |structure| structure.name())
}

fn is_subtitle(caps: &gst::Caps) -> bool {
    ["text/", "subpicture/", "subtitle/", "application/x-ass", "application/x-ssa"]
        .iter()
        .any(|start| name(caps).starts_with(start))
}

/// AAC in a transport stream only needs another framing.
fn is_parsed_aac(caps: &gst::Caps) -> bool {
    let parsed = gst::Caps::builder("audio/mpeg").field("framed", true).field("mpegversion", gst::List::new([2, 4]));
    caps.is_subset(&parsed.field("stream-format", "adts").build())
}

fn can_copy(container: &Container, caps: &gst::Caps) -> bool {
    container.holds("audio", caps) || (is_parsed_aac(caps) && container.kind != Kind::WebM)
}

pub fn needs_decoding(container: &Container, caps: &gst::Caps) -> bool {
    name(caps).starts_with("audio/") && !can_copy(container, caps)
}

pub fn describe(caps: &gst::Caps) -> String {
    match name(caps) {
        _ if is_subtitle(caps) => "subtitles are".into(),
        name if name.starts_with("audio/") => "sound is".into(),
        name if name.starts_with("video/") => "a second picture is".into(),
        name => format!("a stream of {name} is"),
    }
}

/// `None` if the container has no place for it.
pub fn branch(container: &Container, caps: &gst::Caps, notes: &Notes) -> Result<Option<Branch>> {
    let (chain, track) =
        if name(caps) == "audio/x-raw" && !(container.kind == Kind::Mov && container.holds("audio", caps)) {
            (sound_encoder(container, notes)?, "audio")
        } else if can_copy(container, caps) {
            (graph::elements(if is_parsed_aac(caps) { &["aacparse"] } else { &[] })?, "audio")
        } else if container.kind == Kind::WebM {
            return Ok(None);
        } else if container.holds("subtitle", caps) {
            (Vec::new(), "subtitle")
        } else if name(caps) == "text/x-raw" {
            (vec![without_markup()?], "subtitle")
        } else {
            return Ok(None);
        };
    container.branch(chain, track).map(Some)
}

fn sound_encoder(container: &Container, notes: &Notes) -> Result<Vec<gst::Element>> {
    let (encoder, codec) = match container.kind {
        Kind::Matroska => return graph::elements(&["audioconvert"]),
        Kind::WebM => ("opusenc bitrate=256000", "Opus"),
        _ if container.lossless => ("avenc_alac", "ALAC"),
        _ => ("avenc_aac bitrate=320000", "AAC"),
    };
    notes.add(format!("sound is encoded as {codec}"));
    graph::elements(&["audioconvert", "audioresample", encoder])
}

/// Demuxers give text with Pango's markup, and muxers take it plain.
fn without_markup() -> Result<gst::Element> {
    let setter = graph::with_caps("capssetter", gst::Caps::builder("text/x-raw").field("format", "utf8").build())?;
    gst::prelude::PadExtManual::add_probe(&graph::pad(&setter, "src"), gst::PadProbeType::BUFFER, |_, info| {
        if let Some(buffer) = info.buffer_mut() {
            let text = buffer.map_readable().map_or(String::new(), |bytes| String::from_utf8_lossy(&bytes).into());
            buffer.make_mut().replace_all_memory(gst::Memory::from_mut_slice(plain(&text).into_bytes()));
        }
        gst::PadProbeReturn::Ok
    });
    Ok(setter)
}

fn plain(markup: &str) -> String {
    let untagged: String = markup
        .split('<')
        .enumerate()
        .map(|(i, part)| part.split_once('>').filter(|_| i > 0).map_or(part, |(_, text)| text))
        .collect();
    // `&` comes last, so that what it leaves is not read again.
    let unescape = |text: String, c: &str| text.replace(glib::markup_escape_text(c).as_str(), c);
    ["<", ">", "\"", "'", "&"].into_iter().fold(untagged, unescape)
}
