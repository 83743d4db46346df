//! How much a shot flickers, told apart from its fades and its motion.

use super::{RADIUS, Tones, around, median, profile};

/// Pictures after which a jitter counts for 1/e.
const MEMORY: f32 = 24.0;
/// The most pictures for which a level may be held and still count as flicker.
const LONGEST_HOLD: f32 = 12.0;
/// Jitter of about this size comes from motion and compression too.
const NOISE: f32 = 0.002;

/// The size of the step into picture `at`, less the median of the steps around it. A median
/// follows fades, corners included.
pub fn measure(shot: &[Tones], at: usize) -> f32 {
    if at == 0 {
        return 0.0;
    }
    let near = around(shot, at, RADIUS);
    let first = near.start.saturating_sub(1);
    let profiles: Vec<_> = shot[first..near.end].iter().map(|tones| profile(&tones.distributions)).collect();
    let (before, now) = (profiles[at - first - 1], profiles[at - first]);
    let abrupt = |i: usize| now[i] - before[i] - median(profiles.windows(2).map(|pair| pair[1][i] - pair[0][i]));
    ((0..now.len()).map(|i| abrupt(i).powi(2)).sum::<f32>() / now.len() as f32).sqrt()
}

#[derive(Clone, Copy)]
pub struct Flicker {
    /// The RMS distance of a picture's levels from the true ones.
    pub spread: f32,
    /// For how many pictures a level lasts.
    pub hold: f32,
}

impl Flicker {
    /// From the jitter around picture `at`, leaving singular pictures out.
    pub fn estimate(shot: &[Tones], at: usize) -> Self {
        // The newest steps have no future to tell the start of a fade from a jump.
        let end = shot.len().saturating_sub(2).max(at + 1);
        let (mut total, mut squares, mut fourths, mut largest) = (0.0, 0.0, 0.0, 0.0f32);
        for t in (1..end).filter(|&t| !shot[t].singular && !shot[t - 1].singular) {
            let (weight, square) = ((-(t.abs_diff(at) as f32) / MEMORY).exp(), shot[t].jitter.powi(2));
            total += weight;
            squares += weight * square;
            fourths += weight * square * square;
            largest = largest.max(weight * square);
        }
        if squares < 1e-12 {
            return Self { spread: 0.0, hold: 1.0 };
        }
        // Steps that are normal but come only once in n pictures have n times the kurtosis.
        let hold = (fourths * total / (2.0 * squares * squares)).clamp(1.0, LONGEST_HOLD);
        // One step alone is a light that was switched, not flicker.
        let repeated = (8.0 * (1.0 - largest / squares)).min(1.0);
        let variance = squares / total / 2.0;
        Self { spread: (repeated * hold * variance * variance / (variance + NOISE * NOISE)).sqrt(), hold }
    }
}
