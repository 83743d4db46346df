"""The temporal consistency module: follows the scene along RAFT's links, through the past and the future.

Nothing is carried as a picture, which repeated warping would blur, but as a difference from the current one.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .core import REACH
from .fit import COLUMNS, FIELDS, ROWS, Fitted
from .judge import CONTEXT, FINE, MEASURES, Candidates, Clues, Evidence, Judge, Verdict, for_channels, measure
from .layers import head, quiet, warp
from .level import PAST, Level
from .links import chain, followed, guessed
from .raft import LINK_PARTS
from .tones import TERMS, Tones

SPANS = (4, 48)
"""The lengths of the running averages of the past in each cell."""

PAST_STEPS = 23
CELL_NOTES, SHOT_NOTES = 6, 32
"""What the network writes down for itself, about each cell and about the whole shot."""

MEMORY_PARTS = [3, 3, 3 * len(SPANS), 2, CELL_NOTES]
HISTORY_PARTS = [PAST_STEPS * MEASURES, FIELDS, 3 * TERMS * PAST, PAST, SHOT_NOTES]
"""The past steps, each field's energy in them, past inputs' tones less the last output's, which exist, and notes."""

CELL_CHOICES = [2 * CELL_NOTES, len(SPANS), 1, 2]
"""For each cell: its notes, how fast each average moves, whether they are kept, and how far it is held to the level."""

PAST_CANDIDATES = 5 + len(SPANS)
LEASH, SHORTEST_LEASH = 0.2, 0.003
"""As a share of the flicker's spread, and in luma."""

SOFTEST_PULL = 0.25
"""Under held flicker the level jumps when news arrives, and the output must not."""

LEAST_DOUBT = 0.3
"""However good the flow, the light may be changing. With less, the level is slow to notice a sunset."""

HEAD_START = 3.0
"""The logit with which the last output starts among the candidates."""


class State(NamedTuple):
    """All zeros at the start of a shot."""

    memory: Tensor
    """[N, 20, ROWS, COLUMNS]"""
    history: Tensor
    """[N, 1635]"""

    @staticmethod
    def empty(count: int) -> "State":
        return State(torch.zeros(count, sum(MEMORY_PARTS), ROWS, COLUMNS), torch.zeros(count, sum(HISTORY_PARTS)))


class Steps(NamedTuple):
    """What the links say of the changes from picture to picture."""

    measures: Tensor
    """[N, PAST_STEPS + 1 + REACH, MEASURES]"""
    spectra: Tensor
    """[N, 3, FIELDS]: each field's energy in the past, in the future, and now."""
    trust: Tensor
    """[N, 1, CELLS], in the link back."""
    unexplained: Tensor
    """[N, 1, CELLS]: the part of that link's change of luma that is not global."""


class Memory(NamedTuple):
    """Of each cell, moved along the flow to this picture. Changes are from the last input."""

    last: Tensor
    """The last correction."""
    trend: Tensor
    """The output's usual step."""
    averages: Tensor
    record: Tensor
    """How unsteady the cell has been, and how well followed."""
    notes: Tensor


def hastened(rate: Tensor, haste: Tensor) -> Tensor:
    """The `rate` of a running mean, with this picture counting up to 20 times more or less."""
    weighed = rate * (3 * haste.tanh()).exp()
    return weighed / (1 - rate + weighed)


def inherited(values: Tensor, kept: Tensor, luma: Tensor) -> Tensor:
    """`values` [N, C, CELLS] where they are `kept`. The other cells get what is usual at their luma."""
    weight = kept / (kept.sum(2, keepdim=True) + 0.5)
    centred = luma - (weight * luma).sum(2, keepdim=True)
    unit = centred / ((weight * centred * centred).sum(2, keepdim=True) + 2e-3).sqrt()
    basis = torch.cat([torch.ones_like(unit), unit], 1)
    usual = values @ (weight * basis).transpose(1, 2) @ basis
    return usual + kept * (values - usual)


def leashed(held: Tensor, lacking: Tensor, summary: Tensor) -> Tensor:
    """`held`, raised as the output strays from the level. A fade is too rare to teach the network that."""
    spread, hold, _ = summary[:, :, None].split(1, 1)
    strayed = lacking / (LEASH * spread + SHORTEST_LEASH)
    hardest = SOFTEST_PULL + (1 - SOFTEST_PULL) / hold
    return held + (1 - held) * hardest * (1 - 1 / (1 + (strayed * strayed).mean(2, keepdim=True)))


