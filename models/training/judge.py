"""The network in GFRM and TCM. It never draws a picture: it weighs measured changes, and they are fitted."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .core import REACH
from .fit import CELLS, COLUMNS, FIELDS, ROWS, TONES, Fit, Fitted
from .layers import Residual, conv, dense, enlarge, head, quiet

MEASURES = 7
"""Of a change: its mean Y, Cb and Cr, its slope with luma, what those leave, its trust, and the mean luma."""

MASK, CLIPPING = 4, 5
"""The guide's channels that hold the exposure mask and the clipping."""

GUIDES, CONTEXT = 8, 192
FINE, MIDDLE, COARSE = 48, 32, 64
"""The U-Net's channels at each of its sizes."""

NUDGE = 0.1
QUICK_BFLOAT16 = torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported()


class Evidence(NamedTuple):
    """What the core says of the picture that is leaving. The model card describes each tensor."""

    terms: Tensor
    guide: Tensor
    timeline: Tensor
    summary: Tensor
    neighbours: Tensor

    @property
    def ste(self) -> Tensor:
        """[N, 1, 3, CELLS]: STE's change."""
        return self.guide[:, None, :3].flatten(3)

    @property
    def pinned(self) -> Tensor:
        """[N, 1, CELLS]: how surely a cell has part of a bar or a caption."""
        return torch.maximum(*self.guide[:, -2:].flatten(2).split(1, 1))


class Candidates(NamedTuple):
    """Changes that would each make this picture agree with something else."""

    changes: Tensor
    """[N, K, 3, CELLS]"""
    trust: Tensor
    """[N, K, CELLS]"""
    present: Tensor
    """[N, K]"""
    reference: Tensor
    """[N, 3, CELLS]: a fair guess. The candidates differ from it by what is news, since this picture cancels out."""


class Clues(NamedTuple):
    """What else the network is shown."""

    steps: Tensor
    """[N, S, MEASURES], up to REACH pictures ahead."""
    spectra: Tensor
    """[N, E, FIELDS]: the energy of each field in some of them."""
    changes: Tensor
    """[N, M, CELLS], which are seen relative to the usual step."""
    maps: list[Tensor]
    """Each [N, C, CELLS], of about unit size."""
    facts: list[Tensor]
    """Each [N, F], of about unit size."""


class Verdict(NamedTuple):
    wanted: Tensor
    """[N, 3, CELLS]: the change of each cell."""
    weights: Tensor
    """[N, 2, CELLS]: how far each cell counts in the fit, and in its refinement."""
    gates: Tensor
    """[N, 2, CELLS]: the logits of how much of the refinement luma and chroma get."""
    tints: Tensor
    """[N, TONES + FIELDS]: the logits of how much of each change of chroma is made."""
    features: Tensor
    """[N, FINE, ROWS, COLUMNS]"""
    context: Tensor
    """[N, CONTEXT]"""
    activity: Tensor
    """[N, CELLS]: the logit of not leaving a cell alone."""


def measure(changes: Tensor, trust: Tensor, luma: Tensor) -> tuple[Tensor, Tensor]:
    """MEASURES [N, K, 7] of `changes` [N, K, 3, CELLS], and the luma [N, K, CELLS] that no global change explains."""
    total = trust.sum(2, keepdim=True)
    weight = trust / (total + 1e-2)
    means = (changes * weight[:, :, None]).sum(3)
    brightness = (weight * luma).sum(2, keepdim=True)
    centred, change = luma - brightness, changes[:, :, 0] - means[:, :, :1]
    weighted = weight * centred
    spread = ((weighted * centred).sum(2, keepdim=True) + 1e-4).sqrt()
    slope = (weighted * change).sum(2, keepdim=True) / spread
    rest = change - slope / spread * centred
    unexplained = (weight * rest.abs()).sum(2, keepdim=True)
    return torch.cat([means, slope, unexplained, total / CELLS, brightness], 2), rest


def for_channels(luma_and_chroma: Tensor) -> Tensor:
    return torch.cat([luma_and_chroma, luma_and_chroma[:, 1:]], 1)


