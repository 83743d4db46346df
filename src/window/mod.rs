//! The sliding window: what is remembered of past and future pictures, and where the cuts are.

mod anchors;
mod sketch;

use std::ops::Range;

pub use anchors::Anchors;
use ndarray::{Array3, s};
use sketch::Sketch;

use crate::{
    correction::UNSEEN,
    frame::{CELL, Thumbnail, cell_means},
    ste::{self, LONGEST_RUN, Tones},
};

/// Past pictures remembered.
const HISTORY: usize = 64;
/// Pictures that are more alike than this show the same scene.
const SAME_SCENE: f32 = 0.42;
/// Fast motion and noise keep likeness low all the time, so a cut must also lower it by this much.
const LEAST_DROP: f32 = 0.1;

/// What is remembered of a picture beside its tones.
pub struct Scene {
    /// Each cell's mean Y, Cb and Cr.
    pub colours: Array3<f32>,
    pub brightness: f32,
    /// Whether a shot starts here.
    pub cut: bool,
    extremes: Array3<f32>,
    /// How far each extreme is from the picture before's.
    extremes_moved: Array3<f32>,
    sketch: Sketch,
    likeness: f32,
}

#[derive(Default)]
pub struct Window {
    scenes: Vec<Scene>,
    tones: Vec<Tones>,
    /// The picture that leaves next.
    at: usize,
}

/// The part of the window between the cuts around the picture that leaves next.
pub struct Shot<'a> {
    pub scenes: &'a [Scene],
    pub tones: &'a [Tones],
    pub at: usize,
}

impl Shot<'_> {
    /// Whether the picture that leaves next looks just like the one before.
    pub fn repeats(&self) -> bool {
        let [.., before, now] = &self.scenes[..=self.at] else { return false };
        before.colours.iter().zip(&now.colours).all(|(before, now)| (before - now).abs() < UNSEEN)
    }
}

impl Window {
    pub fn push(&mut self, thumbnail: &Thumbnail) {
        let (sketch, extremes) = (Sketch::new(thumbnail), thumbnail.extremes.clone());
        let last = self.scenes.last();
        let likeness = last.map_or(1.0, |last| sketch.likeness(&last.sketch));
        let extremes_moved = (&extremes - last.map_or(&extremes, |last| &last.extremes)).abs();
        let usual =
            self.scenes.iter().rev().filter(|scene| !scene.cut).take(3).map(|scene| scene.likeness).reduce(f32::min);
        let threshold = usual.map_or(SAME_SCENE, |usual| SAME_SCENE.min(usual - LEAST_DROP));
        let colours = cell_means(thumbnail.pixels.slice(s![..3, .., ..]), CELL);
        self.scenes.push(Scene {
            colours,
            brightness: thumbnail.mean(0),
            cut: likeness < threshold,
            extremes,
            extremes_moved,
            sketch,
            likeness,
        });
        self.tones.push(Tones::new(thumbnail));

        let changed = self.revoke_flash_cuts(threshold);
        let shot = self.shot_around(self.scenes.len() - 1);
        ste::review(&mut self.tones[shot], changed);
    }

    /// Of the picture that leaves next, which must have been pushed.
    pub fn shot(&self) -> Shot<'_> {
        self.shot_of(self.at)
    }

    /// Of the picture after that one.
    pub fn next_shot(&self) -> Option<Shot<'_>> {
        (self.at + 1 < self.scenes.len()).then(|| self.shot_of(self.at + 1))
    }

    /// Moves on to the next picture.
    pub fn advance(&mut self) {
        if self.at < HISTORY {
            self.at += 1;
        } else {
            self.scenes.remove(0);
            self.tones.remove(0);
        }
    }

    /// Joins the newest picture to the scene before a flash. Returns how many pictures are new to their shot.
    fn revoke_flash_cuts(&mut self, threshold: f32) -> usize {
        let newest = self.scenes.len() - 1;
        for before in (newest.saturating_sub(LONGEST_RUN + 1)..newest.saturating_sub(1)).rev() {
            if self.scenes[before + 1..].iter().any(|scene| scene.cut)
                && self.scenes[newest].sketch.likeness(&self.scenes[before].sketch)
                    > threshold.max(SAME_SCENE - LEAST_DROP)
            {
                for scene in &mut self.scenes[before + 1..] {
                    (scene.cut, scene.likeness) = (false, scene.likeness.max(threshold + LEAST_DROP));
                }
                return newest - before;
            }
        }
        1
    }

    fn shot_of(&self, at: usize) -> Shot<'_> {
        let range = self.shot_around(at);
        Shot { at: at - range.start, scenes: &self.scenes[range.clone()], tones: &self.tones[range] }
    }

    fn shot_around(&self, at: usize) -> Range<usize> {
        let is_cut = |&t: &usize| self.scenes[t].cut;
        (0..=at).rfind(is_cut).unwrap_or(0)..(at + 1..self.scenes.len()).find(is_cut).unwrap_or(self.scenes.len())
    }
}
