//! The temporal consistency module: follows the scene along the flow and gives the final correction.

use ndarray::{Array4, ArrayD};

use super::{
    evidence::{self, Evidence},
    gfrm::{CORRECTION, as_correction},
    raft::{LINK_CHANNELS, Links},
};
use crate::{
    Result, Settings,
    correction::Correction,
    frame::GRID,
    inference::{Interface, Model},
};

const LINKS: [usize; 4] = [Links::MOST_USED, LINK_CHANNELS, GRID.0, GRID.1];
const MEMORY: &[usize] = &[20, GRID.0, GRID.1];
const HISTORY: &[usize] = &[1635];

static INTERFACE: Interface = Interface {
    file: "tcm.onnx",
    built_in: include_bytes!("../../models/tcm.onnx"),
    inputs: &[
        evidence::PORTS,
        &[("prior", &[3, GRID.0, GRID.1]), ("links", &LINKS), ("memory", MEMORY), ("history", HISTORY)],
    ],
    outputs: &[CORRECTION, ("next_memory", MEMORY), ("next_history", HISTORY)],
};

pub struct Tcm {
    model: Model,
    memory: ArrayD<f32>,
    history: ArrayD<f32>,
    /// Whether the memory is of the picture before.
    remembers: bool,
}

impl Tcm {
    pub fn load(settings: &Settings) -> Result<Self> {
        Ok(Self {
            model: Model::load(&INTERFACE, settings)?,
            memory: ArrayD::zeros(MEMORY),
            history: ArrayD::zeros(HISTORY),
            remembers: false,
        })
    }

    /// To be called at the start of each shot, and after pictures that it has not seen.
    pub fn forget(&mut self) {
        self.memory.fill(0.0);
        self.history.fill(0.0);
        self.remembers = false;
    }

    /// `arrivals` are the links by which this picture, and each one after it, joins the one before.
    pub fn correct<'a>(
        &mut self,
        evidence: &Evidence,
        prior: &Correction,
        arrivals: impl Iterator<Item = Option<&'a Links>>,
    ) -> Result<Correction> {
        let mut links = Array4::zeros(LINKS);
        for (slot, (mut link, arrival)) in links.outer_iter_mut().zip(arrivals).enumerate() {
            if let Some(Links { backward, forward }) = arrival {
                link.assign(if slot == 0 { backward } else { forward });
            }
        }
        let prior = prior.cell_changes(evidence.terms.view());
        let without_past = (!self.remembers).then(|| evidence.without_past());
        let mut inputs = without_past.as_ref().unwrap_or(evidence).tensors();
        inputs.extend([prior.view().into_dyn(), links.view().into_dyn(), self.memory.view(), self.history.view()]);
        let [correction, memory, history] = self.model.run(&inputs)?;
        (self.memory, self.history, self.remembers) = (memory, history, true);
        Ok(as_correction(correction))
    }
}
