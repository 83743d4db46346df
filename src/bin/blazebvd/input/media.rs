//! Any file that GStreamer reads. Video is decoded; sound and subtitles only if the output cannot take them as they are.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use gst::{ClockTime, glib, prelude::*};
use gst_video::VideoInfo;
use parking_lot::Mutex;

use super::Check;
use crate::{graph, job::Job, output::Traits};

/// An input may end this much before its declared duration, and a fiftieth of that besides.
const SLACK: ClockTime = ClockTime::from_mseconds(500);

/// What is learnt of the file as it is read.
#[derive(Default)]
struct Findings {
    /// The pads that give coded video, in the order of decoding.
    coded: Vec<gst::Pad>,
    /// The container's colour tags, if they were held back from the parser.
    colorimetry: Option<String>,
    declared: Option<ClockTime>,
    reached: ClockTime,
}

type Shared = Arc<Mutex<Findings>>;

pub fn start(job: &Arc<Job>, path: &Path) -> Result<Check> {
    let [source, decoder] = [graph::element("filesrc")?, graph::element("decodebin")?];
    source.set_property("location", path);
    job.pipeline.add_many([&source, &decoder])?;
    source.link(&decoder)?;
    let (findings, name) = (Shared::default(), path.display().to_string());

    let (own, found) = (job.clone(), findings.clone());
    let goes_on = move |_: gst::Element, pad: gst::Pad, caps: gst::Caps| {
        let pad = pad.downcast_ref::<gst::GhostPad>().and_then(|ghost| ghost.target()).unwrap_or(pad);
        if is_video(&caps) {
            watch_coded_video(&pad, &caps, &found);
        }
        // Until a demuxer has opened it, a container may be named after sound or video.
        let is_stream = pad.parent_element().is_none_or(|parent| parent.type_().name() != "GstTypeFindElement");
        !is_stream || is_video(&caps) || own.output.needs_decoding(&caps)
    };
    decoder.connect_closure("autoplug-continue", false, glib::closure!(move |a, b, c| -> bool { goes_on(a, b, c) }));

    let file = name.clone();
    let unknown = move |decoder: gst::Element, _: gst::Pad, caps: gst::Caps| {
        let kind = kind(&caps);
        let remedy = "install GStreamer's good, bad, ugly and libav plugins";
        graph::report(&decoder, &anyhow!("{file} has {kind}, for which there is no decoder; {remedy}"));
    };
    decoder.connect_closure("unknown-type", false, glib::closure!(move |a, b, c| unknown(a, b, c)));

    let (own, found) = (job.clone(), findings.clone());
    decoder.connect_pad_added(move |decoder, pad| {
        attach(&own, pad, &found).unwrap_or_else(|error| graph::report(decoder, &error));
    });
    let (own, file) = (job.clone(), name.clone());
    decoder.connect_no_more_pads(move |decoder| {
        if !own.has_video() {
            graph::report(decoder, &anyhow!("{file} has no video; name a file that has"));
        }
    });
    Ok(Box::new(move || {
        let Findings { declared, reached, .. } = *findings.lock();
        let declared = declared.unwrap_or_default();
        let is_whole = reached + SLACK + declared / 50 >= declared;
        let [reached, declared] = [reached, declared].map(|time| time.seconds_f64());
        ensure!(is_whole, "{name} ends after {reached:.1} of its {declared:.1} seconds; get the whole file");
        Ok(())
    }))
}

fn kind(caps: &gst::Caps) -> &str {
    caps.structure(0).map_or("nothing", |structure| structure.name())
}

fn is_video(caps: &gst::Caps) -> bool {
    ["video/", "image/"].iter().any(|start| kind(caps).starts_with(start))
}

