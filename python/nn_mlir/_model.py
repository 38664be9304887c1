"""A compiled model, ready to run."""

from __future__ import annotations

import operator
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import numpy as np

from . import _runtime
from ._arrays import TYPE_NAMES, as_array, bind_arguments, numpy_type, to_dense
from ._device import DeviceArray
from ._error import Error, as_error, explained, guard_methods, guarded
from ._stream import Stream

_CHUNK_BYTES = 1 << 24
_WASM_HEADER_BYTES = 8
_WEIGHTS_SECTION = "nn-mlir.weights"
#: NN_THREADS_AUTO
_AUTO = 2**31 - 1

Threads = int | Literal["auto"]


@dataclass(frozen=True)
class TensorInfo:
    """An input or output as the model declares it."""

    name: str
    #: NumPy's name for the element type.
    dtype: str
    #: An extent that is chosen at run time is its name, or None.
    shape: tuple[int | str | None, ...]
    #: For the state of a streaming model, the position of its counterpart.
    state: int | None = None

    def __str__(self) -> str:
        extents = ",".join("?" if extent is None else str(extent) for extent in self.shape)
        return f"{self.name}: {self.dtype}[{extents}]"


@dataclass(frozen=True)
class KernelProfile:
    """One kernel's totals over all runs of a model."""

    name: str
    calls: int
    seconds: float
    flops: int


def _tensor_info(
    name: str, code: int, extents: tuple[int, ...], dim_names: list[str], state: int
) -> TensorInfo:
    shape = (n if n >= 0 else label or None for n, label in zip(extents, dim_names, strict=True))
    return TensorInfo(name, TYPE_NAMES[code], tuple(shape), state if state >= 0 else None)


def encode_path(path: str | bytes | os.PathLike[str]) -> bytes:
    """A path as C takes it, where a zero byte would cut it short."""
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise as_error(ValueError(f"the path {os.fspath(path)!r} holds a zero byte"))
    return encoded


