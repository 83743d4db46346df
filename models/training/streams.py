"""Sequences as the core presents them to GFRM and TCM, and the error that both are trained on."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from . import core
from .core import REACH
from .fit import Fit, Fitted
from .judge import Evidence
from .layers import shrink
from .raft import CELL
from .scenes import Scene, make_scene

Batch = dict[str, Tensor]

LEAST_ERROR = 2e-6
"""A squared error of a third of an 8-bit level, below which nothing is gained."""


@dataclass
class Stream:
    tensors: Batch
    """By name, with time as the first axis."""
    usual_error: float
    flickers: bool
    position: int = 0
    carried: Batch = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.tensors["terms"])


def observe(scene: Scene, matrix: tuple[float, float], lookahead: int) -> Stream:
    tensors = {name: torch.from_numpy(array) for name, array in core.survey(scene.given, matrix, lookahead).items()}
    given = tensors["thumbnail"][:, :3]
    wanted = torch.from_numpy(core.convert(scene.truth, matrix))[:, :3] - given
    picked = [wanted[t, :, t // CELL % CELL :: CELL, t % CELL :: CELL] for t in range(len(wanted))]
    # The core pins the correction on overlays, so what the models do there is of no account.
    counted = (shrink(torch.from_numpy(scene.overlaid)[:, None], CELL) == 0).float()
    tensors |= {"wanted": shrink(wanted, CELL), "probe_wanted": torch.stack(picked), "counted": counted}
    error = wanted.square().mean().item()
    return Stream(tensors, 0.1 * error, error > 0)


class Pool:
    """Streams to draw from. Making one costs more than playing it, so each is played several times."""

    def __init__(self, clips: list[np.ndarray], rng: Generator, size: int, prepare: Callable[[Batch], None]) -> None:
        self.clips, self.rng, self.size, self.prepare = clips, rng, size, prepare
        self.streams = [self.make() for _ in range(size // 6)]

    def make(self) -> Stream:
        rng = self.rng
        scene = make_scene(self.clips, rng, int(rng.integers(40, 110)), core.THUMBNAIL)
        lookahead = int(rng.choice([REACH, 0, int(rng.integers(1, REACH)), 24], p=[0.68, 0.17, 0.12, 0.03]))
        stream = observe(scene, core.BT601 if rng.random() < 0.5 else core.BT709, lookahead)
        self.prepare(stream.tensors)
        del stream.tensors["thumbnail"]
        stream.tensors = {name: tensor.cpu().half() for name, tensor in stream.tensors.items()}
        return stream

    def draw(self, count: int, renewal: float) -> list[Stream]:
        """Some streams, after replacing the oldest at odds of `renewal`."""
        if self.rng.random() < renewal * (1 if len(self.streams) == self.size else 3):
            self.streams = [*self.streams[1 - self.size :], self.make()]
        return [self.streams[i] for i in self.rng.choice(len(self.streams), count, replace=False)]


def gather(streams: list[Stream], device: torch.device) -> Batch:
    """Each stream's tensors at its position."""
    names = streams[0].tensors
    return {name: torch.stack([s.tensors[name][s.position] for s in streams]).to(device).float() for name in names}


def evidence_of(batch: Batch) -> Evidence:
    return Evidence(*(batch[name] for name in Evidence._fields))


def errors(fit: Fit, fitted: Fitted, batch: Batch) -> tuple[Tensor, Tensor]:
    """The error of each cell's mean [N, 3, H, W], and the mean squared error [N] of cells and single pixels."""
    found = []
    for terms, wanted in (batch["terms"], batch["wanted"]), (batch["probe"], batch["probe_wanted"]):
        change, luma = fit.change(fitted, terms.flatten(2)), fit.colour[:1] @ terms.flatten(2)
        change = torch.cat([(luma + change[:, :1]).clamp(-0.01, 1.01) - luma, change[:, 1:]], 1)
        found.append((change.view_as(wanted) - wanted) * batch["counted"])
    return found[0], (0.3 * found[0].square() + 0.7 * found[1].square()).sum(1).mean((1, 2))


def relative(error: Tensor, streams: list[Stream]) -> tuple[Tensor, dict[str, float]]:
    """Each error against its stream's usual one, so that a decibel counts the same in all; and figures in dB."""
    usual = torch.tensor([stream.usual_error + LEAST_ERROR for stream in streams], device=error.device)
    for stream, value in zip(streams, error.tolist(), strict=True):
        stream.usual_error += 0.02 * (value - stream.usual_error)
    decibels = -10 * usual.log10()
    flickers = torch.tensor([stream.flickers for stream in streams], device=error.device)
    groups = {"flickering": decibels[flickers], "clean": decibels[~flickers]}
    return (error / (8 * usual)).log1p().mean(), {name: dB.mean().item() for name, dB in groups.items() if len(dB)}
