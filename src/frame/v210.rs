//! v210: the samples of UYVY at 10 bits, three to a 32-bit word, so six pixels to a group of 16 bytes.

use std::hint::black_box;

use fearless_simd::{prelude::*, u8x16, u16x8};

pub const GROUP_PIXELS: usize = 6;
pub const GROUP_BYTES: usize = 16;

/// The bit at which each sample of Y, Cb and Cr starts within a group.
const STARTS: [&[u8]; 3] = [&[10, 32, 52, 74, 96, 116], &[0, 42, 84], &[20, 64, 106]];

/// Where one component lies. No two of its samples share a byte, so one shuffle moves them all.
struct Places {
    gather: [u8; 16],
    scatter: [u8; 16],
    /// The component's bits within a group.
    mask: [u8; 16],
    /// Factors that move each lane's sample from its place to the top, and from the bottom to its place.
    to_top: [u16; 8],
    to_place: [u16; 8],
}

static PLACES: [Places; 3] = [places(STARTS[0]), places(STARTS[1]), places(STARTS[2])];

const fn places(starts: &[u8]) -> Places {
    let mut places = Places { gather: [0; 16], scatter: [0; 16], mask: [0; 16], to_top: [0; 8], to_place: [0; 8] };
    let mut half = 0;
    while half < 2 * starts.len() {
        let (lane, byte, shift) = (half / 2, (starts[half / 2] / 8) as usize + half % 2, starts[half / 2] % 8);
        (places.gather[half], places.scatter[byte]) = (byte as u8, half as u8);
        places.mask[byte] = (0x3ffu16 << shift).to_le_bytes()[half % 2];
        (places.to_top[lane], places.to_place[lane]) = (1 << (6 - shift), 1 << shift);
        half += 1;
    }
    places
}

#[inline(always)]
pub fn unpack<S: Simd>(simd: S, index: usize, row: &[u8], codes: &mut [u16]) {
    let (places, count) = (black_box(&PLACES[index]), STARTS[index].len());
    let (gather, to_top) = (u8x16::from_slice(simd, &places.gather), u16x8::from_slice(simd, &places.to_top));
    for (group, bytes) in row.as_chunks::<GROUP_BYTES>().0.iter().enumerate() {
        let lanes: u16x8<S> = u8x16::from_slice(simd, bytes).swizzle_dyn_within_blocks(gather).bitcast();
        // The spare lanes are overwritten by the next group.
        ((lanes * to_top) >> 6).store_slice(&mut codes[group * count..][..8]);
    }
}

#[inline(always)]
pub fn pack<S: Simd>(simd: S, index: usize, codes: &[u16], row: &mut [u8]) {
    let (places, count) = (black_box(&PLACES[index]), STARTS[index].len());
    let (scatter, mask) = (u8x16::from_slice(simd, &places.scatter), u8x16::from_slice(simd, &places.mask));
    let to_place = u16x8::from_slice(simd, &places.to_place);
    for (group, bytes) in row.as_chunks_mut::<GROUP_BYTES>().0.iter_mut().enumerate() {
        let lanes: u8x16<S> = (u16x8::from_slice(simd, &codes[group * count..][..8]) * to_place).bitcast();
        let others = u8x16::from_slice(simd, bytes) & !mask;
        (others | (lanes.swizzle_dyn_within_blocks(scatter) & mask)).store_slice(bytes);
    }
}
