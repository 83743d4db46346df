//! Eq. 9 at full size: the warped neighbours, blended into a picture component by component.

use std::array::from_fn;

use ndarray::{Array2, Array3, s};

use crate::{
    Layout,
    frame::{Canvas, Matrix, Strip, View, between},
    simd::{padded, round, vectorized},
    threads,
};

/// A run of samples shares one flow vector, so that they are read together. Narrow pictures have shorter runs.
const LONGEST_RUN: usize = 16;
/// Neighbours with less weight than this are not read.
const LEAST_WEIGHT: f32 = 0.002;
/// A sample moves by at most this many times its distance from the neighbours' at the same place,
/// which leaves bars and captions as they are.
const MOST_OVERSHOOT: f32 = 8.0;

/// For one component, in its samples and codes: the flows to both neighbours, their weights, and an offset.
type Recipe = [f32; 7];

/// `views` are the pictures before, now and after; `maps` is the fusion model's output.
pub fn blend(views: &[View; 3], maps: &Array3<f32>, strength: f32, canvas: Canvas) {
    let format = views[1].format;
    let components: Vec<_> =
        (0..format.components().len()).map(|index| Component::new(views, index, maps, strength)).collect();
    canvas.fill(&views[1], |index, y, codes| match &components[index] {
        wide if wide.neighbours[0].width > 10 * wide.recipes.ncols() => {
            vectorized!(_ => wide.blend_row::<LONGEST_RUN>(y, codes))
        }
        narrow => vectorized!(_ => narrow.blend_row::<8>(y, codes)),
    });
}

struct Component {
    neighbours: [Padded; 2],
    recipes: Array2<Recipe>,
    nominal: (f32, f32),
}

impl Component {
    fn new(views: &[View; 3], index: usize, maps: &Array3<f32>, strength: f32) -> Self {
        let format = &views[1].format;
        let ((width, height), nominal) = (format.size(index), Strip::limits(format, index));
        let matrix = Matrix::new(format.kr_kb);
        let recipes = Array2::from_shape_fn((maps.dim().1, maps.dim().2), |(y, x)| {
            let cell = maps.slice(s![.., y, x]).map(|value| value.clamp(-1.0, 1.0));
            let mut offsets = [cell[6], cell[7], cell[8]];
            if let Layout::Rgb(_) = format.layout {
                offsets = matrix.rgb(offsets);
            }
            let (width, height, offset) = (width as f32, height as f32, offsets[index] * (nominal.1 - nominal.0));
            [
                cell[0] * width,
                cell[1] * height,
                cell[2] * width,
                cell[3] * height,
                strength * cell[4],
                strength * cell[5],
                strength * offset,
            ]
        });
        let (before, after) = threads::join(|| Padded::new(&views[0], index), || Padded::new(&views[2], index));
        Self { neighbours: [before, after], recipes, nominal }
    }

    #[inline(always)]
    fn blend_row<const RUN: usize>(&self, y: usize, codes: &mut [u16]) {
        let ([before, after], (low, high)) = (&self.neighbours, self.nominal);
        let (above, below, part) = between(y as f32 + 0.5, before.height, self.recipes.nrows());
        let row: Vec<_> =
            self.recipes.row(above).iter().zip(self.recipes.row(below)).map(|(a, b)| mix(a, b, part)).collect();
        let mut left = row[0];
        for (x, codes) in (0..before.width).step_by(RUN).zip(codes.as_chunks_mut::<RUN>().0) {
            let (first, second, part) = between((x + RUN) as f32, before.width, row.len());
            let right = mix(&row[first], &row[second], part);
            let middle = mix(&left, &right, 0.5);
            let (was, will_be) = (before.run::<RUN>(x + LONGEST_RUN, y), after.run::<RUN>(x + LONGEST_RUN, y));
            let (mut earlier, mut later) = (was, will_be);
            if middle[4] + middle[5] > LEAST_WEIGHT {
                earlier = before.shifted(x as f32 + middle[0], y as f32 + middle[1]);
                later = after.shifted(x as f32 + middle[2], y as f32 + middle[3]);
            }
            for (i, code) in codes.iter_mut().enumerate() {
                let (own, part) = (f32::from(*code), (i as f32 + 0.5) / RUN as f32);
                let by = |map: usize| left[map] + part * (right[map] - left[map]);
                let change = by(4) * (earlier[i] - own) + by(5) * (later[i] - own) + by(6);
                let most = MOST_OVERSHOOT * (was[i] - own).abs().max((will_be[i] - own).abs());
                let blended = (own + change.max(-most).min(most)).max(low.min(own)).min(high.max(own));
                *code = round(blended);
            }
            left = right;
        }
    }
}

/// One component's codes, with the edges repeated for a run to the left and two to the right.
struct Padded {
    codes: Vec<u16>,
    stride: usize,
    width: usize,
    height: usize,
}

impl Padded {
    fn new(view: &View, index: usize) -> Self {
        let (width, height) = view.format.size(index);
        let stride = padded(width) + 2 * LONGEST_RUN;
        let mut codes = vec![0; stride * height];
        for (y, row) in codes.chunks_mut(stride).enumerate() {
            vectorized!(simd => view.read(simd, index, y, &mut row[LONGEST_RUN..]));
            let (first, last) = (row[LONGEST_RUN], row[LONGEST_RUN + width - 1]);
            row[..LONGEST_RUN].fill(first);
            row[LONGEST_RUN + width..].fill(last);
        }
        Self { codes, stride, width, height }
    }

    /// `x` counts the padding.
    #[inline(always)]
    fn run<const RUN: usize>(&self, x: usize, y: usize) -> [f32; RUN] {
        let codes = &self.codes[y * self.stride + x..][..RUN];
        from_fn(|i| f32::from(codes[i]))
    }

    #[inline(always)]
    fn shifted<const RUN: usize>(&self, x: f32, y: f32) -> [f32; RUN] {
        let (x, y) = (
            (x + LONGEST_RUN as f32).clamp(0.0, (self.width + LONGEST_RUN) as f32),
            y.clamp(0.0, (self.height - 1) as f32),
        );
        let (left, top) = (x as usize, y as usize);
        let (bottom, across) = ((top + 1).min(self.height - 1), x - left as f32);
        let upper = mix(&self.run(left, top), &self.run(left + 1, top), across);
        mix(&upper, &mix(&self.run(left, bottom), &self.run(left + 1, bottom), across), y - top as f32)
    }
}

#[inline(always)]
fn mix<const N: usize>(first: &[f32; N], second: &[f32; N], part: f32) -> [f32; N] {
    from_fn(|i| first[i] + part * (second[i] - first[i]))
}
