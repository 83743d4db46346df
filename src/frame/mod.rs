//! Pictures in memory: their formats, and reading and writing them row by row.

mod colour;
mod format;
mod samples;
mod strip;
mod thumbnail;
mod v210;
mod view;

pub(crate) use colour::Matrix;
pub use format::{Component, Format, Layout, MAX_SIDE, Sample, Scan};
pub(crate) use strip::{CHANGE_ONE, LUMA_ONE, Strip};
pub(crate) use thumbnail::{CELL, GRID, THUMBNAIL, Thumbnail, between, cell_means};
pub(crate) use view::{Canvas, Part, View};

/// One plane of a picture. Rows run downwards, `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub data: &'a [u8],
    pub stride: usize,
}

/// One plane of a picture that is to be written.
pub struct PlaneMut<'a> {
    pub data: &'a mut [u8],
    pub stride: usize,
}

/// An input picture. The core holds it, without a copy, for as long as it needs the pixels.
pub trait Picture: Send + Sync + 'static {
    fn format(&self) -> Format;
    fn planes(&self) -> Vec<Plane<'_>>;
}

/// A picture that owns its memory, with no padding between rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    format: Format,
    /// Each plane's bytes and stride.
    planes: Vec<(Vec<u8>, usize)>,
}

impl Frame {
    /// A picture whose bytes are all zero.
    ///
    /// # Errors
    /// If the format is not supported.
    pub fn new(format: Format) -> crate::Result<Self> {
        format.check()?;
        let planes =
            format.plane_extents().iter().map(|plane| (vec![0; plane.bytes * plane.rows], plane.bytes)).collect();
        Ok(Self { format, planes })
    }

    /// A picture like `view`, as `draw` makes it. The memory of a `spare` saves the time that fresh pages take.
    pub(crate) fn drawn(view: &View, spare: Option<Self>, draw: impl FnOnce(Canvas)) -> crate::Result<Self> {
        let mut frame = spare.filter(|spare| spare.format == view.format).map_or_else(|| Self::new(view.format), Ok)?;
        draw(Canvas::new(view.format, &mut frame.planes_mut(), Part::Whole)?);
        Ok(frame)
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::new(self, Part::Whole).expect("the planes were made for the format")
    }

    pub fn planes_mut(&mut self) -> Vec<PlaneMut<'_>> {
        self.planes.iter_mut().map(|(data, stride)| PlaneMut { data, stride: *stride }).collect()
    }
}

impl Picture for Frame {
    fn format(&self) -> Format {
        self.format
    }

    fn planes(&self) -> Vec<Plane<'_>> {
        self.planes.iter().map(|(data, stride)| Plane { data, stride: *stride }).collect()
    }
}
