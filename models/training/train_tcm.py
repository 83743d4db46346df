"""Trains TCM through time, on reconstruction and the mask-weighted warping loss (Eq. 10)."""

from functools import partial

import torch
from torch import Tensor

from .core import REACH
from .fit import COLUMNS, ROWS
from .footage import read_clips
from .gfrm import Gfrm
from .judge import CLIPPING, MASK
from .layers import warp
from .level import Level
from .links import followed
from .loop import Figures, Job
from .pool import Batch
from .raft import Raft
from .streams import LEAST_ERROR, LENGTH, STREAMS, decibels, errors, evidence_of, make_stream, neglect
from .tcm import State, Tcm

LANES = 8
"""Streams that play side by side."""

UNROLLED = 12
"""The pictures of each that one step plays, and through which the gradient runs back."""

WARPING_WEIGHT = 4.0

REPAIRED_WEIGHT = 0.3
"""On the errors in a clipped flash. LFRM mends those, and they would hide the errors in the pictures around it."""


def run_earlier_stages(raft: Raft, gfrm: Gfrm, stream: Batch) -> None:
    """Turns the thumbnails into links to the picture before and after, and adds GFRM's change of each cell."""
    pictures = {name: tensor[0] for name, tensor in stream.items()}
    prior = gfrm.judge.fit.change(gfrm.estimate(evidence_of(pictures))[0], pictures["terms"].flatten(2))
    backward, forward = raft(stream.pop("thumbnail")[0].roll(1, 0), pictures["thumbnail"])
    repaired = stream["timeline"][:, :, 1, REACH] * (stream["guide"][:, :, CLIPPING].mean((2, 3)) > 0.02)
    stream |= {
        "counted": stream["counted"] * (1 - (1 - REPAIRED_WEIGHT) * repaired)[:, :, None, None, None],
        "prior": prior.view_as(stream["wanted"]),
        "backward": backward[None],
        "forward": forward.roll(-1, 0)[None],
    }


def advance(tcm: Tcm, batch: Batch, carried: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """Corrects one picture of each stream. `carried` is TCM's state and the last error.

    Gives the squared errors of reconstruction and of warping and the neglect, as [3, N]; and what is carried on.
    """
    links, continues = batch["links"], batch["timeline"][:, 0, REACH - 1]
    memory, history, last_error = ((part.flatten(1) * continues[:, None]).view_as(part) for part in carried)
    fitted, verdict, state = tcm.estimate(evidence_of(batch), batch["prior"], links, State(memory, history))
    error, squared = errors(tcm.judge.fit, fitted, batch)
    # Warping the error, not the output, leaves the scene's own changes out of the loss.
    error = error + batch["lasting"] * batch["counted"]
    unsteady = (error - warp(last_error, links[:, 0, :2])).square().sum(1)
    weight = followed(links[:, 0])[:, 0] * (1 + batch["guide"][:, MASK])
    losses = [squared, (unsteady * weight).mean((1, 2)) * continues, neglect(verdict, batch)]
    return torch.stack(losses), [part.contiguous() for part in (*state, error)]


def pictures_at(streams: Batch, slots: Tensor, times: Tensor) -> Batch:
    """One picture of each stream, with the `links` that TCM takes."""
    batch = {name: tensor[slots, times].float() for name, tensor in streams.items() if name != "forward"}
    ahead = (times[:, None] + torch.arange(REACH - 1, device=times.device)).clamp(max=streams["forward"].shape[1] - 1)
    batch["links"] = torch.cat([batch["backward"][:, None], streams["forward"][slots[:, None], ahead].float()], 1)
    return batch


def train(job: Job) -> None:
    clips, tcm = read_clips(job.clips), Tcm(job.trained(Level(), "level")).to(job.device)
    earlier_stages = partial(run_earlier_stages, job.trained(Raft(), "raft"), job.trained(Gfrm(), "gfrm"))
    pool = job.pool(lambda rng: make_stream(clips, rng), STREAMS, earlier_stages)
    play, lanes = job.compiled(advance), job.scaled(LANES)

    with job.device:
        slots, times = pool.draw(lanes), torch.arange(lanes) * (LENGTH // UNROLLED) // lanes * UNROLLED
        kept, spent = [*State.empty(lanes), torch.zeros(lanes, 3, ROWS, COLUMNS)], torch.zeros(lanes)

    def step() -> tuple[Tensor, Figures]:
        carried, found = [part.clone().requires_grad_() for part in kept], []
        for t in range(UNROLLED):
            losses, carried = play(tcm, pictures_at(pool.tensors, slots, times + t), carried)
            found.append(losses)
        reconstruction, warping, neglected = torch.stack(found).mean(0)
        error = reconstruction + WARPING_WEIGHT * warping

        with torch.no_grad():
            figures = decibels(reconstruction, pool.tensors["flicker"][slots, 0])
            figures["unsteady"] = decibels(warping, pool.tensors["flicker"][slots, 0])["flickering"]
            for part, value in zip(kept, carried, strict=True):
                part.copy_(value.nan_to_num(0, 0, 0))
            spent.copy_(spent * (times > 0) + error.nan_to_num(0, 0, 0))
            usual = spent / (times // UNROLLED + 1) + LEAST_ERROR
            times.copy_((times + UNROLLED) % LENGTH)
            slots.copy_(slots.where(times > 0, pool.draw(lanes)))
        # Against the stream's error so far, so that a decibel counts the same in all.
        return (error / usual + neglected).mean(), figures

    job.optimise(tcm, pool, step, 2.5e-3)
