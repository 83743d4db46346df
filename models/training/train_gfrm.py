"""Trains GFRM on the squared error of single pictures (Eq. 7)."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from .gfrm import Gfrm
from .loop import optimise
from .streams import Pool, errors, evidence_of, gather, relative

BATCH, STREAMS, RENEWAL = 16, 192, 0.05


def train(clips: list[np.ndarray], rng: Generator, work: Path, minutes: float, device: torch.device) -> None:
    gfrm = Gfrm().to(device)
    pool = Pool(clips, rng, STREAMS, lambda _: None)

    def step() -> tuple[Tensor, dict[str, float]]:
        streams = pool.draw(BATCH, RENEWAL)
        for stream in streams:
            stream.position = int(rng.integers(len(stream)))
        batch = gather(streams, device)
        return relative(errors(gfrm.judge.fit, gfrm.estimate(evidence_of(batch)), batch)[1], streams)

    optimise(gfrm, step, work / "gfrm.pt", minutes, 1.5e-3)
