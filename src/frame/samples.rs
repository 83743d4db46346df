//! Rows of one component's codes, out of and into any packing.

use fearless_simd::prelude::*;

use super::{Component, Format, Sample, v210};

/// Calls `$kernel` for the integer type that holds one `$step` of bytes. Moving whole steps, and
/// shifting within them, is what lets the compiler vectorise every packing.
macro_rules! by_step {
    ($step:expr, $kernel:ident) => {
        match $step {
            1 => $kernel!(1, u16),
            2 => $kernel!(2, u16),
            3 => $kernel!(3, u32),
            4 => $kernel!(4, u32),
            6 => $kernel!(6, u64),
            _ => $kernel!(8, u64),
        }
    };
}

macro_rules! word {
    ($bytes:expr, $word:ty) => {{
        let mut word = [0; size_of::<$word>()];
        word[..$bytes.len()].copy_from_slice($bytes);
        <$word>::from_le_bytes(word)
    }};
}

/// Reads component `index` from a `row` of its plane into the start of `codes`, a padded row.
#[inline(always)]
pub fn unpack<S: Simd>(simd: S, format: &Format, index: usize, row: &[u8], codes: &mut [u16]) {
    if format.sample == Sample::V210 {
        return v210::unpack(simd, index, row, codes);
    }
    let Component { offset, step, .. } = format.components()[index];
    let (row, mask) = (&row[..format.row_bytes(index)], container_mask(format.sample));
    macro_rules! unpack {
        ($step:literal, $word:ty) => {
            for (code, bytes) in codes.iter_mut().zip(row.as_chunks::<$step>().0) {
                *code = (word!(bytes, $word) >> (8 * offset.min($step - 1))) as u16 & mask;
            }
        };
    }
    by_step!(step, unpack);
    if let Sample::U16 { shift, big_endian, .. } = format.sample
        && (big_endian || shift > 0)
    {
        for code in codes {
            *code = if big_endian { code.swap_bytes() } else { *code } >> shift;
        }
    }
}

/// The reverse of [`unpack`], which leaves the row's other bits as they are. `codes` is used up.
#[inline(always)]
pub fn pack<S: Simd>(simd: S, format: &Format, index: usize, codes: &mut [u16], row: &mut [u8]) {
    if format.sample == Sample::V210 {
        return v210::pack(simd, index, codes, row);
    }
    let Component { offset, step, .. } = format.components()[index];
    let (row, mut mask) = (&mut row[..format.row_bytes(index)], container_mask(format.sample));
    if let Sample::U16 { shift, big_endian, .. } = format.sample
        && (big_endian || shift > 0)
    {
        let stored = |code: u16| if big_endian { (code << shift).swap_bytes() } else { code << shift };
        mask = stored(mask);
        for code in &mut *codes {
            *code = stored(*code);
        }
    }
    macro_rules! pack {
        (1, $word:ty) => {
            row.iter_mut().zip(&*codes).for_each(|(byte, &code)| *byte = code as u8)
        };
        (2, $word:ty) => {
            match mask {
                // Not reading the row spares waiting for it.
                u16::MAX => row.as_chunks_mut().0.iter_mut().zip(&*codes).for_each(|(to, code)| *to = code.to_le_bytes()),
                _ => pack!(@merge 2, $word),
            }
        };
        ($(@merge)? $step:literal, $word:ty) => {
            for (&code, bytes) in codes.iter().zip(row.as_chunks_mut::<$step>().0) {
                let others = word!(bytes, $word) & !(<$word>::from(mask) << (8 * offset));
                bytes.copy_from_slice(&(others | <$word>::from(code) << (8 * offset)).to_le_bytes()[..$step]);
            }
        };
    }
    by_step!(step, pack);
}

fn container_mask(sample: Sample) -> u16 {
    u16::MAX >> (16 - 8 * sample.bytes())
}
