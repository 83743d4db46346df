//! Order, timing, events and queries.

use gst::{BufferFlags, ClockTime, event, prelude::*};
use gst_video::{VideoFormat, VideoInfo};

use crate::rig::*;

const QUICK: &str = "mode=fast lookahead=3";

fn tag() -> gst::Event {
    event::Tag::new(gst::TagList::new())
}

#[test]
fn every_frame_leaves_with_its_own_times() {
    for (count, lookahead) in [(0, 8), (1, 8), (2, 8), (8, 8), (9, 8), (20, 0), (70, 64)] {
        let (rig, given) = (Rig::new(&format!("lookahead={lookahead}"), &small()), frames(&small(), 0..count));
        rig.push(given.clone());
        let mut output = rig.buffers();
        assert_eq!(output.len() as u64, count.saturating_sub(lookahead));
        output.extend(rig.process(&[]));
        let times =
            |buffers: &[gst::Buffer]| buffers.iter().map(|b| (b.pts(), b.duration(), b.offset())).collect::<Vec<_>>();
        assert_eq!(times(&output), times(&given));
    }
}

#[test]
fn events_that_end_a_stretch_wait_for_its_frames() {
    let small = small();
    let endings = [
        segment(9),
        event::SegmentDone::new(ClockTime::SECOND),
        event::StreamStart::new("next"),
        event::Gap::new(FRAME * 2, FRAME),
        event::Eos::new(),
    ];
    for ending in endings {
        let (rig, name) = (Rig::new(QUICK, &small), ending.type_().name());
        rig.push(frames(&small, 0..2));
        rig.send(ending);
        assert_eq!(rig.story(), format!("0 1 {name}"));
    }
}

#[test]
fn other_events_keep_their_place() {
    let (rig, given) = (Rig::new(QUICK, &small()), frames(&small(), 0..5));
    rig.push(given[..2].to_vec());
    rig.send(tag());
    rig.send(event::CustomDownstreamOob::new(gst::Structure::new_empty("urgent")));
    rig.push(given[2..].to_vec());
    assert_eq!(rig.story(), "custom-downstream-oob 0 1 tag");
}

#[test]
fn repeated_caps_and_segments_change_nothing() {
    let (rig, given) = (Rig::new(QUICK, &small()), frames(&small(), 0..12));
    rig.push(given[..2].to_vec());
    rig.send(segment(0));
    rig.send(event::Caps::new(&small().to_caps().unwrap()));
    assert_eq!(rig.story(), "");
    let undisturbed = Rig::new(QUICK, &small()).process(&given);
    assert!(rig.process(&given[2..]).iter().map(bytes).eq(undisturbed.iter().map(bytes)));
}

#[test]
fn size_and_format_change_in_mid_window() {
    let (rig, other) = (Rig::new("", &small()), info(VideoFormat::Rgba, (33, 17)));
    rig.push(frames(&small(), 0..2));
    rig.send(event::Caps::new(&other.to_caps().unwrap()));
    rig.push(frames(&other, 2..4));
    rig.send(event::Eos::new());
    assert_eq!(rig.story(), "0 1 caps 2 3 eos");
}

#[test]
fn a_flush_forgets_frames_and_history_but_not_tags() {
    let (rig, given) = (Rig::new("", &small()), frames(&small(), 0..20));
    rig.push(frames(&small(), [2, 9, 2, 9, 2, 9, 2, 9, 2, 9, 2]));
    rig.send(tag());
    rig.flush();
    rig.take();
    let fresh = Rig::new("", &small()).process(&given);
    assert!(rig.process(&given).iter().map(bytes).eq(fresh.iter().map(bytes)));
    assert!(rig.drain.sticky_event::<event::Tag>(0).is_some());
}

#[test]
fn discont_stays_on_its_frame_and_only_a_jump_drains() {
    for (next, held) in [(4, 3), (400, 1)] {
        let (rig, mut given) = (Rig::new(QUICK, &small()), frames(&small(), [0, 1, 2, next]));
        given[3].make_mut().set_flags(BufferFlags::DISCONT);
        rig.push(given);
        assert_eq!(
            rig.buffers().iter().filter(|buffer| !buffer.flags().contains(BufferFlags::DISCONT)).count(),
            4 - held
        );
        let flagged = rig.process(&[]).into_iter().filter(|buffer| buffer.flags().contains(BufferFlags::DISCONT));
        assert!(flagged.map(|buffer| buffer.offset()).eq([next]));
    }
}

