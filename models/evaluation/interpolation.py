"""Drops frames from clips and puts them back, with `superslomo` and with ffmpeg's `minterpolate`; then times both."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from training.footage import find_clips

from . import filters, metrics

NAMES = ["minterpolate", "superslomo"]
FRAMES, UNFINISHED = 33, 9
"""Of each clip. `minterpolate` leaves out the last ones, so those are not scored."""


def load(path: Path, size: tuple[int, int]) -> np.ndarray:
    return filters.to_i420(filters.load(path, FRAMES, size))


def command(name: str, i420: np.ndarray, factor: int, path: str, keep: bool) -> list[str]:
    """Reads frames like `i420` from `path`. The result goes to standard output only if it is to be kept."""
    width, height = i420.shape[2], i420.shape[1] * 2 // 3
    if name == "minterpolate":
        line = f"ffmpeg -v error -f rawvideo -s {width}x{height} -i IN -vf minterpolate={25 * factor}"
        line += " -f rawvideo -" if keep else " -f null -"
    else:
        parse = f"rawvideoparse width={width} height={height}"
        line = f"gst-launch-1.0 -q filesrc location=IN ! {parse} ! superslomo slowdown={factor}"
        line += " ! fdsink sync=false" if keep else " ! fakesink"
    return [word.replace("IN", path) for word in line.split()]


def interpolate(name: str, i420: np.ndarray, factor: int, keep: bool = True) -> tuple[np.ndarray, float]:
    """The frames, and the seconds that the whole process took."""
    with tempfile.NamedTemporaryFile() as file:
        i420.tofile(file.name)
        start = time.perf_counter()
        output = filters.output_of(command(name, i420, factor, file.name, keep))
        return output.reshape(-1, *i420.shape[1:]), time.perf_counter() - start


def score(name: str, i420: np.ndarray, factor: int) -> float:
    """The mean PSNR of the frames that were put back."""
    output, truth = (filters.to_rgb(frames) for frames in (interpolate(name, i420[::factor], factor)[0], i420))
    return float(np.mean([metrics.psnr([output[t]], [truth[t]]) for t in range(FRAMES - UNFINISHED) if t % factor]))


def frame_rate(name: str, i420: np.ndarray) -> float:
    """Of the output, when the rate is doubled. Start-up is included."""
    return 2 * len(i420) / interpolate(name, i420, 2, keep=False)[1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation.interpolation", description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of clips that the models have not seen")
    paths = find_clips(parser.parse_args().clips)
    clips, large = [load(path, (640, 360)) for path in paths], load(paths[len(paths) // 2], (1920, 1080))
    print("| | 1 in 2 dropped, dB | 3 in 4 dropped, dB | 1080p, frames a second |\n|---|---|---|---|")
    for name in NAMES:
        halved, quartered = (np.mean([score(name, clip, factor) for clip in clips]) for factor in (2, 4))
        print(f"| {name} | {halved:.2f} | {quartered:.2f} | {frame_rate(name, large):.1f} |", flush=True)


main()
