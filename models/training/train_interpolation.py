"""Trains the interpolation network to put back pictures that were left out."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from . import core
from .footage import shot
from .fusion import SIZE
from .interpolation import Interpolation
from .layers import shrink
from .loop import optimise, restore
from .raft import CELL, Raft
from .train_fusion import blended

BATCH, KEPT_SAMPLES, RENEWAL = 6, 1200, 1
CROP = (160, 96)
"""Many small steps teach more than a few large ones."""


@torch.no_grad()
def make_sample(clips: list[np.ndarray], rng: Generator, raft: Raft) -> list[Tensor]:
    """The network's inputs, then the true picture."""
    count = int(rng.choice([3, 4, 5], p=[0.65, 0.15, 0.2]))
    frames, at = shot(clips, rng, count, SIZE, steady=True), int(rng.integers(1, count - 1))
    frames = frames[[0, -1, at], :: rng.choice([1, -1])]
    pictures = torch.from_numpy(core.convert(frames, core.BT601))
    small = shrink(pictures[:2], 2).to(next(raft.parameters()).device)
    before, after, truth = pictures[:, :1].clone()
    return [before, after, raft(small, small.flip(0))[0].cpu(), torch.tensor([at / (count - 1)]), truth]


def cropped(sample: list[Tensor], rng: Generator) -> list[Tensor]:
    before, after, links, time, truth = sample
    cell = 2 * CELL
    (width, height), (left, top) = (
        CROP,
        (cell * rng.integers((a - b) // cell + 1) for a, b in zip(SIZE, CROP, strict=True)),
    )
    before, after, truth = (picture[:, top : top + height, left : left + width] for picture in (before, after, truth))
    return [
        before,
        after,
        links[..., top // cell : (top + height) // cell, left // cell : (left + width) // cell],
        time,
        truth,
    ]


def train(clips: list[np.ndarray], rng: Generator, work: Path, minutes: float, device: torch.device) -> None:
    raft, network = Raft().to(device), Interpolation().to(device)
    restore(raft, work / "raft.pt")
    samples = [make_sample(clips, rng, raft) for _ in range(KEPT_SAMPLES // 8)]

    def step() -> tuple[Tensor, dict[str, float]]:
        samples.extend(make_sample(clips, rng, raft) for _ in range(RENEWAL))
        del samples[:-KEPT_SAMPLES]
        chosen = [cropped(samples[i], rng) for i in rng.integers(len(samples), size=BATCH)]
        before, after, links, time, truth = (torch.stack(part).to(device) for part in zip(*chosen, strict=True))
        result = blended(before, before, after, network(before, after, links, time))[:, :1]
        mixed = before.lerp(after, time[:, :, None, None])
        error, plain = ((picture - truth).square().mean((1, 2, 3)) + 5e-5 for picture in (result, mixed))
        figures = {"interpolated": error, "mixed": plain}
        return error.log().mean(), {name: -10 * value.log10().mean().item() for name, value in figures.items()}

    optimise(network, step, work / "interpolation.pt", minutes, 3e-3)
