"""From a wanted change in each cell to a correction, by weighted least squares."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .layers import blur, warp

ROWS, COLUMNS, KNOTS = 24, 40, 9
CELLS = ROWS * COLUMNS
LEVELS = torch.linspace(0, 1, KNOTS)

BAND_WAVES, PATCH_WAVES = 17, 4
"""Half-cycles over the picture: of the finest bands, and of the finest patches."""

LEAST_RIDGE = 1e-4
"""As a share of the diagonal. It bounds the condition number, and so the steps that the inverse takes."""


def tone_basis() -> Tensor:
    """[TONES, 27]: changes that depend on colour alone, as sums of the core's terms. The first is gain.

    Smooth functions stand beside the knots' own hats, so that levels which no cell has follow the others.
    """
    one, bend, bright = torch.ones(KNOTS), LEVELS * (1 - LEVELS), (4 * LEVELS - 3).relu()
    by_luma = torch.stack([LEVELS, one, 2 * bend, 4 * bend * (2 * LEVELS - 1), *torch.eye(KNOTS)])
    by_chroma = 3 * torch.stack([one, 2 * LEVELS - 1, bright])
    return torch.block_diag(by_luma, by_chroma, by_chroma)


def field_basis(sharpened: bool = False) -> Tensor:
    """[FIELDS, CELLS]: cosines of unit power. Interpolating the `sharpened` ones gives them as cell means."""

    def cosine(waves: int, size: int) -> Tensor:
        step = math.pi * waves / size
        scale = (math.sqrt(2) if waves else 1) / (0.75 + 0.25 * math.cos(step) if sharpened else 1)
        return scale * torch.cos(step * (torch.arange(size) + 0.5))

    bands = [pair for waves in range(1, BAND_WAVES + 1) for pair in ((waves, 0), (0, waves))]
    patches = [(down + 1, across + 1) for down in range(PATCH_WAVES) for across in range(PATCH_WAVES)]
    return torch.stack(
        [torch.outer(cosine(down, ROWS), cosine(across, COLUMNS)).flatten() for down, across in bands + patches]
    )


TONES, FIELDS = len(tone_basis()), len(field_basis())


class Fitted(NamedTuple):
    tones: Tensor
    """[N, 3, 27]: the weights of the terms, the same all over the picture."""
    fields: Tensor
    """[N, 3, FIELDS]: each channel changes by its field times luma. Luma's field also scales chroma."""
    fine: Tensor | None = None
    """[N, 3, KNOTS, CELLS]: a further change by luma in each cell."""


def inverse(matrix: Tensor) -> Tensor:
    """Of a symmetric matrix with a unit diagonal and no eigenvalue below LEAST_RIDGE."""
    # ONNX has no solver. Newton-Schulz steps, each scaled to lift the least eigenvalue almost fourfold.
    size, exporting = int(matrix.shape[1]), torch.onnx.is_in_onnx_export()
    fixed, multiply = (matrix[0], torch.addmm) if exporting else (matrix.detach(), torch.baddbmm)
    guess, least = (torch.eye(size, device=matrix.device) / size).expand_as(fixed), LEAST_RIDGE / size
    while least < 1 - 1e-5:
        scale = min(2 / (1 + least), 1.9)
        guess = multiply(guess, guess @ fixed, guess, beta=2 * scale, alpha=-scale * scale)
        least = scale * least * (2 - scale * least)
    # The last term is zero, but has the inverse's gradient.
    return guess[None] if exporting else guess - guess @ (matrix - fixed) @ guess


def solve(gram: Tensor, ridges: Tensor) -> Tensor:
    """The inverse of `gram` [N, K, K] with `ridges` [N, K] added to its diagonal."""
    identity = torch.eye(int(gram.shape[1]), device=gram.device)
    diagonal = (gram * identity).sum(2)
    ridges = ridges + 1.001 * LEAST_RIDGE * diagonal
    unit = 1 / (diagonal + ridges).sqrt()
    unit = unit[:, None] * unit[:, :, None]
    return inverse((gram + identity * ridges[:, None]) * unit) * unit