/// MP4's colour tags may lack the range, yet override the bitstream's. They are kept for when that has none.
fn watch_coded_video(pad: &gst::Pad, caps: &gst::Caps, findings: &Shared) {
    findings.lock().coded.push(pad.clone());
    let from_mp4 = pad.parent_element().is_some_and(|parent| parent.type_().name() == "GstQTDemux");
    if from_mp4 && ["video/x-h264", "video/x-h265"].contains(&kind(caps)) {
        let findings = findings.clone();
        graph::edit_caps(pad, move |caps| {
            if let Ok(colorimetry) = caps.get("colorimetry") {
                findings.lock().colorimetry = Some(colorimetry);
                caps.remove_field("colorimetry");
            }
        });
    }
}

fn attach(job: &Job, pad: &gst::Pad, findings: &Shared) -> Result<()> {
    let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
    watch_time(pad, findings);
    if kind(&caps) != "video/x-raw" || job.has_video() {
        let (chain, sink) = job.output.other(&caps, &job.notes)?;
        return graph::attach(&job.pipeline, pad, &chain, sink);
    }
    let info = VideoInfo::from_caps(&caps).context("the video has a format that is not known")?;
    let duration = pad.query_duration::<ClockTime>();
    let frames = duration.and_then(|time| time.mul_div_round(info.fps().numer() as u64, info.fps().denom() as u64));
    frames.into_iter().for_each(|frames| job.progress.set_length(frames.seconds_f64().round() as u64));

    let coded = findings.lock().coded.clone();
    let mut chain = Vec::new();
    if let Some(colorimetry) = true_colorimetry(&coded, findings) {
        let caps = gst::Caps::builder("video/x-raw").field("colorimetry", colorimetry).build();
        chain.push(graph::with_caps("capssetter", caps)?);
    }
    // GStreamer's muxers write no rotation, so the pixels are turned.
    if coded.iter().any(is_turned) {
        chain.extend(graph::elements(&["videoconvert", "videoflip video-direction=auto"])?);
    }
    // Elementary and transport streams declare no duration; theirs is a guess.
    let declares = |pad: &gst::Pad| {
        let demuxers = ["GstQTDemux", "GstMatroskaDemux", "GstAviDemux", "GstFlvDemux", "GstMXFDemux"];
        pad.parent_element().is_some_and(|parent| demuxers.contains(&parent.type_().name()))
    };
    findings.lock().declared = duration.filter(|_| coded.iter().any(declares));
    job.attach_video(pad, chain, &info, Traits::of(info.format()))
}

/// The colour tags, where the decoder's would be wrong.
fn true_colorimetry(coded: &[gst::Pad], findings: &Shared) -> Option<String> {
    let caps = coded.iter().filter_map(gst::Pad::current_caps).rfind(|caps| kind(caps) != "video/x-raw")?;
    match caps.structure(0)?.get::<&str>("colorimetry") {
        // Without a matrix, GStreamer takes full range for limited.
        Ok(tags) => tags.strip_prefix("1:0:").map(|rest| format!("1:4:{rest}")),
        Err(_) => findings.lock().colorimetry.clone(),
    }
}

fn is_turned(pad: &gst::Pad) -> bool {
    let mut tags = (0..).map_while(|index| pad.sticky_event::<gst::event::Tag>(index));
    tags.any(|event| event.tag().get::<gst::tags::ImageOrientation>().is_some_and(|tag| tag.get() != "rotate-0"))
}

fn watch_time(pad: &gst::Pad, findings: &Shared) {
    let findings = findings.clone();
    pad.add_probe(gst::PadProbeType::BUFFER, move |pad, info| {
        let end = || {
            let (buffer, segment) = (info.buffer()?, pad.sticky_event::<gst::event::Segment>(0)?);
            let start = segment.segment().downcast_ref::<ClockTime>()?.to_stream_time(buffer.pts())?;
            start.checked_add(buffer.duration().unwrap_or_default())
        };
        let (end, mut findings) = (end().unwrap_or_default(), findings.lock());
        findings.reached = findings.reached.max(end);
        gst::PadProbeReturn::Ok
    });
}
