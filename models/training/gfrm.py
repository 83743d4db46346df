"""The global flicker removal module: refines STE's correction from neighbours that are not aligned."""

import torch
from torch import Tensor, nn

from .core import REACH
from .fit import Fitted
from .judge import Candidates, Clues, Evidence, Judge, Verdict, measure

SPANS = ((1, 1), (2, 2), (3, 4), (5, REACH))
"""Neighbours at these distances are averaged into one candidate, on each side."""


class Gfrm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        offsets = torch.arange(-REACH, REACH + 1)
        groups = [(side * offsets >= near) & (side * offsets <= far) for side in (-1, 1) for near, far in SPANS]
        self.groups = nn.Buffer(torch.stack(groups).float(), persistent=False)
        self.judge = Judge(candidates=1 + len(groups), steps=2 * REACH, spectra=2, maps=3, facts=0)

    def estimate(self, evidence: Evidence) -> tuple[Fitted, Verdict]:
        colours = evidence.neighbours.flatten(3)
        present, singular = evidence.timeline.split(1, 1)
        differences = colours[:, 1:] - colours[:, :-1]
        paired = (present[:, 0, 1:] * present[:, 0, :-1])[:, :, None].expand_as(differences[:, :, 0])
        steps, rest = measure(differences, paired, colours[:, 1:, 0])
        energy = self.judge.spectrum(rest, paired, colours[:, 1:, 0])

        members = self.groups * present * (1 - 0.9 * singular)
        totals = members.sum(2, keepdim=True)
        changes = (colours - colours[:, REACH, None]).flatten(2)
        means = (members / (totals + 1e-6) @ changes).unflatten(2, (3, -1))
        changes = torch.cat([evidence.ste, means], 1)
        offered = torch.cat([present[:, :, REACH], (10 * totals[:, :, 0]).clamp(max=1)], 1)
        usual = (totals[..., None] * means).sum(1) / (totals.sum(1, keepdim=True) + 1)
        candidates = Candidates(changes, offered[:, :, None].expand_as(changes[:, :, 0]), offered, usual)
        spectra = torch.stack([energy.mean(1), energy[:, REACH - 1 : REACH + 1].mean(1)], 1)
        clues = Clues(steps, spectra, usual, [], [])
        verdict = self.judge.weigh(evidence, candidates, clues)
        return self.judge.fitted(evidence, clues, verdict, refined=False), verdict

    def forward(self, *evidence: Tensor) -> Tensor:
        return self.judge.fit.grid(self.estimate(Evidence(*evidence))[0])
