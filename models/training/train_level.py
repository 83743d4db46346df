"""Trains TCM's level filter on the tones of still pictures, under the flicker and the edits that TCM meets."""

from functools import partial

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from . import core
from .core import REACH
from .footage import add_transition, grade, log_uniform, read_clips, relight
from .level import PAST, SLOTS, Level
from .loop import Figures, Job
from .pool import stacked
from .scenes import flicker_mostly
from .streams import LEAST_ERROR, decibels, draw_lookahead
from .tones import TERMS, Tones

SIZE, LENGTH = (16, 12), 128
BATCH, COURSES, MADE_AT_ONCE = 48, 32768, 128
PAIRS = 8
"""The pairs of successive pictures that are drawn from each course."""

WARPING_WEIGHT = 6.0
STRAYING = (0.004 / 255, 1 / 255)
"""The least and the most by which a measured course strays in a picture, through slips of the flow or true changes."""

STRAYING_SHARES = np.array([[1, 0.6, 0.3, 0.15, 0.15], [0.25, 0.1, 0.05, 0.15, 0.05], [0.25, 0.1, 0.05, 0.05, 0.15]])
"""For each channel and term."""


def still_programme(still: np.ndarray, rng: Generator, eventful: float) -> np.ndarray:
    frames = np.repeat(still, LENGTH, 0)
    if rng.random() < eventful / 1.8:
        frames = relight(frames, rng)
    if rng.random() < eventful:
        # The core ends a course at a cut. So the other shot is the same one, and a cut to it is a switched light.
        gain = 1 if rng.random() < 0.75 else log_uniform(rng, 0.5, 1.6)
        frames = add_transition(frames, gain * frames, rng)
    return np.clip(frames, 0, 1)


def straying(rng: Generator, rate: float) -> np.ndarray:
    """[LENGTH, 3, TERMS]: a smooth drift, a random walk, and the faint jitter of compression."""
    noise = rng.standard_normal((3, 2 * LENGTH, 3, TERMS))
    noise[:, :, 0, 1] = 0.7 * (noise[:, :, 0, 1] + rng.uniform(-0.3, 1) * noise[:, :, 0, 0])
    span = log_uniform(rng, 1.5, 16)
    smooth = cv2.GaussianBlur(noise[0].reshape(len(noise[0]), -1), (1, 0), 0, sigmaY=span).reshape(noise[0].shape)
    steps = rate * (np.sqrt(3.5 * span) * smooth + rng.uniform(0, 1) * noise[1])
    return STRAYING_SHARES * (steps.cumsum(0) + log_uniform(rng, 0.01, 0.2) / 255 * noise[2])[64 : 64 + LENGTH]


def make_course(clips: list[np.ndarray], rng: Generator) -> dict[str, np.ndarray]:
    """The tones of a `scene` and of its `flicker`. `times` are spread evenly over the shot, which may start late."""
    clip = clips[rng.integers(len(clips))]
    still = grade(cv2.resize(clip[rng.integers(len(clip))], SIZE, interpolation=cv2.INTER_NEAREST)[None], rng)
    given, best, lasting = flicker_mostly(partial(still_programme, still, rng), rng)
    pictures = np.concatenate([still, given, (best - lasting).clip(0, 1)])
    # As one tall picture, which the core converts in one call.
    tall = core.convert(pictures.reshape(1, -1, SIZE[0], 3), core.BT601)
    colours = torch.from_numpy(tall[0, :3]).view(3, 1 + 2 * LENGTH, -1).transpose(0, 1)
    tones = Tones.of(colours[:1], torch.ones_like(colours[:1, :1]))
    seen, truth = tones.measure(colours[1:]).view(2, LENGTH, 3, TERMS).numpy()
    doubt = rng.uniform(-1, 1)
    strayed = straying(rng, STRAYING[0] * (STRAYING[1] / STRAYING[0]) ** ((doubt + 1) / 2))
    # A spoilt picture is measured badly, and leaves a step.
    slips = rng.uniform(0, 0.12) * np.square(seen - truth).sum((1, 2), keepdims=True) * rng.standard_normal(seen.shape)
    strayed += STRAYING_SHARES * slips.cumsum(0)
    times, start = np.arange(LENGTH), rng.integers(LENGTH - 16) * (rng.random() < 0.15)
    return {
        "scene": truth - truth[LENGTH // 2] + strayed - strayed[LENGTH // 2],
        "flicker": seen - truth,
        "brightness": seen[:, 0, 0],
        "doubt": np.array([doubt + rng.normal(0, 0.2)]),
        "times": times[start:][np.arange(LENGTH) * (LENGTH - start - 1) // LENGTH],
        "lookahead": np.array(draw_lookahead(rng)),
    }


def train(job: Job) -> None:
    clips, level = read_clips(job.clips), Level().to(job.device)
    pool = job.pool(lambda rng: stacked([make_course(clips, rng) for _ in range(MADE_AT_ONCE)]), COURSES)
    count, offsets = job.scaled(BATCH), torch.arange(-PAST, REACH + 1, device=job.device)

    def step() -> tuple[Tensor, Figures]:
        batch, courses = pool.gather(pool.draw(count)), torch.arange(count, device=job.device)[:, None]
        # One pair from each stretch of the shot.
        places = (torch.arange(PAIRS, device=job.device) + torch.rand(count, PAIRS, device=job.device)) / PAIRS
        first = batch["times"][courses, (places * (LENGTH - 1)).long()].long()
        now = torch.stack([first, first + 1], 2).flatten(1)
        times = now[:, :, None] + offsets
        last = (now + batch["lookahead"][:, None]).clamp(max=LENGTH - 1)
        present = ((times >= batch["times"][:, :1, None]) & (times <= last[:, :, None])).float().view(-1, 1, SLOTS)

        given = F.pad((batch["scene"] + batch["flicker"]).movedim(1, 3), (PAST, REACH)).unfold(3, SLOTS, 1)
        course = given[courses, :, :, now].flatten(0, 1)
        course = (course - course[..., PAST, None]) * present[:, None]
        doubt = batch["doubt"].repeat_interleave(2 * PAIRS, 0)
        change = level(course, present, batch["brightness"][courses, now].view(-1, 1, 1), doubt)

        missed = change.view(count, 2 * PAIRS, -1) + batch["flicker"][courses, now].flatten(2)
        error, warping = (part.square().sum(2).mean(1) for part in (missed, missed[:, 1::2] - missed[:, ::2]))
        # Whatever the level, clipping and the fit leave a hundredth of the flicker's power.
        power = batch["flicker"].square().sum((2, 3)).mean(1)
        loss = (error + WARPING_WEIGHT * warping + 0.01 * power + LEAST_ERROR).log().mean()
        flickering = power > 1e-9
        return loss, decibels(error, flickering) | {"unsteady": decibels(warping, flickering)["flickering"]}

    job.optimise(level, pool, step, 3e-3)
