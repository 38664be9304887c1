"""The node tests that ship in the onnx package."""

from functools import cache
from pathlib import Path

import onnx
from onnx import TensorProto, numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"

_NAMES = "BOOL FLOAT16 FLOAT DOUBLE INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
_ORDINARY = {getattr(TensorProto, name) for name in _NAMES.split()}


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
