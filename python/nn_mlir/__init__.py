"""Compiles neural networks to small native libraries, and runs them."""

from ._accuracy import Deviation, quantization_error
from ._compile import compile
from ._error import Error
from ._model import KernelProfile, Model, TensorInfo, load
from ._sources import Source
from ._stream import Stream

__all__ = [
    "Deviation",
    "Error",
    "KernelProfile",
    "Model",
    "Source",
    "Stream",
    "TensorInfo",
    "compile",
    "load",
    "quantization_error",
]
