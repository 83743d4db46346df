"""The Rust core, which gives training the same thumbnails, STE and masks as it gives the element."""

import ctypes
import functools
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
THUMBNAIL = (160, 96)
REACH = 8
"""Pictures that the models see on each side."""

BT601, BT709 = (0.299, 0.114), (0.2126, 0.0722)

Tensors = dict[str, np.ndarray]
"""Arrays by name, each with time as its first axis."""

Size = ctypes.c_size_t
Receiver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, Size, ctypes.c_void_p, ctypes.POINTER(Size), Size)


class Clip(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("count", Size),
        ("height", Size),
        ("width", Size),
        ("kr", ctypes.c_float),
        ("kb", ctypes.c_float),
    )


@functools.cache
def library() -> ctypes.CDLL:
    target = ROOT / "target/training"
    build = ["cargo", "build", "--quiet", "--release", "--no-default-features", "--features", "training"]
    subprocess.run([*build, "--target-dir", target], cwd=ROOT, check=True)
    return ctypes.CDLL(str(target / "release/libgstblazebvd.so"))


def call(function: str, frames: np.ndarray, matrix: tuple[float, float], *arguments: Size) -> Tensors:
    """Runs one of the functions of src/training.rs on RGB `frames` [T, H, W, 3] from 0 to 1."""
    codes = np.ascontiguousarray(frames * 65535, dtype="<u2")
    received = defaultdict(list)

    def receive(name: int, length: int, values: int, sides: "ctypes._Pointer[Size]", rank: int) -> None:
        shape = [sides[axis] for axis in range(rank)]
        data = ctypes.string_at(values, 4 * int(np.prod(shape)))
        received[ctypes.string_at(name, length).decode()].append(np.frombuffer(data, np.float32).reshape(shape))

    clip = Clip(codes.ctypes.data, *codes.shape[:3], *matrix)
    library()[function](ctypes.byref(clip), *arguments, Receiver(receive))
    return {name: np.stack(parts) for name, parts in received.items()}


def convert(frames: np.ndarray, matrix: tuple[float, float]) -> np.ndarray:
    """[T, 4, H, W]: Y, Cb, Cr and clipping."""
    return call("blazebvd_convert", frames, matrix)["thumbnail"]


def survey(frames: np.ndarray, matrix: tuple[float, float], lookahead: int) -> Tensors:
    return call("blazebvd_survey", frames, matrix, Size(lookahead))
