"""Compiled models on disk, under a hash of all that went into them.

An entry is one zip file, which appears by a rename and has checksums. Processes therefore need
no lock: at worst two compile the same model.
"""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._protobuf import find_bytes
from ._sources import Source

CacheDir = str | os.PathLike[str] | bool

MOST_BYTES = 4 << 30
_SUFFIX = ".nn-cache"
_CPU_LINES = re.compile(r"^(?:model|flags|cache size|Features|CPU (?:part|impl)).*", re.MULTILINE)
#: The key of an ONNX tensor's entry that names its external data, and the tag of the value.
_LOCATION = re.compile(rb"\x0a\x08location(?=\x12)")
_LONGEST_PATH = 4096


@dataclass(frozen=True)
class Entry:
    artifact: bytes
    companions: dict[str, bytes]
    #: The compiler's warnings.
    log: bytes


def choose_folder(cache_dir: CacheDir) -> Path | None:
    if cache_dir is not True:
        return Path(cache_dir) if cache_dir else None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    given = os.environ.get("NN_MLIR_CACHE", os.path.join(home, "nn-mlir", "models"))
    return Path(given) if given else None


def _external_files(model: bytes, folder: Path) -> list[Path]:
    names = set()
    for match in _LOCATION.finditer(model):
        with suppress(ValueError):
            name = next(find_bytes(model[match.end() : match.end() + _LONGEST_PATH], 2))
            names.add(bytes(name))
    return [folder / os.fsdecode(name) for name in sorted(names)]


def _contents(path: Path) -> Iterator[bytes]:
    """Of a file, or of those in a folder. Anything else cannot be read twice."""
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream:
                yield from iter(lambda: stream.read(1 << 24), b"")
        yield b""


def _ingredients(source: Source | Path, options: Any, files: Iterable[Path]) -> Iterator[bytes]:
    # Two builds may have one version number.
    for library in sorted(Path(__file__).parent.glob("_compiler*.so")):
        yield repr((library.stat().st_size, library.stat().st_mtime_ns)).encode()
    yield repr(sorted(set(_CPU_LINES.findall(Path("/proc/cpuinfo").read_text())))).encode()
    yield repr(options).encode()
    if isinstance(source, Path):
        yield source.suffix.encode(errors="replace")
        yield (model := source.read_bytes())
        files = [*files, *_external_files(model, source.parent)]
    else:
        yield source.format.encode()
        yield source.contents.encode() if isinstance(source.contents, str) else source.contents
    for path in files:
        yield from _contents(path)


def name_entry(source: Source | Path, options: Any, files: list[Path]) -> str | None:
    """`files` are those that the options name. None if something cannot be read here."""
    if isinstance(source, Path) and not source.is_file():
        return None
    if not all(path.is_file() or path.is_dir() for path in files):
        return None
    digest = hashlib.sha256()
    try:
        for part in _ingredients(source, options, files):
            digest.update(len(part).to_bytes(8, "little"))
            digest.update(part)
    except OSError:
        return None
    return digest.hexdigest() + _SUFFIX


def read(path: Path) -> Entry | None:
    """None if there is no sound entry."""
    try:
        with path.open("rb") as file:
            # It is native code, and the folder may be shared.
            if os.fstat(file.fileno()).st_uid not in (0, os.geteuid()):
                return None
            archive = zipfile.ZipFile(file)
            members = {name: archive.read(name) for name in archive.namelist()}
        entry = Entry(members.pop("artifact"), members, members.pop("log"))
    except (OSError, EOFError, KeyError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
        return None
    with suppress(OSError):
        os.utime(path)
    return entry


def _evict(folder: Path) -> None:
    """Keeps the entries that were used last, and at least one."""
    entries = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):
            entries.append((path.stat().st_mtime_ns, path.stat().st_size, path))
    total = 0
    for position, (_, size, path) in enumerate(sorted(entries, reverse=True)):
        total += size
        if position and total > MOST_BYTES:
            path.unlink(missing_ok=True)


def write(path: Path, entry: Entry) -> None:
    members = {"artifact": entry.artifact, "log": entry.log} | entry.companions
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as staging:
            with zipfile.ZipFile(Path(staging, "entry"), "w") as archive:
                for name, contents in members.items():
                    archive.writestr(name, contents)
            os.replace(Path(staging, "entry"), path)
        _evict(path.parent)
    except OSError as error:
        warnings.warn(f"cannot cache the model in '{path.parent}': {error.strerror}", stacklevel=2)
