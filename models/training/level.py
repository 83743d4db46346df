"""Where the output should lie: a learnt filter over the course that the whole picture's tones have taken.

An average kept in each cell gathers every slip of the flow. In a whole picture the slips mostly cancel, so its course
stays true over dozens of pictures. And a course is only a few numbers, so this part can train on millions of them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .core import REACH
from .layers import Residual, dense, quiet

PAST = 87
SLOTS = PAST + 1 + REACH
LOCAL, WHOLE = 24, 128


def usual_size(series: Tensor, counted: Tensor) -> Tensor:
    return series.abs().sum((1, 2), keepdim=True) / (counted.sum(2, keepdim=True) + 1) + 2e-4


class Level(nn.Module):
    """Weighs the pictures of a course, once for luma and once for chroma. It can only give their weighted mean."""

    def __init__(self) -> None:
        super().__init__()
        self.times = nn.Buffer(torch.arange(-PAST, REACH + 1.0), persistent=False)
        self.near = nn.Buffer(1 / (1 + (self.times / REACH) ** 4), persistent=False)
        self.local = nn.Sequential(
            nn.Conv1d(17, LOCAL, 3, padding=1),
            nn.LeakyReLU(0.1),
            nn.Conv1d(LOCAL, LOCAL, 3, padding=1),
            nn.LeakyReLU(0.1),
        )
        self.narrow = nn.Conv1d(LOCAL, 3, 1)
        self.whole = nn.Sequential(dense(4 * SLOTS + 2 * LOCAL + 5, WHOLE), *(Residual(WHOLE) for _ in range(3)))
        self.parts = [SLOTS, LOCAL, 1, 1]
        self.decide = quiet(WHOLE, 4 * sum(self.parts))

    def look(self, course: Tensor, present: Tensor, brightness: Tensor, doubt: Tensor) -> tuple[Tensor, Tensor]:
        """Features of each picture [N, LOCAL, SLOTS], and of them all [N, WHOLE]."""
        series = torch.cat([course[:, 0, :3], course[:, 1:, 0]], 1)
        paired = present[:, :, 1:] * present[:, :, :-1]
        steps = (series[:, :, 1:] - series[:, :, :-1]) * paired
        bends = (steps[:, :, 1:] - steps[:, :, :-1]) * paired[:, :, 1:] * paired[:, :, :-1]
        scale, near = usual_size(steps, paired), present * self.near
        apart = (series - (series * near).sum(2, keepdim=True) / (near.sum(2, keepdim=True) + 1e-3)) * present / scale
        # Everything is seen relative to the usual step, and again enlarged, since held flicker has steps of nothing.
        steps = F.pad(torch.cat([steps / scale, steps / (0.05 * scale + 3e-4)], 1), (1, 0))
        seen = F.softsign(torch.cat([apart / 2, steps], 1))
        local = self.local(torch.cat([seen, present, 2 * (brightness + series[:, :1]) * present], 1))
        sizes = torch.cat([scale, usual_size(bends, paired), usual_size(apart, present)], 1).log()
        facts = [sizes[:, :2, 0] / 2 + 2, sizes[:, 2], present.mean(2) * 2, doubt]
        summary = [self.narrow(local).flatten(1), seen[:, 0], 3 * local.mean(2), local.amax(2)]
        return local, self.whole(torch.cat([*summary, *facts], 1))

    def forward(self, course: Tensor, present: Tensor, brightness: Tensor, doubt: Tensor) -> Tensor:
        """[N, 3, TERMS]: the change that this picture's tones should get.

        `course` [N, 3, TERMS, SLOTS] has each picture's tones less this one's, where they are `present` [N, 1, SLOTS].
        `brightness` [N, 1, 1] is this one's. `doubt` [N, 1], from about -1 to 1, is how fast the course may stray.
        """
        local, whole = self.look(course, present, brightness, doubt)
        by_place, by_look, by_distance, overall = self.decide(whole).view(len(course), 4, -1).split(self.parts, 2)
        logits, nudges = (by_place + by_look @ local - by_distance * (self.times.abs() / REACH + 1).log()).split(2, 1)
        active, trending = (2 * overall).sigmoid().split(2, 1)
        shares = (2 * logits + 100 * (present - 1)).softmax(2)
        # A mean lags behind a trend. With `trending` at 1 the weights are those of a fitted line.
        lag = (shares * self.times).sum(2, keepdim=True)
        times = self.times - lag
        nudges = nudges - trending * lag * times / ((shares * times * times).sum(2, keepdim=True) + 0.1)
        luma, chroma = (active * shares * (1 + nudges - (shares * nudges).sum(2, keepdim=True)))[..., None].split(1, 1)
        return (course @ torch.cat([luma, chroma, chroma], 1))[..., 0]
