//! What the core says of each frame, and of all so far.

use std::time::{Duration, Instant};

use crate::Mode;

/// What was found out about a frame. For two fields, it has the larger of their figures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    /// Whether it is the first after a cut.
    pub cut: bool,
    /// Whether its histogram stands far from its neighbours', as a flash's does.
    pub singular: bool,
    /// Whether clipped parts were rebuilt from the neighbours.
    pub repaired: bool,
    /// The KL divergence of its equalised histogram from its own, in nats.
    pub divergence: f32,
    /// The RMS change of luma that its correction makes, as a share of the range from black to white.
    pub flicker: f32,
    /// The share of its area in which some channel is at black or white.
    pub clipped: f32,
    /// Its mean luma from 0 to 1, before and after the correction at full strength.
    pub brightness: (f32, f32),
    /// The last stage that ran.
    pub mode: Mode,
}

impl Report {
    pub(super) fn merged(self, other: Self) -> Self {
        Self {
            cut: self.cut | other.cut,
            singular: self.singular | other.singular,
            repaired: self.repaired | other.repaired,
            divergence: self.divergence.max(other.divergence),
            flicker: self.flicker.max(other.flicker),
            clipped: self.clipped.max(other.clipped),
            brightness: (
                self.brightness.0.midpoint(other.brightness.0),
                self.brightness.1.midpoint(other.brightness.1),
            ),
            mode: self.mode.max(other.mode),
        }
    }
}

/// Totals over the frames that have left.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    /// For each of [`Mode::ALL`].
    pub frames: [u64; 4],
    pub cuts: u64,
    pub singular: u64,
    pub repaired: u64,
    pub times: Times,
}

impl Stats {
    pub(super) fn count(&mut self, report: &Report) {
        self.frames[report.mode as usize] += 1;
        self.cuts += u64::from(report.cut);
        self.singular += u64::from(report.singular);
        self.repaired += u64::from(report.repaired);
    }
}

/// The time that each stage has taken. STE, GFRM, RAFT and TCM run beside each other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Times {
    pub analysis: Duration,
    pub ste: Duration,
    pub gfrm: Duration,
    pub raft: Duration,
    pub lfrm: Duration,
    pub tcm: Duration,
    pub apply: Duration,
}

impl Times {
    pub fn named(&self) -> [(&'static str, Duration); 7] {
        let Self { analysis, ste, gfrm, raft, lfrm, tcm, apply } = *self;
        [
            ("analysis", analysis),
            ("ste", ste),
            ("gfrm", gfrm),
            ("raft", raft),
            ("lfrm", lfrm),
            ("tcm", tcm),
            ("apply", apply),
        ]
    }
}

pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}
