"""The flicker generator: a shape in space or colour, driven by a rhythm in time, at some strength."""

from collections.abc import Callable
from copy import deepcopy

import cv2
import numpy as np
from numpy.random import Generator

from .core import REACH
from .footage import Size, log_uniform, smooth_noise, unit_grid

Shape = Callable[[np.ndarray, Generator, float], np.ndarray]
"""Takes frames [T, H, W, 3] and a strength, roughly the spread of the relative change."""


def size_of(frames: np.ndarray) -> Size:
    return frames.shape[2], frames.shape[1]


def wave(phase: np.ndarray, rng: Generator) -> np.ndarray:
    """A lamp's output over `phase` cycles, with zero mean and about unit spread."""
    form = rng.random()
    if form < 0.65:
        return 1.41 * np.sin(2 * np.pi * phase)
    if form < 0.8:
        return (np.abs(np.sin(np.pi * phase)) - 0.637) / 0.308
    return 1.15 * np.tanh(2.5 * np.sin(2 * np.pi * phase))


def rhythm(rng: Generator, count: int, signals: int, periodic: float = 0.12, lasting: bool = False) -> np.ndarray:
    """[count, signals] of about unit spread: periodic at the given odds, else white, held or wandering.

    `lasting` gives only the part that no filter can tell from the scene: the mean of all that it has seen by then.
    """
    noise = rng.standard_normal((count + 20, signals))
    kind = rng.choice(["white", "held", "wandering", "spiky"], p=[0.38, 0.39, 0.19, 0.04])
    if rng.random() < periodic:
        kind = "periodic"
        phase = np.arange(count + 20) / log_uniform(rng, 2, 15) + rng.uniform()
        noise = wave(phase, rng)[:, None] * rng.choice([-1, 1], signals) + rng.choice([0, 0.3]) * noise
    elif kind == "held":
        hold = round(log_uniform(rng, 1.8, 14))
        changes = np.arange(len(noise)) % hold == rng.integers(hold)
        if rng.random() < 0.35:
            changes = rng.random(len(noise)) < 1 / hold
        noise = noise[np.cumsum(changes) % len(noise)]
    elif kind == "wandering":
        memory = rng.uniform(0.3, 0.85) ** np.arange(rng.choice([3, 20]))
        noise = np.apply_along_axis(np.convolve, 0, noise, memory / np.linalg.norm(memory))
    elif kind == "spiky":
        noise *= np.where(rng.random((len(noise), 1)) < 0.15, 2.0, rng.uniform(0, 0.4))
    noise = noise[20 : 20 + count]
    if lasting:
        seen = np.minimum(np.arange(count) + REACH, count - 1)
        noise = noise.cumsum(0)[seen] / (seen[:, None] + 1) * (kind not in ("periodic", "spiky"))
    return noise.astype(np.float32)


def per_frame(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), 1, 1, -1)


def light_colour(rng: Generator) -> np.ndarray:
    return (1 + rng.normal(0, rng.choice([0, 0.25]), 3)).astype(np.float32)


def pool_of_light(rng: Generator, size: Size) -> np.ndarray:
    """Where a lamp shines, from 0 to 1: a soft spot, or one side of an edge."""
    x, y = unit_grid(size)
    x, y = x - rng.uniform(0.1, 0.9), y - rng.uniform(0.1, 0.9)
    if rng.random() < 0.7:
        radius = rng.uniform(0.12, 0.45)
        return np.exp(-(x * x * log_uniform(rng, 0.6, 1.6) + y * y) / (2 * radius**2))[..., None]
    angle = rng.choice([rng.uniform(0, 2 * np.pi), rng.integers(4) * np.pi / 2])
    across = float(np.cos(angle)) * x + float(np.sin(angle)) * y
    return np.clip(0.5 + across / log_uniform(rng, 0.01, 0.6), 0, 1)[..., None]


def exposure(frames: np.ndarray, rng: Generator, strength: float, lasting: bool = False) -> np.ndarray:
    """Gain, with some share of gamma, black level and tint."""
    shares = rng.uniform(0, [1.1, 0.35, 0.4]) * (rng.random(3) < 0.8) * (rng.random() < 0.75)
    drive = strength * rhythm(rng, len(frames), 6, lasting=lasting)
    gamma, offset, tint = (float(s) * d for s, d in zip(shares, np.split(drive[:, 1:], [1, 2], 1), strict=True))
    bent = np.maximum(frames, 0) ** per_frame(np.exp(gamma)) if shares[0] else frames
    return bent * per_frame(np.exp(drive[:, :1] + tint)) + per_frame(offset)


def white_balance(frames: np.ndarray, rng: Generator, strength: float, lasting: bool = False) -> np.ndarray:
    """Channel gains, channel mixing or a cast."""
    drive = 0.7 * strength * rhythm(rng, len(frames), 9, lasting=lasting)
    kind = rng.random()
    if kind < 0.65:
        return frames * per_frame(np.exp(drive[:, :3]))
    if kind < 0.8:
        return frames + per_frame(0.4 * (drive[:, :3] - drive[:, :3].mean(1, keepdims=True)))
    mixing = np.eye(3) + 0.6 * drive.reshape(-1, 3, 3)
    return np.stack([cv2.transform(frame, matrix) for frame, matrix in zip(frames, mixing, strict=True)])


