//! Decides when a live stream must do without its dearest stage, and when to try it again.

use crate::Mode;

/// Shares of each frame's duration spent working: too much, little enough to try more, and too
/// little to be the cause of a sink's lateness.
const OVERLOADED: f64 = 0.9;
const RELAXED: f64 = 0.6;
const BLAMELESS: f64 = 0.2;
/// Frames over which the load is averaged. A change of mode is given twice as long to show.
const MEMORY: u32 = 16;
/// Calm frames before a stage comes back. The wait doubles whenever it has to go again at once.
const PATIENCE: std::ops::RangeInclusive<u32> = 50..=1600;

pub struct Governor {
    limit: Mode,
    pub load: f64,
    late_frames: u32,
    /// Frames since the limit changed, and since there was trouble.
    age: u32,
    calm: u32,
    patience: u32,
    on_trial: bool,
}

impl Default for Governor {
    fn default() -> Self {
        Self {
            limit: Mode::Full,
            load: 0.0,
            late_frames: 0,
            age: 0,
            calm: 0,
            patience: *PATIENCE.start(),
            on_trial: false,
        }
    }
}

impl Governor {
    pub fn limit(&self) -> Mode {
        self.limit
    }

    pub fn note_late_frame(&mut self) {
        self.late_frames = self.late_frames.saturating_add(1);
    }

    /// Takes the `load` of a frame that ran in `mode`, of at most `wanted`. Gives the new limit, if there is one.
    pub fn observe(&mut self, load: f64, live: bool, mode: Mode, wanted: Mode) -> Option<Mode> {
        self.load += (load.min(4.0) - self.load) / f64::from(MEMORY);
        self.age = self.age.saturating_add(1);
        let trouble = (live && self.load > OVERLOADED) || (self.late_frames > 1 && self.load > BLAMELESS);
        self.calm = if trouble || self.load > RELAXED { 0 } else { self.calm.saturating_add(1) };
        if self.age < 2 * MEMORY || self.age.is_multiple_of(2 * MEMORY) {
            self.late_frames = 0;
        }
        if self.on_trial && self.age > self.patience {
            (self.on_trial, self.patience) = (false, *PATIENCE.start());
        }

        if trouble && self.age >= 2 * MEMORY && mode > Mode::Fast {
            self.patience = (self.patience << u32::from(self.on_trial)).min(*PATIENCE.end());
            (self.limit, self.on_trial) = (Mode::ALL[mode as usize - 1], false);
        } else if self.calm >= self.patience && self.limit < wanted {
            (self.limit, self.on_trial) = (Mode::ALL[self.limit as usize + 1], true);
        } else {
            return None;
        }
        (self.age, self.calm) = (0, 0);
        Some(self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The frames at which the limit changes, when each mode has this load.
    fn run(governor: &mut Governor, loads: [f64; 4], live: bool, frames: u32) -> Vec<(u32, Mode)> {
        let step = |frame| {
            let mode = governor.limit();
            Some((frame, governor.observe(loads[mode as usize], live, mode, Mode::Full)?))
        };
        (0..frames).filter_map(step).collect()
    }

    #[test]
    fn sheds_one_stage_at_a_time_and_comes_back() {
        let mut governor = Governor::default();
        let modes = |changes: Vec<(u32, Mode)>| changes.into_iter().map(|(_, mode)| mode).collect::<Vec<_>>();
        assert_eq!(modes(run(&mut governor, [0.3, 0.7, 1.2, 2.0], true, 500)), [Mode::Local, Mode::Global]);
        assert_eq!(modes(run(&mut governor, [0.1, 0.2, 0.3, 0.5], true, 500)), [Mode::Local, Mode::Full]);
    }

    #[test]
    fn tries_a_stage_that_does_not_fit_ever_more_seldom() {
        let changes = run(&mut Governor::default(), [0.1, 0.2, 0.3, 1.5], true, 3000);
        let returns: Vec<_> = changes.iter().filter(|(_, mode)| *mode == Mode::Full).map(|(frame, _)| frame).collect();
        assert!(returns.len() > 2 && returns.windows(3).all(|at| at[2] - at[1] > at[1] - at[0]), "{returns:?}");
    }

    #[test]
    fn a_file_takes_the_time_it_needs() {
        assert_eq!(run(&mut Governor::default(), [3.0; 4], false, 500), []);
    }
}
