//! Optical flow between two thumbnails.

use ndarray::ArrayD;

use crate::{
    Result, Settings,
    frame::{GRID, THUMBNAIL, Thumbnail},
    inference::{Interface, Model},
};

pub const LINK_CHANNELS: usize = 9;
const LINK: &[usize] = &[LINK_CHANNELS, GRID.0, GRID.1];
const PICTURE: &[usize] = &[4, THUMBNAIL.0, THUMBNAIL.1];

static INTERFACE: Interface = Interface {
    file: "raft.onnx",
    built_in: include_bytes!("../../models/raft.onnx"),
    inputs: &[&[("previous", PICTURE), ("current", PICTURE)]],
    outputs: &[("backward", LINK), ("forward", LINK)],
};

/// For each cell: where it is in the other picture, how it differs there, and how sure that is.
pub struct Links {
    /// From the later picture to the earlier.
    pub backward: ArrayD<f32>,
    pub forward: ArrayD<f32>,
}

impl Links {
    /// TCM follows those of the picture that is leaving, and of all but the last one within its reach.
    pub const MOST_USED: usize = super::evidence::REACH;
}

pub struct Raft(Model);

impl Raft {
    pub fn load(settings: &Settings) -> Result<Self> {
        Model::load(&INTERFACE, settings).map(Self)
    }

    pub fn link(&mut self, earlier: &Thumbnail, later: &Thumbnail) -> Result<Links> {
        let [backward, forward] = self.0.run(&[earlier.pixels.view().into_dyn(), later.pixels.view().into_dyn()])?;
        Ok(Links { backward, forward })
    }
}
