"""scripts/run, and the evaluation command."""

import sys

import numpy as np
from conftest import ROOT, run, succeed


def probe(path, stream, entry):
    words = f"ffprobe -v error -count_packets -of csv=p=0 -select_streams {stream} -show_entries {entry}"
    return succeed(*words.split(), f"file:{path}").stdout.split()


def jitter(path):
    log = succeed("ffmpeg", "-i", f"file:{path}", "-vf", "signalstats,metadata=print", "-f", "null", "-").stderr
    return np.std(np.diff([float(line.split("=")[1]) for line in log.splitlines() if "YAVG" in line]))


def test_a_file_loses_its_flicker_and_keeps_its_frames_and_sound(flickering):
    output = flickering.with_name("out ! 'put'.mp4")
    succeed(ROOT / "scripts/run", flickering, output)
    assert jitter(output) < jitter(flickering) / 8
    assert probe(output, "v", "stream=nb_read_packets") == ["75"]
    assert probe(output, "a", "packet=size") == probe(flickering, "a", "packet=size")


def test_a_bad_input_leaves_no_output(tmp_path):
    (tmp_path / "empty.mp4").touch()
    failed = run(ROOT / "scripts/run", tmp_path / "empty.mp4", tmp_path / "out.mp4")
    assert failed.returncode != 0 and "empty.mp4" in failed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["empty.mp4"]


def test_the_evaluation_ranks_the_element_above_its_input(tmp_path):
    picture = "testsrc2=size=480x270:duration=1,eq=contrast=0.6:saturation=0.5"
    succeed("ffmpeg", "-f", "lavfi", "-i", picture, tmp_path / "clean.mp4")
    options = ["--frames", 24, "--filters", "input", "ffmpeg deflicker", "mode=full"]
    table = succeed(sys.executable, "-m", "evaluation", tmp_path, *options, cwd=ROOT / "models").stdout
    (psnr, ssim, warping), _, ours = ([float(cell) for cell in row.split("|")[-5:-2]] for row in table.splitlines()[2:])
    assert ours[0] > psnr + 5 and ours[1] > ssim and ours[2] < warping
