"""The exported files."""

import onnx
import pytest
from conftest import ROOT

PATHS = [ROOT / f"models/{name}.onnx" for name in ("gfrm", "raft", "fusion", "tcm", "interpolation")]

# From the CUDA provider's table in ONNX Runtime's docs/OperatorKernels.md: operators with a kernel at opset 17.
OPSET = 17
FOR_INTEGERS = """Abs Add Cast Concat ConstantOfShape Div Equal Expand Flatten Gather Identity Max Min Mod Mul Neg Range
    ReduceMax ReduceSum Reshape Shape Slice Split Squeeze Sub Transpose Unsqueeze Where""".split()  # noqa: SIM905
FOR_FLOATS = """AveragePool Clip Conv Exp Gemm GridSample LeakyRelu Log MatMul Pad Reciprocal ReduceMean Resize Round
    Sigmoid Softmax Sqrt Tanh""".split()  # noqa: SIM905
KERNELS = {onnx.TensorProto.INT64: FOR_INTEGERS, onnx.TensorProto.FLOAT: FOR_INTEGERS + FOR_FLOATS}


def without_cuda_kernel(model):
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    types = {value.name: value.type.tensor_type.elem_type for value in [*graph.input, *graph.value_info, *graph.output]}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    data = [(node, types[node.input[node.op_type == "Where"]]) for node in graph.node if node.op_type != "Constant"]
    return {node.op_type for node, kind in data if node.domain or node.op_type not in KERNELS.get(kind, [])}


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_every_operator_has_a_cuda_kernel(path):
    model = onnx.load(path)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", OPSET)]
    assert without_cuda_kernel(model) == set()


@pytest.mark.parametrize(("kind", "operator"), [("float", "Det"), ("double", "Neg")])
def test_the_check_finds_a_missing_kernel_or_a_double(kind, operator):
    text = f'<ir_version: 8, opset_import: ["": 17]> g ({kind}[1,2,2] x) => ({kind}[] y) {{ y = {operator}(x) }}'
    assert without_cuda_kernel(onnx.parser.parse_model(text)) == {operator}


def test_the_models_are_small():
    assert sum(path.stat().st_size for path in PATHS) <= 10_000_000
