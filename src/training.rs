//! A C interface for the training code, so that the models learn from what the element will show them.

#![allow(unsafe_code)]

use ndarray::{Array3, ArrayD, arr1};

use crate::{
    Component, Format, Frame, Layout, Sample,
    correction::cell_terms,
    frame::{CELL, THUMBNAIL, Thumbnail},
    stages::evidence::{Evidence, PORTS},
    ste::Equalization,
    window::{Anchors, Window},
};

/// Receives one tensor: its name and the name's length, its values, its shape and the shape's length.
type Receiver = extern "C" fn(*const u8, usize, *const f32, *const usize, usize);

/// Packed 16-bit RGB pictures, one after another.
#[repr(C)]
pub struct Clip {
    data: *const u8,
    count: usize,
    height: usize,
    width: usize,
    kr: f32,
    kb: f32,
}

impl Clip {
    /// # Safety
    /// `data` must point to `count` pictures of the given size.
    unsafe fn frames(&self) -> impl Iterator<Item = Frame> {
        let format = Format {
            layout: Layout::Rgb([0, 2, 4].map(|offset| Component { plane: 0, offset, step: 6 })),
            sample: Sample::U16 { depth: 16, shift: 0, big_endian: false },
            kr_kb: (self.kr, self.kb),
            ..Format::rgba(self.width, self.height)
        };
        let bytes = 6 * self.width * self.height;
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.data, self.count * bytes) }.chunks(bytes).map(move |data| {
            let mut frame = Frame::new(format).expect("the size is supported");
            frame.planes_mut()[0].data.copy_from_slice(data);
            frame
        })
    }
}

fn send(receiver: Receiver, name: &str, tensor: ArrayD<f32>) {
    let tensor = tensor.as_standard_layout();
    receiver(name.as_ptr(), name.len(), tensor.as_ptr(), tensor.shape().as_ptr(), tensor.ndim());
}

fn thumbnail(frame: &Frame, size: (usize, usize)) -> Thumbnail {
    Thumbnail::new(&frame.view(), size)
}

/// Sends each picture's `thumbnail` at the clip's own size.
///
/// # Safety
/// `clip.data` must point to `clip.count` pictures of the given size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn blazebvd_convert(clip: &Clip, receiver: Receiver) {
    // SAFETY: the caller's promise.
    for frame in unsafe { clip.frames() } {
        send(receiver, "thumbnail", thumbnail(&frame, (clip.height, clip.width)).pixels.into_dyn());
    }
}

/// Sends, for each picture as it would leave, its `thumbnail`, its `report`, the inputs of GFRM, and
/// the `probe`: the terms of one pixel of each cell, the one that the picture's number picks.
///
/// # Safety
/// `clip.data` must point to `clip.count` pictures of the given size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn blazebvd_survey(clip: &Clip, lookahead: usize, receiver: Receiver) {
    // SAFETY: the caller's promise.
    let thumbnails: Vec<_> = unsafe { clip.frames() }.map(|frame| thumbnail(&frame, THUMBNAIL)).collect();
    let (mut window, mut arriving) = (Window::default(), thumbnails.iter());
    arriving.by_ref().take(lookahead).for_each(|thumbnail| window.push(thumbnail));
    for (t, thumbnail) in thumbnails.iter().enumerate() {
        arriving.next().into_iter().for_each(|thumbnail| window.push(thumbnail));
        let shot = window.shot();
        let ste = Equalization::new(shot.tones, shot.at);
        let evidence = Evidence::new(&shot, thumbnail, &ste, &ste.correction(&thumbnail.matrix), &Anchors::new(&shot));
        PORTS.iter().zip(evidence.tensors()).for_each(|((name, _), tensor)| send(receiver, name, tensor.to_owned()));
        let report = [shot.scenes[shot.at].cut, shot.tones[shot.at].singular].map(f32::from);
        send(receiver, "report", arr1(&report).into_dyn());
        send(receiver, "thumbnail", thumbnail.pixels.clone().into_dyn());

        let picked = |(c, y, x)| thumbnail.pixels[[c, y / CELL * CELL + t / CELL % CELL, x / CELL * CELL + t % CELL]];
        let pixels = Array3::from_shape_fn(thumbnail.pixels.dim(), picked);
        let probe = Thumbnail { pixels, extremes: thumbnail.extremes.clone(), matrix: thumbnail.matrix };
        send(receiver, "probe", cell_terms(&probe).into_dyn());
        window.advance();
    }
}
