"""Trains RAFT on flickered pairs: to find their motion, and to align the pictures as they were without flicker."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .core import THUMBNAIL
from .footage import read_clips
from .layers import enlarge, inside, shrink, warp
from .loop import Figures, Job
from .motion import make_pair
from .pool import stacked
from .raft import CELL, Raft

BATCH, PAIRS, MADE_AT_ONCE = 4, 2048, 32
ESTIMATE_WEIGHTS = (0.15, 0.3, 0.5, 1.0)


def train(job: Job) -> None:
    clips, raft = read_clips(job.clips), Raft().to(job.device)
    pool = job.pool(
        lambda rng: stacked([make_pair(clips, rng, THUMBNAIL)._asdict() for _ in range(MADE_AT_ONCE)]), PAIRS
    )

    def step() -> tuple[Tensor, Figures]:
        batch = pool.gather(pool.draw(job.scaled(BATCH)))
        flow = shrink(batch["flow"].permute(0, 3, 1, 2), CELL)
        visible, known = (shrink(batch[name][:, None], CELL) for name in ("visible", "known"))
        flows, confidence = raft.estimates(*batch["luma"].split(1, 1))
        slack = batch["slack"][:, None, None, None]
        errors = [
            (((CELL * found - flow).square().sum(1, keepdim=True) + 1e-4).sqrt() - slack).relu() for found in flows
        ]
        miss = sum(w * (known * (error + 0.5).sqrt()).mean() for w, error in zip(ESTIMATE_WEIGHTS, errors, strict=True))

        source, target = batch["clean"].split(1, 1)
        apart = shrink((source - warp(target, enlarge(CELL * flows[-1], CELL))).abs(), CELL)
        misfit = (known.amax((2, 3), keepdim=True) * inside(flow) * (apart / 0.005).log1p()).mean()
        doubt = F.binary_cross_entropy_with_logits(confidence, visible * torch.exp(-errors[-1].detach().square()))
        figures = {"error": (known * errors[-1]).mean(), "misfit": misfit, "doubt": doubt}
        return 2 * miss + 0.7 * misfit + 0.3 * doubt, figures

    job.optimise(raft, pool, step, 3e-3)
