//! Checked access to the rows of a frame, or of one of its fields.

use std::{iter::repeat_with, ops::Range};

use fearless_simd::Simd;

use super::{Format, Picture, Plane, PlaneMut, Scan, samples};
use crate::{
    Error, Result,
    simd::{padded_row, prefetch, vectorized},
    threads,
};

/// Rows that one task writes.
const BAND_HEIGHT: usize = 32;

/// The rows of a frame that show one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Whole,
    TopField,
    BottomField,
}

/// A picture to read.
pub struct View<'a> {
    pub format: Format,
    pub part: Part,
    planes: Vec<Plane<'a>>,
}

/// A picture to write, or some whole rows of one.
pub struct Canvas<'a> {
    pub rows: Range<usize>,
    format: Format,
    planes: Vec<PlaneMut<'a>>,
}

impl Part {
    /// The parts of a frame, in the order of time.
    pub fn all(format: &Format) -> &'static [Self] {
        match format.scan {
            // With fewer rows, a field may have no chroma.
            Scan::TopFieldFirst if format.height > 2 => &[Self::TopField, Self::BottomField],
            Scan::BottomFieldFirst if format.height > 2 => &[Self::BottomField, Self::TopField],
            _ => &[Self::Whole],
        }
    }

    /// The frame's row at which it starts, and the distance between its rows.
    fn rows(self) -> (usize, usize) {
        (usize::from(self == Self::BottomField), if self == Self::Whole { 1 } else { 2 })
    }

    fn format(self, frame: Format) -> Format {
        let (first, step) = self.rows();
        Format { height: (frame.height - first).div_ceil(step), scan: Scan::Progressive, ..frame }
    }

    /// Its bytes and its stride within each of a frame's planes, which have these lengths and strides.
    fn locate(
        self,
        frame: &Format,
        mut planes: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Vec<(Range<usize>, usize)>> {
        frame.check()?;
        let (first, step) = self.rows();
        let places = frame.plane_extents().into_iter().enumerate().map(|(index, extent)| {
            let (length, stride) = planes.next().unwrap_or_default();
            let end = stride.saturating_mul(extent.rows - 1).saturating_add(extent.bytes);
            if stride < extent.bytes || length < end {
                return Err(Error::Format(format!(
                    "plane {index} has {length} bytes with a stride of {stride}, but needs {} rows of {} bytes; check \
                     the picture's format and strides",
                    extent.rows, extent.bytes
                )));
            }
            Ok((first * stride..end, step * stride))
        });
        places.collect()
    }
}

impl<'a> View<'a> {
    pub fn new(picture: &'a dyn Picture, part: Part) -> Result<Self> {
        let (format, planes) = (picture.format(), picture.planes());
        let places = part.locate(&format, planes.iter().map(|plane| (plane.data.len(), plane.stride)))?;
        let planes =
            planes.iter().zip(places).map(|(plane, (bytes, stride))| Plane { data: &plane.data[bytes], stride });
        Ok(Self { format: part.format(format), part, planes: planes.collect() })
    }

    /// Reads row `y` of a component into the start of `codes`, a padded row.
    #[inline(always)]
    pub fn read<S: Simd>(&self, simd: S, index: usize, y: usize, codes: &mut [u16]) {
        samples::unpack(simd, &self.format, index, self.row(index, y), codes);
    }

    /// Says that row `y` of a component, or the last if there is no such, will soon be read.
    #[inline(always)]
    pub fn expect(&self, index: usize, y: usize) {
        prefetch(self.row(index, y));
    }

    /// A bottom field may lack its last row of chroma. The one above stands in.
    #[inline(always)]
    fn row(&self, index: usize, y: usize) -> &[u8] {
        let Plane { data, stride } = self.planes[self.format.components()[index].plane];
        let start = if y * stride < data.len() { y * stride } else { (data.len() - 1) / stride * stride };
        &data[start..][..self.format.row_bytes(index)]
    }
}

