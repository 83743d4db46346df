//! Blind video deflickering after the BlazeBVD paper: a core, and a GStreamer element over it.
//! [`Interpolator`] draws frames between others with the same parts.
//!
//! ```
//! use gstblazebvd::{Controls, Deflicker, Format, Frame, Mode, Settings};
//!
//! let mut deflicker = Deflicker::new(&Settings { mode: Mode::Fast, ..Settings::default() })?;
//! let format = Format::i420(640, 360);
//! let mut output = Frame::new(format)?;
//! for _ in 0..30 {
//!     deflicker.push(Frame::new(format)?)?;
//!     while deflicker.ready() {
//!         deflicker.pull(&mut output.planes_mut(), &Controls::default())?;
//!     }
//! }
//! while deflicker.pull(&mut output.planes_mut(), &Controls::default())?.is_some() {}
//! # Ok::<(), gstblazebvd::Error>(())
//! ```

mod correction;
mod deflicker;
#[cfg(feature = "gst")]
pub mod element;
mod error;
mod frame;
mod inference;
mod interpolator;
#[cfg(test)]
mod kernel_tests;
mod settings;
mod simd;
mod stages;
mod ste;
mod threads;
#[cfg(feature = "training")]
mod training;
mod window;

pub use deflicker::{Deflicker, Report, Stats, Times};
pub use error::{Error, Result};
pub use frame::{Component, Format, Frame, Layout, MAX_SIDE, Picture, Plane, PlaneMut, Sample, Scan};
pub use inference::{disable_telemetry, fetched_runtime_folder};
pub use interpolator::Interpolator;
pub use settings::{Controls, MAX_LOOKAHEAD, Mode, Preview, Provider, Settings};
