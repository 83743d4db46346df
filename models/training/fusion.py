"""LFRM's fusion network: rebuilds the clipped parts of a picture from the good ones before and after it."""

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
    shrink,
    structure_tensor,
    warp,
)
from .raft import CELL

SIZE = (320, 192)
"""Twice RAFT's thumbnail: moving pixels takes finer flow."""

BLEND_PARTS = [2, 2, 1, 1, 3]
"""The flows to both neighbours, in widths and heights; their weights; and a smooth change of Y, Cb and Cr."""

HIDDEN = 24


def widen(cells: Tensor) -> Tensor:
    """The mean over about twelve cells each way."""
    return enlarge(blur(shrink(cells, 4), 3), 4)


def moments(here: Tensor, there: Tensor, weight: Tensor, cell: int = CELL) -> tuple[Tensor, Tensor]:
    """For `lucas_kanade`, and the mismatch itself."""
    slopes, miss = gradients((here + there) / 2), here - there
    found, error = shrink(torch.cat([structure_tensor(slopes), slopes * miss, miss * miss], 1), cell).split([5, 1], 1)
    return found * weight / (0.25 + error), error.sqrt()


def intermediate_flows(back: Tensor, forth: Tensor, time: Tensor) -> Tensor:
    """Super SloMo's flows from `time` to both pictures, from the flows between those."""
    return torch.cat([time * (time * back - (1 - time) * forth), (1 - time) * ((1 - time) * forth - time * back)], 1)


def shares_in_time(
    visibility: Tensor, time: Tensor, has_before: Tensor | int = 1, has_after: Tensor | int = 1
) -> Tensor:
    """The earlier picture's share of Super SloMo's blend, from the logit of its visibility."""
    visibility = visibility.sigmoid()
    earlier = has_before * (1.01 - time) * (visibility + 1e-3)
    later = has_after * (time + 0.01) * (1.001 - visibility)
    return earlier / (earlier + later + 1e-9)


def in_sides(flows: Tensor) -> Tensor:
    """Turns two flows from pixels into widths and heights."""
    return flows * centres(flows)[1].repeat(1, 2, 1, 1) / (2 * CELL)


def in_view(flows: Tensor) -> Tensor:
    """[N, 2, H, W]: whether each of two flows, in pixels, stays within the picture."""
    return torch.cat([inside(flows[:, :2] / CELL), inside(flows[:, 2:] / CELL)], 1)


def in_both_views(flows: Tensor) -> Tensor:
    first, second = in_view(flows).split(1, 1)
    return first * second


