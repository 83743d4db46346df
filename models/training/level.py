"""Where the output should lie: the mean of the past input, as a smooth function of the output's colour.

An average kept in each cell gathers every slip of the flow. This one is fitted to the whole picture at each step,
so slips cancel, and it stays true over dozens of pictures.
"""

import torch
from torch import Tensor

from .fit import solve

SPANS = (10, 24, 64)
"""The lengths of the running means."""

TERMS = 5
LEADS = 3 * len(SPANS) * TERMS
"""For each span and channel, the weights of the terms that give the mean input less the output."""

RIDGE = 1e-3


def terms_of(colour: Tensor) -> Tensor:
    """[N, TERMS, CELLS], of about unit spread."""
    luma = colour[:, :1] - 0.45
    return torch.cat([torch.ones_like(luma), 4 * luma, 4 * colour[:, 1:], 8 * luma * luma], 1)


def evaluate(leads: Tensor, colour: Tensor) -> Tensor:
    """[N, SPANS, 3, CELLS]: `leads` at each cell's `colour`."""
    return (leads.view(len(colour), -1, TERMS) @ terms_of(colour)).unflatten(1, (-1, 3))


def update(leads: Tensor, rates: Tensor, colour: Tensor, change: Tensor, step: Tensor, weights: Tensor) -> Tensor:
    """The leads after a `change` that made the output `step` along the flow. `rates` are [N, SPANS, 1, 1].

    `weights` [N, 2, CELLS] say how far each cell's step can be trusted, and how much of its input was not clipped.
    """
    trust, unclipped = weights.split(1, 1)
    # Midway, or the noise at one end would read as a loss of contrast in every step.
    midway = colour + change - step / 2
    terms, weight = terms_of(midway), trust + 0.01
    weighted = (terms * (weight / weight.sum(2, keepdim=True))).transpose(1, 2)
    projection = weighted @ solve(terms @ weighted, torch.full_like(terms[:, :, 0], RIDGE))
    known = evaluate(leads, midway)
    newest = known - unclipped[:, None] * (change[:, None] + known)
    moved = (rates * newest + (rates - 1) * step[:, None]) @ projection[:, None]
    return ((1 - rates) * leads.view_as(moved) + moved).flatten(1).clamp(-1, 1)
