"""The exported files."""

import json

import onnx
import pytest
from conftest import ROOT

PATHS = [ROOT / f"models/{name}.onnx" for name in ("gfrm", "raft", "fusion", "tcm")]
CUDA = json.loads((ROOT / "tests/cuda_kernels.json").read_text())


def without_cuda_kernel(model):
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    codes = {value.name: value.type.tensor_type.elem_type for value in [*graph.input, *graph.value_info, *graph.output]}
    codes |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    missing = set()
    for node in graph.node:
        schema = onnx.defs.get_schema(node.op_type, CUDA["opset"])
        ports = [*zip(schema.inputs, node.input, strict=False), *zip(schema.outputs, node.output, strict=False)]
        used = {port.type_str: f"tensor({onnx.TensorProto.DataType.Name(codes[name]).lower()})" for port, name in ports if name}
        kernels = CUDA["kernels"].get(node.op_type, [])
        fits = any(all(used[name] in types for name, types in kernel.items() if name in used) for kernel in kernels)
        if not fits and node.op_type != "Constant":
            missing.add(node.op_type)
    return missing


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_every_operator_has_a_cuda_kernel(path):
    model = onnx.load(path)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", CUDA["opset"])]
    assert without_cuda_kernel(model) == set()


@pytest.mark.parametrize(("kind", "operator"), [("float", "Det"), ("double", "Neg")])
def test_the_check_finds_a_missing_kernel_or_a_double(kind, operator):
    text = f'<ir_version: 8, opset_import: ["": 17]> g ({kind}[1,2,2] x) => ({kind}[] y) {{ y = {operator}(x) }}'
    assert without_cuda_kernel(onnx.parser.parse_model(text)) == {operator}


def test_the_kernel_list_is_of_the_pinned_runtime():
    assert f"ort_version={CUDA['onnxruntime']}\n" in (ROOT / "scripts/setup").read_text()


def test_the_models_are_small():
    assert sum(path.stat().st_size for path in PATHS) <= 10_000_000
