"""Trains RAFT on pairs with known motion."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from .layers import shrink
from .loop import optimise
from .motion import moved_pair
from .raft import CELL, Raft

SIZE, BATCH, KEPT_PAIRS = (96, 64), 16, 4096


def train(clips: list[np.ndarray], rng: Generator, work: Path, minutes: float, device: torch.device) -> None:
    raft = Raft().to(device)
    pairs = [moved_pair(clips, rng, SIZE) for _ in range(KEPT_PAIRS // 8)]

    def step() -> tuple[Tensor, dict[str, float]]:
        # Making a pair costs as much as learning from it, so each is used about four times.
        pairs.extend(moved_pair(clips, rng, SIZE) for _ in range(BATCH // 4))
        del pairs[:-KEPT_PAIRS]
        chosen = [pairs[i] for i in rng.integers(len(pairs), size=BATCH)]
        luma, flow, visible = (torch.from_numpy(np.stack(part)).to(device) for part in zip(*chosen, strict=True))
        flow, visible = shrink(flow.permute(0, 3, 1, 2), CELL), shrink(visible[:, None], CELL)
        # Two unrelated pictures teach the confidence what a cut looks like.
        luma[0, 1], visible[0] = luma[1, 0], 0
        if rng.random() < 0.5:
            luma, flow, visible = luma.mT, flow.mT.flip(1), visible.mT

        flows, confidence = raft.estimates(luma[:, :1], luma[:, 1:])
        errors = [((CELL * found - flow).square().sum(1, keepdim=True) + 1e-4).sqrt() for found in flows]
        weights = (0.15, 0.3, 0.5, 1.0)
        miss = sum(weight * (error[1:] + 0.5).sqrt().mean() for weight, error in zip(weights, errors, strict=True))
        reliable = visible * torch.exp(-errors[-1].detach().square())
        doubt = F.binary_cross_entropy_with_logits(confidence, reliable)
        figures = {f"error{i}": error[1:].mean().item() for i, error in enumerate(errors)}
        return 2 * miss + 0.3 * doubt, {**figures, "doubt": doubt.item()}

    optimise(raft, step, work / "raft.pt", minutes, 4e-3)
