//! Stills and GIF. GStreamer shifts the channels of 16-bit PNG, stops at a missing number and never ends a GIF.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use gst::ClockTime;
use gst_video::{VideoFormat, VideoInfo};
use image::{AnimationDecoder, ColorType, DynamicImage, ImageDecoder, ImageReader, codecs::gif::GifDecoder};

use super::{
    Origin, Source, check_size,
    feed::{Feed, Sender},
};

/// Browsers and ffmpeg show a GIF's frame this long if it asks for next to nothing.
const USUAL_DELAY: Duration = Duration::from_millis(100);

/// Upright, with its colour profile.
fn decode(path: &Path) -> Result<(DynamicImage, Option<Vec<u8>>)> {
    let read = || {
        let mut reader = ImageReader::open(path)?.with_guessed_format()?;
        reader.no_limits();
        let mut decoder = reader.into_decoder()?;
        let (width, height) = decoder.dimensions();
        check_size(width, height)?;
        let (orientation, profile) = (decoder.orientation()?, decoder.icc_profile()?);
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        anyhow::Ok((image, profile))
    };
    read().with_context(|| path.display().to_string())
}

pub fn sequence(paths: Vec<PathBuf>, rate: gst::Fraction) -> Result<Source> {
    let (first, profile) = decode(paths.first().context("there are no JPEG, PNG or TIFF stills there")?)?;
    let format = match first.color() {
        ColorType::L8 => VideoFormat::Gray8,
        ColorType::L16 => VideoFormat::Gray16Le,
        ColorType::Rgb8 => VideoFormat::Rgb,
        ColorType::La8 | ColorType::Rgba8 => VideoFormat::Rgba,
        _ => VideoFormat::Argb64,
    };
    let info = VideoInfo::builder(format, first.width(), first.height()).fps(rate).build()?;
    let (count, own) = (Some(paths.len() as u64), info.clone());
    let read = move |send: Sender| {
        let size = (own.width(), own.height());
        paths.iter().try_for_each(|path| {
            let (image, _) = decode(path)?;
            let (name, found) = (path.display(), (image.width(), image.height()));
            ensure!(found == size, "{name} is {found:?} and the first still {size:?}; make them one size");
            send(as_buffer(image, &own)?, None)
        })
    };
    Ok((
        Origin::Stills(profile),
        Some(Feed { info, count, has_alpha: first.color().has_alpha(), read: Box::new(read) }),
    ))
}

pub fn gif(path: PathBuf) -> Result<Feed> {
    let frames = move || anyhow::Ok(GifDecoder::new(BufReader::new(File::open(&path)?))?.into_frames());
    let delay = |frame: &image::Frame| {
        Some(Duration::from(frame.delay())).filter(|d| d.as_millis() > 10).unwrap_or(USUAL_DELAY)
    };
    let (mut count, mut size, mut shortest, mut has_alpha) = (0, (0, 0), Duration::MAX, false);
    for frame in frames()? {
        let frame = frame?;
        (count, size, shortest) = (count + 1, frame.buffer().dimensions(), shortest.min(delay(&frame)));
        has_alpha |= frame.buffer().pixels().any(|pixel| pixel[3] < u8::MAX);
    }
    ensure!(count > 0, "it has no frames");
    let rate = gst::Fraction::new(1000, shortest.as_millis() as i32);
    let info = VideoInfo::builder(VideoFormat::Rgba, size.0, size.1).fps(rate).build()?;
    let own = info.clone();
    let read = move |send: Sender| {
        frames()?.try_for_each(|frame| {
            let frame = frame?;
            let duration = ClockTime::try_from(delay(&frame))?;
            send(as_buffer(frame.into_buffer().into(), &own)?, Some(duration))
        })
    };
    Ok(Feed { info, count: Some(count), has_alpha, read: Box::new(read) })
}

fn as_buffer(image: DynamicImage, info: &VideoInfo) -> Result<gst::Buffer> {
    let bytes = match info.format() {
        VideoFormat::Gray8 => image.into_luma8().into_raw(),
        VideoFormat::Gray16Le => image.into_luma16().iter().flat_map(|code| code.to_le_bytes()).collect(),
        VideoFormat::Rgb => image.into_rgb8().into_raw(),
        VideoFormat::Rgba => image.into_rgba8().into_raw(),
        _ => image
            .into_rgba16()
            .pixels()
            .flat_map(|pixel| [3, 0, 1, 2].map(|c| pixel[c].to_ne_bytes()))
            .flatten()
            .collect(),
    };
    let (row, stride) = (bytes.len() / info.height() as usize, info.stride()[0] as usize);
    if row == stride {
        return Ok(gst::Buffer::from_mut_slice(bytes));
    }
    let mut padded = vec![0; info.size()];
    padded.chunks_mut(stride).zip(bytes.chunks(row)).for_each(|(to, from)| to[..row].copy_from_slice(from));
    Ok(gst::Buffer::from_mut_slice(padded))
}