class Rhythm(nn.Module):
    """Reads the steps from picture to picture, which is where flicker differs from a fade."""

    def __init__(self, steps: int, facts: int) -> None:
        super().__init__()
        # Sums the steps between each picture and the one that is leaving, which has REACH after it.
        order, now = torch.arange(steps), steps - REACH
        after, before = (order <= order[:, None]) & (order >= now), (order >= order[:, None]) & (order < now)
        self.from_now = nn.Buffer(after.float() - before.float(), persistent=False)
        self.local = nn.Sequential(
            nn.Conv1d(16, 32, 3, padding=1), nn.LeakyReLU(0.1), nn.Conv1d(32, 32, 5, padding=2), nn.LeakyReLU(0.1)
        )
        self.narrow = nn.Conv1d(32, 6, 1)
        self.whole = nn.Sequential(dense(6 * steps + 64 + facts, CONTEXT), dense(CONTEXT, CONTEXT), Residual(CONTEXT))

    def forward(self, steps: Tensor, scale: Tensor, facts: Tensor) -> Tensor:
        sizes, rest = steps.split([5, 2], 2)
        relative = [sizes / scale, self.from_now @ sizes[:, :, :4] / (2 * scale), sizes / (0.05 * scale + 0.002)]
        local = self.local(torch.cat([F.softsign(torch.cat(relative, 2)), 2 * rest - 1], 2).transpose(1, 2))
        return self.whole(torch.cat([self.narrow(local).flatten(1), local.mean(2), local.amax(2), facts], 1))


