"""The built plugin, in processes of its own."""

import os
import re

import numpy as np
import onnx
import pytest
from conftest import ROOT, run, succeed

SOURCE = "videotestsrc num-buffers=40 pattern=ball ! video/x-raw,width=64,height=48"


def launch(line, **variables):
    return run("gst-launch-1.0", *line.split(), env=os.environ | {"G_DEBUG": "fatal-warnings"} | variables)


def splice(path, output, body):
    """Passes the model's `output` through `body`, some ONNX text that makes `changed` from `original`."""
    model = onnx.load(path)
    for node in model.graph.node:
        for names in node.input, node.output:
            names[:] = ["original" if name == output else name for name in names]
    model.graph.node.extend(onnx.parser.parse_graph(f"g () => () {{ {body.replace('changed', output)} }}").node)
    onnx.save(model, path)


def test_only_the_models_need_onnx_runtime():
    absent = {"ORT_DYLIB_PATH": "/nowhere/libonnxruntime.so"}
    assert "lookahead" in succeed("gst-inspect-1.0", "blazebvd", env=os.environ | absent).stdout
    assert launch(f"{SOURCE} ! blazebvd mode=fast ! fakesink", **absent).returncode == 0
    failed = launch(f"{SOURCE} ! blazebvd ! fakesink", **absent)
    assert failed.returncode != 0
    assert "/nowhere/libonnxruntime.so" in failed.stderr and "fetch-runtime" in failed.stderr


def test_a_wrongly_shaped_model_is_refused(model_dir):
    splice(model_dir / "gfrm.onnx", "correction", "changed = Concat <axis = 3> (original, original)")
    failed = launch(f"{SOURCE} ! blazebvd model-dir={model_dir} ! fakesink")
    assert failed.returncode != 0
    assert "gfrm.onnx" in failed.stderr and "shape" in failed.stderr


@pytest.mark.parametrize(("name", "fallback"), [("tcm", "local"), ("gfrm", "fast")])
def test_a_model_that_fails_in_mid_stream_costs_one_warning_and_no_frames(model_dir, name, fallback):
    # The root is of a negative number once the shot is 20 frames old.
    root = """limit = Constant <value = float {19.5}> () zero = Constant <value = float {0}> ()
        age = ReduceMax(summary) room = Sub(limit, age) root = Sqrt(room) poison = Mul(root, zero)"""
    splice(model_dir / f"{name}.onnx", "correction", f"{root} changed = Add(original, poison)")
    source = SOURCE.replace("ball", "smpte")
    done = launch(f"-m {source} ! blazebvd model-dir={model_dir} post-messages=true ! fakesink")
    assert done.returncode == 0
    assert re.findall(r"blazebvd, .*mode=\(string\)(\w+)", done.stdout) == ["full"] * 20 + [fallback] * 20
    assert (done.stdout + done.stderr).count("WARNING: from element") == 1


@pytest.mark.parametrize("properties", ["post-messages=true", "view=split lookahead=64", "model-dir=/nowhere"])
def test_nothing_leaks(properties):
    line = f"{SOURCE} ! blazebvd {properties} ! fakesink num-buffers=30"
    log = launch(line, GST_TRACERS="leaks", GST_DEBUG="GST_TRACER:7", GST_DEBUG_NO_COLOR="1").stderr
    assert "object-alive.class" in log
    assert not re.search(r"object-alive, type-name=\(string\)\w", log)


def test_instances_in_one_process_agree(tmp_path, flickering):
    (tmp_path / "in.mp4").symlink_to(flickering)
    queue = "queue max-size-bytes=0 max-size-time=0"
    branches = " ".join(f"t. ! {queue} ! blazebvd ! filesink location={tmp_path}/{i}" for i in range(3))
    assert launch(f"filesrc location={tmp_path}/in.mp4 ! decodebin ! tee name=t {branches}").returncode == 0
    first, *others = ((tmp_path / str(i)).read_bytes() for i in range(3))
    assert len(first) == 75 * 160 * 120 * 3 // 2 and all(other == first for other in others)


@pytest.mark.parametrize("command", [["/usr/bin/python3", "examples/embed.py"], ["target/release/examples/embed"]])
def test_the_examples_report_every_frame(command, flickering):
    levels = [float(line.split()[1]) for line in succeed(*command, flickering, cwd=ROOT).stdout.splitlines()]
    assert len(levels) == 75 and np.mean(levels) > 5


@pytest.mark.parametrize(
    "recipe",
    re.findall(r"```sh\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL),
    ids=lambda recipe: recipe[15:30],
)
def test_the_recipes_run(recipe, flickering, tmp_path):
    (tmp_path / "in.mp4").symlink_to(flickering)
    succeed("ffmpeg", "-i", "in.mp4", "-frames:v", 12, "%04d.jpg", cwd=tmp_path)
    succeed("bash", "-o", "pipefail", "-c", recipe, cwd=tmp_path)