impl<'a> Canvas<'a> {
    pub fn new(frame: Format, planes: &'a mut [PlaneMut], part: Part) -> Result<Self> {
        let places = part.locate(&frame, planes.iter().map(|plane| (plane.data.len(), plane.stride)))?;
        let planes = planes.iter_mut().zip(places);
        let planes = planes.map(|(plane, (bytes, stride))| PlaneMut { data: &mut plane.data[bytes], stride });
        let format = part.format(frame);
        Ok(Self { rows: 0..format.height, format, planes: planes.collect() })
    }

    /// Cuts a whole picture into bands for the threads.
    pub fn bands(self) -> impl Iterator<Item = Self> {
        let Self { rows, format, planes } = self;
        let band = |top| Self { rows: top..rows.end.min(top + BAND_HEIGHT), format, planes: Vec::new() };
        let mut bands: Vec<_> = rows.clone().step_by(BAND_HEIGHT).map(band).collect();
        for (PlaneMut { data, stride }, extent) in planes.into_iter().zip(format.plane_extents()) {
            let chunks = data.chunks_mut(stride.saturating_mul(BAND_HEIGHT >> extent.halvings));
            for (band, data) in bands.iter_mut().zip(chunks.chain(repeat_with(Default::default))) {
                band.planes.push(PlaneMut { data, stride });
            }
        }
        bands.into_iter()
    }

    /// Writes `source` with each row of codes passed through `edit`, which is told its component and number.
    pub fn fill(self, source: &View, edit: impl Fn(usize, usize, &mut [u16]) + Sync) {
        threads::for_each(
            self.bands(),
            || padded_row(source.format.width),
            |codes, mut band| {
                band.copy_shared(source, band.rows.clone());
                for index in 0..band.format.components().len() {
                    let down = band.format.subsampling(index).1;
                    for y in band.rows.start >> down..band.rows.end.div_ceil(1 << down) {
                        vectorized!(simd => source.read(simd, index, y, codes));
                        edit(index, y, codes);
                        vectorized!(simd => band.write(simd, index, y, codes));
                    }
                }
            },
        );
    }

    /// [`Self::copy`], shared among the threads.
    pub fn copy_all(self, source: &View) {
        threads::for_each(self.bands(), || (), |(), mut band| band.copy(source));
    }

    pub fn copy(&mut self, source: &View) {
        (0..self.format.components().len()).for_each(|index| self.copy_plane(source, index, self.rows.clone()));
    }

    /// Copies `rows` of the planes in which [`Self::write`] would leave bits unset, such as packed alpha.
    #[inline(always)]
    pub fn copy_shared(&mut self, source: &View, rows: Range<usize>) {
        for index in 0..self.format.components().len() {
            if self.format.shares_rows(index) {
                self.copy_plane(source, index, rows.clone());
            }
        }
    }

    /// Copies the plane of component `index`, if it is the one with the longest rows there.
    #[inline(always)]
    fn copy_plane(&mut self, source: &View, index: usize, rows: Range<usize>) {
        let (format, down) = (self.format, self.format.subsampling(index).1);
        let in_plane = |other: &usize| format.components()[*other].plane == format.components()[index].plane;
        let widest = (0..format.components().len()).filter(in_plane).max_by_key(|&other| format.row_bytes(other));
        if widest == Some(index) {
            for y in rows.start >> down..rows.end.div_ceil(1 << down) {
                self.row(index, y).into_iter().for_each(|row| row.copy_from_slice(source.row(index, y)));
            }
        }
    }

    /// Writes the picture's row `y` of a component from `codes`, a padded row, which is used up.
    #[inline(always)]
    pub fn write<S: Simd>(&mut self, simd: S, index: usize, y: usize, codes: &mut [u16]) {
        let format = self.format;
        if let Some(row) = self.row(index, y) {
            samples::pack(simd, &format, index, codes, row);
        }
    }

    /// Says that the picture's row `y` of a component will soon be written, if it is ours.
    #[inline(always)]
    pub fn expect(&mut self, index: usize, y: usize) {
        self.row(index, y).into_iter().for_each(|row| prefetch(row));
    }

    #[inline(always)]
    fn row(&mut self, index: usize, y: usize) -> Option<&mut [u8]> {
        let plane = &mut self.planes[self.format.components()[index].plane];
        let start = (y - (self.rows.start >> self.format.subsampling(index).1)) * plane.stride;
        plane.data.get_mut(start..start + self.format.row_bytes(index))
    }
}
