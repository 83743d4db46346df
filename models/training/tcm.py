"""The temporal consistency module: follows the scene along RAFT's links, through the past and the future.

Nothing is carried as a picture, which repeated warping would blur, but as a difference from the current one.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from . import level
from .core import REACH
from .fit import COLUMNS, FIELDS, ROWS, Fitted
from .judge import MEASURES, Candidates, Evidence, Judge, measure
from .layers import centres, sample, warp
from .raft import LINK_PARTS

SPANS = (4, 48)
"""The lengths of the running averages of the past in each cell."""

PAST_STEPS = 23
MEMORY_PARTS = [3, 3, 3 * len(SPANS), 2]
"""The last correction, the output's trend, the averages, and how unsteady and how well followed each cell is."""

HISTORY_PARTS = [PAST_STEPS * MEASURES, FIELDS, level.LEAD]
"""The past steps, the running energy of each field in them, and the level's lead."""

PAST_CANDIDATES = 4 + len(SPANS)


class State(NamedTuple):
    """All zeros at the start of a shot."""

    memory: Tensor
    """[N, 14, ROWS, COLUMNS]"""
    history: Tensor
    """[N, 226]"""

    @staticmethod
    def empty(count: int) -> "State":
        return State(torch.zeros(count, sum(MEMORY_PARTS), ROWS, COLUMNS), torch.zeros(count, sum(HISTORY_PARTS)))


def followed(link: Tensor) -> Tensor:
    """Whether a cell's history is still its own after this link."""
    _, _, in_view, cues = link.split(LINK_PARTS, 1)
    return in_view * (6 * cues[:, :1] + 4.5).sigmoid()


def inherited(values: Tensor, kept: Tensor, luma: Tensor) -> Tensor:
    """`values` [N, C, CELLS] where they are `kept`. The other cells get what is usual at their luma."""
    weight = kept / (kept.sum(2, keepdim=True) + 0.5)
    centred = luma - (weight * luma).sum(2, keepdim=True)
    unit = centred / ((weight * centred * centred).sum(2, keepdim=True) + 2e-3).sqrt()
    basis = torch.cat([torch.ones_like(unit), unit], 1)
    usual = values @ (weight * basis).transpose(1, 2) @ basis
    return usual + kept * (values - usual)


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


