"""A compiled model, ready to run."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from . import _runtime
from ._arrays import TYPE_NAMES, bind_arguments, numpy_type, to_dense
from ._error import Error
from ._stream import Stream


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
        threads: int = 1,
        device: int | str | None = None,
        profile: bool = False,
        companions: Mapping[str, bytes] | None = None,
    ) -> None:
        if not isinstance(threads, int) or not 1 <= threads <= 1024:
            raise Error(f"threads must be from 1 to 1024, not {threads!r}")
        device = None if device is None else str(device)
        super().__init__(os.fsencode(path), threads, device, profile)
        # An open file can still be saved or pickled after its name is gone.
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        self._options = (threads, device, profile)
        self._companions = dict(companions or {})
        self.name, self.target, inputs, outputs = self._describe()
        self.inputs = tuple(_tensor_info(*fields) for fields in inputs)
        self.outputs = tuple(_tensor_info(*fields) for fields in outputs)
        self._names = tuple(info.name for info in self.inputs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes inputs by position or name. Returns the one output, or a tuple of several."""
        outputs = self.run(bind_arguments(self._names, args, kwargs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def stream(self, batch: int = 1) -> Stream:
        """Starts a stream of a model compiled with `streaming=True`."""
        return Stream(self, batch)

    def profile(self) -> list[KernelProfile]:
        """Each kernel's totals so far, for a model made with `profile=True`."""
        return [KernelProfile(*fields) for fields in self._profile()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the artifact, and if this process compiled it, its header beside it."""
        path = Path(path)
        if path.suffix in self._companions:
            raise Error(f"cannot write '{path}': a file that accompanies it needs this name")
        if path.exists() and not path.is_file():
            raise Error(f"cannot write '{path}': it exists and is not a regular file")
        try:
            staging = Path(tempfile.mkdtemp(prefix=".nn-save-", dir=path.parent))
            try:
                for suffix, contents in self._companions.items():
                    if suffix == ".mjs":
                        url = f'new URL("./{quote(os.fsencode(path.name))}"'.encode()
                        contents = re.sub(rb'new URL\("[^"]*"', url, contents)
                    (staging / (path.stem + suffix)).write_bytes(contents)
                with open(staging / path.name, "wb") as file:
                    file.writelines(self._chunks())
                for name in [path.stem + suffix for suffix in self._companions] + [path.name]:
                    os.replace(staging / name, path.parent / name)
            finally:
                shutil.rmtree(staging)
        except OSError as error:
            raise Error(f"cannot write '{path}': {error.strerror}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (b"".join(self._chunks()), *self._options, self._companions)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, infos)) for infos in (self.inputs, self.outputs))
        return f"<nn_mlir.Model for {self.target}: ({inputs}) -> ({outputs})>"

    def _chunks(self) -> Iterator[bytes]:
        offset = 0
        while chunk := os.pread(self._file, 1 << 24, offset):
            offset += len(chunk)
            yield chunk

    # The base class calls the two methods below.

    def _dtypes(self) -> list[np.dtype[Any]]:
        return [numpy_type(info.dtype) for info in self.inputs + self.outputs]

    def _convert(self, inputs: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        expected = "the model takes " + (", ".join(map(str, self.inputs)) or "no inputs")
        if not isinstance(inputs, Mapping):
            raise Error(f"inputs must be a mapping from names to arrays; {expected}")
        for name in inputs:
            if name not in self._names:
                raise Error(f"there is no input '{name}'; {expected}")
        for name in self._names:
            if name not in inputs:
                raise Error(f"input '{name}' is missing; {expected}")
        return {i.name: to_dense(i.name, inputs[i.name], numpy_type(i.dtype)) for i in self.inputs}


def _unpickle(artifact: bytes, *options: Any) -> Model:
    with tempfile.TemporaryDirectory(prefix="nn-mlir-") as folder:
        path = Path(folder, "model")
        path.write_bytes(artifact)
        return Model(path, *options)


def load(
    path: str | os.PathLike[str],
    *,
    threads: int = 1,
    device: int | str | None = None,
    profile: bool = False,
) -> Model:
    """Loads an artifact, which is native code: load only what you trust.

    `device` is a Vulkan device's index or part of its name.
    """
    model = Model(path, threads, device, profile)
    model.start()
    return model
