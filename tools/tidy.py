"""Runs clang-tidy on every source of a build whose text or headers changed since it last passed.

usage: tidy.py CLANG_TIDY BUILD_FOLDER

Nearly all of clang-tidy's time goes into MLIR's headers, so the sources of a library are checked
as one file. Their private names must therefore differ.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / ".clang-tidy"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "nn-mlir", "tidy")

#: Each source, and the file that marks it as passed.
Sources = dict[Path, Path]


def read_dependencies(build: Path) -> dict[str, list[Path]]:
    """For each object file, the files of this project that went into it."""
    log = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    dependencies = {}
    for record in log.split("\n\n"):
        target, *lines = record.strip().split("\n")
        paths = (Path(os.path.normpath(build / line.strip())) for line in lines)
        dependencies[target.partition(":")[0]] = sorted(p for p in paths if ROOT in p.parents)
    return dependencies


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).digest()


def find_unchecked(tidy: str, build: Path) -> list[tuple[list[str], Sources]]:
    """For each library, its compiler flags and those of its sources that have not passed."""
    version = subprocess.check_output([tidy, "--version"]).split(b"Host CPU")[0]
    dependencies = read_dependencies(build)
    groups: dict[tuple[str, ...], Sources] = defaultdict(dict)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if ROOT not in source.parents or build in source.parents or ".venv" in source.parts:
            continue
        _, *flags, _, output, _, _ = shlex.split(entry["command"])
        key = hashlib.sha256(version + entry["command"].replace(str(ROOT), "").encode())
        for path in [CONFIG, *dependencies[output]]:
            if path.suffix != ".pch":
                key.update(digest(path))
        if not (mark := CACHE / key.hexdigest()).exists():
            library = output.partition(".dir/")[0]
            # Many names mean one thing in LLVM and another in MLIR.
            kind = "llvm" if "using namespace llvm;" in source.read_text() else source.suffix
            groups[(library, kind, *flags)][source] = mark
    return [(flags, sources) for (_, _, *flags), sources in groups.items()]


def check(tidy: str, flags: list[str], sources: Sources) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=next(iter(sources)).suffix) as joined:
        joined.writelines(f'#include "{source}" // NOLINT\n' for source in sources)
        joined.flush()
        command = [tidy, "--quiet", f"--config-file={CONFIG}", joined.name, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
        return False
    for mark in sources.values():
        mark.touch()
    return True


def main() -> int:
    tidy, build = sys.argv[1], Path(sys.argv[2]).resolve()
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda group: check(tidy, *group), find_unchecked(tidy, build)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