#[test]
fn key_frames_in_trick_mode_leave_at_once_and_unchanged() {
    let (rig, given) = (Rig::new("", &small()), frames(&small(), 0..3));
    let mut segment = gst::FormattedSegment::<ClockTime>::new();
    segment.set_flags(gst::SegmentFlags::TRICKMODE | gst::SegmentFlags::TRICKMODE_KEY_UNITS);
    rig.send(event::Segment::new(&segment));
    rig.push(given.clone());
    assert!(rig.buffers().iter().map(bytes).eq(given.iter().map(bytes)));
}

fn latency(rig: &Rig) -> (bool, u64, Option<ClockTime>) {
    let mut query = gst::query::Latency::new();
    assert!(rig.drain.peer_query(&mut query));
    (query.result().0, query.result().1.mseconds(), query.result().2)
}

#[test]
fn latency_covers_the_lookahead_and_live_processing() {
    for (live, expected) in [(false, 10 + 320), (true, 10 + 320 + 200)] {
        let rig = Rig::idle("mode=fast", live);
        rig.start(&small());
        assert_eq!(latency(&rig), (live, expected, None));
        assert!(rig.bus.pop_filtered(&[gst::MessageType::Latency]).is_some());
    }
}

#[test]
fn rates_and_timestamps_may_be_missing() {
    let info = VideoInfo::builder(VideoFormat::I420, small().width(), small().height()).build().unwrap();
    let rig = Rig::new(QUICK, &info);
    rig.push((0..5).map(|_| gst::Buffer::from_mut_slice(vec![99; info.size()])));
    assert_eq!(latency(&rig).1, 10 + 3 * 40);
    let mut slow = frames(&info, [0]);
    slow[0].make_mut().set_duration(ClockTime::SECOND);
    assert!(
        rig.process(&slow).iter().map(|buffer| buffer.pts().is_some()).eq([false, false, false, false, false, true])
    );
    assert_eq!(latency(&rig).1, 10 + 3000);
}

#[test]
fn downstreams_answer_comes_back_with_no_error_on_the_bus() {
    for flow in [gst::FlowError::Flushing, gst::FlowError::Eos, gst::FlowError::NotLinked] {
        let rig = Rig::new("mode=fast lookahead=0", &small());
        *rig.flow.lock() = Err(flow);
        assert_eq!(rig.feed.push(frames(&small(), [0]).remove(0)), Err(flow));
        assert!(rig.bus.pop_filtered(&[gst::MessageType::Error]).is_none());
    }
}

#[test]
fn metas_stay_with_their_frames() {
    use gst_video::{VideoAFDMeta, VideoCaptionMeta, VideoRegionOfInterestMeta, VideoTimeCodeMeta};

    let (rig, mut given) = (Rig::new(QUICK, &small()), frames(&small(), 0..8));
    for (number, buffer) in (0u8..).zip(&mut given) {
        let (buffer, flags) = (buffer.make_mut(), gst_video::VideoTimeCodeFlags::empty());
        let time = gst_video::ValidVideoTimeCode::new((25, 1).into(), None, flags, 0, 0, 0, number.into(), 0).unwrap();
        VideoTimeCodeMeta::add(buffer, &time);
        VideoCaptionMeta::add(buffer, gst_video::VideoCaptionType::Cea608Raw, &[number, 0]);
        VideoRegionOfInterestMeta::add(buffer, "face", (number.into(), 0, 1, 1));
        VideoAFDMeta::add(
            buffer,
            number % 2,
            gst_video::VideoAFDSpec::SmpteSt20161,
            gst_video::VideoAFDValue::_169TopAligned,
        );
    }
    let numbers = |buffer: &gst::Buffer| {
        let (time, caption) =
            (buffer.meta::<VideoTimeCodeMeta>()?.tc().frames(), buffer.meta::<VideoCaptionMeta>()?.data()[0]);
        Some((
            time,
            caption,
            buffer.meta::<VideoRegionOfInterestMeta>()?.rect().0,
            buffer.meta::<VideoAFDMeta>()?.field(),
        ))
    };
    assert!(rig.process(&given).iter().map(numbers).eq((0..8).map(|n: u8| Some((n.into(), n, n.into(), n % 2)))));
}