class Tcm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.by_cues = nn.Parameter(torch.tensor([[1.0], [-0.1], [-0.3]]))
        self.goodwill = nn.Parameter(torch.tensor(1.0))
        self.so_far = nn.Buffer(torch.ones(REACH, REACH).tril(), persistent=False)
        self.rates = nn.Buffer(1 / torch.tensor([*SPANS, level.SPAN])[:, None, None], persistent=False)
        self.judge = Judge(
            candidates=2 + PAST_CANDIDATES + REACH, steps=PAST_STEPS + 1 + REACH, maps=11, spectra=3, refines=True
        )

    def trust(self, in_view: Tensor, cues: Tensor) -> Tensor:
        """[N, K, CELLS], from those parts of K links."""
        return in_view[:, :, 0] * (3 * ((cues * self.by_cues).sum(2) + self.goodwill)).sigmoid()

    def estimate(self, evidence: Evidence, prior: Tensor, links: Tensor, state: State) -> tuple[Fitted, State]:
        """`prior` is GFRM's change of each cell. `links` has the backward link, then REACH forward ones."""
        count = len(links)
        present, singular = evidence.timeline[:, 0], evidence.timeline[:, 1, REACH, None, None, None]
        linked = torch.cat([present[:, REACH - 1 : REACH], present[:, REACH + 1 :]], 1)
        # Training has links beyond the look-ahead, and the core has them across cuts.
        links = links * linked[:, :, None, None, None]
        _, changes, in_view, cues = links.flatten(3).split(LINK_PARTS, 2)
        weights = (self.trust(in_view, cues) * linked[:, :, None]).detach()

        lumas = evidence.neighbours[:, REACH : 2 * REACH, 0].flatten(2)
        lumas = torch.cat([lumas[:, :1], lumas], 1)
        steps, rest = measure(changes, weights, lumas)
        energy = self.judge.spectrum(rest, weights, lumas)
        past_steps, past_energy, lead = state.history.split(HISTORY_PARTS, 1)
        # The backward link is a step taken the other way.
        arrival = torch.cat([-steps[:, :1, :4], steps[:, :1, 4:]], 2)
        steps = torch.cat([past_steps.view(count, PAST_STEPS, MEASURES), arrival, steps[:, 1:]], 1)
        past_energy = past_energy + (energy[:, 0] - past_energy) / 16
        spectra = torch.stack([past_energy, energy[:, 1:].mean(1), energy[:, :2].mean(1)], 1)

        last, trend, averages, record = warp(state.memory, links[:, 0, :2]).flatten(2).split(MEMORY_PARTS, 1)
        to_input = changes[:, 0]
        to_output = to_input + last
        averages = averages.unflatten(1, (-1, 3)) + to_input[:, None]
        colour = evidence.neighbours[:, REACH].flatten(2)
        leashed = to_output + level.leash(prior.flatten(2) - to_output, evidence.summary)
        settled = leashed + level.pull(lead, colour + prior.flatten(2), evidence.summary)
        past = torch.cat([torch.stack([last, to_input, settled, leashed + trend], 1), averages], 1)
        past_trust = self.trust(in_view[:, :1], cues[:, :1]) * linked[:, :1, None]
        _, changes, in_view, cues = chain(links[:, 1:]).flatten(3).split(LINK_PARTS, 2)
        future, behind = (self.so_far @ changes.flatten(2)).view_as(changes), PAST_CANDIDATES
        future_trust = (self.so_far @ (self.trust(in_view, cues) + 1e-4).log()).exp() * linked[:, 1:, None]
        candidates = Candidates(
            torch.cat([evidence.ste, prior.flatten(2)[:, None], past, future], 1),
            torch.cat([torch.ones_like(last[:, :2]), past_trust.expand(-1, behind, -1), future_trust], 1),
            torch.cat([present[:, REACH, None].expand(-1, 2), linked[:, :1].expand(-1, behind), linked[:, 1:]], 1),
        )
        ahead = (future * linked[:, 1:, None, None]).sum(1) / REACH
        maps = torch.cat([to_output, averages[:, -1] - to_output, ahead - to_output, record], 1)
        fitted = self.judge(evidence, candidates, steps, maps, spectra)

        with torch.no_grad():
            change = self.judge.fit.change(fitted, evidence.terms.flatten(2))
            kept = followed(links[:, 0]).flatten(2) * linked[:, :1, None]
            rates = torch.maximum(self.rates, 1 / (evidence.summary[:, 2, None, None, None] + 1))
            cell_rates, level_rate = rates.split([len(SPANS), 1], 1)
            gaps = ((1 - cell_rates.clamp(max=0.25) * (1 - singular)) * averages - change[:, None]).flatten(1, 2)
            averages = change[:, None] + inherited(gaps, kept, lumas[:, :1]).view_as(averages)
            # In a shot's first picture there is nothing to step from.
            step = (change - to_output) * linked[:, :1, None]
            lead = level.update(lead, level_rate[:, 0], colour, change, step, past_trust)
            trend = kept * (trend + (change - to_output - trend) / 4)
            record = kept * (0.85 * record + 0.15 * torch.cat([3 * rest[:, :1].abs(), 0.02 * weights[:, :1]], 1))
            memory = torch.cat([change, trend, averages.flatten(1, 2), record], 1).clamp(-1, 1)
            history = torch.cat([steps[:, 1 : PAST_STEPS + 1].flatten(1), past_energy, lead], 1)
        return fitted, State(memory.view(count, -1, ROWS, COLUMNS), history)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        *evidence, prior, links, memory, history = inputs
        fitted, state = self.estimate(Evidence(*evidence), prior, links, State(memory, history))
        return self.judge.fit.grid(fitted), *state
