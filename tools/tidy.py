"""Runs clang-tidy on every source of a build whose text or headers changed since it last passed.

usage: tidy.py CLANG_TIDY BUILD_FOLDER [SOURCE...]
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "nn-mlir", "tidy")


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


def main() -> int:
    tidy, build = sys.argv[1], Path(sys.argv[2]).resolve()
    chosen = {Path(path).resolve() for path in sys.argv[3:]}
    version = subprocess.check_output([tidy, "--version"]).split(b"Host CPU")[0]
    dependencies = read_dependencies(build)
    CACHE.mkdir(parents=True, exist_ok=True)

    def check(entry: dict[str, str]) -> bool:
        source, words = Path(entry["file"]), shlex.split(entry["command"])
        if chosen and source not in chosen:
            return True
        if ROOT not in source.parents or build in source.parents or ".venv" in source.parts:
            return True
        key = hashlib.sha256(version + entry["command"].replace(str(ROOT), "").encode())
        for path in [ROOT / ".clang-tidy", *dependencies[words[words.index("-o") + 1]]]:
            if path.suffix != ".pch":
                key.update(digest(path))
        passed = CACHE / key.hexdigest()
        if passed.exists():
            return True
        result = subprocess.run([tidy, "--quiet", "-p", build, source], capture_output=True)
        if result.returncode == 0:
            passed.touch()
        else:
            sys.stdout.buffer.write(result.stdout or result.stderr)
            sys.stdout.flush()
        return result.returncode == 0

    entries = json.loads((build / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, entries))) else 1


if __name__ == "__main__":
    sys.exit(main())
