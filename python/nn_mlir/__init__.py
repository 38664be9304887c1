"""Compiles neural networks to small native libraries, and runs them."""

from . import graph
from ._accuracy import Deviation, quantization_error
from ._chainer import from_chainer
from ._compile import compile
from ._device import DeviceArray
from ._error import Error, guard_exports, guard_methods
from ._model import KernelProfile, Model, TensorInfo, load
from ._session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    ModelMetadata,
    NodeArg,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._sources import Source
from ._stream import Stream

__all__ = [
    "Deviation",
    "DeviceArray",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "KernelProfile",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "Source",
    "Stream",
    "TensorInfo",
    "compile",
    "disable_telemetry_events",
    "from_chainer",
    "get_available_providers",
    "get_device",
    "graph",
    "load",
    "quantization_error",
    "set_default_logger_severity",
]

guard_exports(graph)
guard_methods(Stream)
