//! What the pads accept, and how a negotiated format is described to the core.

use gst_video::{VideoColorRange, VideoFormat, VideoInfo};

use crate::{Component, Format, Layout, MAX_SIDE, Sample, Scan};

/// The order is one of preference for sources that can make any of them.
const FORMATS: &[VideoFormat] = {
    use VideoFormat::*;
    &[
        I420, Yv12, Nv12, Nv21, Y41b, Y42b, Y444, A420, Yuy2, Uyvy, V210, P01010le, I42010le, I42210le, Y44410le,
        A44410le, I42012le, I42212le, Y44412le, Y44416le, Rgba, Bgra, Argb, Abgr, Rgbx, Bgrx, Xrgb, Xbgr, Rgb, Bgr,
        Gbr, Gbr10le, Gbr12le, Argb64, Gray8, Gray16Le, Gray16Be,
    ]
};

/// Luma weights for pictures that name no matrix: RGB and grey.
const BT709_KR_KB: (f64, f64) = (0.2126, 0.0722);

/// The sink's and the source's, for these modes of interlacing.
pub fn templates(interlacing: &[&str]) -> [gst::PadTemplate; 2] {
    let sides = 1..=MAX_SIDE as i32;
    let caps = gst_video::VideoCapsBuilder::new()
        .format_list(FORMATS.iter().copied())
        .width_range(sides.clone())
        .height_range(sides)
        .field("interlace-mode", gst::List::new(interlacing.iter().copied()))
        .build();
    [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)].map(|(name, direction)| {
        gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &caps).expect("the template is well formed")
    })
}

/// The core's description of `info`, whose format is one of [`FORMATS`].
pub fn describe(info: &VideoInfo, scan: Scan) -> Format {
    let format = info.format_info();
    let component = |index: usize| Component {
        plane: format.plane()[index] as usize,
        // GStreamer gives the offset of P010's Cr in samples.
        offset: format.poffset()[index].next_multiple_of(format.depth()[index].div_ceil(8)) as usize,
        step: format.pixel_stride()[index] as usize,
    };
    let layout = if format.is_gray() {
        Layout::Grey(component(0))
    } else if format.is_rgb() {
        Layout::Rgb([0, 1, 2].map(component))
    } else {
        Layout::Yuv {
            components: [0, 1, 2].map(component),
            subsampling: (format.w_sub()[1] as u8, format.h_sub()[1] as u8),
        }
    };
    let sample = match format.depth()[0] {
        8 => Sample::U8,
        depth => Sample::U16 { depth: depth as u8, shift: format.shift()[0] as u8, big_endian: !format.is_le() },
    };
    let v210 = Format::v210(1, 1);
    let (layout, sample) =
        if info.format() == VideoFormat::V210 { (v210.layout, v210.sample) } else { (layout, sample) };
    let colorimetry = info.colorimetry();
    let (kr, kb) = colorimetry.matrix().kr_kb().unwrap_or(BT709_KR_KB);
    Format {
        width: info.width() as usize,
        height: info.height() as usize,
        layout,
        sample,
        kr_kb: (kr as f32, kb as f32),
        full_range: match colorimetry.range() {
            VideoColorRange::Range0_255 => true,
            VideoColorRange::Range16_235 => false,
            _ => !format.is_yuv(),
        },
        scan,
    }
}

/// The plane that holds alpha and nothing else, if there is one.
pub fn alpha_plane(info: &VideoInfo) -> Option<u32> {
    let format = info.format_info();
    (format.has_alpha() && format.n_planes() > 1).then(|| format.plane()[3])
}
