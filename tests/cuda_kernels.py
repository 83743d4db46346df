"""Prints cuda_kernels.json. Needs onnxruntime-gpu and CUDA's libraries, but no device."""

import json
from collections import defaultdict

import onnxruntime
from onnxruntime.capi._pybind_state import get_all_opkernel_def

OPSET = 17

kernels = defaultdict(list)
for kernel in get_all_opkernel_def():
    first, last = kernel.version_range
    if kernel.provider == "CUDAExecutionProvider" and not kernel.domain and first <= OPSET <= last:
        types = {name: sorted({"tensor(float)", "tensor(int64)", "tensor(bool)"} & set(allowed)) for name, allowed in kernel.type_constraints.items()}
        if all(types.values()):
            kernels[kernel.op_name].append(types)
lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(kernels[name], sort_keys=True)}" for name in sorted(kernels))
print(f'{{"onnxruntime": "{onnxruntime.__version__}", "opset": {OPSET}, "kernels": {{\n{lines}\n}}}}')
