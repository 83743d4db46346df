"""The optimisation loop, run against the clock so that one budget suits any machine."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from numpy.random import Generator
from torch import Tensor, nn

from .optimiser import Optimiser
from .pool import Batch, Maker, Pool
from .replay import recorded

Model = TypeVar("Model", bound=nn.Module)
Result = TypeVar("Result")
Figures = dict[str, Tensor]
Step = Callable[[], tuple[Tensor, Figures]]
"""Draws a batch; gives its loss and some figures to print. It is `recorded`."""

REPORT_SECONDS = 30
GPU_FACTOR = 16
"""Batches and pools are so many times larger on a GPU."""


def restore(model: nn.Module, checkpoint: Path) -> None:
    if not checkpoint.exists():
        raise SystemExit(f"{checkpoint}: no such checkpoint; train that stage first")
    model.load_state_dict(torch.load(checkpoint, map_location="cpu"))


@dataclass
class Job:
    """The training of one model."""

    name: str
    clips: Path
    work: Path
    rng: Generator
    device: torch.device
    deadline: float
    """In seconds of `time.monotonic`."""

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def scaled(self, count: int) -> int:
        return count * GPU_FACTOR if self.on_gpu else count

    def compiled(self, function: Callable[..., Result]) -> Callable[..., Result]:
        return torch.compile(function, dynamic=False) if self.on_gpu else function

    def trained(self, model: Model, name: str) -> Model:
        restore(model, self.work / f"{name}.pt")
        return model.to(self.device).eval()

    def pool(self, make: Maker, size: int, prepare: Callable[[Batch], None] | None = None) -> Pool:
        return Pool(make, self.rng, self.scaled(size), self.device, prepare)

    def optimise(self, model: nn.Module, pool: Pool, step: Step, rate: float) -> None:
        """Trains until the deadline, going on from the checkpoint if there is one, and saves at every report."""
        checkpoint = self.work / f"{self.name}.pt"
        if checkpoint.exists():
            restore(model, checkpoint)
        optimiser = Optimiser(model, self.device)

        def descend() -> Figures:
            loss, figures = step()
            optimiser.descend(loss)
            return {name: value.detach() for name, value in figures.items()}

        update = recorded(descend, self.device)
        start = reported = time.monotonic()
        steps, progress, seen = 0, 0.0, []
        with closing(pool):
            while progress < 1:
                optimiser.rate.fill_(rate * min((steps + 1) / 100, 1, (1 - progress) / 0.7 + 0.01))
                figures = update()
                seen.append(torch.stack(list(figures.values())).cpu())
                pool.renew()
                steps, now = steps + 1, time.monotonic()
                progress = min((now - start) / max(self.deadline - start, 1e-3), 1)
                if now - reported > REPORT_SECONDS or progress >= 1:
                    means = zip(figures, torch.stack(seen).nanmean(0).tolist(), strict=True)
                    report = ", ".join(f"{name} {mean:.3f}" for name, mean in means)
                    print(f"{self.name} {progress:4.0%}, step {steps}, sample {pool.taken}: {report}", flush=True)
                    weights = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
                    torch.save(weights, checkpoint.with_suffix(".part"))
                    checkpoint.with_suffix(".part").replace(checkpoint)
                    reported, seen = now, []
