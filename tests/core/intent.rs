//! Video that must stay as it is.

use gstblazebvd::{Format, Mode, Sample};

use super::{common::gains, *};

#[test]
fn each_shot_is_filtered_as_if_alone() {
    let (dark, bright) = (shot(20), shot(21));
    for swing in [0.0, 0.15] {
        let gains = gains(60, swing, 20);
        let given = clip(60, |t| if t < 30 { dark(t).times(0.3 * gains[t]) } else { bright(t).times(1.2 * gains[t]) });
        let (output, reports) = run(&Settings::default(), |_| Controls::default(), &given);
        assert!(reports.iter().enumerate().all(|(t, report)| report.cut == (t == 30) && !report.singular));
        at_most(
            worst_error(&output, &[filtered(&given[..30]), filtered(&given[30..])].concat()),
            0.3,
            "the difference",
        );
    }
}

#[test]
fn fades_dissolves_and_pans_stay() {
    let (first, second) = (shot(22), shot(23));
    let part = |t: usize| ((t as f32 - 15.0) / 25.0).clamp(0.0, 1.0);
    let dissolve = |t| {
        let other = second(t);
        first(t).map(|x, y, rgb| [0, 1, 2].map(|c| rgb[c] + part(t) * (0.6 * other.at(x, y)[c] - rgb[c])))
    };
    let slope = Image::scenery((800, 180), 24).map(|x, _, rgb| rgb.map(|value| value * (0.15 + x as f32 / 650.0)));
    let clips = [
        ("fade out", clip(55, |t| first(t).times(1.0 - part(t)))),
        ("fade in", clip(55, |t| first(t).times(part(t)))),
        ("dissolve", clip(55, dissolve)),
        ("pan", clip(55, |t| slope.crop(8 * t, 0, SIZE))),
    ];
    for (name, given) in clips {
        let (output, reports) = run(&Settings::default(), |_| Controls::default(), &given);
        at_most(worst_error(&output, &given), 1.0, name);
        assert!(reports.iter().all(|report| !report.singular), "{name}");
        let is_black = |frame| codes(frame, 0).all(|code| code == 16.0);
        assert!(given.iter().zip(&output).all(|(given, output)| !is_black(given) || given == output), "{name}");
    }
}

#[test]
fn a_clean_ten_bit_ramp_keeps_every_code() {
    let sample = Sample::U16 { depth: 10, shift: 0, big_endian: false };
    let layout = gstblazebvd::Layout::Grey(gstblazebvd::Component { plane: 0, offset: 0, step: 2 });
    let mut ramp = Frame::new(Format { sample, layout, ..Format::i420(1024, 64) }).unwrap();
    for (i, bytes) in ramp.planes_mut()[0].data.chunks_mut(2).enumerate() {
        bytes.copy_from_slice(&(i as u16 % 1024).to_le_bytes());
    }
    assert!(filtered(&vec![ramp.clone(); 20]).iter().all(|frame| *frame == ramp));
}

#[test]
fn black_white_and_noise_stay() {
    for level in [0.0, 1.0] {
        let given = clip(20, |_| Image::new(SIZE, |_, _| [level; 3]));
        assert!(filtered(&given) == given);
    }
    fastrand::seed(25);
    let given = clip(30, |_| Image::new(SIZE, |_, _| [fastrand::f32(); 3]));
    for mode in Mode::ALL {
        let output = run(&Settings { mode, ..Settings::default() }, |_| Controls::default(), &given).0;
        at_most(worst_error(&output, &given), 2.0, &format!("{mode:?} on noise"));
    }
}
