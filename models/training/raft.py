"""A compact RAFT, and the links between neighbouring frames that TCM follows."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .layers import (
    blur,
    centres,
    conv,
    enlarge,
    gradients,
    head,
    inside,
    local_contrast,
    lucas_kanade,
    sample,
    shrink,
    structure_tensor,
    warp,
)

CELL = 4
"""Pixels along the side of a cell, the unit in which flow, links and corrections are given."""

LINK_PARTS = [2, 3, 1, 3]
"""A link's channels: flow in cells; change of Y, Cb and Cr along it; whether it stays in view; cues to trust."""

FEATURES, HIDDEN, FINE_HIDDEN = 32, 32, 16
RADIUS, LEVELS, UPDATES = 2, 2, 2


class Update(nn.Module):
    """RAFT's recurrent unit: looks into the correlation pyramid around the flow so far, and improves it."""

    def __init__(self) -> None:
        super().__init__()
        side = torch.arange(-RADIUS, RADIUS + 1.0)
        self.offsets = nn.Buffer(torch.stack(torch.meshgrid(side, side, indexing="xy"))[None], persistent=False)
        self.motion = conv(LEVELS * len(side) ** 2 + 2, HIDDEN, 1)
        self.gates = nn.Conv2d(2 * HIDDEN, 2 * HIDDEN, 1)
        self.proposal = nn.Conv2d(2 * HIDDEN, HIDDEN, 3, padding=1)
        self.step = head(HIDDEN, 2, 3)

    def forward(self, hidden: Tensor, flow: Tensor, pyramid: list[Tensor]) -> tuple[Tensor, Tensor]:
        batch, _, height, width = flow.shape
        grid, pixel = centres(flow)
        targets = (grid + flow * pixel).permute(0, 2, 3, 1).reshape(-1, 2, 1, 1)
        seen = [
            sample(volume, targets + self.offsets * pixel * 2**level).reshape(batch, height, width, -1)
            for level, volume in enumerate(pyramid)
        ]
        motion = self.motion(torch.cat([torch.cat(seen, 3).permute(0, 3, 1, 2), flow], 1))
        update, reset = self.gates(torch.cat([hidden, motion], 1)).sigmoid().split(HIDDEN, 1)
        hidden = hidden + update * (self.proposal(torch.cat([reset * hidden, motion], 1)).tanh() - hidden)
        return hidden, flow + self.step(hidden)


