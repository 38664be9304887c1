"""The node tests that ship in the onnx package."""

from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from .onnx_graphs import run_onnxruntime

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"

_NAMES = "BOOL FLOAT16 FLOAT DOUBLE INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
_ORDINARY = {getattr(TensorProto, name) for name in _NAMES.split()}


#: These files hold 1.9e-7, the rounding noise of NumPy's FFT, where the exact result is 0.
_NOISY_ZEROS = {"test_dft_inverse", "test_dft_inverse_opset19"}


def assert_node_outputs_match(name, actual, expected, rtol=1e-3, atol=1e-7):
    """At the tolerances of onnx's own runner."""
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if name in _NOISY_ZEROS:
            wanted = np.where(np.abs(wanted) < 2e-7, np.float32(0), wanted)
        if wanted.dtype.name == "bfloat16":
            got, wanted, rtol = np.float32(got), np.float32(wanted), max(rtol, 2**-6)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(got, wanted)


def run_on_onnxruntime(model, inputs):
    names = (value.name for value in model.graph.input)
    return run_onnxruntime(model, dict(zip(names, inputs, strict=True)))


def load_model(name):
    return onnx.load(FOLDER / name / "model.onnx")


def load_tensors(name, kind):
    """`kind` is "input" or "output"."""
    folder = FOLDER / name / "test_data_set_0"
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb")) for i in range(count)
    ]


def element_types(model):
    return {value.type.tensor_type.elem_type for value in (*model.graph.input, *model.graph.output)}


@cache
def names():
    """The tests in the default domain whose inputs and outputs are ordinary numeric tensors."""

    def is_ordinary(model):
        return element_types(model) <= _ORDINARY and not any(n.domain for n in model.graph.node)

    return [path.name for path in sorted(FOLDER.iterdir()) if is_ordinary(load_model(path.name))]
