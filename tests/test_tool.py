"""What the tool says, and what it leaves behind when it fails."""

import csv
import json
import os
import re
import resource
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest
from conftest import FLICKER, ROOT, ffmpeg, jitter, probe, run, succeed


def refusal(folder, *words, **options):
    """The one line that the tool says. It must leave `folder` as it was."""
    before = {path: path.read_bytes() for path in folder.iterdir()}
    failed = run("blazebvd", *words, **options)
    assert failed.returncode == 1 and failed.stderr.count("\n") == 1, failed.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    return failed.stderr


def test_a_file_loses_its_flicker_and_keeps_its_frames(flickering, tmp_path):
    output = tmp_path / "out ! %d 'put' é.mp4"
    said = succeed(ROOT / "scripts/run", flickering, output).stderr
    assert jitter(output) < jitter(flickering) / 8 and probe(output, "v", "stream=nb_read_packets") == ["75"]
    before, after = map(float, re.fullmatch(r"blazebvd: .* ([\d.]+) levels before, ([\d.]+) after.*\n", said).groups())
    assert 10 < before < 17 and after < 1


def test_nothing_is_overwritten_unasked_and_the_input_never(flickering, tmp_path):
    given, link, other = (tmp_path / name for name in ("in.mp4", "link.mp4", "other.mp4"))
    given.write_bytes(flickering.read_bytes())
    link.symlink_to(given)
    other.write_text("precious")
    assert "is the input" in refusal(tmp_path, given, link, "--force")
    assert "is the input" in refusal(tmp_path, "analyze", given, "--csv", given, "--force")
    assert "--force" in refusal(tmp_path, given, other)
    succeed("blazebvd", given, other, "--force", "--mode=fast")
    assert probe(other, "v", "stream=nb_read_packets") == ["75"]


def test_stills_are_not_written_over_themselves(flickering, tmp_path):
    ffmpeg("-i {} -frames:v 3 {}", flickering, tmp_path / "%d.png")
    assert "is the input" in refusal(tmp_path, tmp_path, tmp_path, "--force")
    assert "--force" in refusal(tmp_path, flickering, tmp_path / "%d.png")
    (tmp_path / "2.png").write_text("damaged")
    assert "2.png" in refusal(tmp_path, tmp_path, tmp_path / "out.mp4")


def test_bad_inputs_are_named(flickering, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "noise.mp4").write_bytes(bytes(range(7, 256)) * 99)
    (tmp_path / "huge.y4m").write_text("YUV4MPEG2 W99999 H2\n")
    ffmpeg("-i {} -vn {}", flickering, tmp_path / "sound.m4a")
    ffmpeg("-i {} -vn {}", flickering, tmp_path / "sound.wav")
    for name in "half.mkv", "half.y4m":
        whole = ffmpeg("-i {} {}", flickering, tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    causes = {
        "missing.mp4": "No such file",
        "empty.mp4": "empty",
        "noise.mp4": "check that it is a whole video",
        "huge.y4m": "8192",
        "sound.m4a": "no video",
        "sound.wav": "no video",
        "half.mkv": "of its 3.0 seconds",
        "half.y4m": "ends within a frame",
    }
    for name, cause in causes.items():
        said = refusal(tmp_path, tmp_path / name, tmp_path / "out.mp4", "--mode=fast")
        assert name in said and cause in said
    assert ".webm" in refusal(tmp_path, flickering, tmp_path / "out.avi")
    assert "gfrm.onnx" in refusal(tmp_path, tmp_path / "half.y4m", tmp_path / "out.mp4", "--model-dir", tmp_path)


def test_a_missing_codec_is_named(flickering, tmp_path):
    without = os.environ | {"GST_PLUGIN_FEATURE_RANK": "avdec_h264:0,openh264dec:0"}
    assert "video/x-h264, for which there is no decoder" in refusal(
        tmp_path, flickering, tmp_path / "a.mp4", env=without
    )


@pytest.mark.parametrize("name", ["out.mkv", "out.y4m", "%d.png"])
def test_a_full_disk_leaves_nothing(flickering, tmp_path, name):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    assert "cannot write" in refusal(tmp_path, flickering, tmp_path / name, "--mode=fast", preexec_fn=limit)


def test_an_interrupt_leaves_nothing(tmp_path):
    with subprocess.Popen(["blazebvd", "-", tmp_path / "out.mp4"], stdin=subprocess.PIPE) as tool:
        tool.stdin.write(b"YUV4MPEG2 W160 H120\n" + (b"FRAME\n" + bytes(28800)) * 200)
        tool.stdin.flush()
        while not list(tmp_path.glob(".*/out.mp4")):
            time.sleep(0.01)
        tool.send_signal(signal.SIGINT)
        assert tool.wait(60) == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "flag", ["--strength=2", "--strength=nan", "--lookahead=65", "--mode=slow", "--stills-rate=1/0"]
)
def test_a_bad_flag_is_named(flickering, tmp_path, flag):
    failed = run("blazebvd", flickering, tmp_path / "out.mp4", flag)
    assert failed.returncode == 2 and flag.split("=")[0] in failed.stderr


def test_analyze_finds_the_cut_and_the_flash(tmp_path):
    shots = "-f lavfi -i testsrc2=s=160x120:d=1 -f lavfi -i mandelbrot=s=160x120,trim=0:1"
    flash = r"eq=eval=frame:brightness=0.6*eq(n\,12)"
    given = ffmpeg(f"{shots} -filter_complex concat,{FLICKER},{flash} {{}}", tmp_path / "<b> & 'c'.mp4")
    done = succeed("blazebvd", "analyze", given, "--json", "-", "--csv", tmp_path / "a", "--plot", tmp_path / "b")
    report, rows = json.loads(done.stdout), list(csv.DictReader((tmp_path / "a").read_text().splitlines()))
    assert report["version"] == 1 and report["summary"]["flicker_after"] < report["summary"]["flicker_before"] / 5
    assert [{name: json.loads(cell) for name, cell in row.items()} for row in rows] == report["frames"]
    assert [frame["frame"] for frame in report["frames"] if frame["cut"]] == [25] and report["frames"][12]["singular"]
    plot = ElementTree.parse(tmp_path / "b").getroot()
    assert str(given) in plot.itertext()
    assert {part.get("class") for part in plot} == {None, "before", "after", "cut", "singular"}
