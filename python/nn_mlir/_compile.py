"""From a model to a `Model`."""

from __future__ import annotations

import os
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _cache
from ._arrays import as_array
from ._error import Error, explained, guarded
from ._model import Model, Threads, _unpickle, encode_path
from ._progress import show_progress
from ._sources import Source, to_source

if TYPE_CHECKING:
    from ._compiler import Compiler


Calibration = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Mapping[str, Any]]


def import_compiler() -> ModuleType:
    """Imports the extension late, so that a process that only runs models never loads LLVM."""
    try:
        from . import _compiler
    except ImportError as error:
        raise Error(f"compiling needs the system's LLVM and MLIR 22 libraries: {error}") from None
    return _compiler


class _Options:
    """The compiler's options, gathered without loading it."""

    def __init__(self) -> None:
        self.flags: list[tuple[bytes, bytes]] = []
        self.tensors: list[tuple[bytes, bytes, tuple[int, ...], bytes]] = []

    def set(self, key: str, value: str | bool) -> None:
        text = str(value).lower() if isinstance(value, bool) else value
        self.flags.append((key.encode(), os.fsencode(text)))

    def pin_value(self, name: str, value: Any) -> None:
        # Python's numbers have no type of their own, so they are read as the input's.
        if isinstance(value, bool | int | float) and not isinstance(value, np.generic):
            self.set("input-value", f"{name}={str(value).lower()}")
        elif isinstance(value, list | tuple):
            numbers = ",".join(str(number).lower() for number in np.ravel(value).tolist())
            self.set("input-value", f"{name}={numbers}")
        else:
            array = as_array(value)
            data = array.astype(array.dtype.newbyteorder("=")).tobytes()
            self.tensors.append((os.fsencode(name), array.dtype.name.encode(), array.shape, data))

    def make_compiler(self) -> Compiler:
        compiler: Compiler = import_compiler().Compiler()
        for flag in self.flags:
            compiler.set(*flag)
        for tensor in self.tensors:
            compiler.set_input_tensor(*tensor)
        return compiler

    def name_entry(self, source: Source | Path) -> str | None:
        """Files count by their contents, wherever they lie."""
        paths = (b"calibration", b"schedules")
        files = [Path(os.fsdecode(value)) for key, value in self.flags if key in paths and value]
        flags = [(key, bool(value) if key in paths else value) for key, value in self.flags]
        return _cache.name_entry(source, (flags, self.tensors), files)


def _save_samples(samples: Any, folder: Path) -> Path:
    """Writes one mapping from names to arrays, or several, as nn-compile reads them."""
    folder.mkdir()
    with explained("calibration must be a path, or mappings from input names to arrays"):
        for index, sample in enumerate([samples] if isinstance(samples, Mapping) else samples):
            # np.savez would take an input named "file" for its own argument.
            with zipfile.ZipFile(folder / f"sample {index}.npz", "w") as archive:
                for name, value in sample.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, as_array(value), allow_pickle=False)
    if not any(folder.iterdir()):
        raise Error("there are no inputs to calibrate on")
    return folder


def _needs_no_framework(path: Path) -> bool:
    """Whether a file's contents rule out any framework that its suffix would choose.

    Frameworks write zip or HDF5 files. The compiler reads anything else, or says what it is.
    """
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        start = file.read(1 << 16)
    return not start.startswith(b"PK") and b"\x89HDF\r\n" not in start


def _find_source(model: Any, scratch: Path, options: dict[str, Any]) -> Source | Path:
    if isinstance(model, str | os.PathLike):
        path = Path(os.fsdecode(encode_path(model)))
        if not options and _needs_no_framework(path):
            return path
    return to_source(model, scratch, options)


def _run(compiler: Compiler, source: Source | Path, output: Path) -> bytes:
    """Returns the compiler's warnings."""
    with show_progress() as report:
        if isinstance(source, Path):
            return compiler.compile_file(bytes(source), bytes(output), report)
        contents = source.contents
        with explained("a Source's contents must be bytes or text"):
            data = contents.encode() if isinstance(contents, str) else b"" + contents
        return compiler.compile_buffer(data, source.format == "onnx", bytes(output), report)


def _read_companions(output: Path) -> dict[str, bytes]:
    return {
        path.name.removeprefix(output.stem): path.read_bytes()
        for path in output.parent.iterdir()
        # A model takes its weights in when it is opened.
        if path != output and path.suffix != ".weights"
    }


