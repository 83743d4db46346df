//! YUV4MPEG2 at any depth. GStreamer's own elements misread deep files and write row padding.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, ensure};
use gst_video::{
    VideoColorRange, VideoColorimetry, VideoFieldOrder, VideoFormat, VideoFormatInfo, VideoFrameExt, VideoFrameRef,
    VideoInfo, VideoInterlaceMode,
};

use crate::input::check_size;

pub const MAGIC: &[u8] = b"YUV4MPEG2 ";
const LONGEST_LINE: u64 = 4096;

/// Each tag of colour, and the format with the same planes.
const COLOURS: [(&str, VideoFormat); 13] = {
    use VideoFormat::*;
    [
        ("420jpeg", I420),
        ("411", Y41b),
        ("422", Y42b),
        ("444", Y444),
        ("mono", Gray8),
        ("420p10", I42010le),
        ("422p10", I42210le),
        ("444p10", Y44410le),
        ("420p12", I42012le),
        ("422p12", I42212le),
        ("444p12", Y44412le),
        ("444p16", Y44416le),
        ("mono16", Gray16Le),
    ]
};

/// The formats that can be written as they are.
pub fn formats() -> impl Iterator<Item = VideoFormat> {
    COLOURS.into_iter().map(|(_, format)| format)
}

/// How a file's samples lie. Those that GStreamer has no format for travel at 16 bits with full chroma.
#[derive(Clone)]
pub struct Layout {
    /// The header's fields on colour, to be written again.
    fields: String,
    pub format: VideoFormat,
    depth: u32,
    /// As shifts across and down.
    subsampling: (u32, u32),
    pub has_alpha: bool,
}

impl Layout {
    fn parse(colour: &str, fields: String) -> Option<Self> {
        let (kind, rest) = colour.split_at_checked(if colour.starts_with("mono") { 4 } else { 3 })?;
        let is_plain = ["", "jpeg", "mpeg2", "paldv", "alpha"].contains(&rest);
        let depth =
            if is_plain { 8 } else { rest.trim_start_matches('p').parse().ok().filter(|d| (9..=16).contains(d))? };
        let kinds = [("420", (1, 1)), ("422", (1, 0)), ("411", (2, 0)), ("444", (0, 0)), ("mono", (0, 0))];
        let (_, subsampling) = kinds.into_iter().find(|(name, _)| *name == kind)?;
        let same = COLOURS.into_iter().find(|(tag, _)| if is_plain { tag.starts_with(kind) } else { *tag == colour });
        let carrier = if kind == "mono" { VideoFormat::Gray16Le } else { VideoFormat::Y44416le };
        let format = same.map_or(carrier, |(_, format)| format);
        Some(Self { fields, format, depth, subsampling, has_alpha: rest == "alpha" })
    }

    /// For one of [`formats`].
    pub fn of(info: &VideoInfo) -> Self {
        let (colour, _) = COLOURS.into_iter().find(|(_, format)| *format == info.format()).expect("it was asked for");
        let is_full = info.colorimetry().range() == VideoColorRange::Range0_255;
        let is_left = colour == "420jpeg" && info.chroma_site() == gst_video::VideoChromaSite::MPEG2;
        let (colour, range) = (if is_left { "420mpeg2" } else { colour }, if is_full { "FULL" } else { "LIMITED" });
        Self::parse(colour, format!("C{colour} XCOLORRANGE={range}")).expect("the tag is known")
    }

    /// Of one plane: the file's width and height, and the shifts by which the format's are larger.
    fn plane(&self, index: usize, info: &VideoInfo) -> ((usize, usize), (u32, u32)) {
        let (across, down) = if index == 0 { (0, 0) } else { self.subsampling };
        let size = (info.width().div_ceil(1 << across) as usize, info.height().div_ceil(1 << down) as usize);
        let format = info.format_info();
        (size, (across - format.w_sub()[index], down - format.h_sub()[index]))
    }

    /// Bytes of a sample, and the bits by which the format's is deeper.
    fn sample(&self) -> (usize, u32) {
        (self.depth.div_ceil(8) as usize, VideoFormatInfo::from_format(self.format).depth()[0] - self.depth)
    }
}

fn read_line(reader: &mut impl BufRead) -> Result<String> {
    let mut line = Vec::new();
    reader.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).into())
}

