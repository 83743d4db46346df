"""Sequences as the core presents them to GFRM and TCM, and the error that both are trained on."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from . import core
from .core import REACH
from .fit import Fit, Fitted
from .judge import Evidence, Verdict
from .layers import shrink
from .pool import Batch
from .raft import CELL
from .scenes import Scene, make_scene

LENGTH = 96
STREAMS = 64

LEAST_ERROR = 1.5e-6
"""A squared error of a third of an 8-bit level, below which nothing is gained."""

PLAIN_FLICKER, NEGLECT_WEIGHT = 0.012, 0.08


def observe(scene: Scene, matrix: tuple[float, float], lookahead: int) -> Batch:
    """One stream, with time as the second axis."""
    tensors = {name: torch.from_numpy(array) for name, array in core.survey(scene.given, matrix, lookahead).items()}
    wanted = torch.from_numpy(core.convert(scene.truth, matrix))[:, :3] - tensors["thumbnail"][:, :3]
    # The core converts pictures, not differences.
    lasting = core.convert(0.5 + scene.lasting[:, 1::2, 1::2], matrix)[:, :3]
    lasting[:, 0] -= 0.5
    places = [(t % CELL, t // CELL % CELL) for t in range(len(wanted))]
    tensors |= {
        "wanted": shrink(wanted, CELL),
        "lasting": shrink(torch.from_numpy(lasting), CELL // 2),
        "probe_wanted": torch.stack([wanted[t, :, y::CELL, x::CELL] for t, (x, y) in enumerate(places)]),
        "probe_place": (torch.tensor(places) + 0.5) / CELL - 0.5,
        # The core pins the correction on overlays, so what the models do there is of no account.
        "counted": (shrink(torch.from_numpy(scene.overlaid)[:, None], CELL) == 0).float(),
        "flicker": wanted.square().mean().sqrt().expand(len(wanted)),
    }
    return {name: tensor[None] for name, tensor in tensors.items()}


def draw_lookahead(rng: Generator) -> int:
    return int(rng.choice([REACH, 0, int(rng.integers(1, REACH)), 24], p=[0.72, 0.16, 0.09, 0.03]))


def make_stream(clips: list[np.ndarray], rng: Generator) -> Batch:
    matrix = core.BT601 if rng.random() < 0.5 else core.BT709
    return observe(make_scene(clips, rng, LENGTH, core.THUMBNAIL), matrix, draw_lookahead(rng))


def evidence_of(batch: Batch) -> Evidence:
    return Evidence(*(batch[name] for name in Evidence._fields))


def errors(fit: Fit, fitted: Fitted, batch: Batch) -> tuple[Tensor, Tensor]:
    """The error of each cell's mean [N, 3, H, W], and the mean squared error [N] of cells and single pixels."""
    found = []
    for terms, wanted, place in (
        (batch["terms"].flatten(2), batch["wanted"], None),
        (batch["probe"].flatten(2), batch["probe_wanted"], batch["probe_place"]),
    ):
        change, luma = fit.change(fitted, terms, place), fit.colour[:1] @ terms
        change = torch.cat([(luma + change[:, :1]).clamp(-0.01, 1.01) - luma, change[:, 1:]], 1)
        found.append((change.view_as(wanted) - wanted) * batch["counted"])
    return found[0], (0.2 * found[0].square() + 0.8 * found[1].square()).sum(1).mean((1, 2))


def neglect(verdict: Verdict, batch: Batch) -> Tensor:
    """[N]: a loss for leaving plain flicker alone. A network that is sure it should gets no gradient from the error."""
    plain = (batch["wanted"].square().sum(1, keepdim=True) * batch["counted"]).flatten(1) > PLAIN_FLICKER**2
    return NEGLECT_WEIGHT * (F.softplus(-verdict.activity) * plain).mean(1)


def decibels(error: Tensor, flicker: Tensor) -> dict[str, Tensor]:
    """The mean PSNR of the streams with flicker, and of those without."""
    ratios = -10 * (error + LEAST_ERROR).log10()
    groups = {"flickering": flicker > 0, "clean": flicker == 0}
    return {name: (ratios * members).sum() / members.sum() for name, members in groups.items()}