def rewritten(notes: Tensor, decided: Tensor) -> Tensor:
    """`notes` after a gated update. `decided` has the new values, then the gates."""
    values, gates = decided.split(int(notes.shape[1]), 1)
    return notes + (gates - 1.5).sigmoid() * (values.tanh() - notes)


class Tcm(nn.Module):
    def __init__(self, level: Level) -> None:
        super().__init__()
        # Not as a part of this module, since it has its own training and checkpoint.
        self.level = level.requires_grad_(False).forward
        self.by_cues = nn.Parameter(torch.tensor([[1.0], [-0.1], [-0.3]]))
        self.goodwill = nn.Parameter(torch.tensor(1.0))
        self.so_far = nn.Buffer(torch.ones(REACH, REACH).tril(), persistent=False)
        self.rates = nn.Buffer(1 / torch.tensor(SPANS)[:, None], persistent=False)
        self.judge = Judge(
            candidates=2 + PAST_CANDIDATES + REACH,
            steps=PAST_STEPS + 1 + REACH,
            spectra=3,
            maps=9 + 2 + 3 + CELL_NOTES,
            facts=SHOT_NOTES + 3,
        )
        self.cell_choices, self.shot_choices = head(FINE, sum(CELL_CHOICES)), quiet(CONTEXT, 2 * SHOT_NOTES + 2)
        self.doubt = quiet(SHOT_NOTES, 1)
        with torch.no_grad():
            self.judge.everywhere.bias[2] = HEAD_START / 2

    def trust(self, in_view: Tensor, cues: Tensor) -> Tensor:
        """[N, K, CELLS], from those parts of K links."""
        return in_view[:, :, 0] * (3 * ((cues * self.by_cues).sum(2) + self.goodwill)).sigmoid()

    def read_steps(self, evidence: Evidence, links: Tensor, past_steps: Tensor, past_energy: Tensor) -> Steps:
        _, changes, in_view, cues = links.flatten(3).split(LINK_PARTS, 2)
        trust, lumas = self.trust(in_view, cues), evidence.neighbours[:, REACH : 2 * REACH, 0].flatten(2)
        weights, lumas = trust.detach(), torch.cat([lumas[:, :1], lumas], 1)
        steps, rest = measure(changes, weights, lumas)
        energy = self.judge.spectrum(rest, weights, lumas)
        # The backward link is a step taken the other way.
        arrival = torch.cat([-steps[:, :1, :4], steps[:, :1, 4:]], 2)
        steps = torch.cat([past_steps.view(-1, PAST_STEPS, MEASURES), arrival, steps[:, 1:]], 1)
        spectra = [past_energy + (energy[:, 0] - past_energy) / 16, energy[:, 1:].mean(1), energy[:, :2].mean(1)]
        return Steps(steps.detach(), torch.stack(spectra, 1).detach(), trust[:, :1], rest[:, :1])

    def look_ahead(self, links: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Along forward `links`: the changes to each later picture, the trust in them, and the mean clipping."""
        _, changes, in_view, cues = chain(links).flatten(3).split(LINK_PARTS, 2)
        trust = (self.so_far @ (self.trust(in_view, cues) + 1e-4).log()).exp()
        return (self.so_far @ changes.flatten(2)).view_as(changes), trust, cues[:, :, 1].mean(1, keepdim=True)

    def estimate(self, evidence: Evidence, prior: Tensor, links: Tensor, state: State) -> tuple[Fitted, Verdict, State]:
        """`prior` is GFRM's change of each cell. `links` has the backward link, then REACH - 1 forward ones."""
        present, colour, prior = evidence.timeline[:, 0], evidence.neighbours[:, REACH].flatten(2), prior.flatten(2)
        has_past, has_future = present[:, REACH - 1 : REACH], present[:, REACH + 1 :]
        links = torch.cat([links, guessed(links[:, -1], *evidence.neighbours[:, -2:].unbind(1))[:, None]], 1)
        # Training has links beyond the look-ahead, and the core has them across cuts.
        links = links * torch.cat([has_past, has_future], 1)[:, :, None, None, None]
        back = links[:, 0].flatten(2)
        _, to_input, _, back_cues = back.split(LINK_PARTS, 1)

        past_steps, past_energy, past_tones, known, shot_notes = state.history.split(HISTORY_PARTS, 1)
        memory = Memory(*warp(state.memory, links[:, 0, :2]).flatten(2).split(MEMORY_PARTS, 1))
        steps = self.read_steps(evidence, links, past_steps, past_energy)
        future, future_trust, clipping = self.look_ahead(links[:, 1:])
        future_trust = future_trust * has_future[:, :, None]
        to_output, averages = to_input + memory.last, memory.averages.unflatten(1, (-1, 3)) + to_input[:, None]
        reference = prior + steps.trust * (to_output - prior)

        with torch.no_grad():
            # Midway, or the noise at one end would read as a loss of contrast in every step.
            tones = Tones.of(colour + (prior + reference) / 2, steps.trust * (1 - evidence.pinned))
            past_tones = past_tones.view(-1, 3, TERMS, PAST) + tones.measure(to_output)[..., None]
            future_tones = tones.measure_ahead(future, future_trust, self.so_far @ steps.measures[:, -REACH:, :3])
            known = torch.cat([known, present[:, REACH:]], 1)[:, None]
            course = torch.cat([F.pad(past_tones, (0, 1)), future_tones], 3) * known[:, None]
        doubt = (1.3 * (2 * self.doubt(shot_notes)).tanh()).clamp(min=LEAST_DOUBT)
        aim = self.level(course, known, tones.measure(colour[:, :1])[:, :, :1], doubt)

        recent = [to_output, to_output + memory.trend, to_output + tones.lacking(to_output, aim), memory.last, to_input]
        candidates = Candidates(
            torch.cat([evidence.ste, torch.stack([prior, *recent], 1), averages, future], 1),
            torch.cat([torch.ones_like(prior[:, :2]), steps.trust.expand(-1, PAST_CANDIDATES, -1), future_trust], 1),
            torch.cat([present[:, REACH, None].expand(-1, 2), has_past.expand(-1, PAST_CANDIDATES), has_future], 1),
            reference,
        )
        ahead = (future_trust[:, :, None] * (future - to_output[:, None])).sum(1) / REACH
        changes = torch.cat([to_output, 3 * (averages[:, -1] - to_output), 3 * ahead, memory.record], 1)
        facts = [shot_notes, F.softsign(100 * memory.trend.detach().mean(2))]
        clues = Clues(steps.measures, steps.spectra, changes, [back_cues[:, 1:], clipping, memory.notes], facts)
        verdict = self.judge.weigh(evidence, candidates, clues)

        noted, haste, leaning, held = self.cell_choices(verdict.features).flatten(2).split(CELL_CHOICES, 1)
        noted_of_shot, held_all_over = self.shot_choices(verdict.context).split([2 * SHOT_NOTES, 2], 1)
        lacking = tones.lacking(verdict.wanted, aim)
        held = for_channels((3 * (held + held_all_over[:, :, None]) + 1).sigmoid())
        verdict = verdict._replace(wanted=verdict.wanted + lacking * leashed(held, lacking, evidence.summary))
        fitted = self.judge.fitted(evidence, clues, verdict, refined=True)

        change, kept = self.judge.fit.change(fitted, evidence.terms.flatten(2)), followed(back, 6 * leaning)
        rates = torch.maximum(self.rates, 1 / (evidence.summary[:, 2, None, None] + 1)).clamp(max=0.5)
        gaps = ((1 - hastened(rates, haste))[:, :, None] * averages - change[:, None]).flatten(1, 2)
        record = torch.cat([3 * steps.unexplained.abs(), 0.02 * steps.trust.detach()], 1)
        memory = Memory(
            change,
            kept * (memory.trend + (change - to_output - memory.trend) / 4),
            (change[:, None] + inherited(gaps, kept, colour[:, :1]).view_as(averages)).flatten(1, 2),
            kept * (0.85 * memory.record + 0.15 * record),
            rewritten(memory.notes, 3 * noted),
        )
        with torch.no_grad():
            past_tones = past_tones[..., 1:] - tones.slip(change - to_output)[..., None]
            past_tones = F.pad(past_tones, (0, 1)) - tones.measure(change)[..., None]
        history = [steps.measures[:, 1 : PAST_STEPS + 1], steps.spectra[:, 0], past_tones, known[:, 0, 1 : PAST + 1]]
        history = [*(part.flatten(1) for part in history), rewritten(shot_notes, 3 * noted_of_shot)]
        return fitted, verdict, State(torch.cat(memory, 1).clamp(-1, 1).view_as(state.memory), torch.cat(history, 1))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        *evidence, prior, links, memory, history = inputs
        fitted, _, state = self.estimate(Evidence(*evidence), prior, links, State(memory, history))
        return self.judge.fit.grid(fitted), *state
