"""Training samples, made by worker processes and kept on the device that trains."""

import mmap
import multiprocessing
import os
import time
from collections.abc import Callable

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from .replay import recorded

Batch = dict[str, Tensor]
"""Tensors by name, each with the samples as its first axis."""

Maker = Callable[[Generator], Batch]
"""Makes some samples on the CPU, with the same shapes each time."""

DRAWN_SHARE = 0.8
"""The older samples are not drawn, since they may be replaced while they are still in use."""

MOST_TIME_TAKING = 0.2
"""The share of the time that may go on taking in new samples."""


def stacked(samples: list[dict[str, np.ndarray]]) -> Batch:
    return {name: torch.from_numpy(np.stack([sample[name] for sample in samples])) for name in samples[0]}


def shared_like(tensor: Tensor) -> Tensor:
    return torch.frombuffer(mmap.mmap(-1, 2 * tensor.numel()), dtype=torch.half).view(tensor.shape)


class Pool:
    """A ring of the latest `size` samples. `prepare` may add to them, or take from them, on the device."""

    def __init__(
        self, make: Maker, rng: Generator, size: int, device: torch.device, prepare: Callable[[Batch], None] | None
    ) -> None:
        self.size, self.device, self.prepare = size, device, prepare
        self.tensors: Batch = {}
        self.next_take = 0.0
        self.taken = torch.zeros((), dtype=torch.long, device=device)

        context, example = multiprocessing.get_context("fork"), make(rng)
        seeds = rng.spawn(max(len(os.sched_getaffinity(0)) - 1, 1))
        # Samples are too large for a pipe, so only the number of the tray that holds them is sent.
        self.trays = [{name: shared_like(tensor) for name, tensor in example.items()} for _ in range(len(seeds) + 4)]
        self.empty: multiprocessing.Queue[int] = context.Queue()
        self.full: multiprocessing.Queue[int] = context.Queue()
        self.workers = [context.Process(target=self.fill_trays, args=(make, seed), daemon=True) for seed in seeds]
        for worker in self.workers:
            worker.start()
        for tray in range(len(self.trays)):
            self.empty.put(tray)
        self.arrived = {name: tensor.to(device, torch.half) for name, tensor in example.items()}
        self.store_arrived = recorded(self.store, device)
        while self.taken < size / 16:
            self.take()

    def fill_trays(self, make: Maker, rng: Generator) -> None:
        os.nice(10)
        cv2.setNumThreads(0)
        torch.set_num_threads(1)
        while True:
            samples, tray = make(rng), self.empty.get()
            for name, tensor in samples.items():
                self.trays[tray][name].copy_(tensor)
            self.full.put(tray)

    def take(self) -> None:
        tray = self.full.get(timeout=300)
        for name, tensor in self.trays[tray].items():
            self.arrived[name].copy_(tensor)
        self.empty.put(tray)
        self.store_arrived()

    @torch.no_grad()
    def store(self) -> None:
        batch = {name: tensor.float() for name, tensor in self.arrived.items()}
        if self.prepare:
            self.prepare(batch)
        count = len(next(iter(batch.values())))
        slots = (self.taken + torch.arange(count, device=self.device)) % self.size
        for name, tensor in batch.items():
            if name not in self.tensors:
                self.tensors[name] = tensor.new_empty(self.size, *tensor.shape[1:], dtype=torch.half)
            self.tensors[name][slots] = tensor.half()
        self.taken += count

    def renew(self) -> None:
        """To be called between steps. A second thread would hardly get a turn at the GPU."""
        if (start := time.monotonic()) >= self.next_take and not self.full.empty():
            self.take()
            self.next_take = start + (time.monotonic() - start) / MOST_TIME_TAKING

    def close(self) -> None:
        for worker in self.workers:
            worker.terminate()

    def draw(self, count: int) -> Tensor:
        """The slots of some samples."""
        ages = torch.rand(count, device=self.device) * self.taken.clamp(max=int(DRAWN_SHARE * self.size))
        return (self.taken - 1 - ages.long()) % self.size

    def gather(self, *index: Tensor) -> Batch:
        return {name: tensor[index].float() for name, tensor in self.tensors.items()}
