"""Clean footage: long shots made by a virtual camera over short clips, and the edits that must survive."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

Size = tuple[int, int]
"""Width and height."""

CLIP_HEIGHT = 288
CLIP_FRAMES = 300
VIDEO_SUFFIXES = {".mp4", ".mkv", ".mov", ".webm", ".avi", ".y4m"}


def read_clip(path: Path, height: int = CLIP_HEIGHT) -> np.ndarray:
    """The start of a video as 8-bit RGB frames."""
    capture = cv2.VideoCapture(str(path))
    frames: list[np.ndarray] = []
    while len(frames) < CLIP_FRAMES and (frame := capture.read()[1]) is not None:
        width = round(frame.shape[1] * height / frame.shape[0])
        small = cv2.resize(
            frame, (width, height), interpolation=cv2.INTER_AREA if len(frame) > height else cv2.INTER_CUBIC
        )
        frames.append(cv2.cvtColor(small, cv2.COLOR_BGR2RGB))
    if len(frames) < 8:
        raise SystemExit(f"{path}: fewer than 8 frames could be decoded; remove it from the folder")
    return np.stack(frames)


def find_clips(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in VIDEO_SUFFIXES)
    if not paths:
        raise SystemExit(f"{folder}: no video files here; name a folder of clips without flicker")
    return paths


def read_clips(folder: Path, height: int = CLIP_HEIGHT) -> list[np.ndarray]:
    with ThreadPoolExecutor() as threads:
        return list(threads.map(partial(read_clip, height=height), find_clips(folder)))


def luma_of(frames: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frames.reshape(-1, *frames.shape[-2:]), cv2.COLOR_RGB2GRAY).reshape(frames.shape[:-1])


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def unit_grid(size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Pixel centres in [0, 1]: x as a row and y as a column."""
    x, y = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in size)
    return x[None], y[:, None]


def smooth_noise(rng: Generator, size: Size, cells: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), size, interpolation=cv2.INTER_CUBIC)


def sway(rng: Generator, count: int, period: float) -> np.ndarray:
    """A smooth path within [-1, 1]."""
    periods = period * rng.uniform(0.6, 2.0, 2)
    return np.sin(2 * np.pi * (np.arange(count)[:, None] / periods + rng.uniform(size=2))).mean(1)


def grade(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """8-bit frames as floats in a random look, so that a few clips stand for many."""
    gain = rng.uniform(0.85, 1.2) if rng.random() < 0.7 else rng.uniform(0.25, 1.5)
    curve = gain * np.linspace(0, 1, 256) ** log_uniform(rng, 0.7, 1.5)
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.6, 1.4)
    matrix = saturation * np.eye(3) + (1 - saturation) / 3
    if saturation and rng.random() < 0.5:
        matrix = matrix[rng.permutation(3)] * rng.uniform(0.9, 1.1, (3, 1))
    rows = cv2.LUT(frames.reshape(-1, *frames.shape[-2:]), curve.astype(np.float32))
    return np.clip(cv2.transform(rows, matrix), 0, 1).reshape(frames.shape)


def shot(clips: list[np.ndarray], rng: Generator, count: int, size: Size, steady: bool = False) -> np.ndarray:
    """`count` frames of one clip, played to and fro under a moving camera, which shakes unless it is `steady`."""
    clip = clips[rng.integers(len(clips))]
    length, height, width, _ = clip.shape
    to_and_fro = np.r_[0:length, length - 2 : 0 : -1]
    speed = rng.choice([0, 1, 2, 3], p=[0.08, 0.8, 0.08, 0.04])
    times = to_and_fro[(rng.integers(len(to_and_fro)) + speed * np.arange(count)) % len(to_and_fro)]

    moving = rng.random() < 0.35
    zoom = np.full(count, rng.uniform(0.45, 0.85) if moving else rng.uniform(0.6, 1.0))
    place = np.tile(rng.uniform(-1, 1, (2, 1)), count)
    if moving:
        period = log_uniform(rng, 25, 250)
        zoom *= 1 + rng.uniform(0, 0.15) * sway(rng, count, 2 * period)
        place = np.stack([sway(rng, count, period), sway(rng, count, period)])
        place += rng.normal(0, 0 if steady else rng.choice([0, 0.015]), place.shape)

    # Drawn larger and then reduced, to alias no more than a real thumbnail does.
    canvas = size if size[1] > CLIP_HEIGHT / 2 else (2 * size[0], 2 * size[1])
    frames = np.empty((count, size[1], size[0], 3), np.uint8)
    for t in range(count):
        left, top = (1 - zoom[t]) * (place[:, t] + 1) / 2 * (width, height)
        view = np.array([[zoom[t] * width / canvas[0], 0, left], [0, zoom[t] * height / canvas[1], top]])
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if canvas == size else cv2.INTER_LINEAR)
        drawn = cv2.warpAffine(clip[times[t]], view, canvas, flags=flags, borderMode=cv2.BORDER_REFLECT)
        frames[t] = cv2.resize(drawn, size, interpolation=cv2.INTER_AREA)
    return grade(frames[:, :, ::-1].copy() if rng.random() < 0.5 else frames, rng)


