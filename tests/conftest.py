import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
FLICKER = "eq=contrast=0.6:saturation=0.5,eq=eval=frame:brightness=0.16*random(0)-0.08"


def run(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300, **options)


def succeed(*words, **options):
    done = run(*words, **options)
    assert done.returncode == 0, done.stderr
    return done


def ffmpeg(options, *paths):
    """`options` are split at spaces, and each `{}` among them is the next path."""
    names = iter(paths)
    succeed("ffmpeg", "-y", *(f"file:{next(names)}" if word == "{}" else word for word in options.split()))
    return paths[-1]


def probe(path, stream, entry):
    words = f"ffprobe -v error -count_packets -of default=nw=1:nk=1 -select_streams {stream} -show_entries {entry}"
    return succeed(*words.split(), f"file:{path}").stdout.split()


def jitter(path):
    """How much mean luma changes from frame to frame, as a share of itself."""
    options = "-vf format=yuv420p,signalstats,metadata=print -vsync 0 -f null -".split()  # noqa: SIM905
    log = succeed("ffmpeg", "-i", f"file:{path}", *options).stderr
    return np.std(np.diff(np.log([float(line.split("=")[1]) for line in log.splitlines() if "YAVG" in line])))


@pytest.fixture(scope="session")
def flickering(tmp_path_factory):
    """Three seconds of flickering video, with sound and an awkward name."""
    path = tmp_path_factory.mktemp("clips") / 'it\'s 100% "é" ! a.mp4'
    sources = "-f lavfi -i testsrc2=size=160x120:duration=3 -f lavfi -i sine=duration=3"
    return ffmpeg(f"{sources} -vf {FLICKER} -crf 12 {{}}", path)


@pytest.fixture
def model_dir(tmp_path):
    for path in ROOT.glob("models/*.onnx"):
        shutil.copy(path, tmp_path)
    return tmp_path
