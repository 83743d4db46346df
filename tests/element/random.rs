//! Random sequences of buffers, events, caps and state changes.

use fastrand::Rng;
use gst::{ClockTime, event, prelude::*};
use gst_video::{VideoFormat::*, VideoInfo, VideoInterlaceMode::*};

use crate::rig::*;

fn random_info(rng: &mut Rng) -> VideoInfo {
    let format = rng.choice([I420, Nv12, Uyvy, V210, Rgb, A44410le, Gray16Be]).unwrap();
    let builder = VideoInfo::builder(format, rng.u32(1..70), rng.u32(1..50)).fps((rng.i32(0..3) * 25, 1));
    builder.interlace_mode(rng.choice([Progressive, Interleaved, Mixed]).unwrap()).build().unwrap()
}

fn random_buffer(rng: &mut Rng, info: &VideoInfo, number: u64) -> gst::Buffer {
    let mut buffer = frames(info, [number]).remove(0);
    let fields = buffer.make_mut();
    match rng.u8(..12) {
        0 => fields.set_pts(ClockTime::NONE),
        1 => fields.set_pts(ClockTime::from_seconds(rng.u64(..99))),
        2 => fields.set_duration(rng.choice([ClockTime::NONE, Some(ClockTime::ZERO), Some(ClockTime::MAX)]).unwrap()),
        3 | 4 => rng.fill(&mut fields.map_writable().unwrap()),
        _ => {}
    }
    fields.set_flags(gst::BufferFlags::from_bits_retain(rng.u32(..) & rng.u32(..) & 0x0070_0840));
    buffer
}

#[test]
fn frames_out_equal_frames_in_between_flushes() {
    init();
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let (mode, mut info) = (["full", "fast", "fast", "fast"][seed as usize % 4], random_info(&mut rng));
        let rig = Rig::new(&format!("mode={mode} lookahead={} post-messages=true", rng.u8(..10)), &info);
        let mut sent = Vec::new();
        let check = |sent: &mut Vec<u64>, whole: bool| {
            let left: Vec<_> = rig.buffers().iter().map(|buffer| buffer.offset()).collect();
            assert_eq!(left, if whole { &sent[..] } else { &sent[..left.len()] }, "seed {seed}");
            sent.clear();
        };
        for number in 0..150 {
            match rng.u8(..50) {
                0 => {
                    rig.flush();
                    check(&mut sent, false);
                }
                1 => {
                    rig.stop();
                    check(&mut sent, false);
                    rig.start(&info);
                }
                2 => {
                    rig.send(event::Eos::new());
                    check(&mut sent, true);
                    rig.flush();
                }
                3 | 4 => {
                    info = random_info(&mut rng);
                    rig.send(event::Caps::new(&info.to_caps().unwrap()));
                }
                5 => rig.send(segment(rng.u64(..2))),
                6 => rig.send(event::Gap::new(FRAME * number, FRAME)),
                7 => rig.send(event::Tag::new(gst::TagList::new())),
                8 => _ = rig.feed.peer_query(&mut gst::query::Drain::new()),
                9 => _ = rig.drain.push_event(event::Reconfigure::new()),
                10 => rig.element.set_property_from_str("view", rng.choice(["output", "split", "correction"]).unwrap()),
                11 => {
                    _ = rig.element.set_state(rng.choice([gst::State::Paused, gst::State::Playing]).unwrap()).unwrap()
                }
                _ => {
                    rig.push([random_buffer(&mut rng, &info, number)]);
                    sent.push(number);
                }
            }
        }
        rig.send(event::Eos::new());
        check(&mut sent, true);
        assert!(rig.bus.pop_filtered(&[gst::MessageType::Error, gst::MessageType::Warning]).is_none(), "seed {seed}");
    }
}
