"""Trains the interpolation network to put back pictures that were left out."""

from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from .footage import log_uniform, luma_of, read_clips, shot, smooth_noise, unit_grid
from .fusion import SIZE
from .interpolation import Interpolation
from .layers import shrink
from .loop import Figures, Job
from .pool import Batch, stacked
from .raft import Raft
from .train_fusion import blended

BATCH, SAMPLES, MADE_AT_ONCE = 2, 512, 16
SCALE = 2
"""The pictures are so much larger than the network sees them, to teach it fractions of a pixel."""

CLIP_HEIGHT = 480


def add_mover(lumas: np.ndarray, times: list[float], rng: Generator) -> None:
    """A piece of the first picture that moves on its own, since the clips have few small things that do."""
    _, height, width = lumas.shape
    size = (int(log_uniform(rng, 16, 200)), int(log_uniform(rng, 30, 200)))
    left, top = rng.integers(width - size[0]), rng.integers(height - size[1])
    piece = lumas[0, top : top + size[1], left : left + size[0]] * rng.uniform(0.3, 1) + rng.uniform(-0.1, 0.2)
    x, y = unit_grid(size)
    outline = 0.36 - np.hypot(x - 0.5, y - 0.5) + 0.06 * smooth_noise(rng, size, 5)
    cover = np.clip(outline * min(size) * rng.uniform(0.2, 0.8), 0, 1)
    layer = np.dstack([piece.clip(0, 1) * cover, cover]).astype(np.float32)
    start, motion = rng.uniform(-0.1, 0.9, 2) * (width, height), rng.normal(0, (1, 0.4)) * log_uniform(rng, 2, 25)
    for luma, time in zip(lumas, times, strict=True):
        seen = cv2.warpAffine(layer, np.c_[np.eye(2), start + time * motion], (width, height))
        luma += seen[..., 0] - seen[..., 1] * luma


def make_sample(clips: list[np.ndarray], rng: Generator) -> dict[str, np.ndarray]:
    """The `lumas` before, after and between, and the last one's `time`."""
    count = int(rng.choice([3, 4, 5], p=[0.7, 0.1, 0.2]))
    frames, at = shot(clips, rng, count, (SCALE * SIZE[0], SCALE * SIZE[1]), steady=True), rng.integers(1, count - 1)
    lumas = np.stack([luma_of(frames[t]) for t in (0, -1, at)])[:, :: rng.choice([1, -1])].copy()
    time = float(at / (count - 1))
    for _ in range(rng.integers(1, 7) if rng.random() < 0.35 else 0):
        add_mover(lumas, [0, 1, time], rng)
    return {"lumas": lumas, "time": np.array([time], np.float32)}


def add_links(raft: Raft, samples: Batch) -> None:
    before, after = shrink(samples["lumas"][:, :2], 2 * SCALE).unsqueeze(2).expand(-1, -1, 4, -1, -1).unbind(1)
    # Of the links, the network reads only the flow and its confidence, which come from luma alone.
    samples["links"] = torch.stack([raft(before, after)[0], raft(after, before)[0]], 1)


def squared_errors(network: Interpolation, batch: Batch) -> tuple[Tensor, Tensor]:
    """[N]: of the network's picture, and of a plain mix."""
    (before, after, truth), time = batch["lumas"].split(1, 1), batch["time"]
    blend = network(shrink(before, SCALE), shrink(after, SCALE), batch["links"], time)
    result, mixed = blended(before, before, after, blend), before.lerp(after, time[:, :, None, None])
    return (result - truth).square().mean((1, 2, 3)), (mixed - truth).square().mean((1, 2, 3))


def train(job: Job) -> None:
    clips, network = read_clips(job.clips, CLIP_HEIGHT), Interpolation().to(job.device)
    pool = job.pool(
        lambda rng: stacked([make_sample(clips, rng) for _ in range(MADE_AT_ONCE)]),
        SAMPLES,
        partial(add_links, job.trained(Raft(), "raft")),
    )
    measure = job.compiled(squared_errors)

    def step() -> tuple[Tensor, Figures]:
        found = measure(network, pool.gather(pool.draw(job.scaled(BATCH))))
        interpolated, mixed = (-10 * (error + 3e-5).log10().mean() for error in found)
        return -interpolated, {"interpolated": interpolated, "mixed": mixed}

    job.optimise(network, pool, step, 3e-3)
