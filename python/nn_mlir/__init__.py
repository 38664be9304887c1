"""Compiles neural networks to small native libraries, and runs them."""

from . import graph
from ._accuracy import Deviation, quantization_error
from ._chainer import from_chainer
from ._compile import compile
from ._device import DeviceArray
from ._error import Error, guard_exports, guard_methods
from ._model import KernelProfile, Model, TensorInfo, load
from ._sources import Source
from ._stream import Stream

__all__ = [
    "Deviation",
    "DeviceArray",
    "Error",
    "KernelProfile",
    "Model",
    "Source",
    "Stream",
    "TensorInfo",
    "compile",
    "from_chainer",
    "graph",
    "load",
    "quantization_error",
]

guard_exports(graph)
guard_methods(Stream)
