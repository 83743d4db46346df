"""Flickered pairs with their motion: layers cut from the clips and moved by known amounts, or true neighbours."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from .flicker import add_flicker, spoil
from .footage import Size, grade, log_uniform, luma_of, shot, smooth_noise


class Pair(NamedTuple):
    luma: np.ndarray
    """[2, H, W]: the source, then the target."""
    flow: np.ndarray
    """[H, W, 2] in pixels, from source to target."""
    visible: np.ndarray
    """[H, W]: 1 where the source's pixel can be seen in the target."""
    known: np.ndarray
    """[H, W]: how far `flow` can be trusted."""
    slack: np.ndarray
    """The error of `flow` itself, in pixels."""
    clean: np.ndarray
    """`luma` without flicker."""


def dis_flow(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """[H, W, 2] between two 8-bit grey pictures, from OpenCV's DIS at its best preset."""
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(source, target, np.empty(0))


def pixel_grid(size: Size) -> np.ndarray:
    return np.dstack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in size)))


def flickered(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """The luma of two frames, under flicker and grain."""
    frames = add_flicker(frames, rng)[0] if rng.random() < 0.85 else frames.copy()
    if rng.random() < 0.06:
        spoilt = rng.integers(2)
        frames[spoilt] = np.clip(spoil(frames[spoilt], rng), 0, 1)
    return luma_of(frames) + log_uniform(rng, 0.0003, 0.008) * rng.standard_normal(frames.shape[:3], np.float32)


def random_motion(rng: Generator, size: Size, speed: float) -> np.ndarray:
    """An affine map [3, 3] that moves pixels by about `speed`."""
    bend = rng.normal(0, 1, (2, 2)) * min(speed * rng.uniform(0, 0.8) / size[0], 0.04)
    shift = rng.normal(0, speed, 2) * (1, 0.6) - bend @ np.array(size) / 2
    return np.block([[np.eye(2) + bend, shift[:, None]], [np.zeros(2), 1]])


def draw(picture: np.ndarray, view: np.ndarray, size: Size) -> np.ndarray:
    """`picture` seen through `view`, a map from pixel centres of the result, drawn at twice the size."""
    halve = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])
    flags, double = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (2 * size[0], 2 * size[1])
    large = cv2.warpAffine(picture, (view @ halve)[:2], double, flags=flags, borderMode=cv2.BORDER_REFLECT)
    return cv2.resize(large, size, interpolation=cv2.INTER_AREA)


def moved_pair(clips: list[np.ndarray], rng: Generator, size: Size) -> Pair:
    grid = pixel_grid(size)
    frames = np.zeros((2, size[1], size[0], 3), np.float32)
    flow, owners = np.zeros_like(grid), np.zeros((2, size[1], size[0]), np.float32)
    camera = random_motion(rng, size, log_uniform(rng, 0.15, 9) * (rng.random() < 0.88))
    for layer in range(rng.integers(1, 4)):
        clip = clips[rng.integers(len(clips))]
        still, zoom = clip[rng.integers(len(clip))], rng.uniform(1.2, 3.2)
        left, top = rng.uniform(size=2) * np.maximum(np.array(still.shape[1::-1]) - zoom * np.array(size), 0)
        view = np.array([[zoom, 0, left], [0, zoom, top], [0, 0, 1]])
        motion = random_motion(rng, size, log_uniform(rng, 0.3, 6)) @ camera if layer else camera
        cover = np.ones((2, size[1], size[0]), np.float32)
        if layer:
            outline = smooth_noise(rng, size, int(rng.integers(3, 8))) - rng.uniform(0.6, 1.3)
            moved = cv2.warpAffine(outline, motion[:2], size, borderMode=cv2.BORDER_REPLICATE)
            cover = np.clip(15 * np.stack([outline, moved]) + 0.5, 0, 1)
        views = np.stack([draw(still, view, size), draw(still, view @ np.linalg.inv(motion), size)])
        frames += cover[..., None] * (views - frames)
        np.copyto(flow, cv2.transform(grid, (motion - np.eye(3))[:2]), where=cover[0, ..., None] > 0.5)
        owners[cover > 0.5] = layer
    found = cv2.remap(owners[1], grid + flow, None, cv2.INTER_NEAREST, borderValue=(-1,))  # type: ignore[call-overload]
    frames, visible = grade(frames.round().astype(np.uint8), rng), (found == owners[0]).astype(np.float32)
    return Pair(flickered(frames, rng), flow, visible, np.ones_like(visible), np.zeros((), np.float32), luma_of(frames))


def filmed_pair(clips: list[np.ndarray], rng: Generator, size: Size) -> Pair:
    """True motion, with its blur and its bending. DIS finds it roughly, at twice the size and before the flicker."""
    double = (2 * size[0], 2 * size[1])
    frames = shot(clips, rng, int(rng.choice([2, 2, 2, 3, 3, 5])), double)[[0, -1]]
    source, target = (cv2.convertScaleAbs(luma, alpha=255) for luma in luma_of(frames))
    flow = dis_flow(source, target)
    found = cv2.remap(target.astype(np.float32), pixel_grid(double) + flow, None, cv2.INTER_LINEAR, borderValue=(-99,))  # type: ignore[call-overload]
    miss = cv2.blur(np.abs(found - source), (7, 7)) / (
        3 + cv2.blur(np.abs(cv2.Laplacian(source, cv2.CV_32F)), (7, 7)) / 2
    )
    flow, visible, *halved = (
        cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in (flow / 2, np.exp(-(miss**4) / 2), *frames)
    )
    frames = np.stack(halved)
    return Pair(flickered(frames, rng), flow, visible, visible, np.array(0.6, np.float32), luma_of(frames))


def make_pair(clips: list[np.ndarray], rng: Generator, size: Size) -> Pair:
    pair = (filmed_pair if rng.random() < 0.55 else moved_pair)(clips, rng, size)
    if rng.random() < 0.04:
        # Two unrelated pictures teach the confidence what a cut looks like.
        pair.luma[1] = luma_of(shot(clips, rng, 1, size))[0]
        pair.visible[:] = pair.known[:] = 0
    return pair
