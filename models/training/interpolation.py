"""The network of `superslomo`: refines the flows from a time between two pictures, and says which one sees what."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .fusion import in_both_views, in_sides, in_view, intermediate_flows, log_size, moments, shares_in_time, warped
from .layers import blur, conv, enlarge, head, local_contrast, lucas_kanade, shrink, warp
from .raft import CELL

HIDDEN = 32
SCALES = (2, 1, 1)
"""How many times smaller than the pictures each alignment sees them."""


class Context(nn.Module):
    """Mixes what is seen in each cell with its surroundings."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.fine = conv(inputs, HIDDEN, 1)
        self.middle = conv(HIDDEN, 32, 2, 2)
        self.coarse = nn.Sequential(conv(32, 32, 2, 2), conv(32, 32), conv(32, 32))
        self.up = conv(32, HIDDEN)
        self.head = head(HIDDEN, outputs, 3)

    def forward(self, seen: list[Tensor]) -> tuple[Tensor, Tensor]:
        fine = self.fine(torch.cat(seen, 1))
        middle = self.middle(fine)
        hidden = fine + enlarge(self.up(middle + enlarge(self.coarse(middle), 2)), 2)
        return hidden, self.head(hidden)


class Choice(nn.Module):
    """Super SloMo's flows hold only where motion is even. Elsewhere either picture's own may be right, or none."""

    def __init__(self) -> None:
        super().__init__()
        self.context = Context(4 * 5 + 6, 4)

    def forward(self, lumas: Tensor, links: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            backward, forward = (enlarge(torch.cat([link[:, :2], link[:, 6:7]], 1), 2) for link in links.unbind(1))
            back, forth = 2 * CELL * backward[:, :2], 2 * CELL * forward[:, :2]
            even = intermediate_flows(back, forth, time)
            forth = warp(forth, -time * warp(forth, even[:, :2] / CELL) / CELL)
            back = warp(back, (time - 1) * warp(back, even[:, 2:] / CELL) / CELL)
            offers = [even, intermediate_flows(-forth, forth, time), intermediate_flows(back, -back, time), 0 * even]
            seen = [backward[:, 2:], forward[:, 2:], F.softsign((back + forth) / 4), 0 * even[:, :1] + time]
            small = shrink(lumas, 2)
            for flows in offers:
                before, after = warped(small, flows / 2, CELL // 2)
                miss = shrink((before - after).abs(), CELL // 2)
                apart = F.softsign((flows - even).abs().sum(1, keepdim=True) / 4)
                seen += [log_size(miss), log_size(blur(miss, 3)), apart, in_view(flows)]
            seen.append(log_size(shrink((small[:, :1] - blur(small[:, :1], 3)).abs(), CELL // 2)))
        hidden, logits = self.context(seen)
        return hidden, (torch.stack(offers, 1) * (3 * logits).softmax(1)[:, :, None]).sum(1)


class Alignment(nn.Module):
    """Lucas-Kanade steps that make the two pictures agree, weighed by the network."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.judge = nn.Sequential(conv(HIDDEN + 10, HIDDEN, 1), conv(HIDDEN, HIDDEN))
        self.head = head(HIDDEN, 5)

    def forward(self, hidden: Tensor, flows: Tensor, textures: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """`textures` are `scale` times smaller than the pictures."""
        cell = CELL // self.scale
        with torch.no_grad():
            before, after = warped(textures, flows / self.scale, cell)
            apart, mismatch = moments(before, after, in_both_views(flows), cell)
            near, wide = lucas_kanade(apart, 0.1), lucas_kanade(blur(apart, 3), 0.03)
            motion = flows[:, 2:] - flows[:, :2]
            roughness = blur(motion, 3) - motion
            seen = [near, wide, mismatch, F.softsign(torch.cat([apart[:, :3], roughness], 1))]
        hidden = self.judge(torch.cat([hidden, *seen], 1))
        by_near, by_wide, by_neighbours, free = self.head(hidden).split([1, 1, 1, 2], 1)
        step = self.scale * (by_near * near + (0.7 + by_wide) * wide + free) + (0.3 + by_neighbours) * roughness
        return hidden, flows + intermediate_flows(-step, step, time)


class Interpolation(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.choice = Choice()
        self.alignments = nn.ModuleList([Alignment(scale) for scale in SCALES])
        self.last = Context(HIDDEN + 11, 5)

    def forward(self, before: Tensor, after: Tensor, links: Tensor, time: Tensor) -> Tensor:
        """From two lumas, RAFT's links from `after` to `before` and back, and a time from 0 to 1."""
        lumas, time = torch.cat([before, after], 1), time[:, :, None, None]
        hidden, flows = self.choice(lumas, links, time)
        textures = {1: local_contrast(lumas), 2: local_contrast(shrink(lumas, 2))}
        for align, scale in zip(self.alignments, SCALES, strict=True):
            hidden, flows = align(hidden, flows, textures[scale], time)

        with torch.no_grad():
            before, after = warped(lumas, flows)
            misses = shrink(torch.cat([before - after, lumas[:, :1] - lumas[:, 1:]], 1).abs(), CELL)
            motion = flows[:, 2:] - flows[:, :2]
            shape = F.softsign(torch.cat([motion / 8, (blur(motion, 5) - motion) / 2], 1))
            levels = shrink(torch.cat([before, after], 1), CELL)
            seen = [log_size(misses), in_view(flows), shape, 2 * levels, 0 * levels[:, :1] + time]
        visibility, correction = self.last([hidden, *seen])[1].split([1, 4], 1)
        earlier = shares_in_time(2 * visibility, time)
        flows = flows + 8 * time * (1 - time) * correction
        return torch.cat([in_sides(flows), earlier, 1 - earlier, 0 * flows[:, :3]], 1)
