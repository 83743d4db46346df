"""The optimisation loop, run against the clock so that one budget suits any machine."""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

Step = Callable[[], tuple[Tensor, dict[str, float]]]
"""Draws a batch; gives its loss and some figures to print."""

REPORT_SECONDS = 60


def restore(model: nn.Module, checkpoint: Path) -> None:
    if not checkpoint.exists():
        raise SystemExit(f"{checkpoint}: no such checkpoint; train that stage first")
    model.load_state_dict(torch.load(checkpoint, map_location="cpu"))


def optimise(model: nn.Module, step: Step, checkpoint: Path, minutes: float, rate: float) -> None:
    """Trains for `minutes`, going on from `checkpoint` if it exists, and saves there every minute."""
    if checkpoint.exists():
        restore(model, checkpoint)
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    figures: dict[str, list[float]] = defaultdict(list)
    start = reported = time.monotonic()
    steps, progress = 0, 0.0
    while progress < 1:
        optimiser.param_groups[0]["lr"] = rate * min((steps + 1) / 100, 1, (1 - progress) / 0.7 + 0.01)
        loss, measured = step()
        optimiser.zero_grad()
        loss.backward()
        if nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
            optimiser.step()
        for name, value in measured.items():
            figures[name].append(value)
        steps, now = steps + 1, time.monotonic()
        progress = (now - start) / (60 * minutes)
        if now - reported > REPORT_SECONDS or progress >= 1:
            means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in sorted(figures.items()))
            print(f"{checkpoint.stem} {progress:4.0%}, step {steps}: {means}", flush=True)
            torch.save(model.state_dict(), checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            figures.clear()
            reported = now
