"""Trains GFRM on the squared error of single pictures (Eq. 7)."""

import torch
from torch import Tensor

from .footage import read_clips
from .gfrm import Gfrm
from .loop import Figures, Job
from .pool import Batch
from .streams import LEAST_ERROR, LENGTH, STREAMS, decibels, errors, evidence_of, make_stream, neglect

BATCH = 16


def drop_thumbnails(streams: Batch) -> None:
    del streams["thumbnail"]


def train(job: Job) -> None:
    clips, gfrm = read_clips(job.clips), Gfrm().to(job.device)
    pool = job.pool(lambda rng: make_stream(clips, rng), STREAMS, drop_thumbnails)

    def step() -> tuple[Tensor, Figures]:
        slots = pool.draw(job.scaled(BATCH))
        batch = pool.gather(slots, torch.randint_like(slots, LENGTH))
        fitted, verdict = gfrm.estimate(evidence_of(batch))
        error = errors(gfrm.judge.fit, fitted, batch)[1]
        # A decibel counts the same in every stream, but an easy picture counts for less than a hard one.
        loss = (error + 0.2 * batch["flicker"].square() + 4 * LEAST_ERROR).log().mean()
        return loss + neglect(verdict, batch).mean(), decibels(error, batch["flicker"])

    job.optimise(gfrm, pool, step, 3e-3)
