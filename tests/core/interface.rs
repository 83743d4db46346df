//! Settings, models and pictures that are wrong, and properties that hold for any input.

use std::fs;

use fastrand::Rng;
use gstblazebvd::{Component, Format, Layout, Mode, PlaneMut, Provider, Sample, Scan};

use super::{
    common::{gains, model_folder},
    *,
};

fn refusal(settings: Settings) -> String {
    Deflicker::new(&settings).err().expect("it is refused").to_string()
}

#[test]
fn a_bad_model_is_named_with_a_remedy() {
    for file in ["gfrm.onnx", "raft.onnx", "fusion.onnx", "tcm.onnx"] {
        let folder = model_folder();
        let path = folder.path().join(file);
        let whole = fs::read(&path).unwrap();
        let other = fs::read(folder.path().join(if file == "raft.onnx" { "gfrm.onnx" } else { "raft.onnx" })).unwrap();
        for bytes in [Some(&whole[..whole.len() / 2]), Some(&other[..]), Some(&[][..]), None] {
            bytes.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
            let message = refusal(Settings { model_dir: Some(folder.path().into()), ..Settings::default() });
            assert!(message.contains(path.to_str().unwrap()) && message.contains("unset model-dir"), "{message}");
        }
    }
}

#[test]
fn a_missing_cuda_device_is_an_error_only_when_asked_for() {
    let settings = Settings { device_id: 1000, ..Settings::default() };
    assert_eq!(Deflicker::new(&settings).unwrap().provider(), Provider::Cpu);
    let message = refusal(Settings { provider: Provider::Cuda, ..settings });
    assert!(message.contains("cannot use CUDA") && message.contains("execution-provider=cpu"), "{message}");
}

#[test]
fn limits_are_stated() {
    assert!(refusal(Settings { lookahead: 65, ..Settings::default() }).contains("64 or less"));
    assert!(Frame::new(Format::i420(8193, 2)).unwrap_err().to_string().contains("1 to 8192"));
}

#[test]
fn planes_that_are_too_small_lose_no_frame() {
    let mut deflicker = Deflicker::new(&Settings { mode: Mode::Fast, ..Settings::default() }).unwrap();
    deflicker.push(shot(40)(0).i420()).unwrap();
    let error = deflicker.pull(&mut [PlaneMut { data: &mut [0; 999], stride: 320 }], &Controls::default()).unwrap_err();
    assert!(error.to_string().contains("plane 0 has 999 bytes"), "{error}");
    assert_eq!(deflicker.held(), 1);
}

#[test]
fn the_picture_does_not_depend_on_the_threads() {
    let (shot, gains) = (shot(41), gains(24, 0.2, 41));
    let given = clip(24, |t| shot(t).times(if t == 12 { 2.5 } else { gains[t] }));
    let [one, five] =
        [1, 5].map(|threads| run(&Settings { threads, ..Settings::default() }, |_| Controls::default(), &given));
    assert!(one == five && one.1[12].repaired);
}

fn random_format(rng: &mut Rng) -> Format {
    let [width, height] = [0; 2].map(|_| if rng.bool() { rng.usize(1..8) } else { rng.usize(8..200) });
    let deep = Format {
        layout: Layout::Yuv {
            components: [0, 1, 2].map(|plane| Component { plane, offset: 0, step: 2 }),
            subsampling: (rng.u8(0..3), rng.u8(0..2)),
        },
        sample: Sample::U16 { depth: rng.u8(9..15), shift: rng.u8(0..3), big_endian: rng.bool() },
        ..Format::i420(width, height)
    };
    let formats = [Format::i420(width, height), Format::rgba(width, height), Format::v210(width, height), deep];
    let scans = [Scan::Progressive, Scan::TopFieldFirst, Scan::BottomFieldFirst];
    Format { scan: rng.choice(scans).unwrap(), full_range: rng.bool(), ..rng.choice(formats).unwrap() }
}

#[test]
fn any_bytes_in_any_format_come_out() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (mut format, mut given) = (random_format(&mut rng), Vec::new());
        for _ in 0..rng.usize(1..14) {
            format = if rng.u8(..8) == 0 { random_format(&mut rng) } else { format };
            let (mut frame, ceiling, flat) = (Frame::new(format).unwrap(), rng.u8(..), rng.bool());
            for byte in frame.planes_mut().into_iter().flat_map(|plane| plane.data) {
                *byte = if flat { ceiling } else { rng.u8(..=ceiling) };
            }
            given.push(frame);
        }
        let settings =
            Settings { mode: Mode::ALL[seed as usize % 4], lookahead: rng.usize(..10), ..Settings::default() };
        let preview = rng.choice([gstblazebvd::Preview::Output, gstblazebvd::Preview::Correction]).unwrap();
        let controls =
            |t: usize| Controls { strength: (t % 2) as f32, timescale: seed as u32 % 3, ..Controls::default() };
        let (output, reports) =
            run(&settings, |t| if t % 4 == 3 { Controls { preview, ..controls(t) } } else { controls(t) }, &given);
        assert!(given.iter().zip(&output).step_by(2).all(|(given, output)| given == output), "seed {seed}");
        assert!(
            reports.iter().all(|report| report.flicker.is_finite() && report.divergence.is_finite()),
            "seed {seed}"
        );
    }
}

#[test]
fn reserved_codes_are_never_created() {
    let (shot, gains) = (shot(42), gains(30, 0.3, 42));
    for (full_range, allowed) in [(true, 1..=254), (false, 16..=240)] {
        let frame = |t: usize| {
            let source = shot(t).map(|_, _, rgb| rgb.map(|value| 4.0 * (value - 0.3) + gains[t] - 1.0)).i420();
            let mut frame = Frame::new(Format { full_range, ..source.format() }).unwrap();
            frame
                .planes_mut()
                .into_iter()
                .zip(source.planes())
                .for_each(|(to, from)| to.data.copy_from_slice(from.data));
            frame
        };
        let output = filtered(&(0..30).map(frame).collect::<Vec<_>>());
        let planes = output.iter().flat_map(Frame::planes);
        assert_eq!(planes.flat_map(|plane| plane.data).find(|code| !allowed.contains(*code)), None);
    }
}
