"""CUDA graphs. The models are so small that launching their kernels costs more than running them."""

from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def recorded(work: Callable[[], Result], device: torch.device) -> Callable[[], Result]:
    """`work`, which a GPU runs a few times now and then replays. So it may decide nothing in Python."""
    if device.type != "cuda":
        return work
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        for _ in range(3):
            work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        result = work()

    def replay() -> Result:
        graph.replay()
        return result

    return replay
