//! Flicker that must go, and the damage that removing it must not do.

use std::f32::consts::TAU;

use gstblazebvd::{Format, Mode, Scan};

use super::{common::gains, *};

#[test]
fn every_mode_removes_exposure_flicker() {
    let (shot, gains) = (shot(1), gains(60, 0.2, 1));
    let (truth, given) = (clip(60, &shot), clip(60, |t| shot(t).times(gains[t])));
    for (mode, lookahead) in Mode::ALL.into_iter().flat_map(|mode| [(mode, 0), (mode, 8)]) {
        let output = run(&Settings { mode, lookahead, ..Settings::default() }, |_| Controls::default(), &given).0;
        let limit = if lookahead == 0 { 0.35 } else { 0.15 };
        at_most(share_left(&given, &output, &truth, 0), limit, &format!("{mode:?} with a look-ahead of {lookahead}"));
    }
}

#[test]
fn flashes_go_and_are_not_cuts() {
    let shot = shot(2);
    let truth = clip(40, &shot);
    for (length, gain) in [(1, 1.0), (2, 1.0), (1, 1.9), (2, 1.9), (3, 1.9)] {
        let flash = 20..20 + length;
        let lit = |t| shot(t).map(|_, _, rgb| rgb.map(|value| gain * value + 60.0 / 219.0));
        let given = clip(40, |t| if flash.contains(&t) { lit(t) } else { shot(t) });
        let (output, reports) = run(&Settings::default(), |_| Controls::default(), &given);
        for (t, report) in reports.iter().enumerate() {
            assert_eq!((report.cut, report.singular), (false, flash.contains(&t)), "frame {t} of {flash:?}");
            let limit = if report.singular { 4.0 } else { 1.0 };
            at_most(rms(differences(&output[t], &truth[t], 0)), limit, &format!("frame {t} of {flash:?} at {gain}"));
        }
    }
}

#[test]
fn lfrm_restores_clipped_texture_at_full_size() {
    let scenery = Image::scenery((1400, 720), 3);
    let shot = |t: usize| scenery.crop(3 * t, 0, (1280, 720));
    let given = clip(14, |t| shot(t).times(if t == 7 { 2.6 } else { 1.0 }));
    let [toned, repaired] = [Mode::Global, Mode::Local].map(|mode| {
        let (output, reports) = run(&Settings { mode, ..Settings::default() }, |_| Controls::default(), &given);
        assert_eq!(reports[7].repaired, mode == Mode::Local);
        rms(differences(&output[7], &shot(7).i420(), 0))
    });
    at_most(repaired, toned / 3.0, "the error");
}

#[test]
fn a_sunset_stays_and_its_flicker_goes() {
    let (shot, gains) = (shot(4), gains(200, 0.05, 4));
    let sunset = |t: usize| shot(t).times(1.0 - t as f32 / 400.0);
    let (truth, given) = (clip(200, sunset), clip(200, |t| sunset(t).times(gains[t])));
    let output = filtered(&given);
    at_most(share_left(&given, &output, &truth, 0), 0.3, "flicker");
    at_most(worst_error(&output, &truth), 2.0, "a frame's error");
}

#[test]
fn hues_hold_and_grey_stays_grey() {
    let bar = |x: usize| [2, 4, 1].map(|bit| if (7 - x / 40) & bit > 0 { 0.7 } else { 0.1 });
    let chart = Image::new(SIZE, |x, y| if y < 120 { bar(x) } else { [x as f32 / 1200.0; 3] });
    let gains = gains(40, 0.2, 5);
    let chroma = |frame: &Frame, x, y| [1, 2].map(|plane| code(frame, plane, x, y) - 128.0);
    let hue = |[cb, cr]: [f32; 2]| cr.atan2(cb).to_degrees();
    for frame in filtered(&clip(40, |t| chart.times(gains[t]))) {
        for x in (30..140).step_by(20) {
            at_most((hue(chroma(&frame, x, 30)) - hue(chroma(&chart.i420(), x, 30))).abs(), 2.0, "the hue's shift");
        }
        for (x, y) in (0..160).map(|x| (x, 80)).chain([(10, 30), (150, 30)]) {
            at_most(rms(chroma(&frame, x, y)), 1.0, "the colour of grey");
        }
    }
}

#[test]
fn black_and_white_stays_exactly_neutral() {
    let (shot, gains) = (shot(6), gains(40, 0.2, 6));
    let given = clip(40, |t| shot(t).map(|_, _, rgb| [rgb[1] * if t == 20 { 2.5 } else { gains[t] }; 3]));
    assert!(filtered(&given).iter().all(|frame| codes(frame, 1).chain(codes(frame, 2)).all(|code| code == 128.0)));
}

