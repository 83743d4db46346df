"""A picture's tones: fifteen numbers that stand for any change which depends on colour alone."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

TERMS = 5
"""Of each channel: its mean, and its parts that go with luma, luma squared, Cb and Cr."""

LEAST_VARIANCES = (1e-4, 1e-3, 5e-5, 5e-5)
"""A term that varies less than this in a picture fades out. A bend found in a narrow range would be wild beyond it."""

FURTHEST = 2.5
"""In spreads. The tones say nothing of a colour further out, such as that of something too fast to follow."""

REWEIGHINGS = 2


def tone_terms(colour: Tensor, weight: Tensor) -> Tensor:
    """[N, TERMS, CELLS] of `colour` [N, 3, CELLS], orthonormal under a `weight` that sums to 1. A fade leaves them."""
    luma, cb, cr = colour.split(1, 1)
    terms, luma = torch.ones_like(luma), luma - (weight * luma).sum(2, keepdim=True)
    for term, least in zip((luma, luma * luma, cb, cr), LEAST_VARIANCES, strict=True):
        term = term - (term * weight) @ terms.transpose(1, 2) @ terms
        terms = torch.cat([terms, term / ((weight * term * term).sum(2, keepdim=True) + least).sqrt()], 1)
    return terms


class Tones(NamedTuple):
    """Turns changes of cells [N, C, CELLS] into changes of tones [N, C, TERMS], and back."""

    terms: Tensor
    weight: Tensor

    @staticmethod
    def of(colour: Tensor, trust: Tensor) -> "Tones":
        weight = (trust + 0.01) / (trust + 0.01).sum(2, keepdim=True)
        return Tones(tone_terms(colour, weight), weight)

    def measure(self, changes: Tensor) -> Tensor:
        return (changes * self.weight) @ self.terms.transpose(1, 2)

    def measure_ahead(self, changes: Tensor, trust: Tensor, means: Tensor) -> Tensor:
        """[N, 3, TERMS, K] of `changes` [N, K, 3, CELLS]. Where no cell has `trust`, only their `means` are left."""
        weight, means = trust * self.weight, means[..., None]
        weighted = (changes - means) * (weight / (weight.sum(2, keepdim=True) + 0.02))[:, :, None]
        found = (weighted.flatten(1, 2) @ self.terms.transpose(1, 2)).unflatten(1, (-1, 3))
        return (found + F.pad(means, (0, TERMS - 1))).permute(0, 2, 3, 1)

    def slip(self, step: Tensor) -> Tensor:
        """What to add to the measure of a `step` along the flow, to leave out the cells where the flow has slipped."""
        tones = plain = self.measure(step)
        for _ in range(REWEIGHINGS):
            rest = step - tones @ self.terms
            apart = rest / (0.5 * (self.weight * rest.abs()).sum(2, keepdim=True) + 5e-4)
            weight = self.weight / (1 + apart * apart)
            tones = tones + rest * weight @ self.terms.transpose(1, 2) / weight.sum(2, keepdim=True)
        return tones - plain

    def lacking(self, changes: Tensor, aim: Tensor) -> Tensor:
        """What `changes` need to have the tones `aim`."""
        return (aim - self.measure(changes)) @ self.terms.clamp(-FURTHEST, FURTHEST)
