"""Whole training sequences: footage, flicker, and what is added to a video after both."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from .flicker import add_flicker
from .footage import Size, log_uniform, programme

CLEAN_SHARE = 0.2


class Scene(NamedTuple):
    given: np.ndarray
    """[T, H, W, 3]: RGB from 0 to 1."""
    truth: np.ndarray
    overlaid: np.ndarray
    """[T, H, W]: where bars and captions are."""
    lasting: np.ndarray
    """The part of the flicker that `truth` keeps."""


def add_overlays(scene: Scene, rng: Generator) -> None:
    """Bars, and a caption that may come and go."""
    count, height, width = scene.overlaid.shape
    places: list[tuple[tuple[slice, slice, slice], float]] = []
    if rng.random() < 0.75:
        always, upright = slice(None), rng.random() < 0.3
        thickness = int(rng.uniform(0.05, 0.16) * (width if upright else height))
        for side in slice(thickness), slice(-thickness, None):
            places.append(((always, always, side) if upright else (always, side, always), 0.0))
    if rng.random() < 0.7:
        top, left, start = (int(rng.uniform(*span)) for span in ((0, 0.9 * height), (0, 0.5 * width), (-count, count)))
        rows, columns = slice(top, top + int(rng.integers(3, 14))), slice(left, left + int(rng.integers(15, 110)))
        places.append(
            ((slice(max(start, 0), None), rows, columns), rng.choice([rng.uniform(0.7, 1), 0.1], p=[0.8, 0.2]))
        )
    for place, level in places:
        scene.given[place] = scene.truth[place] = level
        scene.overlaid[place] = 1


def flicker_mostly(film: Callable[[float], np.ndarray], rng: Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A scene's `given`, `truth` and `lasting`. `film` makes a programme that is as eventful as it is told."""
    clean = rng.random() < CLEAN_SHARE
    frames = film(0.8 if clean else 0.25)
    given, best = (frames.copy(), frames) if clean else add_flicker(frames, rng)
    if not clean and rng.random() < 0.06:
        steady = slice(rng.integers(len(frames))) if rng.random() < 0.5 else slice(rng.integers(len(frames)), None)
        given[steady], best = frames[steady], frames
    return given, best, best - frames


def make_scene(clips: list[np.ndarray], rng: Generator, count: int, size: Size) -> Scene:
    given, truth, lasting = flicker_mostly(partial(programme, clips, rng, count, size), rng)
    if rng.random() < 0.4:
        # Grain and compression noise are not flicker: both versions get them.
        coarse = int(rng.choice([1, 1, 2, 4]))
        noise = rng.standard_normal((count * size[1] // coarse, size[0] // coarse), np.float32)
        noise *= log_uniform(rng, 0.001, 0.012) / coarse
        grain = cv2.resize(noise, (size[0], count * size[1])).reshape(*truth.shape[:3], 1)
        given, truth = np.clip(given + grain, 0, 1), np.clip(truth + grain, 0, 1)
    if rng.random() < 0.08:
        repeated = (np.arange(count) * rng.choice([0.5, 0.64, 0.8])).astype(int)
        given, truth, lasting = given[repeated], truth[repeated], lasting[repeated]
    scene = Scene(given, truth, np.zeros(truth.shape[:3], np.float32), lasting)
    if rng.random() < 0.13:
        add_overlays(scene, rng)
    return scene
