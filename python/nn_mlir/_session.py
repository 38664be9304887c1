"""ONNX Runtime's Python interface, so that `import nn_mlir as ort` runs a script written for it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from ._compile import compile
from ._error import Error, guard_methods
from ._model import TensorInfo
from ._protobuf import find_bytes, find_integers
from ._sources import Source

_PROVIDER = "CPUExecutionProvider"
_ONNX_TYPES = {"float32": "float", "float64": "double"}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """Only the number of threads counts here. The rest steer ONNX Runtime, and change no answer."""

    #: 0 is every core that the process may use.
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        if not key.endswith(".allow_spinning"):
            warnings.warn(f"nn_mlir ignores the session's '{key}'", stacklevel=2)


@dataclass(slots=True)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


def _describe(info: TensorInfo) -> NodeArg:
    kind = _ONNX_TYPES.get(info.dtype, info.dtype)
    return NodeArg(info.name, f"tensor({kind})", list(info.shape))


def _read_metadata(contents: bytes) -> ModelMetadata:
    """The numbers are those of onnx.proto."""

    def text(number: int, *parts: bytes | memoryview) -> str:
        """A message may come in parts, and the last value counts."""
        found = [value for part in parts for value in find_bytes(part, number)]
        return str(found[-1], errors="replace") if found else ""

    graph = list(find_bytes(contents, 7))
    return ModelMetadata(
        producer_name=text(2, contents),
        domain=text(4, contents),
        version=[2**63 - 1, *find_integers(contents, 5)][-1],
        description=text(6, contents),
        graph_name=text(2, *graph),
        graph_description=text(10, *graph),
        custom_metadata_map={text(1, pair): text(2, pair) for pair in find_bytes(contents, 14)},
    )


@guard_methods
class InferenceSession:
    """Compiles an ONNX model, or finds it in the cache. Other keywords go to `compile`."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        self._options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)
        source = Source("onnx", path_or_bytes) if isinstance(path_or_bytes, bytes) else None
        options.setdefault("threads", self._options.intra_op_num_threads or "auto")
        options.setdefault("cache_dir", True)
        #: The `Model` beneath.
        self.model = compile(source or path_or_bytes, **options)
        self._metadata = _read_metadata(
            path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes).read_bytes()
        )
        self._positions = {info.name: i for i, info in enumerate(self.model.outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        for name in output_names or ():
            if name not in self._positions:
                raise Error(f"there is no output '{name}'; the model has {list(self._positions)}")
        outputs: list[Any] = self.model.run(input_feed)
        return [outputs[self._positions[name]] for name in output_names or ()] or outputs

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(info) for info in self.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(info) for info in self.model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """As in ONNX Runtime, one that is not available gives a warning."""
        for provider in providers or ():
            if (name := provider if isinstance(provider, str) else provider[0]) != _PROVIDER:
                warnings.warn(f"nn_mlir has no {name}, and uses {_PROVIDER}", stacklevel=3)


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    return "CPU"


def disable_telemetry_events() -> None:
    """There are none."""


def set_default_logger_severity(severity: int) -> None:
    """There is no log: the compiler's warnings are Python's."""