@guarded
def compile(
    model: Any,
    *,
    target: str = "native",
    input_shapes: Mapping[str, Sequence[int | None]] | None = None,
    input_values: Mapping[str, Any] | None = None,
    quantize: str | None = None,
    calibration: Calibration | None = None,
    weights: str | None = None,
    precision: str | None = None,
    keep_float: str | Iterable[str] = (),
    switch_layers: bool = False,
    threads: Threads = 1,
    cpu: str | None = None,
    name: str = "model",
    soname: str | None = None,
    entry: str | None = None,
    reference: bool = False,
    winograd: bool | Literal["compact"] = True,
    tune: bool = False,
    schedules: str | os.PathLike[str] | None = None,
    wasm_threads: bool = False,
    streaming: bool | Literal["all"] = False,
    context: int | None = None,
    cache: str | None = None,
    last_token: bool = False,
    remove_last_softmax: bool = False,
    device: int | str | None = None,
    profile: bool = False,
    memory_limit: int | None = None,
    cache_dir: _cache.CacheDir = False,
    **front_end_options: Any,
) -> Model:
    """Compiles a path, an `onnx.ModelProto` or a `Source`.

    The keywords are nn-compile's flags, and those of `load`.
    `cache_dir` is a folder that keeps the result for later processes, or True for the user's own.
    A model for another machine compiles and saves here even if it cannot run here.
    """
    options = _Options()
    texts = {"target": target, "cpu": cpu, "name": name, "entry": entry, "quantize": quantize}
    texts |= {"soname": soname, "weights": weights, "precision": precision}
    texts |= {"context": None if context is None else str(context), "cache": cache}
    for key, text in texts.items():
        options.set(key, "" if text is None else str(text))
    options.set("reference", bool(reference))
    options.set("winograd", "compact" if winograd == "compact" else bool(winograd))
    options.set("tune", bool(tune))
    with explained("schedules must be a path"):
        options.set("schedules", "" if schedules is None else os.fsdecode(schedules))
    options.set("wasm-threads", bool(wasm_threads))
    options.set("streaming", "all" if streaming == "all" else bool(streaming))
    options.set("last-token", bool(last_token))
    options.set("remove-last-softmax", bool(remove_last_softmax))
    options.set("switch-layers", bool(switch_layers))
    with explained("keep_float must be the names of layers"):
        for layer in [keep_float] if isinstance(keep_float, str) else keep_float:
            options.set("keep-float", layer)
    with explained("input_shapes must map names to lists of extents"):
        for input_name, shape in (input_shapes or {}).items():
            extents = ",".join("?" if extent is None else str(extent) for extent in shape)
            options.set("input-shape", f"{input_name}={extents}")
    with explained("input_values must map names to numbers, lists or arrays"):
        for input_name, value in (input_values or {}).items():
            options.pin_value(input_name, value)

    with explained("cache_dir must be a path, or True"):
        cache_folder = None if tune else _cache.choose_folder(cache_dir)
    if not cache_folder:
        # A bad option should not wait for a framework's export.
        options.make_compiler()

    with tempfile.TemporaryDirectory(prefix="nn-mlir-") as folder:
        source = _find_source(model, Path(folder), front_end_options)
        if calibration is not None:
            if not isinstance(calibration, str | os.PathLike):
                calibration = _save_samples(calibration, Path(folder, "calibration"))
            options.set("calibration", os.fsdecode(calibration))
        digest = options.name_entry(source) if cache_folder else None
        if cache_folder and digest and (stored := _cache.read(cache_folder / digest)):
            log = stored.log
            compiled = _unpickle(stored.artifact, threads, device, profile, stored.companions)
        else:
            is_wasm = str(target).startswith(("wasm32", "webgpu"))
            output = Path(folder, "artifact", "model.wasm" if is_wasm else "model.so")
            output.parent.mkdir()
            log = _run(options.make_compiler(), source, output)
            companions = _read_companions(output)
            compiled = Model(output, threads, device, profile, companions)
            # A file may have changed meanwhile.
            if cache_folder and digest and digest == options.name_entry(source):
                artifact = compiled._read_artifact(0, compiled._artifact_size())
                _cache.write(cache_folder / digest, _cache.Entry(artifact, companions, log))
    if log:
        warnings.warn(log.decode(errors="replace"), stacklevel=3)
    compiled.memory_limit = memory_limit
    return compiled