#[test]
fn jumps_of_chroma_go() {
    let truth = clip(60, shot(7));
    let (mut given, mut rng) = (truth.clone(), fastrand::Rng::with_seed(7));
    for plane in given.iter_mut().flat_map(|frame| frame.planes_mut().into_iter().skip(1)) {
        let jump = if rng.bool() { 8 } else { -8 };
        plane.data.iter_mut().for_each(|code| *code = code.saturating_add_signed(jump));
    }
    let output = filtered(&given);
    (1..3).for_each(|plane| at_most(share_left(&given, &output, &truth, plane), 0.2, "flicker"));
}

#[test]
fn the_steady_half_stays_steady() {
    let (shot, gains) = (shot(8), gains(60, 0.15, 8));
    let given = clip(60, |t| shot(t).map(|x, _, rgb| rgb.map(|value| value * if x < 160 { gains[t] } else { 1.0 })));
    let (truth, output) = (clip(60, &shot), filtered(&given));
    at_most(share_left(&given, &output, &truth, 0), 0.2, "flicker");
    for (output, truth) in output.iter().zip(&truth) {
        let middle = (60..120).flat_map(|y| (225..255).map(move |x| code(output, 0, x, y) - code(truth, 0, x, y)));
        at_most(rms(middle), 1.0, "the steady half's error");
    }
}

#[test]
fn travelling_bands_go() {
    let shot = shot(9);
    for (across, down) in [(0.0, 4.0), (3.0, 0.0)] {
        let phase = |t, x, y| 0.23 * t as f32 + across * x as f32 / 320.0 + down * y as f32 / 180.0;
        let given = clip(60, |t| shot(t).map(|x, y, rgb| rgb.map(|v| v * (1.0 + 0.15 * (TAU * phase(t, x, y)).sin()))));
        at_most(share_left(&given, &filtered(&given), &clip(60, &shot), 0), 0.2, "flicker");
    }
}

#[test]
fn a_fast_square_leaves_no_trail() {
    let (ground, gains) = (Image::scenery(SIZE, 10), gains(20, 0.15, 10));
    let covers = |t: usize, x: usize, y: usize| (16 * t..16 * t + 32).contains(&x) && (70..102).contains(&y);
    let scene = |t| ground.map(|x, y, rgb| if covers(t, x, y) { [0.8; 3] } else { rgb });
    let (truth, output) = (clip(20, scene), filtered(&clip(20, |t| scene(t).times(gains[t]))));
    for t in 3..17 {
        let error = |x, y| code(&output[t], 0, x, y) - code(&truth[t], 0, x, y);
        let behind = |top: usize| mean((top..top + 32).flat_map(|y| (16 * t - 32..16 * t).map(move |x| error(x, y))));
        at_most((behind(70) - behind(20)).abs(), 1.5, "the trail");
        let edge = |frame: &Frame| code(frame, 0, 16 * t, 86) - code(frame, 0, 16 * t - 1, 86);
        at_most((edge(&output[t]) / edge(&truth[t]) - 1.0).abs(), 0.08, "the edge's change");
    }
}

#[test]
fn ramps_get_no_bands_and_flat_stays_flat() {
    let gains = gains(40, 0.2, 11);
    let ramp = Image::new(SIZE, |x, _| [(24.0 + x as f32 / 16.0) / 219.0; 3]);
    for frame in filtered(&clip(40, |t| ramp.times(gains[t]))) {
        let steps = (0..180).flat_map(|y| (1..320).map(move |x| (x, y)));
        let mut steps = steps.map(|(x, y)| code(&frame, 0, x, y) - code(&frame, 0, x - 1, y));
        assert_eq!(steps.find(|step| !(0.0..=2.0).contains(step)), None);
    }
    for frame in filtered(&clip(40, |t| Image::new(SIZE, |_, _| [0.4 * gains[t]; 3]))) {
        assert!(codes(&frame, 0).all(|other| other == code(&frame, 0, 0, 0)));
    }
}

#[test]
fn bars_and_captions_hold_still() {
    let (shot, gains) = (shot(12), gains(50, 0.2, 12));
    let is_bar = |y: usize| !(22..158).contains(&y);
    let is_text = |x: usize, y: usize| (130..142).contains(&y) && (80..240).contains(&x) && x % 7 < 3;
    let overlaid = |x, y, rgb| {
        if is_bar(y) {
            [0.0; 3]
        } else if is_text(x, y) {
            [1.0; 3]
        } else {
            rgb
        }
    };
    let flickering =
        |t: usize| shot(t).map(|_, _, rgb| rgb.map(|value| gains[t] * value + 0.2 * (gains[49 - t] - 1.0)));
    let given = clip(50, |t| flickering(t).map(overlaid));
    let output = filtered(&given);
    at_most(share_left(&given, &output, &clip(50, |t| shot(t).map(overlaid)), 0), 0.2, "flicker");
    for (frame, i) in output.iter().flat_map(|frame| (0..320 * 180).map(move |i| (frame, i))) {
        let (x, y) = (i % 320, i / 320);
        assert!(!is_bar(y) || [code(frame, 0, x, y), code(frame, 1, x / 2, y / 2)] == [16.0, 128.0], "bar at {x}, {y}");
        assert!(!is_text(x, y) || code(frame, 0, x, y) >= 233.0, "caption at {x}, {y}");
    }
}

