"""Runs the command-line tools of the build under test."""

import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NN_BUILD_DIR", ROOT / "build"))


def run_tool(name, *arguments, status=0, env=None):
    """Runs a tool from build/bin, checks its exit status, and returns the finished process."""
    process = subprocess.run(
        [BUILD / "bin" / name, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
    )
    assert process.returncode == status, (
        f"{name} ended with {process.returncode}:\n{process.stderr}"
    )
    # For conftest.py to see what Vulkan's validation layer said.
    print(process.stdout, end="")
    return process


def input_flags(inputs, folder):
    """Saves arrays in `folder`, and returns the nn-run flags that name them."""
    flags = []
    for position, (name, array) in enumerate(inputs.items()):
        np.save(folder / f"input{position}.npy", array)
        flags += ["--input", f"{name}={folder / f'input{position}.npy'}"]
    return flags


def run_artifact(artifact, inputs, folder, *flags, env=None):
    """Runs an artifact with nn-run, and returns its outputs."""
    outputs = folder / "outputs"
    flags = [*input_flags(inputs, folder), "--output-dir", outputs, *flags]
    run_tool("nn-run", artifact, *flags, env=env)
    return [np.load(outputs / f"{i}.npy") for i in range(len(list(outputs.iterdir())))]


def run_command(*command, **options):
    """Runs any other program, which must succeed, and returns what it printed."""
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, (
        f"{command[0]} ended with {process.returncode}:\n{process.stderr}"
    )
    return process.stdout