@guard_methods
class Model(_runtime.Model):
    """What `compile` and `load` return. Threads may share one, and it pickles."""

    #: The prefix of the artifact's symbols.
    name: str
    target: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]

    def __init__(
        self,
        path: str | os.PathLike[str],
        threads: Threads = 1,
        device: int | str | None = None,
        profile: bool = False,
        companions: Mapping[str, bytes] | None = None,
    ) -> None:
        self._open(encode_path(path), True, threads, device, profile, companions)

    def _open(
        self,
        source: bytes,
        is_path: bool,
        threads: Threads,
        device: int | str | None,
        profile: bool,
        companions: Mapping[str, bytes] | None,
        memory_limit: int | None = None,
    ) -> None:
        if threads != "auto" and not (isinstance(threads, int) and 1 <= threads <= 1024):
            raise Error(f"threads must be from 1 to 1024, or 'auto', not {threads!r}")
        count = _AUTO if threads == "auto" else threads
        device = None if device is None else str(device)
        if device and "\0" in device:
            raise Error(f"the device {device!r} holds a zero byte")
        encoded_device = None if device is None else os.fsencode(device)
        super().__init__(source, is_path, count, encoded_device, bool(profile))
        self._options = (threads, device, bool(profile))
        self.memory_limit = memory_limit
        self._companions = dict(companions or {})
        self.name, self.target, inputs, outputs = self._describe()
        self.inputs = tuple(_tensor_info(*fields) for fields in inputs)
        self.outputs = tuple(_tensor_info(*fields) for fields in outputs)
        self._names = tuple(info.name for info in self.inputs)

    @property
    def memory_limit(self) -> int | None:
        """The most bytes that a call may take for tensors whose size has no bound.

        None is 4 GiB, or 1 GiB on wasm32.
        """
        return self._memory_limit or None

    @memory_limit.setter
    def memory_limit(self, limit: int | None) -> None:
        if limit is not None and not (isinstance(limit, int) and 0 < limit < 1 << 63):
            raise Error(f"memory_limit must be a positive number of bytes, not {limit!r}")
        self._memory_limit = limit or 0

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes inputs by position or name. Returns the one output, or a tuple of several."""
        outputs = self.run(bind_arguments(self._names, args, kwargs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def stream(self, batch: int = 1, seed: int | None = None) -> Stream:
        """Starts a stream of a model compiled with `streaming=True`."""
        with explained("batch must be a number of sequences"):
            if operator.index(batch) < 0:
                raise ValueError(f"{batch} is negative")
        return Stream(self, batch, seed)

    def to_device(self, values: Any) -> DeviceArray:
        """A copy of an array that stays on the model's device, for inputs and `run_into`."""
        array = as_array(values)
        if array.dtype.name not in TYPE_NAMES:
            raise Error(f"a device cannot hold an array of {array.dtype}")
        resident = DeviceArray(self, array.shape, array.dtype.newbyteorder("="))
        resident.write(array)
        return resident

    def profile(self) -> list[KernelProfile]:
        """Each kernel's totals so far, for a model made with `profile=True`."""
        return [KernelProfile(*fields) for fields in self._profile()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the artifact, and if this process compiled it, its header beside it."""
        path = Path(os.fsdecode(encode_path(path)))
        ranges = self._divide_artifact()
        suffixes = [*self._companions, *filter(None, ranges)]
        if path.suffix in suffixes:
            raise Error(f"cannot write '{path}': a file that accompanies it needs this name")
        names = [path.stem + suffix for suffix in suffixes] + [path.name]
        for place in (path, *(path.parent / name for name in names)):
            if os.path.exists(place) and not os.path.isfile(place):
                raise Error(f"cannot write '{place}': it exists and is not a regular file")
        try:
            staging = Path(tempfile.mkdtemp(prefix=".nn-save-", dir=path.parent))
            try:
                for suffix, contents in self._companions.items():
                    if suffix == ".mjs":
                        url = f'new URL("./{quote(os.fsencode(path.name))}"'.encode()
                        contents = re.sub(rb'new URL\("[^"]*"', url, contents)
                    (staging / (path.stem + suffix)).write_bytes(contents)
                for suffix, (start, end) in ranges.items():
                    with open(
                        staging / (path.stem + suffix if suffix else path.name), "wb"
                    ) as file:
                        for offset in range(start, end, _CHUNK_BYTES):
                            file.write(self._read_artifact(offset, min(_CHUNK_BYTES, end - offset)))
                for name in names:
                    os.replace(staging / name, path.parent / name)
            finally:
                shutil.rmtree(staging)
        except OSError as error:
            raise Error(f"cannot write '{path}': {error.strerror}") from None

    def _divide_artifact(self) -> dict[str, tuple[int, int]]:
        """The bytes of each file, by suffix. The loader appends WebGPU's weights as a section."""
        size = self._artifact_size()
        if not self.target.startswith("webgpu"):
            return {"": (0, size)}
        start, end = 0, _WASM_HEADER_BYTES
        while end < size:
            start, length = end, 0
            for position, byte in enumerate(self._read_artifact(start + 1, 5)):
                length |= (byte & 0x7F) << 7 * position
                if byte < 0x80:
                    break
            end += 2 + position + length
        return {"": (0, start), ".weights": (size - length + len(_WEIGHTS_SECTION) + 1, size)}

    def __reduce__(self) -> tuple[Any, ...]:
        artifact = self._read_artifact(0, self._artifact_size())
        return _unpickle, (artifact, *self._options, self._companions, self.memory_limit)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, infos)) for infos in (self.inputs, self.outputs))
        return f"<nn_mlir.Model for {self.target}: ({inputs}) -> ({outputs})>"

    # The base class calls the two methods below.

    def _dtypes(self) -> list[np.dtype[Any]]:
        return [numpy_type(info.dtype) for info in self.inputs + self.outputs]

    def _convert(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        expected = "the model takes " + (", ".join(map(str, self.inputs)) or "no inputs")
        if not isinstance(inputs, Mapping):
            raise Error(f"inputs must be a mapping from names to arrays; {expected}")
        for name in inputs:
            if name not in self._names:
                raise Error(f"there is no input '{name}'; {expected}")
        for name in self._names:
            if name not in inputs:
                raise Error(f"input '{name}' is missing; {expected}")
        return {
            info.name: value
            if isinstance(value := inputs[info.name], DeviceArray)
            else to_dense(info.name, value, numpy_type(info.dtype))
            for info in self.inputs
        }


@guarded
def _unpickle(artifact: bytes, *options: Any) -> Model:
    """Stored pickles call this, by this name and with these arguments."""
    model = Model.__new__(Model)
    model._open(artifact, False, *options)
    return model


@guarded
def load(
    path: str | os.PathLike[str],
    *,
    threads: Threads = 1,
    device: int | str | None = None,
    profile: bool = False,
    memory_limit: int | None = None,
) -> Model:
    """Loads an artifact, which is native code: load only what you trust.

    `device` is a Vulkan device's index or part of its name, or in a browser "webgpu" or "wasm".
    """
    model = Model(path, threads, device, profile)
    model.memory_limit = memory_limit
    model.start()
    return model