#[test]
fn a_caption_holds_still_through_a_repaired_flash() {
    let (shot, mut gains) = (shot(16), gains(30, 0.15, 16));
    gains[15..17].copy_from_slice(&[2.5, 1.2]);
    let is_caption = |x: usize, y: usize| (129..141).contains(&y) && (80..240).contains(&x);
    let given = clip(30, |t| shot(t).times(gains[t]).map(|x, y, rgb| if is_caption(x, y) { [1.0; 3] } else { rgb }));
    let (output, reports) = run(&Settings::default(), |_| Controls::default(), &given);
    assert!(reports[15].repaired);
    let places = (80..240).flat_map(|x| (129..141).map(move |y| (x, y)));
    let moved = places.map(|(x, y)| (code(&output[15], 0, x, y) - code(&given[15], 0, x, y)).abs());
    at_most(moved.fold(0.0, f32::max), 2.0, "the caption's change");
}

#[test]
fn a_highlight_that_stays_clipped_is_no_caption() {
    let (shot, mut gains) = (shot(15), gains(30, 0.4, 15));
    gains[..4].copy_from_slice(&[1.35, 2.0, 1.35, 0.7]);
    let sunlit = |t: usize| shot(t).map(|x, _, rgb| if x < 160 { [0.75; 3] } else { rgb });
    let output = filtered(&clip(30, |t| sunlit(t).times(gains[t])));
    for (t, frame) in output.iter().enumerate() {
        at_most(code(frame, 0, 80, 90), 220.0, &format!("the highlight in frame {t}"));
    }
}

#[test]
fn held_flicker_leaves_no_jumps() {
    let (ground, ripple) = (Image::scenery(SIZE, 17), gains(80, 0.012, 17));
    let held = |t: usize| [0.8, 1.15, 0.85, 1.25, 1.25, 1.25, 0.8, 1.1][t / 10];
    // Only the left half ripples, so the right holds as still as a caption between the steps.
    let lit = |t: usize| ground.map(|x, _, rgb| rgb.map(|v| v * held(t) * if x < 160 { ripple[t] } else { 1.0 }));
    let output = filtered(&clip(80, lit));
    at_most(worst_error(&output[21..], &output[20..]), 2.5, "a step");
}

#[test]
fn repeats_get_the_same_correction() {
    let (shot, gains) = (shot(13), gains(24, 0.15, 13));
    let given = clip(60, |t| shot(t * 2 / 5).times(gains[t * 2 / 5]));
    let output = filtered(&given);
    assert!((1..60).filter(|&t| given[t] == given[t - 1]).all(|t| output[t] == output[t - 1]));
    at_most(share_left(&given, &output, &clip(60, |t| shot(t * 2 / 5)), 0), 0.25, "flicker");
}

#[test]
fn each_field_gets_its_own_correction() {
    let (shot, gains) = (shot(14), gains(30, 0.15, 14));
    // 178 rows leave the bottom field a row of chroma short.
    for (scan, first, height) in [(Scan::TopFieldFirst, 0, 180), (Scan::BottomFieldFirst, 1, 178)] {
        let woven = |t: usize, swing: f32| {
            let mut frame = Frame::new(Format { scan, ..Format::i420(320, height) }).unwrap();
            let fields = [0, 1].map(|i| shot(2 * t + i).times(1.0 + [swing, -swing][i]).i420());
            for (index, plane) in frame.planes_mut().into_iter().enumerate() {
                for (y, row) in plane.data.chunks_mut(plane.stride).enumerate() {
                    row.copy_from_slice(
                        &fields[(y + first) % 2].planes()[index].data[y * plane.stride..][..plane.stride],
                    );
                }
            }
            frame
        };
        let (truth, given): (Vec<_>, Vec<_>) = (0..30).map(|t| (woven(t, 0.0), woven(t, gains[t] - 1.0))).unzip();
        let output = filtered(&given);
        at_most(share_left(&given, &output, &truth, 0), 0.15, "flicker");
        at_most(rms(differences(&output[15], &truth[15], 1)), 1.0, "chroma's error");
    }
}
