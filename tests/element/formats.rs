//! Every format on the pads, made and read back by GStreamer's own converter.

use gst::prelude::*;
use gst_video::{VideoConverter, VideoConverterConfig, VideoFormat, VideoFrameRef, VideoInfo, VideoInterlaceMode};

use crate::{
    common::{Image, gains, rms},
    rig::*,
};

const SIZE: (usize, usize) = (198, 114);

fn all_formats() -> Vec<VideoFormat> {
    let caps = Rig::idle("", false).element.pad_template("sink").unwrap().caps().clone();
    let names = caps.structure(0).unwrap().get::<gst::List>("format").unwrap();
    names.iter().map(|name| name.get::<&str>().unwrap().parse().unwrap()).collect()
}

fn convert(buffer: &gst::Buffer, from: &VideoInfo, to: &VideoInfo) -> gst::Buffer {
    let mut config = VideoConverterConfig::new();
    config.set_dither_method(gst_video::VideoDitherMethod::None);
    let mut output = gst::Buffer::from_mut_slice(vec![0; to.size()]);
    VideoConverter::new(from, to, Some(config)).unwrap().frame_ref(
        &VideoFrameRef::from_buffer_ref_readable(buffer, from).unwrap(),
        &mut VideoFrameRef::from_buffer_ref_writable(output.make_mut(), to).unwrap(),
    );
    output
}

fn argb64(like: &VideoInfo) -> VideoInfo {
    info(VideoFormat::Argb64, (like.width() as usize, like.height() as usize))
}

fn encode(image: &Image, to: &VideoInfo) -> gst::Buffer {
    let words = image.pixels.iter().enumerate().flat_map(|(i, &[r, g, b])| [(i % 97) as f32 / 96.0, r, g, b]);
    let packed: Vec<_> = words.flat_map(|value| ((value * 65535.0) as u16).to_ne_bytes()).collect();
    convert(&gst::Buffer::from_mut_slice(packed), &argb64(to), to)
}

/// A, R, G and B of each pixel.
fn decode(buffer: &gst::Buffer, from: &VideoInfo) -> Vec<[f32; 4]> {
    let packed = bytes(&convert(buffer, from, &argb64(from)));
    let words: Vec<_> =
        packed.as_chunks().0.iter().map(|word| f32::from(u16::from_ne_bytes(*word)) / 65535.0).collect();
    words.as_chunks().0.to_vec()
}

fn pan(count: usize, size: (usize, usize), swing: f32) -> Vec<Image> {
    let (scenery, gains) = (Image::scenery((size.0 + count, size.1), 1), gains(count, swing, 1));
    (0..count).map(|t| scenery.crop(t, 0, size).times(gains[t])).collect()
}

/// The PSNR of the element's output, which must have the alpha of its input.
fn psnr(info: &VideoInfo, given: &[Image], truth: &[Image]) -> f32 {
    let given: Vec<_> = given.iter().map(|image| encode(image, info)).collect();
    let mut errors = Vec::new();
    for ((output, given), truth) in Rig::new("", info).process(&given).iter().zip(&given).zip(truth) {
        let [output, given, truth] = [output, given, &encode(truth, info)].map(|buffer| decode(buffer, info));
        assert!(output.iter().zip(given).all(|(output, given)| output[0] == given[0]), "alpha of {}", info.format());
        errors.extend(output.iter().zip(truth).flat_map(|(output, truth)| [1, 2, 3].map(|c| output[c] - truth[c])));
    }
    -20.0 * rms(errors).log10()
}

/// Flicker held for three frames, so that the error is more than 8-bit rounding.
fn held_flicker() -> (Vec<Image>, Vec<Image>) {
    let (truth, gains) = (pan(24, SIZE, 0.0), gains(8, 0.25, 2));
    (truth.iter().enumerate().map(|(t, image)| image.times(gains[t / 3])).collect(), truth)
}

#[test]
fn every_format_does_as_well_as_i420() {
    let (given, truth) = held_flicker();
    let reference = psnr(&info(VideoFormat::I420, SIZE), &given, &truth);
    assert!(reference > 31.0, "{reference}");
    for format in all_formats() {
        let found = psnr(&info(format, SIZE), &given, &truth);
        assert!(found > reference - 1.0, "{format}: {found} dB against {reference}");
    }
}

#[test]
fn every_colorimetry_does_as_well_as_the_default() {
    let (given, truth) = held_flicker();
    let reference = psnr(&info(VideoFormat::I42010le, SIZE), &given, &truth);
    for name in ["bt709", "bt2020", "bt2100-pq", "bt2100-hlg", "1:4:0:0"] {
        let (colorimetry, builder) = (name.parse().unwrap(), VideoInfo::builder(VideoFormat::I42010le, 198, 114));
        let found = psnr(&builder.fps((25, 1)).colorimetry(&colorimetry).build().unwrap(), &given, &truth);
        assert!(found > reference - 1.0, "{name}: {found} dB against {reference}");
    }
}

