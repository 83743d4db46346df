//! Pixel formats, described by where each component's samples lie.

use super::v210;
use crate::{Error, Result};

/// The largest width or height.
pub const MAX_SIDE: usize = 8192;

/// Where one component's samples are within the rows of a plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    pub plane: usize,
    /// Bytes before a row's first sample.
    pub offset: usize,
    /// Bytes from one sample to the next: 1, 2, 3, 4, 6 or 8.
    pub step: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    U8,
    /// `depth` bits, above `shift` unused ones.
    U16 {
        depth: u8,
        shift: u8,
        big_endian: bool,
    },
    /// The packing of [`Format::v210`], whose components have no offset or step of their own.
    V210,
}

/// Whether a frame shows one instant, or two in its alternate rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    Progressive,
    TopFieldFirst,
    BottomFieldFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Grey(Component),
    Rgb([Component; 3]),
    /// Y, Cb and Cr. Chroma is halved `subsampling` times: up to twice across and once down.
    Yuv {
        components: [Component; 3],
        subsampling: (u8, u8),
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    pub width: usize,
    pub height: usize,
    pub layout: Layout,
    pub sample: Sample,
    /// The weights of red and blue in luma.
    pub kr_kb: (f32, f32),
    pub full_range: bool,
    pub scan: Scan,
}

/// The part of a plane that holds samples.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub bytes: usize,
    pub rows: usize,
    /// How many times the rows are halved.
    pub halvings: u8,
}

const BT709: (f32, f32) = (0.2126, 0.0722);

impl Sample {
    pub(crate) fn depth(self) -> u8 {
        match self {
            Self::U8 => 8,
            Self::U16 { depth, .. } => depth,
            Self::V210 => 10,
        }
    }

    pub(crate) fn shift(self) -> u8 {
        match self {
            Self::U8 | Self::V210 => 0,
            Self::U16 { shift, .. } => shift,
        }
    }

    pub(crate) fn bytes(self) -> usize {
        if self == Self::U8 { 1 } else { 2 }
    }
}

impl Format {
    /// 8-bit planar 4:2:0 in BT.709's limited range.
    pub fn i420(width: usize, height: usize) -> Self {
        let components = [0, 1, 2].map(|plane| Component { plane, offset: 0, step: 1 });
        let layout = Layout::Yuv { components, subsampling: (1, 1) };
        Self { width, height, layout, sample: Sample::U8, kr_kb: BT709, full_range: false, scan: Scan::Progressive }
    }

    /// Bytes in the order R, G, B, alpha.
    pub fn rgba(width: usize, height: usize) -> Self {
        let layout = Layout::Rgb([0, 1, 2].map(|offset| Component { plane: 0, offset, step: 4 }));
        Self { layout, full_range: true, ..Self::i420(width, height) }
    }

    /// 10-bit packed 4:2:2 in BT.709's limited range.
    pub fn v210(width: usize, height: usize) -> Self {
        let layout = Layout::Yuv { components: [Component { plane: 0, offset: 0, step: 2 }; 3], subsampling: (1, 0) };
        Self { layout, sample: Sample::V210, ..Self::i420(width, height) }
    }

    #[inline(always)]
    pub(crate) fn components(&self) -> &[Component] {
        match &self.layout {
            Layout::Grey(component) => std::slice::from_ref(component),
            Layout::Rgb(components) | Layout::Yuv { components, .. } => components,
        }
    }

    /// How many times `component` is halved, across and down.
    pub(crate) fn subsampling(&self, component: usize) -> (u8, u8) {
        match self.layout {
            Layout::Yuv { subsampling, .. } if component > 0 => subsampling,
            _ => (0, 0),
        }
    }

    /// Width and height of `component` in samples.
    pub(crate) fn size(&self, component: usize) -> (usize, usize) {
        let (across, down) = self.subsampling(component);
        (self.width.div_ceil(1 << across), self.height.div_ceil(1 << down))
    }

    /// The length of a row of `component`, with whatever lies between its samples.
    #[inline(always)]
    pub(crate) fn row_bytes(&self, component: usize) -> usize {
        match self.sample {
            Sample::V210 => self.width.div_ceil(v210::GROUP_PIXELS) * v210::GROUP_BYTES,
            _ => self.size(component).0 * self.components()[component].step,
        }
    }

    /// Whether the rows of `component` hold anything beside its samples.
    #[inline(always)]
    pub(crate) fn shares_rows(&self, component: usize) -> bool {
        self.sample == Sample::V210
            || self.sample.shift() > 0
            || self.components()[component].step > self.sample.bytes()
    }

    pub(crate) fn plane_extents(&self) -> Vec<Extent> {
        let mut extents = Vec::new();
        for (index, component) in self.components().iter().enumerate() {
            extents.resize(extents.len().max(component.plane + 1), Extent::default());
            extents[component.plane] = Extent {
                bytes: extents[component.plane].bytes.max(self.row_bytes(index)),
                rows: self.size(index).1,
                halvings: self.subsampling(index).1,
            };
        }
        extents
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { width, height, sample, kr_kb: (kr, kb), .. } = *self;
        if !(1..=MAX_SIDE).contains(&width) || !(1..=MAX_SIDE).contains(&height) {
            return Err(Error::Format(format!(
                "{width}x{height} is not supported; scale each side to 1 to {MAX_SIDE}"
            )));
        }
        let components = self.components();
        let placed = |component: &Component| {
            component.plane < components.len()
                && matches!(component.step, 1..=4 | 6 | 8)
                && component.offset.saturating_add(sample.bytes()) <= component.step
        };
        let (across, down) = self.subsampling(1);
        let supported = components.iter().all(placed)
            && (across <= 2 && down <= 1)
            && (down == 0 || components[1..].iter().all(|chroma| chroma.plane != components[0].plane))
            && self.plane_extents().iter().all(|extent| extent.rows > 0)
            && (sample.depth() >= 8 && sample.depth().saturating_add(sample.shift()) <= 16)
            && (sample != Sample::V210 || self.layout == Self::v210(width, height).layout)
            && (kr > 0.0 && kb > 0.0 && kr + kb < 0.5);
        match supported {
            true => Ok(()),
            false => Err(Error::Format(format!("{self:?} is not supported; convert the video to I420 or RGBA"))),
        }
    }
}
