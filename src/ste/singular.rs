//! Singular pictures: those whose histogram stands far from their neighbours'.

use super::{
    ILLUMINATION, RADIUS, SLICES, Tones, around,
    histogram::{Quantiles, gaussian},
    median,
};

/// Without a floor, Eq. 5 would call half of any clean clip singular.
const DIVERGENCE_FLOOR: f32 = 0.04;
/// The most singular pictures in a row.
pub const LONGEST_RUN: usize = 3;

/// Eq. 5's divergence of picture `at` from its equalised self.
pub fn divergence(shot: &[Tones], at: usize) -> f32 {
    let near = around(shot, at, RADIUS)
        .map(|t| (gaussian(t.abs_diff(at), RADIUS as f32), &shot[t].distributions[ILLUMINATION]));
    Quantiles::equalized(near).divergence(&shot[at].distributions[ILLUMINATION])
}

pub fn is_singular(shot: &[Tones], at: usize) -> bool {
    let near = &shot[around(shot, at, RADIUS)];
    let usual = median(near.iter().map(brightness));
    let least_jump = 0.02 + 0.1 * usual;
    // The foot of a fade diverges too, but is not reached by a jump. Strong flicker jumps all the time.
    let jumped = shot[at.saturating_sub(LONGEST_RUN - 1)..shot.len().min(at + 2)]
        .iter()
        .any(|tones| tones.jitter > least_jump / 2.0);
    let scatter = median(shot[around(shot, at, 3 * RADIUS)].iter().map(|tones| (brightness(tones) - usual).abs()));
    let stands_out = (brightness(&shot[at]) - usual).abs() > least_jump.max(3.5 * scatter);
    jumped && stands_out && exceeds_moving_mean(shot[at].divergence, near.iter().map(|tones| tones.divergence))
}

/// Eq. 5's test.
fn exceeds_moving_mean(divergence: f32, near: impl ExactSizeIterator<Item = f32>) -> bool {
    let count = near.len() as f32;
    divergence > (near.sum::<f32>() / count).max(DIVERGENCE_FLOOR)
}

fn brightness(tones: &Tones) -> f32 {
    tones.distributions[ILLUMINATION].0.iter().sum::<f32>() / SLICES as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eq5_compares_with_the_moving_mean_and_the_floor() {
        let singular = |all: [f32; 5]| all.map(|divergence| exceeds_moving_mean(divergence, all.into_iter()));
        assert_eq!(singular([0.1, 0.39, 1.0, 0.41, 0.1]), [false, false, true, true, false]);
        assert_eq!(singular([0.0, 0.0, 0.03, 0.0, 0.0]), [false; 5]);
    }
}
