//! The global flicker removal module: refines STE's correction, without flow.

use ndarray::ArrayD;

use super::evidence::{self, Evidence};
use crate::{
    Result, Settings,
    correction::{Correction, KNOTS},
    frame::GRID,
    inference::{Interface, Model, Port},
};

pub const CORRECTION: Port = ("correction", &[3, 3, KNOTS, GRID.0, GRID.1]);

static INTERFACE: Interface = Interface {
    file: "gfrm.onnx",
    built_in: include_bytes!("../../models/gfrm.onnx"),
    inputs: &[evidence::PORTS],
    outputs: &[CORRECTION],
};

pub struct Gfrm(Model);

impl Gfrm {
    pub fn load(settings: &Settings) -> Result<Self> {
        Model::load(&INTERFACE, settings).map(Self)
    }

    pub fn correct(&mut self, evidence: &Evidence) -> Result<Correction> {
        let [correction] = self.0.run(&evidence.tensors())?;
        Ok(as_correction(correction))
    }
}

pub fn as_correction(output: ArrayD<f32>) -> Correction {
    Correction(output.into_dimensionality().expect("the shape was checked"))
}