class UNet(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.fine = conv(inputs, FINE, 1)
        self.middle = nn.Sequential(conv(FINE, MIDDLE, 2, 2), conv(MIDDLE, MIDDLE))
        self.coarse = conv(MIDDLE, COARSE, 2, 2)
        self.told = quiet(CONTEXT, COARSE + 2 * FINE)
        self.bottom = conv(COARSE, COARSE)
        self.pooled = nn.Sequential(dense(CONTEXT + COARSE, CONTEXT), nn.Linear(CONTEXT, CONTEXT))
        self.thought = Residual(CONTEXT)
        self.narrow = conv(COARSE, MIDDLE, 1)
        self.up = conv(MIDDLE, FINE)
        self.last = conv(FINE, FINE, 1)

    def forward(self, maps: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Features of each cell, and `context` with what the whole picture adds to it."""
        for_coarse, gain, offset = self.told(context)[:, :, None, None].split([COARSE, FINE, FINE], 1)
        fine = self.fine(maps.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        bottom = self.bottom(self.coarse(middle) + for_coarse)
        up = self.up(middle + enlarge(self.narrow(bottom), 2)) + offset
        context = self.thought(context + self.pooled(torch.cat([context, bottom.mean((2, 3))], 1)))
        return self.last(fine * (1 + gain) + enlarge(up, 2)).float(), context.float()


class Ridges(nn.Module):
    """How far each part of the fit is held back. A field is let go where the steps show it flickering."""

    def __init__(self, spectra: int) -> None:
        super().__init__()
        self.tones = quiet(CONTEXT, TONES)
        self.usual = nn.Buffer(torch.tensor([-11.0, -8, -8, -7] + [-6.0] * (TONES - 4)), persistent=False)
        self.own = nn.Parameter(0.1 * torch.randn(FIELDS, 16))
        self.told = nn.Linear(CONTEXT, 16)
        self.seen = nn.Linear(2 * spectra, 16)
        self.fields = nn.Sequential(nn.LeakyReLU(0.1), dense(16, 16), quiet(16, 1))

    def forward(self, spectra: Tensor, context: Tensor, power: Tensor) -> Tensor:
        """From each field's energy [N, S, FIELDS] in several measurements, and the mean squared luma."""
        levels = (spectra + 1e-9).log().transpose(1, 2) / 3 + 4
        seen = self.seen(torch.cat([levels, levels - levels.mean(1, keepdim=True)], 2))
        fields = 3 * self.fields(seen + self.own + self.told(context)[:, None])[:, :, 0]
        tones = self.usual + 4 * self.tones(context).tanh()
        return torch.cat([tones.exp(), (power + 1e-3) * (7 * (fields / 3).tanh() - 1).exp()], 1)


class Judge(nn.Module):
    def __init__(self, candidates: int, steps: int, spectra: int, maps: int, facts: int) -> None:
        """`maps` counts the clues' changes too."""
        super().__init__()
        self.rhythm = Rhythm(steps, 2 * (2 * REACH + 1) + 5 + 11 * candidates + facts)
        self.unet = UNet(2 * candidates + GUIDES + 3 + maps)
        self.parts = [candidates, candidates, 1, 2, 2]
        self.local = head(FINE, sum(self.parts))
        self.everywhere = quiet(CONTEXT, sum(self.parts) + TONES + FIELDS)
        self.ridges = Ridges(spectra + 1)
        self.fit = Fit()

    def spectrum(self, rest: Tensor, trust: Tensor, luma: Tensor) -> Tensor:
        """[N, K, FIELDS]: the energy of each field in changes of luma [N, K, CELLS]."""
        weighted = trust * luma
        amplitudes = (rest * weighted) @ self.fit.fields.T / ((weighted * luma).sum(2, keepdim=True) + 0.1)
        return amplitudes * amplitudes

    def look(self, evidence: Evidence, candidates: Candidates, clues: Clues) -> tuple[Tensor, Tensor, Tensor]:
        """The U-Net's features and context, and the shot's usual step."""
        colour = evidence.neighbours[:, REACH].flatten(2)
        # The gradient reaches the past through what is mixed and what is noted, not through what is seen.
        luma, steps, (changes, trust, present, reference) = colour[:, :1], clues.steps, (c.detach() for c in candidates)
        # Everything is seen relative to the shot's usual step, so that faint flicker looks like strong.
        scale = (steps[:, :, :5].abs().sum((1, 2), keepdim=True) + 1e-3) / (
            steps[:, :, 5:6].sum(1, keepdim=True) + 1
        ) + 1e-3
        news = (changes - reference[:, None]) * present[:, :, None, None]
        measures, rest = measure(news, trust, luma)
        sizes = measures[:, :, :5] / scale
        spread, hold, age = evidence.summary.split(1, 1)
        facts = [
            evidence.timeline.flatten(1),
            torch.cat([scale[:, 0], spread + 5e-4], 1).log() / 2 + 2,
            torch.cat([hold, age + 1], 1).log() / 2,
            luma.mean(2),
            torch.cat([F.softsign(torch.cat([1.5 * sizes, 12 * sizes], 2)), measures[:, :, 5:6]], 2).flatten(1),
            *clues.facts,
        ]
        context = self.rhythm(steps, scale, torch.cat(facts, 1))

        guide = evidence.guide.flatten(2)
        signed = torch.cat([3 * rest, clues.changes.detach(), guide[:, :3]], 1) / (scale + 0.003)
        seen = torch.cat([F.softsign(signed), trust, guide[:, 3:], 3 * colour, *clues.maps], 1)
        with torch.autocast(seen.device.type, torch.bfloat16, enabled=self.training and QUICK_BFLOAT16):
            features, context = self.unet(seen.view(len(seen), -1, ROWS, COLUMNS), context)
        return features, context, scale

    def weigh(self, evidence: Evidence, candidates: Candidates, clues: Clues) -> Verdict:
        luma = evidence.neighbours[:, REACH, :1].flatten(2)
        changes, trust, present, _ = candidates
        features, context, scale = self.look(evidence, candidates, clues)
        everywhere, tints = self.everywhere(context).split([sum(self.parts), TONES + FIELDS], 1)
        decided = self.local(features).flatten(2) + 2 * everywhere[:, :, None]
        logits, nudges, free, weight, gates = decided.split(self.parts, 1)

        # The last share, with a logit of 0, is for leaving the picture alone.
        logits = logits + 100 * (present[:, :, None] - 1)
        shares = F.pad(logits, (0, 0, 0, 1)).softmax(1)
        trusted, alone = shares[:, :-1] * trust, shares[:, -1:]
        coverage = trusted.sum(1, keepdim=True) + alone + 1e-4
        # A share near zero has no gradient, so a nudge either way is what lets a candidate count for a little.
        active = 1 - alone / coverage
        nudges = NUDGE * active * F.softsign(nudges) * trust
        mixed = trusted * ((1 - nudges.sum(1, keepdim=True)) / coverage) + nudges
        wanted = (mixed[:, :, None] * changes).sum(1)
        # No mean of clipped pictures is right, so the network may add a little of its own.
        wanted = torch.cat([wanted[:, :1] + 0.5 * active * scale * luma * F.softsign(free), wanted[:, 1:]], 1)
        weights, activity = weight.sigmoid() * coverage * coverage, logits.logsumexp(1)
        return Verdict(wanted, weights, gates, tints, features, context, activity)

    def fitted(self, evidence: Evidence, clues: Clues, verdict: Verdict, refined: bool) -> Fitted:
        terms, luma = evidence.terms.flatten(2), evidence.neighbours[:, REACH, :1].flatten(2)
        wanted, (weight, fine_weight) = verdict.wanted, verdict.weights.split(1, 1)
        own = self.spectrum(measure(wanted[:, None].detach(), weight.detach(), luma)[1], weight.detach(), luma)
        ridges = self.ridges(torch.cat([clues.spectra, own], 1), verdict.context, (luma * luma).mean(2))
        fitted = self.fit(terms, wanted, weight, ridges, (1.1 * (2 * verdict.tints + 1.5).sigmoid()).clamp(max=1))
        if not refined:
            return fitted
        return self.fit.refine(fitted, terms, wanted, fine_weight, for_channels((verdict.gates - 2).sigmoid()))
