import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300, **options)


def succeed(*words, **options):
    done = run(*words, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="session")
def flickering(tmp_path_factory):
    """Three seconds of flickering video, with sound and an awkward name."""
    path = tmp_path_factory.mktemp("clips") / 'it\'s 100% "é" ! a.mp4'
    sources = "-f lavfi -i testsrc2=size=160x120:duration=3 -f lavfi -i sine=duration=3"
    flicker = "eq=contrast=0.6:saturation=0.5,eq=eval=frame:brightness=0.16*random(0)-0.08"
    succeed("ffmpeg", *sources.split(), "-vf", flicker, "-crf", 12, f"file:{path}")
    return path


@pytest.fixture
def model_dir(tmp_path):
    for path in ROOT.glob("models/*.onnx"):
        shutil.copy(path, tmp_path)
    return tmp_path
