//! Frames that the tool writes itself: Y4M and stills.

use std::{
    ffi::OsString,
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use gst::prelude::*;
use gst_video::{VideoFormat, VideoFrameExt, VideoFrameRef, VideoInfo};
use image::{
    ExtendedColorType, ImageEncoder, ImageFormat,
    codecs::{jpeg::JpegEncoder, png::PngEncoder, tiff::TiffEncoder},
};

use super::{Options, Staging, Traits, encoding::convert};
use crate::{
    graph,
    input::{Input, Origin},
    job::Notes,
    sequence::{Pattern, still_format, stills_in},
    y4m,
};

const JPEG_QUALITY: u8 = 97;

type Frame<'a> = VideoFrameRef<&'a gst::BufferRef>;

/// Gives each frame in `format` to `write`, with its number from 0.
fn sink(
    format: VideoFormat,
    notes: &Notes,
    mut write: impl FnMut(usize, &Frame) -> Result<()> + Send + 'static,
) -> Result<Vec<gst::Element>> {
    let (notes, mut count, mut start) = (notes.clone(), 0, None);
    let mut take = move |sample: gst::Sample| {
        let (info, buffer) =
            (VideoInfo::from_caps(sample.caps().context("no caps")?)?, sample.buffer().context("no frame")?);
        start = start.or(buffer.pts());
        let frames =
            |time: gst::ClockTime| time.seconds_f64() * f64::from(info.fps().numer()) / f64::from(info.fps().denom());
        if buffer.pts().opt_saturating_sub(start).is_some_and(|time| (frames(time) - count as f64).abs() > 0.5) {
            notes.add("variable timing is lost");
        }
        count += 1;
        write(count - 1, &Frame::from_buffer_ref_readable(buffer, &info)?).context("cannot write the output")
    };
    let callbacks = gst_app::AppSinkCallbacks::builder().new_sample(move |sink| {
        let taken = take(sink.pull_sample().map_err(|_| gst::FlowError::Eos)?);
        taken
            .map(|()| gst::FlowSuccess::Ok)
            .inspect_err(|error| graph::report(sink, error))
            .map_err(|_| gst::FlowError::Error)
    });
    let sink = gst_app::AppSink::builder().sync(false).callbacks(callbacks.build()).build();
    Ok(convert(format)?.into_iter().chain([sink.upcast()]).collect())
}

pub fn y4m(file: File, mut layout: Option<y4m::Layout>, traits: Traits, notes: &Notes) -> Result<Vec<gst::Element>> {
    let format =
        layout.as_ref().map(|layout| layout.format).or(traits.nearest(y4m::formats())).expect("there are formats");
    traits.note_losses(format, notes);
    let (mut writer, mut size) = (BufWriter::with_capacity(1 << 18, file), None);
    sink(format, notes, move |number, frame| {
        let (layout, own) =
            (layout.get_or_insert_with(|| y4m::Layout::of(frame.info())), (frame.width(), frame.height()));
        ensure!(*size.get_or_insert(own) == own, "the size changes midway, which Y4M cannot hold; write stills");
        if number == 0 {
            y4m::write_header(&mut writer, layout, frame)?;
        }
        y4m::write_frame(&mut writer, layout, frame)?;
        Ok(writer.flush()?)
    })
}

#[derive(Clone)]
pub struct Stills {
    folder: PathBuf,
    name: Arc<dyn Fn(usize) -> OsString + Send + Sync>,
    profile: Option<Vec<u8>>,
}

impl Stills {
    /// Without a pattern, `path` is a folder: stills keep their names there, and other frames are numbered.
    pub fn create(path: &Path, pattern: Option<Pattern>, input: &Input, options: Options) -> Result<(Self, Staging)> {
        let (profile, own_names) = match &input.origin {
            Origin::Stills(profile) => (profile.clone(), pattern.is_none() && options.slowdown.is_none()),
            _ => (None, false),
        };
        let pattern = pattern.or(Pattern::parse(&path.join("%06d.png"))).expect("that is a pattern");
        let staging = Staging::folder(&pattern.folder, &input.files, options.force)?;
        let name: Arc<dyn Fn(usize) -> OsString + Send + Sync> = if own_names {
            let is_lossy = |path: &Path| options.lossless && still_format(path) == Some(ImageFormat::Jpeg);
            let renamed = |path: &PathBuf| if is_lossy(path) { path.with_extension("png") } else { path.clone() };
            let names: Vec<OsString> =
                input.files.iter().filter_map(|path| Some(renamed(path).file_name()?.into())).collect();
            names.iter().try_for_each(|name| staging.check(&path.join(name)))?;
            Arc::new(move |number| names[number].clone())
        } else {
            let is_jpeg = still_format(Path::new(&pattern.name(1))) == Some(ImageFormat::Jpeg);
            ensure!(!(options.lossless && is_jpeg), "JPEG is never lossless; write .png or .tif");
            let present = stills_in(&pattern.folder).unwrap_or_default();
            present.iter().filter(|path| pattern.matches(path)).try_for_each(|path| staging.check(path))?;
            Arc::new(move |number| pattern.name(number + 1).into())
        };
        Ok((Self { folder: staging.path().into(), name, profile }, staging))
    }

    pub fn chain(self, info: &VideoInfo, traits: Traits, notes: &Notes) -> Result<Vec<gst::Element>> {
        use VideoFormat::{Argb64, Gray8, Gray16Le, Rgb, Rgba};
        let is_jpeg = still_format(Path::new(&(self.name)(0))) == Some(ImageFormat::Jpeg);
        let formats: &[_] = if is_jpeg { &[Gray8, Rgb] } else { &[Gray8, Gray16Le, Rgb, Rgba, Argb64] };
        let format = traits.nearest(formats.iter().copied()).expect("there are formats");
        traits.note_losses(format, notes);
        if info.is_interlaced() || info.par() != 1.into() {
            notes.add("stills do not record interlacing or pixel aspect");
        }
        sink(format, notes, move |number, frame| self.write(number, frame, traits.has_alpha))
    }

    fn write(&self, number: usize, frame: &Frame, has_alpha: bool) -> Result<()> {
        let length = frame.width() as usize * frame.comp_pstride(0) as usize;
        let rows = frame.plane_data(0)?.chunks(frame.plane_stride()[0] as usize).map(|row| &row[..length]);
        let mut bytes = rows.collect::<Vec<_>>().concat();
        let colour = match frame.format() {
            VideoFormat::Gray8 => ExtendedColorType::L8,
            VideoFormat::Gray16Le => ExtendedColorType::L16,
            VideoFormat::Rgb => ExtendedColorType::Rgb8,
            VideoFormat::Rgba => ExtendedColorType::Rgba8,
            _ if has_alpha => {
                bytes.chunks_mut(8).for_each(|pixel| pixel.rotate_left(2));
                ExtendedColorType::Rgba16
            }
            _ => {
                bytes = bytes.chunks(8).flat_map(|pixel| &pixel[2..]).copied().collect();
                ExtendedColorType::Rgb16
            }
        };
        let path = self.folder.join((self.name)(number));
        let mut file = BufWriter::new(File::create(&path)?);
        macro_rules! encode {
            ($encoder:expr) => {{
                let mut encoder = $encoder;
                self.profile.clone().map(|profile| encoder.set_icc_profile(profile)).transpose()?;
                encoder.write_image(&bytes, frame.width(), frame.height(), colour)?
            }};
        }
        match still_format(&path) {
            Some(ImageFormat::Jpeg) => encode!(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY)),
            Some(ImageFormat::Tiff) => encode!(TiffEncoder::new(&mut file)),
            _ => encode!(PngEncoder::new(&mut file)),
        }
        Ok(file.flush()?)
    }
}
