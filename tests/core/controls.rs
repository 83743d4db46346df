//! What can be changed from frame to frame.

use std::f32::consts::TAU;

use gstblazebvd::{Mode, Preview};

use super::{common::gains, *};

fn with(controls: Controls, frames: &[Frame]) -> (Vec<Frame>, Vec<Report>) {
    run(&Settings::default(), |_| controls, frames)
}

fn flickering(count: usize) -> Vec<Frame> {
    let (shot, gains) = (shot(30), gains(count, 0.15, 30));
    clip(count, |t| shot(t).times(gains[t]))
}

#[test]
fn no_strength_measures_without_touching() {
    let (shot, gains) = (shot(31), gains(90, 0.15, 31));
    let given = clip(90, |t| {
        shot(t).times(if t == 80 {
            2.5
        } else if t < 30 {
            gains[t]
        } else {
            1.0
        })
    });
    let (output, reports) = with(Controls { strength: 0.0, ..Controls::default() }, &given);
    assert!(output == given);
    let flicker = |range: std::ops::Range<usize>| rms(reports[range].iter().map(|report| report.flicker));
    assert!((0.025..0.05).contains(&flicker(0..30)) && flicker(55..70) < 0.004, "{reports:?}");
    assert!(
        reports[80].singular && reports[80].clipped > 0.3 && reports[80].divergence > 10.0 * reports[60].divergence
    );
}

#[test]
fn half_strength_goes_half_way() {
    let given = flickering(20);
    let (whole, half) = (filtered(&given), with(Controls { strength: 0.5, ..Controls::default() }, &given).0);
    for t in 0..20 {
        let misses = differences(&whole[t], &half[t], 0).zip(differences(&half[t], &given[t], 0)).map(|(a, b)| a - b);
        at_most(rms(misses), 1.0, "the difference of the halves");
    }
}

#[test]
fn flashes_can_be_kept() {
    let (shot, gains) = (shot(32), gains(40, 0.08, 32));
    let given = clip(40, |t| shot(t).times(if t == 20 { 2.2 } else { gains[t] }));
    let output = with(Controls { keep_flashes: true, ..Controls::default() }, &given).0;
    assert!(output[20] == given[20]);
    at_most(share_left(&given[21..], &output[21..], &clip(40, &shot)[21..], 0), 0.25, "flicker");
}

#[test]
fn a_timescale_takes_slow_swings_for_flicker() {
    let still = Image::scenery(SIZE, 33);
    let dusk = |t: usize| still.times(1.0 - t as f32 / 2000.0);
    let (truth, given) = (clip(240, dusk), clip(240, |t| dusk(t).times(1.0 + 0.1 * (TAU * t as f32 / 80.0).sin())));
    let settings = Settings { mode: Mode::Fast, ..Settings::default() };
    let [automatic, slow] = [0, 160].map(|timescale| {
        worst_error(&run(&settings, |_| Controls { timescale, ..Controls::default() }, &given).0, &truth)
    });
    at_most(slow, automatic / 2.0, "the swing");
}

#[test]
fn previews_show_the_change() {
    let given = flickering(12);
    let [output, split, shown] = [Preview::Output, Preview::Split, Preview::Correction]
        .map(|preview| with(Controls { preview, ..Controls::default() }, &given).0.remove(5));
    assert!(output != given[5]);
    for x in 0..320 {
        let [before, after] = [&given[5], &output].map(|frame| code(frame, 0, x, 90));
        assert_eq!(code(&split, 0, x, 90), if x < 160 { before } else { after });
        assert_eq!(code(&shown, 0, x, 90), 126.0 + 2.0 * (after - before));
    }
}

#[test]
fn stages_go_and_come_back_with_no_jump() {
    let limits = [Mode::Full, Mode::Local, Mode::Global, Mode::Fast, Mode::Global, Mode::Local, Mode::Full];
    let (given, truth) = (flickering(140), clip(140, shot(30)));
    let (output, reports) =
        run(&Settings::default(), |t| Controls { limit: limits[t / 20], ..Controls::default() }, &given);
    assert!(limits.iter().enumerate().all(|(i, &limit)| reports[20 * i + 15].mode == limit));
    let largest_step = |output: &[Frame]| {
        let level = |t: usize| mean(differences(&output[t], &truth[t], 0));
        (10..140).map(|t| (level(t) - level(t - 1)).abs()).fold(0.0, f32::max)
    };
    let usual = [Mode::Fast, Mode::Global]
        .map(|mode| run(&Settings { mode, ..Settings::default() }, |_| Controls::default(), &given).0);
    at_most(largest_step(&output), largest_step(&usual[0]).max(largest_step(&usual[1])) + 0.3, "the largest step");
}
