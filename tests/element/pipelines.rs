//! Seeks, preroll and state changes in real pipelines.

use std::{sync::Arc, thread};

use gst::{ClockTime, MessageType, SeekFlags, SeekType, State, prelude::*};
use parking_lot::Mutex;

use crate::rig::{FRAME, init};

struct Player {
    pipeline: gst::Pipeline,
    /// The numbers of the frames that have reached the sink since the last flush.
    seen: Arc<Mutex<Vec<u64>>>,
}

impl Player {
    fn paused() -> Self {
        init();
        let line = "videotestsrc pattern=ball ! video/x-raw,width=64,height=48,framerate=25/1 ! blazebvd name=f ! fakesink name=s";
        let pipeline = gst::parse::launch(line).unwrap().downcast::<gst::Pipeline>().unwrap();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (numbers, sink) = (seen.clone(), pipeline.by_name("s").unwrap().static_pad("sink").unwrap());
        sink.add_probe(gst::PadProbeType::BUFFER | gst::PadProbeType::EVENT_FLUSH, move |_, probe| {
            match probe.buffer() {
                Some(buffer) => numbers.lock().push(buffer.pts().unwrap() / FRAME),
                None => numbers.lock().clear(),
            }
            gst::PadProbeReturn::Ok
        });
        pipeline.set_state(State::Paused).unwrap();
        pipeline.state(ClockTime::from_seconds(60)).0.unwrap();
        Self { pipeline, seen }
    }

    fn seek(&self, rate: f64, flags: SeekFlags, from: u64, to: u64) {
        self.pipeline.seek(rate, flags, SeekType::Set, FRAME * from, SeekType::Set, FRAME * to).unwrap();
    }

    fn play_until(&self, end: MessageType) -> Vec<u64> {
        self.pipeline.set_state(State::Playing).unwrap();
        let message =
            self.pipeline.bus().unwrap().timed_pop_filtered(ClockTime::from_seconds(60), &[end, MessageType::Error]);
        assert_eq!(message.as_ref().map(|message| message.type_()), Some(end), "{message:?}");
        std::mem::take(&mut self.seen.lock())
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        self.pipeline.set_state(State::Null).unwrap();
    }
}

#[test]
fn scrubbing_ends_with_the_frames_of_the_last_seek() {
    let player = Player::paused();
    player.pipeline.set_state(State::Playing).unwrap();
    [900, 20, 500, 100].into_iter().for_each(|from| player.seek(1.0, SeekFlags::FLUSH, from, 1_000_000));
    player.seek(1.0, SeekFlags::FLUSH, 40, 60);
    assert!(player.play_until(MessageType::Eos).into_iter().take(20).eq(40..60));
}

#[test]
fn reverse_playback_reaches_time_zero() {
    let player = Player::paused();
    player.seek(-1.0, SeekFlags::FLUSH, 0, 20);
    assert!(player.play_until(MessageType::Eos).into_iter().rev().take(20).eq(0..20));
}

#[test]
fn each_loop_of_a_segment_has_all_its_frames() {
    let player = Player::paused();
    for flags in [SeekFlags::FLUSH, SeekFlags::empty(), SeekFlags::empty()] {
        player.seek(1.0, flags | SeekFlags::SEGMENT, 5, 17);
        let mut seen = player.play_until(MessageType::SegmentDone);
        // The source posts its message before it sends the event that drains.
        for _ in 0..6000 {
            seen.append(&mut player.seen.lock());
            if seen.len() >= 12 {
                break;
            }
            thread::sleep(std::time::Duration::from_millis(10));
        }
        assert!(seen.iter().copied().take(12).eq(5..17), "{seen:?}");
    }
}

#[test]
fn queries_and_properties_may_race_with_state_changes() {
    let player = Player::paused();
    let element = player.pipeline.by_name("f").unwrap();
    let states = [State::Playing, State::Ready, State::Playing, State::Paused, State::Null, State::Paused];
    thread::scope(|scope| {
        let changes = scope
            .spawn(|| states.repeat(2).into_iter().for_each(|state| _ = player.pipeline.set_state(state).unwrap()));
        while !changes.is_finished() {
            element.query(&mut gst::query::Latency::new());
            element.set_property("strength", fastrand::f64());
            element.property::<gst::Structure>("stats");
            thread::yield_now();
        }
    });
    player.pipeline.state(ClockTime::from_seconds(60)).0.unwrap();
    player.seek(1.0, SeekFlags::FLUSH, 0, 10);
    assert!(player.play_until(MessageType::Eos).into_iter().take(10).eq(0..10));
}
