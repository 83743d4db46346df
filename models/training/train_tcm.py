"""Trains TCM on its own past output, with reconstruction and the mask-weighted warping loss (Eq. 10)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from .core import REACH
from .gfrm import Gfrm
from .judge import MASK
from .layers import warp
from .loop import optimise, restore
from .raft import Raft
from .streams import Batch, Pool, Stream, errors, evidence_of, gather, relative
from .tcm import State, Tcm, followed

BATCH, STREAMS, RENEWAL = 16, 192, 0.035
OPENINGS, OPENING_LENGTH = 3, 4
"""So many of a batch replay only their first pictures, which are the hardest and set the level for the rest."""

WARPING_WEIGHT = 2.0


@torch.no_grad()
def run_earlier_stages(raft: Raft, gfrm: Gfrm, tensors: Batch) -> None:
    """Adds GFRM's change of each cell, and the links from each picture to the one before and the one after."""
    fit = gfrm.judge.fit
    priors, links = [], []
    for times in torch.arange(len(tensors["terms"])).split(8):
        batch = {name: tensor[times].to(fit.colour.device) for name, tensor in tensors.items()}
        priors.append(fit.change(gfrm.estimate(evidence_of(batch)), batch["terms"].flatten(2)).view_as(batch["wanted"]))
        links.append(raft(tensors["thumbnail"][(times - 1).clamp(0)].to(fit.colour.device), batch["thumbnail"]))
    backward, forward = (torch.cat(parts) for parts in zip(*links, strict=True))
    tensors |= {"prior": torch.cat(priors), "backward": backward, "forward": forward.roll(-1, 0)}


def advance(tcm: Tcm, streams: list[Stream], device: torch.device) -> tuple[Tensor, Tensor]:
    """Corrects the next picture of each stream. Gives the squared errors [N] of reconstruction and of warping."""
    batch = gather(streams, device)
    for stream, continues in zip(streams, batch["timeline"][:, 0, REACH - 1], strict=True):
        if not continues:
            stream.carried = {name: zeros[0] for name, zeros in State.empty(1)._asdict().items()}
            stream.carried["error"] = torch.zeros(batch["wanted"].shape[1:])
    carried = {name: torch.stack([s.carried[name].to(device) for s in streams]) for name in streams[0].carried}
    ahead = [s.tensors["forward"][(s.position + torch.arange(REACH)).clamp(max=len(s) - 1)] for s in streams]
    links = torch.cat([batch["backward"][:, None], torch.stack(ahead).to(device).float()], 1)

    fitted, state = tcm.estimate(
        evidence_of(batch), batch["prior"], links, State(carried["memory"], carried["history"])
    )
    error, squared = errors(tcm.judge.fit, fitted, batch)
    # Warping the error, not the output, leaves the scene's own changes out of the loss.
    unsteady = (error - warp(carried["error"], links[:, 0, :2])).square().sum(1)
    weight = (
        followed(links[:, 0])[:, 0] * (1 + batch["guide"][:, MASK]) * batch["timeline"][:, 0, REACH - 1, None, None]
    )
    for i, stream in enumerate(streams):
        stream.carried = {
            "memory": state.memory[i].clone(),
            "history": state.history[i],
            "error": error[i].detach().clone(),
        }
        stream.position = (stream.position + 1) % len(stream)
    return squared, (unsteady * weight).mean((1, 2))


def train(clips: list[np.ndarray], rng: Generator, work: Path, minutes: float, device: torch.device) -> None:
    raft, gfrm, tcm = Raft().to(device).eval(), Gfrm().to(device).eval(), Tcm().to(device)
    restore(raft, work / "raft.pt")
    restore(gfrm, work / "gfrm.pt")
    pool = Pool(clips, rng, STREAMS, lambda tensors: run_earlier_stages(raft, gfrm, tensors))

    openings: list[Stream] = []

    def step() -> tuple[Tensor, dict[str, float]]:
        streams = pool.draw(BATCH, RENEWAL)
        if not openings or openings[0].position == OPENING_LENGTH:
            openings[:] = [replace(stream, position=0, carried={}) for stream in streams[:OPENINGS]]
        streams[:OPENINGS] = openings
        reconstruction, warping = advance(tcm, streams, device)
        return relative(reconstruction + WARPING_WEIGHT * warping, streams)

    optimise(tcm, step, work / "tcm.pt", minutes, 1.5e-3)
