"""Adds to a repaired wheel the notices of all that it bundles, from the installed packages.

usage: wheel_notices.py WHEEL OUTPUT_FOLDER
"""

import importlib.metadata
import re
import subprocess
import sys
import tempfile
from pathlib import Path

#: The Debian packages that are linked statically, or embedded for artifacts.
STATIC = [
    "libclang-rt-22-dev-wasm32",
    "liblld-22-dev",
    "libmlir-22-dev",
    "libvulkan-dev",
    "llvm-22-dev",
    "wasi-libc",
]


def find_package(grafted: Path) -> str:
    """auditwheel turns libz.so.1.2 into libz-HASH.so.1.2."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", grafted.name)
    return subprocess.check_output(["dpkg", "-S", f"*/{name}"], text=True).partition(":")[0]


def collect(unpacked: Path) -> dict[str, bytes]:
    notices = {}
    for package in [*STATIC, *map(find_package, unpacked.glob("*.libs/*"))]:
        notices[package] = Path("/usr/share/doc", package, "copyright").read_bytes()
        # Debian keeps the common texts in one place.
        for text in Path("/usr/share/common-licenses").iterdir():
            if re.search(re.escape(bytes(text)) + rb"(?![-\w]|\.\d)", notices[package]):
                notices[text.name] = text.read_bytes()
    for file in importlib.metadata.files("nanobind") or []:
        if file.name == "LICENSE":
            notices["robin_map" if "robin_map" in file.parts else "nanobind"] = file.read_binary()
    return notices


def main(wheel: str, output: str) -> None:
    tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*tool, "unpack", "-d", scratch, wheel], check=True)
        [unpacked] = Path(scratch).iterdir()
        folder = next(unpacked.glob("*.dist-info")) / "licenses" / "bundled"
        folder.mkdir(parents=True)
        for name, text in collect(unpacked).items():
            (folder / f"{name}.txt").write_bytes(text)
        subprocess.run([*tool, "pack", "-d", output, unpacked], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
