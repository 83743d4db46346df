//! Histograms of levels from 0 to 1, and the paper's operations on them.

use crate::simd::round;

/// A distribution is kept as the mean level of each of this many equal slices of the pixels.
pub const SLICES: usize = 32;
const BINS: usize = 1024;
/// Bins of the smoothed histograms that [`Quantiles::divergence`] compares.
const COARSE_BINS: usize = 16;
/// The share given to every coarse bin, so that an empty one does not make the divergence infinite.
const EMPTY_SHARE: f32 = 0.002;

/// Eq. 4.
#[inline(always)]
pub fn illumination([red, green, blue]: [f32; 3]) -> f32 {
    red.max(green).max(blue)
}

/// Eq. 1: the share of the pixels at each level.
pub struct Histogram([f32; BINS]);

impl Histogram {
    #[inline(always)]
    pub fn bin(level: f32) -> u16 {
        round(level.clamp(0.0, 1.0) * (BINS - 1) as f32)
    }

    /// Of several channels at once, since in any one of them each count waits for the one before.
    pub fn of_each<const N: usize>(bins: [&[u16]; N]) -> [Self; N] {
        let (mut counts, pixels) = ([[0u32; BINS]; N], bins[0].len());
        let bins = bins.map(|bins| &bins[..pixels]);
        #[allow(clippy::needless_range_loop)]
        for pixel in 0..pixels {
            (0..N).for_each(|channel| counts[channel][usize::from(bins[channel][pixel]) % BINS] += 1);
        }
        counts.map(|counts| Self(counts.map(|count| count as f32 / pixels as f32)))
    }

    pub fn quantiles(&self) -> Quantiles {
        let (mut means, mut slice, mut room) = ([0.0; SLICES], 0, 1.0);
        for (bin, share) in self.0.iter().enumerate() {
            let (level, mut rest) = (bin as f32 / (BINS - 1) as f32, share * SLICES as f32);
            while rest > room && slice < SLICES - 1 {
                means[slice] += level * room;
                (rest, room, slice) = (rest - room, 1.0, slice + 1);
            }
            means[slice] += level * rest;
            room -= rest;
        }
        Quantiles(means)
    }
}

/// The inverse of a cumulative histogram. Matching and equalisation are linear in this form.
#[derive(Clone, Copy, Debug)]
pub struct Quantiles(pub [f32; SLICES]);

impl Quantiles {
    /// Eq. 2: the level that has the same rank in `target` as `level` has here.
    pub fn matched(&self, level: f32, target: &Self) -> f32 {
        let above = self.0.partition_point(|&own| own < level).clamp(1, SLICES - 1);
        let (low, high) = (self.0[above - 1], self.0[above]);
        let part = ((level - low) / (high - low).max(1e-6)).clamp(0.0, 1.0);
        level + (1.0 - part) * (target.0[above - 1] - low) + part * (target.0[above] - high)
    }

    /// Eq. 3: matching to the result is the weighted mean of matching to each of `sources`.
    pub fn equalized<'a>(sources: impl Iterator<Item = (f32, &'a Self)>) -> Self {
        let (mut sums, mut total) = ([0.0; SLICES], 0.0);
        for (weight, source) in sources {
            sums.iter_mut().zip(source.0).for_each(|(sum, level)| *sum += weight * level);
            total += weight;
        }
        Self(sums.map(|sum| sum / total))
    }

    /// KL(self || other) of Eq. 5, in nats.
    pub fn divergence(&self, other: &Self) -> f32 {
        self.smoothed().iter().zip(other.smoothed()).map(|(p, q)| p * (p / q).ln()).sum()
    }

    fn smoothed(&self) -> [f32; COARSE_BINS] {
        let (mut shares, mass) = ([EMPTY_SHARE; COARSE_BINS], (1.0 - EMPTY_SHARE * COARSE_BINS as f32) / SLICES as f32);
        for level in self.0 {
            let position = level.clamp(0.0, 1.0) * (COARSE_BINS - 1) as f32;
            let bin = (position as usize).min(COARSE_BINS - 2);
            shares[bin] += mass * (1.0 - (position - bin as f32));
            shares[bin + 1] += mass * (position - bin as f32);
        }
        shares
    }
}

/// Eq. 3's kernel for a standard deviation of `spread` pictures, which is the root of 2s.
pub fn gaussian(distance: usize, spread: f32) -> f32 {
    (-0.5 * (distance as f32 / spread).powi(2)).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn histogram(levels: impl Iterator<Item = f32>) -> Histogram {
        let [histogram] = Histogram::of_each([&levels.map(Histogram::bin).collect::<Vec<_>>()]);
        histogram
    }

    /// Levels spread evenly from `low` to `high`.
    fn even(low: f32, high: f32) -> Quantiles {
        histogram((0..8000).map(|i| low + (high - low) * (i as f32 + 0.5) / 8000.0)).quantiles()
    }

    #[test]
    fn eq1_counts_shares() {
        let shares = histogram([0.0, 0.0, 1.0, 1.0 / 3.0].into_iter()).0;
        assert_eq!((shares[0], shares[341], shares[1023], shares.iter().sum::<f32>()), (0.5, 0.25, 0.25, 1.0));
    }

    #[test]
    fn eq2_keeps_rank() {
        // A quarter of the way through 0.2 to 0.6 is 0.3; through 0.1 to 0.9 it is also 0.3.
        for (level, expected) in [(0.3, 0.3), (0.4, 0.5), (0.55, 0.8)] {
            assert!((even(0.2, 0.6).matched(level, &even(0.1, 0.9)) - expected).abs() < 1e-3);
        }
    }

    #[test]
    fn eq3_weighs_the_matched_levels() {
        let shots = [even(0.0, 0.4), even(0.0, 0.8), even(0.0, 0.6)];
        let target = Quantiles::equalized((0..3usize).map(|t| (gaussian(t.abs_diff(1), 1.0), &shots[t])));
        // The middle rank is at 0.2, 0.4 and 0.3, with weights of 0.6065, 1 and 0.6065.
        assert!((shots[1].matched(0.4, &target) - 0.3178).abs() < 1e-3);
    }

    #[test]
    fn eq4_takes_the_brightest_channel() {
        assert_eq!([[0.7, 0.2, 0.1], [0.1, 0.4, 0.3], [0.0, 0.5, 0.9]].map(illumination), [0.7, 0.4, 0.9]);
    }

    #[test]
    fn eq5_divergence() {
        let (black, half) = (Quantiles([0.0; SLICES]), Quantiles(std::array::from_fn(|i| (i / 16) as f32)));
        // 0.97 ln(0.97 / 0.486) + 0.002 ln(0.002 / 0.486), and the same the other way round.
        assert!((black.divergence(&half) - 0.6594).abs() < 1e-3);
        assert!((half.divergence(&black) - 2.3338).abs() < 1e-3);
        assert_eq!(half.divergence(&half), 0.0);
    }
}