def tone_curve(frames: np.ndarray, rng: Generator, strength: float, lasting: bool = False) -> np.ndarray:
    """Per-frame enhancement: shadows, mid-tones, highlights and saturation move on their own."""
    lift, contrast, saturation = np.split(per_frame(strength * rhythm(rng, len(frames), 3, lasting=lasting)), 3, -1)
    grey = (frames @ np.full(3, 1 / 3, np.float32))[..., None]
    return frames + grey * (1 - grey) * (1.5 * lift + 4 * contrast * (grey - 0.5)) + (frames - grey) * saturation


def patches(frames: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Uneven exposure or density, as on old film."""
    cells, channels = rng.choice([2, 3, 3, 4, 5, 7]), rng.choice([1, 3], p=[0.75, 0.25])
    drive = strength * rhythm(rng, len(frames), cells * cells * channels).reshape(-1, cells, cells, channels)
    fields = np.stack([cv2.resize(grid, size_of(frames), interpolation=cv2.INTER_CUBIC) for grid in drive])
    fields = fields.reshape(*frames.shape[:3], -1)
    return frames * np.exp(fields) if rng.random() < 0.85 else frames + 0.4 * fields


def bands(frames: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """A lamp seen through a rolling shutter, level or upright."""
    x, y = unit_grid(size_of(frames))
    across = (y if rng.random() < 0.7 else x) * rng.uniform(0.6, 8)
    advance = np.full(len(frames), log_uniform(rng, 0.05, 0.5) * rng.choice([-1, 1]))
    if rng.random() < 0.12:
        advance = rng.uniform(size=len(frames))
    swing = strength * wave(np.cumsum(advance)[:, None, None] + across, rng).astype(np.float32)[..., None]
    if rng.random() < 0.2:
        swing = swing * pool_of_light(rng, size_of(frames))
    return frames * (1 + swing * light_colour(rng))


def lamp(frames: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """One unsteady lamp among steady ones. Its light adds in linear light or on coded values."""
    drive = per_frame(1.8 * strength * rhythm(rng, len(frames), 1, periodic=0.65))
    change = drive * (pool_of_light(rng, size_of(frames)) * light_colour(rng))
    return frames * (1 + change if rng.random() < 0.7 else np.sqrt(np.maximum(1 + 1.6 * change, 0.05)))


def objects(frames: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
    """Per-frame colourisation: things of one colour in one region change together."""
    count = 4
    drive = 0.5 * strength * rhythm(rng, len(frames), 3 * count).reshape(-1, count, 3)
    if rng.random() < 0.7:
        drive -= (drive @ np.array([0.3, 0.59, 0.11], np.float32))[..., None]
    members = []
    for _ in range(count):
        colour = frames[tuple(rng.integers(frames.shape[:3]))]
        likeness = np.exp(np.square(frames - colour) @ np.full(3, -1 / log_uniform(rng, 0.02, 0.2), np.float32))
        members.append(likeness * np.clip(0.7 + smooth_noise(rng, size_of(frames), 4), 0, 1))
    return frames + np.stack(members, -1) @ drive[:, None]


def spoil(frame: np.ndarray, rng: Generator) -> np.ndarray:
    """One frame blown out or crushed, evenly or around a spot."""
    even = min(rng.uniform(0, 1.3), 1)
    light = even + (1 - even) * pool_of_light(rng, (frame.shape[1], frame.shape[0]))
    if rng.random() < 0.7:
        gain = rng.choice([0, rng.uniform(0.3, 3.5)], p=[0.12, 0.88])
        return frame * (1 + float(gain) * light * light_colour(rng)) + rng.uniform(0 if gain else 0.12, 0.3) * light
    return frame * (1 - rng.uniform(0.3, 0.85) * light) - rng.uniform(0, 0.25) * light


def flashes(frames: np.ndarray, rng: Generator, _strength: float) -> np.ndarray:
    """Runs of one to three spoilt frames."""
    frames, t = frames.copy(), int(rng.integers(12))
    while t < len(frames):
        for _ in range(rng.choice([1, 2, 3], p=[0.75, 0.18, 0.07])):
            if t < len(frames):
                frames[t] = spoil(frames[t], rng)
            t += 1
        t += int(rng.integers(3, 20))
    return frames


ODDS: dict[Shape, float] = {
    exposure: 0.33,
    white_balance: 0.08,
    tone_curve: 0.04,
    patches: 0.13,
    bands: 0.18,
    lamp: 0.09,
    objects: 0.09,
    flashes: 0.06,
}


def add_flicker(frames: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """One or two kinds of flicker, from a single level to blown out, clipped as a camera would; and the best answer.

    That answer keeps the lasting part of flicker that covers the whole picture. Aiming at it teaches the same as
    aiming at `frames`, without the noise of asking for what cannot be known.
    """
    strength, best = rng.uniform(0.08, 0.2) if rng.random() < 0.55 else log_uniform(rng, 0.007, 0.12), frames
    for _ in range(rng.choice([1, 2], p=[0.8, 0.2])):
        shape = list(ODDS)[rng.choice(len(ODDS), p=list(ODDS.values()))]
        for whole in exposure, white_balance, tone_curve:
            best = whole(best, deepcopy(rng), strength, lasting=True) if whole is shape else best
        frames = shape(frames, rng, strength)
        strength *= rng.uniform(0.2, 0.8)
    return np.clip(frames, 0, 1, dtype=np.float32), np.clip(best, 0, 1, dtype=np.float32)
