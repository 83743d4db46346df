"""PSNR, SSIM and the warping error, on lists of 8-bit RGB frames."""

from typing import NamedTuple

import cv2
import numpy as np

from training.motion import dis_flow

Frames = list[np.ndarray]

PSNR_CAP = 60.0
STRIDE = 4
"""SSIM and the warping error look at every so many frames."""


def grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def psnr(frames: Frames, truth: Frames) -> float:
    """Of the whole clip's error, so that one bad frame counts."""
    squared = np.mean([cv2.norm(a, b, cv2.NORM_L2SQR) / a.size for a, b in zip(frames, truth, strict=True)])
    return float(min(PSNR_CAP, 10 * np.log10(255**2 / (squared + 1e-9))))


def ssim(frames: Frames, truth: Frames) -> float:
    """On luma, with the usual Gaussian window and constants."""
    scores = []
    for pair in zip(frames[::STRIDE], truth[::STRIDE], strict=True):
        x, y = (grey(frame) / np.float32(255) for frame in pair)
        mean_x, mean_y, cross, power = (cv2.GaussianBlur(z, (11, 11), 1.5) for z in (x, y, x * y, x * x + y * y))
        both, each = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
        luminance = (2 * both + 0.01**2) / (each + 0.01**2)
        scores.append((luminance * (2 * (cross - both) + 0.03**2) / (power - each + 0.03**2)).mean())
    return float(np.mean(scores))


def warp(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderValue=(np.nan,) * 3)  # type: ignore[call-overload]


class Match(NamedTuple):
    """Where the pixels of frame `now` are in frame `then`, and which can be seen there."""

    now: int
    then: int
    places: np.ndarray
    seen: np.ndarray


def matches(truth: Frames) -> list[Match]:
    """From some frames to the one before, and to the first."""
    grid, found = np.indices(truth[0].shape[:2], np.float32)[::-1].transpose(1, 2, 0), []
    for now in range(1, len(truth), STRIDE):
        for then in now - 1, 0:
            back, forth = (dis_flow(grey(truth[a]), grey(truth[b])) for a, b in ((now, then), (then, now)))
            seen = np.square(back + warp(forth, grid + back)).sum(2) < 1
            found.append(Match(now, then, grid + back, seen.astype(np.uint8)))
    return found


def warping_error(frames: Frames, found: list[Match]) -> float:
    """The paper's Eq. 13: the masked L1 distance to the frame before plus that to the first, for each pixel."""
    distances = [cv2.norm(frames[now], warp(frames[then], to), cv2.NORM_L1, seen) for now, then, to, seen in found]
    return float(2 * np.mean(distances) / (255 * found[0].seen.size))
