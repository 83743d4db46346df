//! The stages that run a model, each beside its model's interface.

pub mod blend;
pub mod evidence;
pub mod gfrm;
pub mod lfrm;
pub mod raft;
pub mod tcm;

use crate::{Mode, Provider, Result, Settings, inference::on_a_provider, threads};

/// The stages that a mode needs.
pub struct Stages {
    pub gfrm: Option<gfrm::Gfrm>,
    pub raft: Option<raft::Raft>,
    pub lfrm: Option<lfrm::Lfrm>,
    pub tcm: Option<tcm::Tcm>,
    pub provider: Provider,
}

impl Stages {
    /// The mode that the stages which are left can serve.
    pub fn mode(&self) -> Mode {
        match self {
            Self { gfrm: None, .. } => Mode::Fast,
            Self { raft: Some(_), tcm: Some(_), .. } => Mode::Full,
            Self { raft: Some(_), lfrm: Some(_), .. } => Mode::Local,
            _ => Mode::Global,
        }
    }

    pub fn load(settings: &Settings) -> Result<Self> {
        match settings.mode {
            Mode::Fast => Ok(Self { gfrm: None, raft: None, lfrm: None, tcm: None, provider: Provider::Cpu }),
            _ => on_a_provider(settings, Self::load_models),
        }
    }

    fn load_models(settings: &Settings) -> Result<Self> {
        let from = |mode| (settings.mode >= mode).then_some(settings);
        let ((lfrm, raft), (gfrm, tcm)) = threads::join(
            || (from(Mode::Local).map(lfrm::Lfrm::load), from(Mode::Local).map(raft::Raft::load)),
            || (from(Mode::Global).map(gfrm::Gfrm::load), from(Mode::Full).map(tcm::Tcm::load)),
        );
        let provider = settings.provider;
        Ok(Self {
            gfrm: gfrm.transpose()?,
            raft: raft.transpose()?,
            lfrm: lfrm.transpose()?,
            tcm: tcm.transpose()?,
            provider,
        })
    }
}
