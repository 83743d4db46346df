//! Mapped video buffers, as the core reads and writes them.

use std::{fmt::Display, sync::Arc};

use gst::{glib, prelude::*};
use gst_base::subclass::prelude::*;
use gst_video::{VideoFrame, VideoFrameExt, VideoInfo, video_frame};

use super::caps;
use crate::{Format, Picture, Plane, PlaneMut, Scan};

/// An input frame with its timestamps and metas. The core and the output queue share it.
#[derive(Clone)]
pub struct Input(Arc<Mapped>);

struct Mapped {
    frame: VideoFrame<video_frame::Readable>,
    info: VideoInfo,
    format: Format,
}

impl Input {
    /// In `reverse` playback the later field is shown first.
    pub fn map(buffer: gst::Buffer, info: &VideoInfo, reverse: bool) -> Result<Self, gst::ErrorMessage> {
        let size = buffer.size();
        let frame = VideoFrame::from_buffer_readable(buffer, info)
            .ok()
            .filter(|frame| lies_within(frame, size))
            .ok_or_else(|| unmappable("input", size, info))?;
        let scan = match (frame.is_interlaced(), frame.is_tff() != reverse) {
            (false, _) => Scan::Progressive,
            (true, true) => Scan::TopFieldFirst,
            (true, false) => Scan::BottomFieldFirst,
        };
        Ok(Self(Arc::new(Mapped { frame, info: info.clone(), format: caps::describe(info, scan) })))
    }

    pub fn buffer(&self) -> &gst::BufferRef {
        self.0.frame.buffer()
    }

    pub fn info(&self) -> &VideoInfo {
        &self.0.info
    }

    /// Itself, or one of the `spares` with the same pixels, timestamps and metas if upstream needs it back.
    pub fn held(self, element: &impl BaseTransformImpl, spares: &Spares) -> Result<Self, gst::ErrorMessage> {
        if self.may_be_held() {
            return Ok(self);
        }
        let failed = |cause: &dyn Display| gst::error_msg!(gst::CoreError::Failed, ("Cannot copy a frame: {cause}"));
        let mut spare = spares.0.acquire_buffer(None).map_err(|error| failed(&error))?;
        element.parent_copy_metadata(self.buffer(), spare.make_mut()).map_err(|error| failed(&error))?;
        let copy = Self::map(self.copy_to(spare)?, self.info(), false)?;
        let mapped = Arc::into_inner(copy.0).expect("it has not been shared");
        Ok(Self(Arc::new(Mapped { format: self.0.format, ..mapped })))
    }

    /// Whether upstream can do without this buffer for as long as we like. Drivers have a few
    /// buffers only, and stall when those are all held.
    fn may_be_held(&self) -> bool {
        let buffer = self.buffer();
        let can_grow = |pool: gst::BufferPool| matches!(pool.config().params(), Some((.., 0)));
        pool_of(buffer).is_none_or(can_grow)
            && buffer.iter_memories().all(|memory| memory.is_type("SystemMemory"))
            && !buffer.iter_meta::<gst::Meta>().any(|meta| pins_memory(&meta))
    }

    /// Copies the pixels into `buffer`.
    pub fn copy_to(&self, buffer: gst::Buffer) -> Result<gst::Buffer, gst::ErrorMessage> {
        let mut output = Output::map(buffer, self.info())?;
        self.0.frame.copy(&mut output.0).map_err(copy_failed)?;
        Ok(output.into_buffer())
    }

    /// Copies a separate alpha plane, which the core leaves alone.
    pub fn copy_alpha_to(&self, output: &mut Output) -> Result<(), gst::ErrorMessage> {
        match caps::alpha_plane(self.info()) {
            Some(plane) => self.0.frame.copy_plane(&mut output.0, plane).map_err(copy_failed),
            None => Ok(()),
        }
    }
}

impl Picture for Input {
    fn format(&self) -> Format {
        self.0.format
    }

    fn planes(&self) -> Vec<Plane<'_>> {
        let frame = &self.0.frame;
        (frame.planes_data().into_iter().zip(frame.plane_stride()))
            .map(|(data, &stride)| Plane { data, stride: stride as usize })
            .collect()
    }
}

/// A frame being written.
pub struct Output(VideoFrame<video_frame::Writable>);

impl Output {
    pub fn map(buffer: gst::Buffer, info: &VideoInfo) -> Result<Self, gst::ErrorMessage> {
        let size = buffer.size();
        VideoFrame::from_buffer_writable(buffer, info)
            .ok()
            .filter(|frame| lies_within(frame, size))
            .map(Self)
            .ok_or_else(|| unmappable("output", size, info))
    }

    pub fn planes(&mut self) -> Vec<PlaneMut<'_>> {
        let strides = self.0.plane_stride().to_vec();
        (self.0.planes_data_mut().into_iter().zip(strides))
            .map(|(data, stride)| PlaneMut { data, stride: stride as usize })
            .collect()
    }

    pub fn into_buffer(self) -> gst::Buffer {
        self.0.into_buffer()
    }
}

/// Recycled memory for the copies of inputs that may not be held.
pub struct Spares(gst::BufferPool);

impl Spares {
    pub fn new(caps: &gst::Caps, info: &VideoInfo) -> Result<Self, glib::BoolError> {
        let pool = gst::BufferPool::new();
        let mut config = pool.config();
        config.set_params(Some(caps), info.size() as u32, 0, 0);
        pool.set_config(config)?;
        pool.set_active(true)?;
        Ok(Self(pool))
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        // Fails only for a pool that was never configured.
        let _ = self.0.set_active(false);
    }
}

/// Whether `meta` keeps another buffer's memory alive, as a parent-buffer meta does.
pub fn pins_memory(meta: &gst::MetaRef<'_, gst::Meta>) -> bool {
    meta.has_tag::<gst::meta::tags::MemoryReference>()
}

#[allow(unsafe_code)]
fn pool_of(buffer: &gst::BufferRef) -> Option<gst::BufferPool> {
    // SAFETY: `pool` is a public field that the bindings do not expose. It is null or a reference
    // that the buffer owns, and it does not change while the buffer is in use.
    unsafe { glib::translate::from_glib_none((*buffer.as_ptr()).pool) }
}

/// Whether rows run downwards and every sample is inside a buffer of `size` bytes. Mapping takes
/// a video meta's offsets and strides on trust.
fn lies_within<T>(frame: &VideoFrame<T>, size: usize) -> bool {
    (0..frame.n_components()).all(|c| {
        let row = match frame.comp_pstride(c) as usize {
            // Only v210 has no step from sample to sample.
            0 => Format::v210(frame.width() as usize, 1).row_bytes(0),
            step => (frame.comp_width(c) as usize - 1) * step + frame.comp_depth(c).div_ceil(8) as usize,
        };
        usize::try_from(frame.comp_stride(c)).is_ok_and(|stride| {
            let above = (frame.comp_height(c) as usize - 1) * stride;
            row <= stride && frame.comp_offset(c) + above + row <= size
        })
    })
}

fn unmappable(side: &str, size: usize, info: &VideoInfo) -> gst::ErrorMessage {
    let (format, width, height) = (info.format(), info.width(), info.height());
    gst::error_msg!(
        gst::StreamError::Format,
        ("An {side} buffer of {size} bytes does not hold a {width}x{height} {format} frame; check the caps and the buffer's strides")
    )
}

fn copy_failed(error: glib::BoolError) -> gst::ErrorMessage {
    gst::error_msg!(gst::StreamError::Format, ("{error}"))
}
