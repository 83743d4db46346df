//! The choice of Eq. 3's scale for each picture.
//!
//! A wide kernel removes the most flicker, and flattens fades. So the kernel is widened only for as
//! long as each widening changes the result by no more than the shot's flicker would explain.

use super::{
    Distributions, Flicker, Tones,
    histogram::{Quantiles, gaussian},
    profile,
};

/// Standard deviations of the kernels, in pictures.
const SPREADS: [f32; 6] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0];
/// A widening is half accepted when its squared effect is this many times the expected one.
const TOLERANCE: [f32; 6] = [30.0, 20.0, 12.0, 8.0, 5.0, 3.0];

pub fn target(shot: &[Tones], at: usize, flicker: Flicker) -> Distributions {
    let own: Vec<_> = (0..shot.len()).map(|t| f32::from(t == at)).collect();
    let mut narrower = if shot[at].singular { kernel(shot, at, SPREADS[0]) } else { own };
    let (mut blend, mut accepted) = (narrower.clone(), 1.0);
    let profiles: Vec<_> = shot.iter().map(|tones| profile(&tones.distributions)).collect();
    for (spread, tolerance) in SPREADS.into_iter().zip(TOLERANCE) {
        let wider = kernel(shot, at, spread);
        let widening: Vec<_> = wider.iter().zip(&narrower).map(|(wide, narrow)| wide - narrow).collect();
        let effect =
            |i: usize| widening.iter().zip(&profiles).map(|(weight, profile)| weight * profile[i]).sum::<f32>();
        let found = (0..12).map(|i| effect(i).powi(2)).sum::<f32>() / 12.0;
        let gain = widening.iter().map(|weight| weight * weight).sum::<f32>() * flicker.hold.min(spread);
        accepted /= 1.0 + (found / (tolerance * gain * flicker.spread.powi(2) + 1e-12)).powi(2);
        blend.iter_mut().zip(widening).for_each(|(weight, widening)| *weight += accepted * widening);
        narrower = wider;
    }
    [0, 1, 2, 3].map(|channel| {
        Quantiles::equalized(blend.iter().zip(shot).map(|(&weight, tones)| (weight, &tones.distributions[channel])))
    })
}

/// Weights that sum to 1, with next to none on singular pictures.
fn kernel(shot: &[Tones], at: usize, spread: f32) -> Vec<f32> {
    let weight = |(t, tones): (usize, &Tones)| {
        gaussian(t.abs_diff(at).min(8 * spread as usize), spread) * if tones.singular { 1e-6 } else { 1.0 }
    };
    let weights: Vec<_> = shot.iter().enumerate().map(weight).collect();
    let total: f32 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}
