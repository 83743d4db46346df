//! Pictures that show an operator what is being done.

use crate::{
    Preview,
    frame::{Canvas, Strip, THUMBNAIL, Thumbnail, View},
    simd::{padded_row, vectorized},
};

const CHANGE_GAIN: f32 = 2.0;
/// Pixels from one line of the hatching to the next.
const HATCHING: usize = 8;

pub fn draw(preview: Preview, input: &View, output: &View, thumbnail: &Thumbnail, canvas: Canvas) {
    let format = input.format;
    canvas.fill(input, |index, y, codes| {
        let ((width, height), (low, high)) = (format.size(index), Strip::limits(&format, index));
        let mut corrected = padded_row(width);
        vectorized!(simd => output.read(simd, index, y, &mut corrected));
        if preview == Preview::Split {
            return codes[width / 2..width].copy_from_slice(&corrected[width / 2..width]);
        }
        let clipped = &thumbnail.channel(3)[y * THUMBNAIL.0 / height * THUMBNAIL.1..];
        for (x, (code, &corrected)) in codes[..width].iter_mut().zip(&*corrected).enumerate() {
            let change = CHANGE_GAIN * (f32::from(corrected) - f32::from(*code));
            let hatched = index == 0 && (x + y) % HATCHING == 0 && clipped[x * THUMBNAIL.1 / width] > 0.5;
            *code = if hatched { high } else { (low.midpoint(high).ceil() + change).clamp(low, high) } as u16;
        }
    });
}
