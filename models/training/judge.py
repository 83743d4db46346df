"""The network in GFRM and TCM. It never draws a picture: it weighs measured changes, and they are fitted."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .core import REACH
from .fit import CELLS, COLUMNS, FIELDS, ROWS, TONES, Fit, Fitted
from .layers import conv, enlarge, head

MEASURES = 7
"""Of a change: its mean Y, Cb and Cr, its slope with luma, what those leave, its trust, and the mean luma."""

MASK = 4
"""The guide's channel that holds the exposure mask."""

GUIDES, CONTEXT = 8, 128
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


class Candidates(NamedTuple):
    """Changes that would each make this picture agree with something else."""

    changes: Tensor
    """[N, K, 3, CELLS]"""
    trust: Tensor
    """[N, K, CELLS]"""
    present: Tensor
    """[N, K]"""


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


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LeakyReLU(0.1))


def quiet(inputs: int, outputs: int) -> nn.Linear:
    """A last layer that starts near zero."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.zeros_(layer.bias)
    return layer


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
        self.whole = nn.Sequential(dense(6 * steps + 64 + facts, CONTEXT), dense(CONTEXT, CONTEXT))

    def forward(self, steps: Tensor, scale: Tensor, facts: Tensor) -> Tensor:
        sizes, rest = steps.split([5, 2], 2)
        relative = [sizes / scale, self.from_now @ sizes[:, :, :4] / (2 * scale), sizes / (0.05 * scale + 0.002)]
        local = self.local(torch.cat([F.softsign(torch.cat(relative, 2)), 2 * rest - 1], 2).transpose(1, 2))
        return self.whole(torch.cat([self.narrow(local).flatten(1), local.mean(2), local.amax(2), facts], 1))


class UNet(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.fine = conv(inputs, 32, 1)
        self.middle = nn.Sequential(conv(32, 32, 2, 2), conv(32, 32))
        self.coarse = conv(32, 48, 2, 2)
        self.told = nn.Linear(CONTEXT, 48 + 32)
        self.bottom = conv(48, 32)
        self.pooled = dense(CONTEXT + 32, CONTEXT)
        self.up = conv(32, 32)
        self.last = nn.Sequential(conv(32, 32, 1), head(32, outputs))

    def forward(self, maps: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The maps out, and `context` with what the whole picture adds to it."""
        for_coarse, for_fine = self.told(context)[:, :, None, None].split([48, 32], 1)
        fine = self.fine(maps.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        bottom = self.bottom(self.coarse(middle) + for_coarse)
        up = self.up(middle + enlarge(bottom, 2)) + for_fine
        context = context + self.pooled(torch.cat([context, bottom.mean((2, 3))], 1))
        return self.last(fine + enlarge(up, 2)).float().contiguous(), context.float()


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
    def __init__(self, candidates: int, steps: int, maps: int, spectra: int, refines: bool) -> None:
        super().__init__()
        self.count, self.refines = candidates, refines
        self.rhythm = Rhythm(steps, 2 * (2 * REACH + 1) + 5 + 6 * candidates)
        self.unet = UNet(2 * candidates + GUIDES + 3 + maps, candidates + 4)
        self.shares = quiet(CONTEXT, candidates + 5)
        self.ridges = Ridges(spectra + 1)
        self.fit = Fit()

    def spectrum(self, rest: Tensor, trust: Tensor, luma: Tensor) -> Tensor:
        """[N, K, FIELDS]: the energy of each field in changes of luma [N, K, CELLS]."""
        weighted = trust * luma
        amplitudes = (rest * weighted) @ self.fit.fields.T / ((weighted * luma).sum(2, keepdim=True) + 0.1)
        return amplitudes * amplitudes

    def forward(
        self, evidence: Evidence, candidates: Candidates, steps: Tensor, maps: Tensor, spectra: Tensor
    ) -> Fitted:
        """`steps` [N, S, MEASURES] run up to REACH pictures ahead. `maps` [N, M, CELLS] are further changes to see."""
        terms, colour = evidence.terms.flatten(2), evidence.neighbours[:, REACH].flatten(2)
        luma, (changes, trust, present) = colour[:, :1], candidates
        # Everything is seen relative to the shot's usual step, so that faint flicker looks like strong.
        scale = (steps[:, :, :5].abs().sum((1, 2), keepdim=True) + 1e-3) / (
            steps[:, :, 5:6].sum(1, keepdim=True) + 1
        ) + 1e-3
        measures, rest = measure(changes, trust.detach(), luma)
        spread, hold, age = evidence.summary.split(1, 1)
        facts = [
            evidence.timeline.flatten(1),
            torch.cat([scale[:, 0], spread + 5e-4], 1).log() / 2 + 2,
            torch.cat([hold, age + 1], 1).log() / 2,
            luma.mean(2),
            torch.cat([F.softsign(measures[:, :, :5] / scale), measures[:, :, 5:6]], 2).flatten(1),
        ]
        context = self.rhythm(steps, scale, torch.cat(facts, 1))

        guide = evidence.guide.flatten(2)
        signed = F.softsign(torch.cat([3 * rest, maps, guide[:, :3]], 1) / (scale + 0.003))
        seen = torch.cat([signed, trust.detach(), guide[:, 3:], 3 * colour], 1).view(len(terms), -1, ROWS, COLUMNS)
        with torch.autocast(seen.device.type, torch.bfloat16, enabled=self.training and QUICK_BFLOAT16):
            local, context = self.unet(seen, context)
        everywhere, chroma_share = self.shares(context)[:, :, None].split([self.count + 4, 1], 1)
        logits, weight, gates = (local.flatten(2) + 3 * everywhere).split([self.count, 2, 2], 1)

        # The last share, with a logit of 0, is for leaving the picture alone.
        shares = F.pad(logits + 100 * (present[:, :, None] - 1), (0, 0, 0, 1)).softmax(1)
        trusted = shares[:, :-1] * trust
        coverage = trusted.sum(1, keepdim=True) + shares[:, -1:] + 1e-4
        wanted = (trusted[:, :, None] * changes).sum(1) / coverage
        wanted = torch.cat([wanted[:, :1], wanted[:, 1:] * 2 * (chroma_share / 3).sigmoid()], 1)
        weight, fine_weight = (weight.sigmoid() * coverage * coverage).split(1, 1)

        own = self.spectrum((trusted.detach() * rest).sum(1, keepdim=True), weight.detach(), luma)
        ridges = self.ridges(torch.cat([spectra, own], 1), context, (luma * luma).mean(2))
        fitted = self.fit(terms, wanted, weight, ridges)
        if not self.refines:
            return fitted
        gates = (gates - 2).sigmoid()
        return self.fit.refine(fitted, terms, wanted, fine_weight, torch.cat([gates, gates[:, 1:]], 1))
