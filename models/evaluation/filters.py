"""Runs the element and ffmpeg's filters on clips that are held in memory."""

import subprocess
from pathlib import Path

import cv2
import numpy as np

WIDTH, HEIGHT = 480, 270

FILTERS = [
    "input",
    "ffmpeg deflicker",
    "ffmpeg tmidequalizer",
    "mode=fast",
    "mode=global",
    "mode=local",
    "mode=full",
    "mode=full lookahead=3",
    "mode=full lookahead=0",
]
"""None, one of ffmpeg's, or the element's properties."""


def output_of(command: list[str], given: bytes = b"") -> np.ndarray:
    try:
        return np.frombuffer(subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout, np.uint8)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"{error}\nCheck the clips, run scripts/setup, and source scripts/env.") from None


def load(path: Path, count: int, size: tuple[int, int] = (WIDTH, HEIGHT)) -> np.ndarray:
    """RGB [T, H, W, 3] from 0 to 1, played to and fro to fill `count` frames."""
    width, height = size
    fit = f"scale={width}:{height}:force_original_aspect_ratio=increase:flags=area,crop={width}:{height}"
    options = f"-vf {fit} -vsync 0 -frames:v {count} -f rawvideo -pix_fmt rgb24 -"
    frames = output_of(["ffmpeg", "-v", "error", "-i", f"file:{path}", *options.split()]).reshape(-1, height, width, 3)
    return frames[np.resize(np.r_[0 : len(frames), len(frames) - 2 : 0 : -1], count)] / np.float32(255)


def to_i420(frames: np.ndarray) -> np.ndarray:
    return np.stack([cv2.cvtColor(cv2.convertScaleAbs(frame, alpha=255), cv2.COLOR_RGB2YUV_I420) for frame in frames])


def to_rgb(frames: np.ndarray) -> list[np.ndarray]:
    return [cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_I420) for frame in frames]


def apply(name: str, i420: np.ndarray) -> np.ndarray:
    if name == "input":
        return i420
    if name.startswith("ffmpeg"):
        line = f"ffmpeg -v error -f rawvideo -s {WIDTH}x{HEIGHT} -i - -vf {name.split()[1]} -f rawvideo -"
    else:
        parse = f"rawvideoparse width={WIDTH} height={HEIGHT} colorimetry=bt601"
        line = f"gst-launch-1.0 -q fdsrc blocksize=65536 ! {parse} ! blazebvd {name} ! fdsink sync=false"
    return output_of(line.split(), i420.tobytes()).reshape(i420.shape)