class Fit(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tones = nn.Buffer(tone_basis(), persistent=False)
        self.fields = nn.Buffer(field_basis(), persistent=False)
        self.sharp_fields = nn.Buffer(field_basis(sharpened=True), persistent=False)
        self.levels = nn.Buffer(LEVELS.clone(), persistent=False)
        # The terms' weights that give Y, Cb and Cr themselves, and that give Cb and Cr alone.
        self.colour = nn.Buffer(torch.block_diag(LEVELS, torch.ones(KNOTS), torch.ones(KNOTS)), persistent=False)
        self.chroma = nn.Buffer(self.colour * torch.tensor([[0], [1], [1]]), persistent=False)

    def forward(self, terms: Tensor, wanted: Tensor, weight: Tensor, ridges: Tensor, tints: Tensor) -> Fitted:
        """Fits `wanted` [N, 3, CELLS] with `weight` [N, 1, CELLS] and `ridges` [N, TONES + FIELDS].

        `tints`, shaped like `ridges`, is the share of each change of chroma that is made.
        """
        luma, chroma = (self.colour @ terms).split([1, 2], 1)
        design = torch.cat([self.tones @ terms, luma * self.fields], 1)
        weighted = (design * (weight / (weight.sum(2, keepdim=True) + 1e-4))).transpose(1, 2)
        solver = solve(design @ weighted, ridges)

        for_luma = wanted[:, :1] @ weighted @ solver
        # A change of light scales chroma as it does luma. Only the rest is fitted.
        gain = for_luma[:, :, :1]
        for_chroma = (wanted[:, 1:] - (gain + for_luma[:, :, TONES:] @ self.fields) * chroma) @ weighted @ solver
        tones, fields = torch.cat([for_luma, for_chroma * tints[:, None]], 1).split([TONES, FIELDS], 2)
        return Fitted(tones @ self.tones + gain * self.chroma, fields)

    def refine(self, fitted: Fitted, terms: Tensor, wanted: Tensor, weight: Tensor, gates: Tensor) -> Fitted:
        """Adds `gates` [N, 3, CELLS] of what is still missing, averaged among near cells of like luma."""
        missing = wanted - self.change(fitted, terms)
        parts = torch.cat([missing * weight, weight], 1)[:, :, None] * terms[:, None, :KNOTS]
        sums, totals = blur(parts.view(-1, 4 * KNOTS, ROWS, COLUMNS), 3).reshape(-1, 4, KNOTS, CELLS).split([3, 1], 1)
        return fitted._replace(fine=sums * (1 / (totals + 0.01)) * gates[:, :, None])

    def change(self, fitted: Fitted, terms: Tensor, place: Tensor | None = None) -> Tensor:
        """[N, 3, CELLS]: what `fitted` does to cells with these `terms`, or to pixels at `place` [N, 2] in them."""

        def at_place(cells: Tensor) -> Tensor:
            if place is None:
                return cells
            return warp(cells.reshape(len(cells), -1, ROWS, COLUMNS), place[:, :, None, None]).view_as(cells)

        fields = at_place(fitted.fields @ (self.fields if place is None else self.sharp_fields))
        change = fitted.tones @ terms + fields * (self.colour[:1] @ terms) + fields[:, :1] * (self.chroma @ terms)
        return change if fitted.fine is None else change + (at_place(fitted.fine) * terms[:, None, :KNOTS]).sum(2)

    def grid(self, fitted: Fitted) -> Tensor:
        """[N, 3, 3, KNOTS, ROWS, COLUMNS]: `fitted` as the core's correction."""
        fields = fitted.fields @ self.sharp_fields
        by_luma = fields[:, :, None] * self.levels[:, None]
        if fitted.fine is not None:
            by_luma = by_luma + fitted.fine
        local = F.pad(by_luma, (0, 0, 0, 2 * KNOTS)) + fields[:, :1, None] * self.chroma[:, :, None]
        return (local + fitted.tones[..., None]).view(-1, 3, 3, KNOTS, ROWS, COLUMNS)
