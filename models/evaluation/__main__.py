"""Adds flicker to clean clips, and prints PSNR, SSIM and E_warp for each mode beside ffmpeg's filters."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.random import Generator

from training import flicker
from training.footage import find_clips

from . import filters, metrics

STRENGTH = 0.12
KINDS: dict[str, flicker.Shape] = {
    "exposure": flicker.exposure,
    "colour": flicker.white_balance,
    "patches": flicker.patches,
    "bands": flicker.bands,
    "lamp": flicker.lamp,
    "flashes": flicker.flashes,
}
EDIT = "clean edit"


def edited(clip: np.ndarray) -> np.ndarray:
    """A fade from black, then a cut to a darker shot."""
    frames, half = (
        clip * np.minimum(np.arange(len(clip), dtype=np.float32) / 16, 1)[:, None, None, None],
        len(clip) // 2,
    )
    frames[half:] = 0.6 * clip[half:, ::-1]
    return frames


def measure(clip: np.ndarray, rng: Generator, names: list[str]) -> dict[tuple[str, str], list[float]]:
    """PSNR, SSIM and E_warp by filter and kind."""
    truth = filters.to_rgb(filters.to_i420(clip))
    matches, figures = metrics.matches(truth), {}
    for kind, shape in KINDS.items():
        given = filters.to_i420(np.maximum(shape(clip, rng, STRENGTH), 0))
        for name in names:
            output = filters.to_rgb(filters.apply(name, given))
            likeness = [metrics.psnr(output, truth), metrics.ssim(output, truth)]
            figures[name, kind] = [*likeness, metrics.warping_error(output, matches)]
    edit = filters.to_i420(edited(clip))
    for name in names:
        figures[name, EDIT] = [metrics.psnr(filters.to_rgb(filters.apply(name, edit)), filters.to_rgb(edit))]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation", description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of clips without flicker, which the models have not seen")
    parser.add_argument("--frames", type=int, default=64)
    parser.add_argument(
        "--filters", nargs="+", default=filters.FILTERS, help="'ffmpeg NAME', or the element's properties"
    )
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    rng, found = np.random.default_rng(args.seed), defaultdict(list)
    for path in find_clips(args.clips):
        for key, figures in measure(filters.load(path, args.frames), rng, args.filters).items():
            found[key].append(figures)
    print(f"| | {' | '.join(KINDS)} | PSNR | SSIM | E_warp | {EDIT} |\n{'|---' * (len(KINDS) + 5)}|")
    for name in args.filters:
        by_kind = np.array([np.mean(found[name, kind], 0) for kind in KINDS])
        psnr, ssim, warping = by_kind.mean(0)
        cells = [*(f"{value:.1f}" for value in by_kind[:, 0]), f"{psnr:.1f}", f"{ssim:.3f}", f"{warping:.3f}"]
        print(f"| {name} | {' | '.join(cells)} | {np.mean(found[name, EDIT]):.1f} |")


main()