def ramp(rng: Generator, count: int, start: float, length: float) -> np.ndarray:
    """From 0 to 1, in one of the shapes that editors use, ready to multiply frames."""
    straight = np.clip((np.arange(count) - start) / length, 0, 1)
    shapes = [straight, straight**2 * (3 - 2 * straight), straight ** log_uniform(rng, 0.45, 2.2)]
    return shapes[rng.integers(3)].astype(np.float32)[:, None, None, None]


def relight(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """True changes of light: a sunset, a cloud, or a shadow that crosses the scene."""
    count, height, width, _ = frames.shape
    if rng.random() < 0.75:
        change = (rng.normal(0, 0.5) + rng.normal(0, 0.08, 3)).astype(np.float32)
        length = rng.uniform(25, 220)
        return frames * np.exp(
            change * (ramp(rng, count, rng.uniform(min(count - length, -length / 3), count / 3), length) - 0.5)
        )
    x, y = unit_grid((width, height))
    across = np.float32(rng.normal()) * (x - 0.5) + np.float32(rng.normal()) * (y - 0.5)
    front = (rng.uniform(0.3, 2) * np.linspace(-1, 1, count)).astype(np.float32)[:, None, None]
    shade = np.clip((across - front) / rng.uniform(0.05, 0.6), 0, 1)
    return frames * (1 - rng.uniform(0.2, 0.6) * shade)[..., None]


def add_passer(frames: np.ndarray, rng: Generator) -> None:
    """A bright or dark object that crosses the picture and swings its histogram."""
    count, height, width, _ = frames.shape
    colour = np.clip(rng.choice([0.05, 0.95]) + rng.normal(0, 0.1, 3), 0, 1).tolist()
    axes = (int(rng.uniform(0.05, 0.3) * width), int(rng.uniform(0.1, 0.6) * height))
    middle, velocity = rng.uniform(0, count), rng.normal(0, (0.05, 0.015))
    for t, frame in enumerate(frames):
        x, y = (0.5 + velocity * (t - middle)) * (width, height)
        cv2.ellipse(frame, (int(x), int(y)), axes, 0, 0, 360, colour, -1)


def add_rush(frames: np.ndarray, other: np.ndarray, rng: Generator) -> None:
    """A blurred layer, too fast to follow: the background of a tracking shot, or traffic before the lens."""
    count, height, width, _ = frames.shape
    size, tile = (width, height), np.hstack([other[0], other[-1, :, ::-1]])
    large = (3 * width, 3 * height)
    layer = cv2.resize(np.vstack([tile, tile[::-1, ::-1]]), large)
    layer = (
        layer
        + (rng.uniform(0.3, 1) - layer) * np.clip(rng.uniform(0, 2) * smooth_noise(rng, large, 6), 0, 1)[..., None]
    )
    sharpness, in_front = log_uniform(rng, 2, 30), rng.random() < 0.5
    outline = smooth_noise(rng, large, 9) - 0.4 if in_front else smooth_noise(rng, size, 4) + rng.uniform(0, 1.5)
    cover = np.clip(sharpness * outline, 0, 1)[..., None].astype(np.float32)
    direction = rng.normal(0, (1, 0.5))
    velocity = log_uniform(rng, 0.02, 0.15) * width * direction / np.linalg.norm(direction)
    smear = 1 + np.abs(velocity * rng.uniform(0, 0.7)).astype(int)
    layer = cv2.blur(np.dstack([layer, cover if in_front else layer[..., :1]]).astype(np.float32), smear.tolist())
    path = np.cumsum(1 + rng.uniform(0, 1) * sway(rng, count, 40))[:, None] * velocity
    for frame, (left, top) in zip(frames, path, strict=True):
        seen = cv2.warpAffine(layer, np.array([[1, 0, left], [0, 1, top]]), size, borderMode=cv2.BORDER_REFLECT)
        frame += (seen[..., 3:] if in_front else cover) * (seen[..., :3] - frame)


def add_transition(frames: np.ndarray, other: np.ndarray, rng: Generator) -> np.ndarray:
    """From `frames` to `other` by a cut, a dissolve, or a dip to black, white or grey."""
    count = len(frames)
    at, length = int(rng.integers(count)), log_uniform(rng, 5, 60)
    transition = rng.choice(["cut", "dissolve", "dip"], p=[0.25, 0.2, 0.55])
    if transition == "dissolve":
        return frames + (other - frames) * ramp(rng, count, at - length / 2, length)
    frames = np.concatenate([frames[:at], other[at:]])
    if transition == "cut":
        return frames
    leaving = ramp(rng, count, at - rng.choice([0, 0, 5]), -length)
    entering = ramp(rng, count, at, length * rng.choice([1, log_uniform(rng, 0.7, 2)]))
    level = float(rng.choice([0, 1, rng.uniform()], p=[0.78, 0.08, 0.14]))
    return level + (frames - level) * (leaving + entering)


def programme(clips: list[np.ndarray], rng: Generator, count: int, size: Size, eventful: float) -> np.ndarray:
    """A shot with a transition at odds of `eventful`, and at lower odds fast motion and changes of light."""
    frames = shot(clips, rng, count, size)
    if rng.random() < eventful**2 / 2:
        add_rush(frames, shot(clips, rng, 2, size), rng)
    if rng.random() < eventful / 1.8:
        frames = relight(frames, rng)
    if rng.random() < eventful / 4:
        add_passer(frames, rng)
    if rng.random() < eventful:
        frames = add_transition(frames, shot(clips, rng, count, size), rng)
    return np.clip(frames, 0, 1)
