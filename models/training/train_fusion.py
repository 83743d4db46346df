"""Trains the fusion network on spoilt pictures between good ones."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from . import core
from .flicker import exposure, spoil
from .footage import log_uniform, shot, smooth_noise, unit_grid
from .fusion import BLEND_PARTS, SIZE, Fusion
from .layers import enlarge, shrink, warp
from .loop import optimise, restore
from .raft import CELL, Raft

BATCH, KEPT_SAMPLES, RENEWAL = 4, 600, 0.7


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


@torch.no_grad()
def make_sample(clips: list[np.ndarray], rng: Generator, raft: Raft) -> list[Tensor]:
    """The fusion network's inputs, then the true picture."""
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
    pictures = torch.from_numpy(core.convert(np.stack([before, current, after, truth, spoilt]), core.BT601))
    small = shrink(pictures, 2).to(next(raft.parameters()).device)
    links = torch.cat(raft(small[:1], small[2:3])).cpu()
    return [*pictures[:3, :3], pictures[4, 3:], links, torch.tensor(timing).float(), pictures[3, :3]]


def blended(before: Tensor, current: Tensor, after: Tensor, blend: Tensor) -> Tensor:
    """Eq. 9, with a gradient. The core does this at full size."""
    to_before, to_after, earlier, later, change = enlarge(blend, CELL).split(BLEND_PARTS, 1)
    pixels = torch.tensor(SIZE, device=blend.device)[:, None, None]
    return (
        current
        + earlier * (warp(before, to_before * pixels) - current)
        + later * (warp(after, to_after * pixels) - current)
        + change
    )


def train(clips: list[np.ndarray], rng: Generator, work: Path, minutes: float, device: torch.device) -> None:
    raft, fusion = Raft().to(device), Fusion().to(device)
    restore(raft, work / "raft.pt")
    samples = [make_sample(clips, rng, raft) for _ in range(KEPT_SAMPLES // 4)]

    def step() -> tuple[Tensor, dict[str, float]]:
        if rng.random() < RENEWAL:
            samples.append(make_sample(clips, rng, raft))
            del samples[:-KEPT_SAMPLES]
        chosen = [samples[i] for i in rng.integers(len(samples), size=BATCH)]
        before, current, after, *others, truth = (torch.stack(part).to(device) for part in zip(*chosen, strict=True))
        result = blended(before, current, after, fusion(before, current, after, *others))
        error, unrepaired = ((picture - truth).square().sum(1).mean((1, 2)) + 1e-4 for picture in (result, current))
        figures = {"repaired": error, "unrepaired": unrepaired}
        return error.log().mean(), {name: -10 * value.log10().mean().item() for name, value in figures.items()}

    optimise(fusion, step, work / "fusion.pt", minutes, 3e-3)