def warped(pictures: Tensor, flows: Tensor, cell: int = CELL) -> tuple[Tensor, Tensor]:
    """The two halves of the channels of `pictures`, each along its flow. `flows` are in pixels, for each `cell`."""
    before, after = pictures.split(int(pictures.shape[1]) // 2, 1)
    to_before, to_after = enlarge(flows, cell).split(2, 1)
    return warp(before, to_before), warp(after, to_after)


def log_size(differences: Tensor) -> Tensor:
    return (differences + 2e-3).log() / 2 + 2


class Alignment(nn.Module):
    """Improves the flows so that the neighbours agree with each other, and with what is left of the picture."""

    def __init__(self) -> None:
        super().__init__()
        self.judge = nn.Sequential(conv(HIDDEN + 18, HIDDEN, 1), conv(HIDDEN, HIDDEN))
        self.head = head(HIDDEN, 6)

    def forward(
        self, hidden: Tensor, flows: Tensor, textures: Tensor, mask: Tensor, time: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`flows` [N, 4, H, W] are in pixels. `textures` has the pictures before, after and now."""
        with torch.no_grad():
            (before, after), now = warped(textures[:, :2], flows), textures[:, 2:]
            apart, mismatch = moments(before, after, in_both_views(flows))
            astray, misfit = moments(now, (before + after) / 2, 1 - mask)
            spreads = torch.cat([lucas_kanade(apart, 0.1), lucas_kanade(blur(apart, 3), 0.03)], 1)
            shifts = torch.cat(
                [lucas_kanade(astray, 0.1), lucas_kanade(blur(astray, 3), 0.03), lucas_kanade(widen(astray), 0.005)], 1
            )
            roughness = blur(flows, 3) - flows
            seen = [
                spreads,
                shifts,
                mismatch,
                misfit,
                F.softsign(torch.cat([apart[:, :2], astray[:, :2], roughness[:, :2]], 1)),
            ]
        hidden = self.judge(torch.cat([hidden, *seen], 1))
        by_spreads, by_shifts, by_neighbours = (self.head(hidden) + 0.3).split([2, 3, 1], 1)
        spread = (spreads.unflatten(1, (2, 2)) * by_spreads[:, :, None]).sum(1)
        shift = (shifts.unflatten(1, (3, 2)) * by_shifts[:, :, None]).sum(1)
        return hidden, flows + by_neighbours * roughness + torch.cat(
            [shift - time * spread, shift + (1 - time) * spread], 1
        )


class Fusion(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.start = conv(10, HIDDEN, 1)
        self.alignments = nn.ModuleList([Alignment(), Alignment()])
        self.fine = conv(HIDDEN + 25, HIDDEN, 1)
        self.coarse = nn.Sequential(conv(HIDDEN, 32, 4, 4), conv(32, 32), conv(32, HIDDEN))
        self.last = nn.Sequential(conv(HIDDEN, HIDDEN), head(HIDDEN, 6))

    def forward(
        self, before: Tensor, current: Tensor, after: Tensor, clipped: Tensor, links: Tensor, timing: Tensor
    ) -> Tensor:
        """`links` are RAFT's from `after` to `before` and back. `timing` is t, and whether each neighbour exists."""
        time, has_before, has_after = timing[:, :, None, None].split(1, 1)
        backward, forward = (enlarge(link, 2) for link in links.unbind(1))
        back, forth = 2 * CELL * backward[:, :2], 2 * CELL * forward[:, :2]
        flows = intermediate_flows(back, forth, time)

        mask = shrink(clipped, CELL)
        lumas = torch.cat([before[:, :1], after[:, :1], current[:, :1]], 1)
        facts = [
            backward[:, 5:7],
            forward[:, 5:7],
            F.softsign((back + forth) / 2),
            mask,
            0 * mask + timing[:, :, None, None],
        ]
        hidden = self.start(torch.cat(facts, 1))
        textures = local_contrast(lumas)
        for align in self.alignments:
            hidden, flows = align(hidden, flows, textures, mask, time)

        with torch.no_grad():
            before, after = warped(torch.cat([before, after], 1), flows)
            lumas = torch.cat([before[:, :1], after[:, :1], current[:, :1]], 1)
            details = lumas - enlarge(shrink(lumas, CELL), CELL)
            contrasts = shrink(torch.cat([details, details - details.roll(1, 1)], 1).abs(), CELL)
            gaps = shrink(torch.cat([before - current, after - current], 1), CELL)
            to_earlier, to_later = gaps.split(3, 1)
            apart = to_earlier - to_later
            speed = F.softsign((flows[:, :2] - flows[:, 2:]).abs() / 8)
            differences = F.softsign(20 * torch.cat([gaps, apart, widen(apart[:, :1]), widen(to_earlier[:, :1])], 1))
            seen = [log_size(contrasts), differences, in_view(flows), speed, mask, 2 * shrink(current, CELL)]
        fine = self.fine(torch.cat([hidden, *seen], 1))
        visibility, alpha, level, *shares = self.last(fine + enlarge(self.coarse(fine), 4)).split(1, 1)

        earlier = shares_in_time(2 * visibility, time, has_before, has_after)
        # Pixels move only in and around the clipped parts.
        alpha = (2 * alpha).sigmoid() * (30 * blur(mask, 5)).clamp(max=1)
        # The next picture has had STE alone, so it may still flicker against the last output.
        level = has_before * (1 - earlier) * level.sigmoid() * widen(apart)
        gap = earlier * to_earlier + (1 - earlier) * to_later + level
        near, middle, wide = (share.sigmoid() for share in shares)
        smooth = near * gap + (1 - near) * (middle * blur(gap, 3) + (1 - middle) * wide * widen(gap))
        return torch.cat(
            [in_sides(flows), alpha * earlier, alpha * (1 - earlier), alpha * level + (1 - alpha) * smooth], 1
        )
