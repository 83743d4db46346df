"""The evaluation command."""

import sys

from conftest import ROOT, succeed


def test_the_evaluation_ranks_the_element_above_its_input(tmp_path):
    picture = "testsrc2=size=480x270:duration=1,eq=contrast=0.6:saturation=0.5"
    succeed("ffmpeg", "-f", "lavfi", "-i", picture, tmp_path / "clean.mp4")
    options = ["--frames", 24, "--filters", "input", "ffmpeg deflicker", "mode=full"]
    table = succeed(sys.executable, "-m", "evaluation", tmp_path, *options, cwd=ROOT / "models").stdout
    (psnr, ssim, warping), _, ours = ([float(cell) for cell in row.split("|")[-5:-2]] for row in table.splitlines()[2:])
    assert ours[0] > psnr + 5 and ours[1] > ssim and ours[2] < warping / 2
