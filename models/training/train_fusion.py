"""Trains the fusion network on spoilt pictures between good ones."""

from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from . import core
from .flicker import exposure, spoil
from .footage import log_uniform, read_clips, shot, smooth_noise, unit_grid
from .fusion import BLEND_PARTS, SIZE, Fusion
from .layers import centres, enlarge, sample_sharply, shrink
from .loop import Figures, Job
from .pool import Batch, stacked
from .raft import Raft

BATCH, SAMPLES, MADE_AT_ONCE = 2, 256, 16


def retoned(spoilt: np.ndarray, truth: np.ndarray, rng: Generator) -> np.ndarray:
    """`spoilt` about as good as the earlier stages leave it: right in tone, give or take, but still clipped."""
    x, y = (axis - 0.5 for axis in np.broadcast_arrays(*unit_grid(SIZE)))
    places = [x, y, x * x, y * y, x * y] if rng.random() < 0.8 else []
    channels = []
    for given, wanted in zip(spoilt.transpose(2, 0, 1), truth.transpose(2, 0, 1), strict=True):
        design = np.stack([np.ones_like(given), given, given * given, *(given * place for place in places)], -1)
        few = design[::6, ::6].reshape(-1, design.shape[2])
        gram = few.T @ few + 0.1 * np.eye(few.shape[1], dtype=np.float32)
        channels.append(design @ np.linalg.solve(gram, few.T @ wanted[::6, ::6].ravel()))
    error = log_uniform(rng, 0.005, 0.15) * (smooth_noise(rng, SIZE, 3)[..., None] + rng.normal(0, 0.3, 3))
    return np.clip(np.stack(channels, -1) * (1 + error), 0, 1)


def make_sample(clips: list[np.ndarray], rng: Generator) -> dict[str, np.ndarray]:
    count = int(rng.choice([3, 4, 5], p=[0.75, 0.17, 0.08]))
    frames, at = shot(clips, rng, count, SIZE), int(rng.integers(1, count - 1))
    before, truth, after = frames[0], frames[at], frames[-1]
    if rng.random() < 0.25:
        after = np.clip(exposure(after[None], rng, log_uniform(rng, 0.01, 0.08))[0], 0, 1)
    spoilt = np.clip(spoil(truth, rng) if rng.random() < 0.85 else truth * rng.uniform(1.2, 1.6), 0, 1)
    current, timing = retoned(spoilt, truth, rng), [at / (count - 1), 1, 1]
    if (side := rng.random()) < 0.12:
        after, timing = current, [1, 1, 0]
    elif side < 0.15:
        before, timing = current, [0, 0, 1]
    pictures = core.convert(np.stack([before, current, after, truth, spoilt]), core.BT601)
    return {"pictures": pictures[:4], "clipped": pictures[4, 3:], "timing": np.array(timing, np.float32)}


def add_links(raft: Raft, samples: Batch) -> None:
    samples["links"] = torch.stack(raft(*(shrink(samples["pictures"][:, side], 2) for side in (0, 2))), 1)


def blended(before: Tensor, current: Tensor, after: Tensor, blend: Tensor) -> Tensor:
    """Eq. 9 on luma, or on all three channels, with a gradient. The core does this at full size."""
    used = [*BLEND_PARTS[:-1], current.shape[1]]
    maps = enlarge(blend[:, : sum(used)], current.shape[2] // blend.shape[2])
    (to_before, to_after, earlier, later, change), grid = maps.split(used, 1), centres(current)[0]
    return (
        current
        + earlier * (sample_sharply(before, grid + 2 * to_before) - current)
        + later * (sample_sharply(after, grid + 2 * to_after) - current)
        + change
    )


def train(job: Job) -> None:
    clips, fusion = read_clips(job.clips), Fusion().to(job.device)
    pool = job.pool(
        lambda rng: stacked([make_sample(clips, rng) for _ in range(MADE_AT_ONCE)]),
        SAMPLES,
        partial(add_links, job.trained(Raft(), "raft")),
    )

    def step() -> tuple[Tensor, Figures]:
        batch = pool.gather(pool.draw(job.scaled(BATCH)))
        before, current, after, truth = batch["pictures"][:, :, :3].unbind(1)
        blend = fusion(before, current, after, batch["clipped"], batch["links"], batch["timing"])
        repaired, unrepaired = (
            -10 * ((picture - truth).square().sum(1).mean((1, 2)) + 1e-4).log10().mean()
            for picture in (blended(before, current, after, blend), current)
        )
        return -repaired, {"repaired": repaired, "unrepaired": unrepaired}

    job.optimise(fusion, pool, step, 2e-3)
