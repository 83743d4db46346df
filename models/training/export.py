"""Writes the checkpoints as ONNX files."""

import io
import os
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from . import core, fusion
from .core import REACH
from .fit import COLUMNS, KNOTS, ROWS
from .gfrm import Gfrm
from .interpolation import Interpolation
from .judge import GUIDES
from .level import Level
from .loop import restore
from .raft import LINK_PARTS, Raft
from .tcm import State, Tcm

INTERFACE_VERSION = "1"
OPSET, IR_VERSION = 17, 8


def share_constants(graph: onnx.GraphProto) -> None:
    """Keeps one of each set of equal constants. Folding gives every warp its own grid."""
    first: dict[tuple[int, tuple[int, ...], bytes], str] = {}
    kept = {}
    for tensor in list(graph.initializer):
        value = (tensor.data_type, tuple(tensor.dims), onnx.numpy_helper.to_array(tensor).tobytes())
        kept[tensor.name] = first.setdefault(value, tensor.name)
        if kept[tensor.name] != tensor.name:
            graph.initializer.remove(tensor)
    for node in graph.node:
        node.input[:] = [kept.get(name, name) for name in node.input]


def fold_constants(graph: onnx.ModelProto, path: Path) -> None:
    """Saves `graph` after the optimisations that suit every provider, which then need not delay each start."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
    folded = onnx.load(path)
    # It declares operator sets of its own, which the graph does not use.
    del folded.opset_import[:]
    folded.opset_import.extend(graph.opset_import)
    share_constants(folded.graph)
    onnx.save(folded, path)


def write(model: nn.Module, inputs: dict[str, Tensor], outputs: list[str], path: Path, any_size: bool = False) -> None:
    axes = {name: {2: "height", 3: "width"} for name in inputs} if any_size else None
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type, unused-ignore]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(file.getvalue())
    graph.ir_version = IR_VERSION
    onnx.helper.set_model_props(graph, {"blazebvd.interface": INTERFACE_VERSION})
    fold_constants(graph, path)
    onnx.checker.check_model(path, full_check=True)


def blank(*shape: int) -> Tensor:
    return torch.zeros(1, *shape)


def export_raft(raft: Raft, folder: Path) -> None:
    thumbnails = {name: blank(4, *core.THUMBNAIL[::-1]) for name in ("previous", "current")}
    write(raft, thumbnails, ["backward", "forward"], folder / "raft.onnx", any_size=True)


def export(work: Path, folder: Path) -> None:
    raft, gfrm, fuser, level, interpolation = Raft(), Gfrm(), fusion.Fusion(), Level(), Interpolation()
    tcm = Tcm(level)
    for name, model in {
        "raft": raft,
        "gfrm": gfrm,
        "fusion": fuser,
        "level": level,
        "tcm": tcm,
        "interpolation": interpolation,
    }.items():
        restore(model, work / f"{name}.pt")
    folder.mkdir(parents=True, exist_ok=True)
    export_raft(raft, folder)

    slots, link, fine = 2 * REACH + 1, (sum(LINK_PARTS), ROWS, COLUMNS), fusion.SIZE[::-1]
    evidence = {
        "terms": blank(3 * KNOTS, ROWS, COLUMNS),
        "guide": blank(GUIDES, ROWS, COLUMNS),
        "timeline": blank(2, slots),
        "summary": blank(3) + 1,
        "neighbours": blank(slots, 3, ROWS, COLUMNS),
    }
    write(gfrm, evidence, ["correction"], folder / "gfrm.onnx")
    recurrent = {"prior": blank(3, ROWS, COLUMNS), "links": blank(REACH, *link), **State.empty(1)._asdict()}
    write(tcm, evidence | recurrent, ["correction", "next_memory", "next_history"], folder / "tcm.onnx")
    pictures = {name: blank(3, *fine) for name in ("before", "current", "after")}
    others = {"clipped": blank(1, *fine), "links": blank(2, *link), "timing": blank(3)}
    write(fuser, pictures | others, ["blend"], folder / "fusion.onnx")
    pair = {"before": blank(1, *fine), "after": blank(1, *fine), "links": blank(2, *link), "time": blank(1)}
    write(interpolation, pair, ["blend"], folder / "interpolation.onnx")
