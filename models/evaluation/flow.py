"""Prints RAFT's end-point error beside that of OpenCV's DIS."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from training.core import ROOT, THUMBNAIL
from training.footage import read_clips
from training.motion import dis_flow, moved_pair

CELL, PAIRS = 4, 300
Case = tuple[np.ndarray, np.ndarray]
"""Luma [2, H, W] from 0 to 1, and the flow [H, W, 2] from the first to the second, NaN where it is unknown."""


def middlebury(folder: Path, name: str) -> Case:
    """NAME-frame10.png, NAME-frame11.png and NAME-flow10.png, the last in KITTI's 16-bit encoding."""
    first, second, flow = (
        cv2.imread(str(folder / f"{name}-{part}.png"), cv2.IMREAD_UNCHANGED)
        for part in ("frame10", "frame11", "flow10")
    )
    if first is None or second is None or flow is None:
        raise SystemExit(f"{folder}: {name} needs frame10, frame11 and flow10 as PNG files")
    rows, columns = (slice(side // 16 * 16) for side in flow.shape[:2])
    luma = np.stack([cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in (first, second)]) / np.float32(255)
    known = np.where(flow[..., :1] > 0, (flow[..., :0:-1] - np.float32(32768)) / 64, np.nan)
    return luma[:, rows, columns], known[rows, columns]


def errors(cases: list[Case]) -> Iterator[tuple[float, ...]]:
    """In pixels: with RAFT, with DIS and with no flow."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    raft = onnxruntime.InferenceSession(ROOT / "models/raft.onnx")
    for luma, truth in cases:
        current, previous = np.pad(luma[:, None, None], [(0, 0), (0, 0), (0, 3), (0, 0), (0, 0)])
        cells = raft.run(["backward"], {"previous": previous, "current": current})[0][0, :2]
        ours = cv2.resize(CELL * cells.transpose(1, 2, 0), luma.shape[:0:-1])
        theirs = dis_flow(*(cv2.convertScaleAbs(picture.clip(0), alpha=255) for picture in luma))
        yield tuple(float(np.nanmean(np.linalg.norm(flow - truth, axis=2))) for flow in (ours, theirs, 0 * ours))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation.flow", description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of clips, from which flickered pairs are made")
    parser.add_argument("--middlebury", type=Path, help="a folder of pairs with their true flow")
    args = parser.parse_args()

    clips, rng = read_clips(args.clips), np.random.default_rng(0)
    sets = {"flickered pairs": [moved_pair(clips, rng, THUMBNAIL)[:2] for _ in range(PAIRS)]}
    for path in sorted(args.middlebury.glob("*-flow10.png")) if args.middlebury else []:
        name = path.name.removesuffix("-flow10.png")
        sets[name] = [middlebury(args.middlebury, name)]
    print("| | RAFT | DIS | no flow |\n|---|---|---|---|")
    for name, cases in sets.items():
        print(f"| {name} | {' | '.join(f'{error:.2f}' for error in np.mean(list(errors(cases)), 0))} |")


main()