#[test]
fn clean_stills_leave_bit_for_bit() {
    for format in all_formats() {
        // A width at which no format has padding, which is not copied.
        let info = info(format, (192, 108));
        let still = encode(&Image::scenery((192, 108), 3), &info);
        let output = Rig::new("", &info).process(&vec![still.clone(); 10]);
        assert!(output.len() == 10 && output.iter().all(|buffer| bytes(buffer) == bytes(&still)), "{format}");
    }
}

#[test]
fn any_size_loses_its_flicker_to_the_last_pixel() {
    let sizes = [(1, 1), (2, 3), (7, 5), (321, 241), (8192, 2), (3, 8192)];
    for (format, size) in all_formats().into_iter().flat_map(|format| sizes.map(|size| (format, size))) {
        // GStreamer's converter garbles an odd last column of these.
        let step = if matches!(format, VideoFormat::Yuy2 | VideoFormat::Uyvy) { 2 } else { 1 };
        let size = (usize::next_multiple_of(size.0, step), size.1);
        let info = info(format, size);
        let flat = [0.38, 0.42].map(|level| encode(&Image::new(size, |_, _| [level; 3]), &info));
        let given: Vec<_> = (0..13).map(|t| flat[t % 2].clone()).collect();
        let output = Rig::new("mode=fast", &info).process(&given);
        let [even, odd] = [6, 7].map(|t| decode(&output[t], &info));
        let unsteady = even.into_iter().zip(odd).enumerate().find(|(_, (even, odd))| (even[2] - odd[2]).abs() > 0.012);
        assert_eq!(unsteady, None, "{format} at {size:?}");
    }
}

#[test]
fn larger_pictures_are_refused() {
    let rig = Rig::idle("", false);
    let accepts = |size| rig.feed.peer_query_accept_caps(&info(VideoFormat::I420, size).to_caps().unwrap());
    assert_eq!([(8192, 8192), (8193, 2), (2, 8193)].map(accepts), [true, false, false]);
}

#[test]
fn strides_and_offsets_change_nothing() {
    let tight = info(VideoFormat::Nv12, (321, 241));
    let (strides, offsets) = ([355, 401], [13, 100_000]);
    let loose = VideoInfo::builder(VideoFormat::Nv12, 321, 241).stride(&strides).offset(&offsets).size(150_000);
    let loose = loose.fps((25, 1)).build().unwrap();
    let given: Vec<_> = pan(12, (321, 241), 0.2).iter().map(|image| encode(image, &tight)).collect();
    let spread = |buffer| {
        let (mut buffer, flags) = (convert(buffer, &tight, &loose), gst_video::VideoFrameFlags::empty());
        gst_video::VideoMeta::add_full(buffer.make_mut(), flags, VideoFormat::Nv12, 321, 241, &offsets, &strides)
            .unwrap();
        buffer
    };
    let [plain, padded] =
        [given.clone(), given.iter().map(spread).collect()].map(|all| Rig::new("", &tight).process(&all));
    assert!(plain.iter().zip(&padded).all(|(plain, padded)| decode(plain, &tight) == decode(padded, &tight)));
}

#[test]
fn fields_are_corrected_apart_and_keep_their_flags() {
    use gst_video::{VideoBufferFlags as Flags, prelude::*};

    let (still, gains) = (Image::scenery((192, 108), 4), gains(20, 0.15, 4));
    let woven = |t: usize| still.map(|_, y, rgb| rgb.map(|value| value * [gains[t], 2.0 - gains[t]][y % 2]));
    for (mode, flags, is_corrected) in [
        (VideoInterlaceMode::Interleaved, Flags::TFF, true),
        (VideoInterlaceMode::Interleaved, Flags::empty(), true),
        (VideoInterlaceMode::Mixed, Flags::INTERLACED | Flags::TFF, true),
        (VideoInterlaceMode::Mixed, Flags::empty(), false),
    ] {
        let plain = info(VideoFormat::V210, (192, 108));
        let info = VideoInfo::builder(VideoFormat::V210, 192, 108).interlace_mode(mode).build().unwrap();
        let mut given: Vec<_> = (0..20).map(|t| encode(&woven(t), &plain)).collect();
        given.iter_mut().for_each(|buffer| buffer.make_mut().set_video_flags(flags));
        let (output, truth) = (Rig::new("", &info).process(&given), decode(&encode(&still, &plain), &plain));
        assert!(output.iter().all(|buffer| buffer.video_flags() == flags));
        let error = rms(output
            .iter()
            .flat_map(|buffer| decode(buffer, &plain).into_iter().zip(&truth).map(|(a, b)| a[2] - b[2])));
        assert_eq!(error < 0.008, is_corrected, "{mode:?} with {flags:?}: {error}");
    }
}
