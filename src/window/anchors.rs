//! Bars, captions and logos that hold still while the picture around them flickers.
//!
//! They are nearly always the darkest or the brightest thing in their cell. Where such an extreme
//! ignores the picture's jitter, the correction is pinned to zero at its level.

use std::{cell::LazyCell, ops::Range};

use ndarray::{Array3, Zip, s};

use super::{Scene, Shot};
use crate::{
    correction::{Correction, Effect},
    frame::GRID,
    simd::vectorized,
};

/// How many past pictures are consulted.
const PAST: usize = 24;
/// An extreme is steady if it moves by less than this share of the jitter.
const STEADY_SHARE: f32 = 0.2;
/// Less jitter than this, summed over the pictures, shows nothing.
const LEAST_JITTER: f32 = 0.02;
const MID_GREY: f32 = 0.5;
const BLACK: f32 = 0.003;
const WHITE: f32 = 0.97;
/// A picture is plainly brighter than another by this much.
const BRIGHTER: f32 = 0.01;

pub struct Anchors {
    /// For each cell's least and greatest luma: how surely it holds still, from 0 to 1.
    pub steadiness: Array3<f32>,
    levels: Array3<f32>,
    /// Of the pictures through which it has held still.
    spans: Array3<Span>,
}

/// How bright some pictures are.
#[derive(Clone, Copy)]
struct Span {
    darkest: f32,
    brightest: f32,
}

impl Span {
    const EMPTY: Self = Self { darkest: 1.0, brightest: 0.0 };
    const WHOLE: Self = Self { darkest: 0.0, brightest: 1.0 };

    fn of(scene: &Scene) -> Self {
        Self { darkest: scene.brightness, brightest: scene.brightness }
    }

    fn joined(self, other: Self) -> Self {
        Self { darkest: self.darkest.min(other.darkest), brightest: self.brightest.max(other.brightest) }
    }
}

/// Sums over some steps from picture to picture.
struct Steps {
    moved: Array3<f32>,
    jitter: f32,
    squared_jitter: f32,
    span: Span,
}

impl Steps {
    fn new(shot: &Shot, steps: Range<usize>) -> Self {
        let span = shot.scenes[steps.start - 1..steps.end]
            .iter()
            .fold(Span::EMPTY, |span, scene| span.joined(Span::of(scene)));
        let mut sums = Self { moved: Array3::zeros((2, GRID.0, GRID.1)), jitter: 0.0, squared_jitter: 0.0, span };
        for t in steps {
            let moved = sums.moved.as_slice_mut().zip(shot.scenes[t].extremes_moved.as_slice());
            let (sums_moved, moved) = moved.expect("the arrays are in standard order");
            vectorized!(_ => sums_moved.iter_mut().zip(moved).for_each(|(sum, moved)| *sum += moved));
            // Flicker of colour alone leaves all luma where it was.
            let jitter =
                shot.tones[t].jitter.min(1.5 * (shot.scenes[t].brightness - shot.scenes[t - 1].brightness).abs());
            sums.jitter += jitter;
            sums.squared_jitter += jitter * jitter;
        }
        sums
    }

    fn joined(&self, other: &Self) -> Self {
        let (jitter, squared_jitter) = (self.jitter + other.jitter, self.squared_jitter + other.squared_jitter);
        Self { moved: &self.moved + &other.moved, jitter, squared_jitter, span: self.span.joined(other.span) }
    }

    /// How far an extreme may have moved in all and be steady.
    fn allowance(&self) -> f32 {
        // A few jumps leave some level where it was by chance.
        let jumps = self.jitter.powi(2) / (self.squared_jitter + 1e-12);
        let sureness = ((jumps - 1.5) / 5.0).clamp(0.0, 1.0).powi(2);
        if self.jitter < LEAST_JITTER { 0.0 } else { STEADY_SHARE * sureness * self.jitter }
    }
}

impl Anchors {
    pub fn new(shot: &Shot) -> Self {
        // The median of three, since flicker may lift the scene above a caption for a moment.
        let [before, now, after] = [shot.at.saturating_sub(1), shot.at, (shot.at + 1).min(shot.scenes.len() - 1)]
            .map(|t| &shot.scenes[t].extremes);
        let levels = Zip::from(before).and(now).and(after).map_collect(|&a, &b, &c| b.max(a.min(c)).min(a.max(c)));
        let mut steadiness = Array3::<f32>::zeros(levels.dim());
        let (first, end) = (shot.at.saturating_sub(PAST), shot.scenes.len().min(shot.at + 9));
        let (past, future) = (Steps::new(shot, first + 1..shot.at + 1), Steps::new(shot, shot.at + 1..end));
        let mut spans = Array3::from_elem(levels.dim(), Span::EMPTY);
        // Captions come and go, so either side alone may vouch for one.
        for steps in [&past, &future, &past.joined(&future)] {
            let allowance = steps.allowance();
            if allowance > 0.0 {
                let extremes = Zip::from(&mut steadiness).and(&mut spans).and(&steps.moved).and(&levels);
                extremes.for_each(|steady, span, moved, level| {
                    // Flicker moves dark levels less in any case.
                    let allowance = allowance * (level / MID_GREY).clamp(0.02, 1.0);
                    *steady = steady.max((2.0 - 2.0 * moved / allowance).min(1.0));
                    *span = if *moved < allowance { span.joined(steps.span) } else { *span };
                });
            }
        }
        for (y, x) in ndarray::indices(GRID) {
            if shot.scenes[first..end].iter().all(|scene| scene.extremes[[1, y, x]] < BLACK) {
                (steadiness[[0, y, x]], spans[[0, y, x]]) = (1.0, Span::WHOLE);
            }
        }
        Self { steadiness, levels, spans }
    }

    /// `scene` is of the picture that `correction` is for.
    pub fn pin(&self, correction: &mut Correction, scene: &Scene) {
        let unpinned = &*correction;
        let shift = LazyCell::new(|| Effect::new(unpinned, &scene.colours).mean);
        // A pixel's correction is blended from the cells around it, so those are pinned too.
        let near = |at: usize, size: usize| at.saturating_sub(1)..size.min(at + 2);
        let mut pins = Array3::from_elem(self.levels.dim(), (0.0, 0.0));
        for ((side, y, x), &steady) in self.steadiness.indexed_iter().filter(|(_, steady)| **steady > 0.0) {
            let (here, Span { darkest, brightest }) = (self.levels[[side, y, x]], self.spans[[side, y, x]]);
            // Anything holds still while flicker holds its level, and a highlight while the pictures keep it clipped.
            let is_untried = brightest - darkest < shift.abs() / 2.0;
            if is_untried || (here > WHITE && darkest > scene.brightness + *shift + BRIGHTER) {
                continue;
            }
            for (share, level) in pins.slice_mut(s![side, near(y, GRID.0), near(x, GRID.1)]) {
                if steady > *share || (steady == *share && (here > *level) == (side == 1)) {
                    (*share, *level) = (steady, here);
                }
            }
        }
        for ((_, y, x), &(share, level)) in pins.indexed_iter().filter(|(_, (share, _))| *share > 0.0) {
            correction.pin((y, x), level, share);
        }
    }
}