class Refinement(nn.Module):
    """An update within each cell. Lucas-Kanade steps give the sub-pixel precision; the network weighs them."""

    def __init__(self, cell: int) -> None:
        super().__init__()
        self.cell = cell
        self.judge = nn.Sequential(conv(FINE_HIDDEN + 13, FINE_HIDDEN, 1), conv(FINE_HIDDEN, FINE_HIDDEN))
        self.head = head(FINE_HIDDEN, 6)

    def forward(self, hidden: Tensor, flow: Tensor, here: Tensor, there: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next hidden state, flow (in cells) and confidence logit."""
        with torch.no_grad():
            found = warp(there, enlarge(flow * self.cell, self.cell))
            slopes, miss = gradients((here + found) / 2), here - found
            products = torch.cat([structure_tensor(slopes), slopes * miss, miss * miss, here * here], 1)
            moments, errors = shrink(products, self.cell).split([5, 2], 1)
            moments = moments * inside(flow) / (0.25 + errors[:, :1])
            near, wide = lucas_kanade(moments, 0.1), lucas_kanade(blur(moments, 3), 0.03)
            roughness = (blur(flow, 3) - flow) * self.cell
            evidence = [near, wide, roughness, errors.sqrt(), F.softsign(moments[:, :3]), F.softsign(flow)]
        hidden = self.judge(torch.cat([hidden, *evidence], 1))
        gates, free, confidence = self.head(hidden).split([3, 2, 1], 1)
        by_near, by_wide, by_neighbours = gates.split(1, 1)
        step = by_near * near + (1 + by_wide) * wide + (0.5 + by_neighbours) * roughness + free
        return hidden, flow + step / self.cell, confidence


class Raft(nn.Module):
    """Flow between two pictures whose sides are multiples of 16."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(conv(2, 16, 4, 2), conv(16, FEATURES, 4, 2), conv(FEATURES, FEATURES))
        self.project = nn.Conv2d(FEATURES, FEATURES + HIDDEN, 1)
        self.update = Update()
        self.narrow = conv(HIDDEN, FINE_HIDDEN, 1)
        self.refinements = nn.ModuleList([Refinement(CELL // 2), Refinement(CELL)])

    def estimates(self, source: Tensor, target: Tensor) -> tuple[list[Tensor], Tensor]:
        """Ever better flows in cells from luma `source` to `target`, and the last one's confidence logit."""
        luma = torch.cat([source, target])
        fine, half = local_contrast(luma), local_contrast(shrink(luma, 2))
        features, context = self.project(self.encoder(torch.cat([half, shrink(fine, 2)], 1))).split(FEATURES, 1)
        features = features / ((features * features).sum(1, keepdim=True) + 1e-3).sqrt()
        batch = source.shape[0]
        here, there = features[:batch], features[batch:]
        volume = (3 * here.flatten(2).transpose(1, 2)) @ there.flatten(2)
        pyramid = [volume.reshape(-1, 1, here.shape[2], here.shape[3])]
        pyramid += [shrink(pyramid[0], 2**level) for level in range(1, LEVELS)]

        hidden, flow, flows = context[:batch].tanh(), torch.zeros_like(here[:, :2]), []
        for _ in range(UPDATES):
            hidden, flow = self.update(hidden, flow.detach(), pyramid)
            flows.append(enlarge(2 * flow, 2))
        hidden = enlarge(self.narrow(hidden), 2)
        for refine, pair in zip(self.refinements, (half, fine), strict=True):
            hidden, flow, confidence = refine(hidden, flows[-1], pair[:batch], pair[batch:])
            flows.append(flow)
        return flows, confidence

    def forward(self, previous: Tensor, current: Tensor) -> tuple[Tensor, Tensor]:
        """Links from `current` back to `previous`, and from `previous` on to `current`."""
        flows, confidence = self.estimates(current[:, :1], previous[:, :1])
        backward = link(current, previous, flows[-1], confidence)
        return backward, reverse(backward)


def link(here: Tensor, there: Tensor, flow: Tensor, confidence: Tensor) -> Tensor:
    """How each cell of thumbnail `here` differs from the place in `there` that `flow` points to."""
    motion = enlarge(2 * flow, 2)
    # Each side takes half of the sub-pixel shift. Blurring one alone would read as a loss of contrast.
    half = (motion - motion.round()) / 2
    mine, theirs = warp(shrink(here, 2), -half), warp(shrink(there, 2), motion - half)
    change, clipped = (theirs - mine)[:, :3], (theirs + mine)[:, 3:]
    grain = (change[:, :1] - blur(change[:, :1], 3)).abs()
    change, clipped, grain = shrink(torch.cat([change, clipped, grain], 1), 2).split([3, 1, 1], 1)
    return torch.cat([flow, change, inside(flow), confidence / 3, clipped, (grain + 1e-3).log() / 2 + 2.5], 1)


def reverse(backward: Tensor) -> Tensor:
    """The same link seen from its other end, by fixed-point iteration: cheaper than a second run."""
    flow = -warp(backward[:, :2], -backward[:, :2])
    back, change, in_view, cues = warp(backward, flow).split(LINK_PARTS, 1)
    agreed = torch.exp(-((flow + back) * (flow + back)).sum(1, keepdim=True))
    return torch.cat([-back, -change, in_view * inside(-back) * agreed, cues], 1)
