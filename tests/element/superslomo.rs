//! `superslomo`: its pictures, its timing, and its place in a pipeline.

use gst::{ClockTime, MessageType, SeekFlags, SeekType, State, prelude::*};
use gst_video::{VideoFormat, VideoInfo};
use gstblazebvd::Picture;

use crate::{
    common::{Image, rms},
    rig::*,
};

const SIZE: (usize, usize) = (320, 180);

fn rig(properties: &str, rate: (i32, i32), info: &VideoInfo) -> Rig {
    let rig = Rig::around(&format!("superslomo {properties}"), false);
    *rig.wanted.lock() = gst::Caps::builder("video/x-raw").field("framerate", gst::Fraction::from(rate)).build();
    rig.start(info);
    rig
}

fn buffer(image: &Image, number: u64) -> gst::Buffer {
    let bytes: Vec<_> = image.i420().planes().iter().flat_map(|plane| plane.data.to_vec()).collect();
    stamped(gst::Buffer::from_mut_slice(bytes), number)
}

fn distance(a: &[u8], b: &[u8]) -> f32 {
    rms(a.iter().zip(b).map(|(&a, &b)| f32::from(a) - f32::from(b)))
}

#[test]
fn frames_between_follow_the_motion_and_the_others_leave_bit_for_bit() {
    let (scenery, info) = (Image::scenery((400, 200), 50), info(VideoFormat::I420, SIZE));
    let picture = |t: usize| scenery.crop(3 * t, t, SIZE);
    let given: Vec<_> = (0..4).map(|number| buffer(&picture(4 * number as usize), number)).collect();
    let output = rig("slowdown=2", (50, 1), &info).process(&given);
    assert_eq!(output.len(), 16);
    for (t, frame) in output.iter().enumerate() {
        assert_eq!((frame.pts(), frame.duration()), (Some(FRAME * t as u64 / 2), Some(FRAME / 2)));
        let (found, repeated, truth) = (bytes(frame), bytes(&given[t / 4]), bytes(&buffer(&picture(t), 0)));
        match t % 4 == 0 || t > 12 {
            true => assert!(found == repeated, "frame {t}"),
            false => assert!(distance(&found, &truth) < distance(&repeated, &truth) / 4.0, "frame {t}"),
        }
    }
}

#[test]
fn a_cut_repeats_the_nearer_frame() {
    let given: Vec<_> = (0..4).map(|number| buffer(&Image::scenery(SIZE, 51 + number / 2), number)).collect();
    let output = rig("", (75, 1), &info(VideoFormat::I420, SIZE)).process(&given);
    assert!(bytes(&output[4]) == bytes(&given[1]) && bytes(&output[5]) == bytes(&given[2]));
}

#[test]
fn any_rates_give_even_times_and_the_same_duration() {
    for seed in 0..8 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (rate, slowdown) =
            (rng.choice([(60, 1), (30000, 1001), (24, 1), (7, 1)]).unwrap(), rng.choice([0.5, 1.0, 1.7]).unwrap());
        let mut given = frames(&small(), 3..13);
        given
            .iter_mut()
            .skip(1)
            .filter(|_| rng.u8(..4) == 0)
            .for_each(|frame| frame.make_mut().set_pts(ClockTime::NONE));
        let output = rig(&format!("slowdown={slowdown}"), rate, &small()).process(&given);
        let period = f64::from(rate.1) / f64::from(rate.0);
        assert_eq!(output.len(), ((0.4 - 0.001) * slowdown / period).ceil() as usize, "seed {seed}");
        for (t, frame) in (0..).zip(&output) {
            let due = 0.12 * slowdown + f64::from(t) * period;
            assert!((frame.pts().unwrap().seconds_f64() - due).abs() < 1e-8, "seed {seed}");
        }
    }
}

#[test]
fn a_still_picture_stays_bit_for_bit_in_every_format() {
    init();
    let factory = gst::ElementFactory::find("superslomo").unwrap();
    let caps = factory.static_pad_templates().front().unwrap().caps();
    let rig = rig("", (50, 1), &small());
    for name in caps.structure(0).unwrap().get::<gst::List>("format").unwrap().iter() {
        let info = info(name.get::<&str>().unwrap().parse().unwrap(), (96, 48));
        rig.send(gst::event::Caps::new(&info.to_caps().unwrap()));
        // These bytes are valid at every depth, and P010 ignores what they leave in its low bits.
        let frame = gst::Buffer::from_slice((0..info.size()).map(|i| (i / 64 % 4) as u8).collect::<Vec<_>>());
        rig.push([0, 1].map(|number| stamped(frame.copy(), number)));
        let output = rig.buffers();
        assert!(output[output.len() - 2..].iter().all(|found| bytes(found) == bytes(&frame)), "{name:?}");
    }
}

#[test]
fn interlaced_video_is_refused_and_the_latency_is_one_frame() {
    let rig = Rig::around("superslomo processing-deadline=5000000", true);
    rig.start(&small());
    let mut query = gst::query::Latency::new();
    assert!(rig.drain.peer_query(&mut query));
    assert_eq!(query.result().1, ClockTime::from_mseconds(10 + 40 + 5));
    let mut caps = small().to_caps().unwrap();
    caps.make_mut().set("interlace-mode", "interleaved");
    assert!(!rig.feed.peer_query_accept_caps(&caps));
}

#[test]
fn seeks_and_durations_are_in_stretched_time() {
    init();
    let source = "videotestsrc num-buffers=1000 pattern=ball ! video/x-raw,width=64,height=48,framerate=25/1";
    let line = format!("{source} ! superslomo slowdown=2 ! fakesink name=s");
    let pipeline = gst::parse::launch(&line).unwrap().downcast::<gst::Pipeline>().unwrap();
    let (sink, (sender, seen)) =
        (pipeline.by_name("s").unwrap().static_pad("sink").unwrap(), std::sync::mpsc::channel());
    sink.add_probe(gst::PadProbeType::BUFFER, move |_, probe| {
        sender.send(probe.buffer().unwrap().pts().unwrap() / FRAME).unwrap();
        gst::PadProbeReturn::Ok
    });
    for rate in [1.0, -1.0] {
        pipeline.set_state(State::Paused).unwrap();
        pipeline.state(ClockTime::from_seconds(60)).0.unwrap();
        assert_eq!(pipeline.query_duration(), Some(2000 * FRAME));
        seen.try_iter().for_each(drop);
        pipeline.seek(rate, SeekFlags::FLUSH, SeekType::Set, 20 * FRAME, SeekType::Set, 32 * FRAME).unwrap();
        pipeline.set_state(State::Playing).unwrap();
        pipeline.bus().unwrap().timed_pop_filtered(ClockTime::from_seconds(60), &[MessageType::Eos]).unwrap();
        let mut numbers: Vec<_> = seen.try_iter().filter(|number| (20..32).contains(number)).collect();
        if rate < 0.0 {
            numbers.reverse();
        }
        assert_eq!(numbers, Vec::from_iter(20..32));
    }
    pipeline.set_state(State::Null).unwrap();
}
