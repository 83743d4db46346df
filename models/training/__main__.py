"""Trains the models on a folder of clips without flicker, and exports them."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from . import train_fusion, train_gfrm, train_interpolation, train_level, train_raft, train_tcm
from .core import ROOT
from .export import export
from .loop import Job

STAGES = {
    "raft": (train_raft.train, 0.1),
    "gfrm": (train_gfrm.train, 0.08),
    "fusion": (train_fusion.train, 0.07),
    "interpolation": (train_interpolation.train, 0.15),
    "level": (train_level.train, 0.15),
    "tcm": (train_tcm.train, 0.45),
}
"""In the order in which they depend on each other, with their shares of the time."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of video files")
    parser.add_argument("--minutes", type=float, default=200, help="for all stages together")
    parser.add_argument("--stages", nargs="*", choices=STAGES, default=list(STAGES), help="none only exports")
    parser.add_argument("--work", type=Path, default=ROOT / "models/checkpoints", help="checkpoints here are continued")
    parser.add_argument("--out", type=Path, default=ROOT / "models", help="where the ONNX files go")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    torch.set_flush_denormal(True)
    args.work.mkdir(parents=True, exist_ok=True)
    chosen = {name: stage for name, stage in STAGES.items() if name in args.stages}
    rng = np.random.default_rng(args.seed)
    for name, (train, share) in chosen.items():
        seconds = 60 * args.minutes * share / sum(share for _, share in chosen.values())
        train(Job(name, args.clips, args.work, rng, torch.device(args.device), time.monotonic() + seconds))
    export(args.work, args.out)


main()
