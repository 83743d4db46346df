"""Following RAFT's links from picture to picture."""

import torch
from torch import Tensor

from .layers import centres, sample, warp
from .raft import LINK_PARTS


def followed(link: Tensor, leaning: Tensor | float = 0) -> Tensor:
    """Whether a cell's history is still its own after this link."""
    _, _, in_view, cues = link.split(LINK_PARTS, 1)
    return in_view * (6 * cues[:, :1] + 4.5 + leaning).sigmoid()


def guessed(link: Tensor, here: Tensor, there: Tensor) -> Tensor:
    """The link between cells' colours, if the motion goes on as in the `link` before. RAFT is still at work on it."""
    flow, _, in_view, cues = link.split(LINK_PARTS, 1)
    return torch.cat([flow, warp(there, flow) - here, in_view, cues], 1)


def chain(links: Tensor) -> Tensor:
    """Each of the forward `links` [N, REACH, 9, H, W], read where this picture's cells have got to by then."""
    grid, pixel = centres(links[:, 0])
    edge = 1 - pixel / 2
    first, *later = links.unbind(1)
    place, met = grid, [first]
    for link in later:
        place = place + met[-1][:, :2] * pixel
        met.append(sample(link, torch.minimum(torch.maximum(place, -edge), edge)))
    return torch.stack(met, 1)
