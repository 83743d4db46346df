//! Run-time choice of vector instructions, and the fixed-point products that the kernels share.

use aligned_vec::{AVec, ConstAlign};
use fearless_simd::Level;

/// Evaluates `$body` compiled for the best vector instructions of this processor. Whatever it
/// calls must be `#[inline(always)]` to be compiled along with it.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

#[cfg(not(test))]
pub fn level() -> Level {
    Level::new()
}

#[cfg(test)]
thread_local! {
    static LEVEL: std::cell::Cell<Level> = Level::new().into();
}

#[cfg(test)]
pub fn level() -> Level {
    LEVEL.get()
}

/// Runs `check` with each set of vector instructions that this processor has.
#[cfg(test)]
pub fn at_each_level(check: impl Fn()) {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let between = [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)];
    #[cfg(not(target_arch = "x86_64"))]
    let between: [Option<Level>; 0] = [];
    for level in [Level::baseline(), best].into_iter().chain(between.into_iter().flatten()) {
        LEVEL.set(level);
        check();
    }
}

/// The most 16-bit lanes in any vector.
pub const MAX_LANES: usize = 32;
const CACHE_LINE: usize = 64;

/// Vectors that straddle two cache lines take twice as long to move.
pub type Aligned<T> = AVec<T, ConstAlign<CACHE_LINE>>;

/// Zeros for `width` samples and a little more, in whole vectors, so that kernels have no tail.
pub fn padded_row<T: Default>(width: usize) -> Aligned<T> {
    AVec::from_iter(CACHE_LINE, (0..padded(width)).map(|_| T::default()))
}

pub fn padded(width: usize) -> usize {
    (width + 8).next_multiple_of(MAX_LANES)
}

/// Starts to bring `bytes` into the cache. The processor does not foresee rows from several planes in turn.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for byte in bytes.iter().step_by(CACHE_LINE) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: it needs only SSE, which every x86-64 processor has, and it accesses no memory.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(byte).cast()) };
    }
}

/// `a * b / 65536`, rounded down.
#[inline(always)]
pub fn mul_high(a: i16, b: i16) -> i16 {
    ((i32::from(a) * i32::from(b)) >> 16) as i16
}

/// `a * b / 65536`, rounded to the nearest.
#[inline(always)]
pub fn mul_round(a: i16, b: i16) -> i16 {
    mul_high(a, b) - (a.wrapping_mul(b) >> 15)
}

/// The integer nearest to `value`, which is from 0 to 65535. Adding 2^23 leaves it in the low bits,
/// which vectorises where `as` does not.
#[inline(always)]
pub fn round(value: f32) -> u16 {
    (value + 8_388_608.0).to_bits() as u16
}