pub fn read_header(reader: &mut impl BufRead) -> Result<(Layout, VideoInfo)> {
    let line = read_line(reader)?;
    ensure!(line.as_bytes().starts_with(MAGIC), "it is not Y4M; make some with ffmpeg's -f yuv4mpegpipe");
    let field = |key: char| line.split_whitespace().skip(1).find_map(|field| field.strip_prefix(key));
    let side = |key| field(key)?.parse().ok().filter(|&side| side > 0);
    let ratio = |key, usual| {
        let parts = field(key).and_then(|text| text.split_once(':'));
        let parts = parts.and_then(|(over, under)| over.parse().ok().zip(under.parse().ok()));
        gst::Fraction::from(parts.filter(|&(over, under): &(i32, i32)| over.min(under) > 0).unwrap_or(usual))
    };
    let (width, height) = side('W').zip(side('H')).context("its header gives no size")?;
    check_size(width, height)?;
    let fields: Vec<_> = line.split_whitespace().filter(|field| field.starts_with(['C', 'X'])).collect();
    let colour = field('C').unwrap_or("420");
    let layout = Layout::parse(colour, fields.join(" ")).with_context(|| format!("its colour {colour} is unknown"))?;

    let usual = VideoInfo::builder(layout.format, width, height).build()?.colorimetry();
    let range = match fields.iter().find_map(|field| field.strip_prefix("XCOLORRANGE=")) {
        Some("FULL") => VideoColorRange::Range0_255,
        Some("LIMITED") => VideoColorRange::Range16_235,
        _ => usual.range(),
    };
    let colorimetry = VideoColorimetry::new(range, usual.matrix(), usual.transfer(), usual.primaries());
    let info = VideoInfo::builder(layout.format, width, height).colorimetry(&colorimetry);
    let info = info.fps(ratio('F', (25, 1))).par(ratio('A', (1, 1)));
    let info = match field('I') {
        Some("t") => info.interlace_mode(VideoInterlaceMode::Interleaved).field_order(VideoFieldOrder::TopFieldFirst),
        Some("b") => {
            info.interlace_mode(VideoInterlaceMode::Interleaved).field_order(VideoFieldOrder::BottomFieldFirst)
        }
        _ => info,
    };
    Ok((layout, info.build()?))
}

/// `None` at the end of the stream.
pub fn read_frame(reader: &mut impl BufRead, layout: &Layout, info: &VideoInfo) -> Result<Option<gst::Buffer>> {
    let line = read_line(reader)?;
    if line.is_empty() {
        return Ok(None);
    }
    ensure!(line.starts_with("FRAME"), "a frame is damaged");
    let (mut data, (bytes, spare)) = (vec![0; info.size()], layout.sample());
    let mut read = |row: &mut [u8]| reader.read_exact(row).context("it ends within a frame; get the whole file");
    for index in 0..info.n_planes() as usize {
        let ((width, height), (across, down)) = layout.plane(index, info);
        let (stride, mut narrow) = (info.stride()[index] as usize, vec![0; width * bytes]);
        let rows = data[info.offset()[index]..].chunks_mut(stride);
        for (y, row) in rows.take((height << down).min(info.height() as usize)).enumerate() {
            if (spare, across) == (0, 0) {
                read(&mut row[..narrow.len()])?;
                continue;
            }
            if y % (1 << down) == 0 {
                read(&mut narrow)?;
            }
            for (wide, code) in row.as_chunks_mut().0.chunks_mut(1 << across).zip(narrow.as_chunks().0) {
                wide.fill((u16::from_le_bytes(*code) << spare).to_le_bytes());
            }
        }
    }
    if layout.has_alpha {
        read(&mut vec![0; (info.width() * info.height()) as usize])?;
    }
    Ok(Some(gst::Buffer::from_mut_slice(data)))
}

pub fn write_header(writer: &mut impl Write, layout: &Layout, frame: &VideoFrameRef<&gst::BufferRef>) -> Result<()> {
    let (info, scan) = (
        frame.info(),
        if !frame.is_interlaced() {
            'p'
        } else if frame.is_tff() {
            't'
        } else {
            'b'
        },
    );
    let (rate, aspect) = (if info.fps().numer() > 0 { info.fps() } else { 25.into() }, info.par());
    let ratio = |ratio: gst::Fraction| format!("{}:{}", ratio.numer(), ratio.denom());
    let (size, fields) = (format!("W{} H{}", info.width(), info.height()), &layout.fields);
    Ok(writeln!(writer, "YUV4MPEG2 {size} F{} I{scan} A{} {fields}", ratio(rate), ratio(aspect))?)
}

pub fn write_frame(writer: &mut impl Write, layout: &Layout, frame: &VideoFrameRef<&gst::BufferRef>) -> Result<()> {
    writer.write_all(b"FRAME\n")?;
    let (bytes, spare) = layout.sample();
    for index in 0..frame.n_planes() as usize {
        let ((width, height), (across, down)) = layout.plane(index, frame.info());
        let rows = frame.plane_data(index as u32)?.chunks(frame.plane_stride()[index] as usize);
        for row in rows.step_by(1 << down).take(height) {
            if (spare, across) == (0, 0) {
                writer.write_all(&row[..width * bytes])?;
                continue;
            }
            let rounded = |code: &[u8; 2]| u16::from_le_bytes(*code).saturating_add(1 << spare >> 1) >> spare;
            let codes = row.as_chunks().0.iter().step_by(1 << across).take(width).map(rounded);
            writer.write_all(&codes.flat_map(u16::to_le_bytes).collect::<Vec<_>>())?;
        }
    }
    Ok(())
}
