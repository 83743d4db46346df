//! The element, between pads of the tests' own and in real pipelines. GLib's warnings are fatal.

#[path = "../common/mod.rs"]
mod common;

mod formats;
mod memory;
mod operation;
mod pipelines;
mod random;
mod rig;
mod stream;
mod superslomo;
