"""Where the output should lie: the mean of the past input, as a smooth function of the output's colour.

An average kept in each cell gathers every slip of the flow. This one is fitted to the whole picture at each step,
so slips cancel, and it stays true over dozens of pictures.
"""

import torch
from torch import Tensor

from .fit import solve

SPAN = 64
TERMS = 5
LEAD = 3 * TERMS
"""For each channel, the weights of the terms that give the mean input less the output."""

RIDGE = 1e-3
LARGEST = 0.25
"""A flash counts as no more than this. Leaving out what is singular or clipped would bias the mean."""

PULL = 0.25
"""The share of the lead that is taken at each picture. Training sees one picture at a time, and would take none."""

CREDIBLE = 0.4
"""A lead beyond this share of the flicker's spread is no chance error: the light has truly changed."""

SLACK = 0.2
"""The share of that spread by which chance may part GFRM's level from the true one."""


def terms_of(colour: Tensor) -> Tensor:
    """[N, TERMS, CELLS], of about unit spread."""
    luma = colour[:, :1] - 0.45
    return torch.cat([torch.ones_like(luma), 4 * luma, 4 * colour[:, 1:], 8 * luma * luma], 1)


def pull(lead: Tensor, colour: Tensor, summary: Tensor) -> Tensor:
    """[N, 3, CELLS]: how far cells of this `colour` move towards the mean."""
    spread, hold, _ = summary[:, :, None].split(1, 1)
    # Flicker that holds for several pictures leaves fewer draws in any mean.
    gaps, limit = lead.view(-1, 3, TERMS) @ terms_of(colour), CREDIBLE * spread * hold.sqrt() + 1e-4
    excess = (gaps * gaps).sum(1, keepdim=True).mean(2, keepdim=True) / (limit * limit)
    return gaps * (PULL / (1 + excess * excess))


def leash(gaps: Tensor, summary: Tensor) -> Tensor:
    """[N, 3, 1]: what keeps the output near GFRM's, which is `gaps` away. That is less steady, but does not lag."""
    spread, hold, _ = summary[:, :, None].split(1, 1)
    gap, slack = gaps.mean(2, keepdim=True), SLACK * spread * hold + 5e-4
    return 2 * PULL * (gap - torch.maximum(torch.minimum(gap, slack), -slack))


def update(lead: Tensor, rate: Tensor, colour: Tensor, change: Tensor, step: Tensor, trust: Tensor) -> Tensor:
    """The lead after a `change` that made the output `step` along the flow. `rate` is [N, 1, 1]."""
    # Midway, or the noise at one end would read as a loss of contrast in every step.
    terms, weight = terms_of(colour + change - step / 2), trust + 0.01
    weighted = (terms * (weight / weight.sum(2, keepdim=True))).transpose(1, 2)
    solver = solve(terms @ weighted, torch.full_like(terms[:, :, 0], RIDGE))
    moved = ((rate - 1) * step - rate * change.clamp(-LARGEST, LARGEST)) @ weighted @ solver
    return ((1 - rate) * lead.view_as(moved) + moved).flatten(1).clamp(-1, 1)
