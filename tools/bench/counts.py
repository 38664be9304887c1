"""What can be counted of a call on a GPU, without a GPU to time."""

import os
import re
import statistics
import subprocess
from collections.abc import Iterable
from pathlib import Path

import nn_mlir
from nn_testing.tools import BUILD, input_flags

from .rows import Row

_DISPATCH = re.compile(r"dispatch \S+ ([^;]*); (\d+) workgroups; (\d+) flops")


def _bytes_per_multiply(variant: str) -> float | None:
    """Of f32. A tile reads each operand once for all its rows or columns."""
    if tile := re.match(r"tile (\d+)x(\d+)", variant):
        return 4 / int(tile[1]) + 4 / int(tile[2])
    return 4 if variant.startswith("row") else None


def _record(arguments: list[str | Path]) -> str:
    """The log of the first call, on a device with memory of its own."""
    env = os.environ | {"NN_VULKAN_LOG": "1", "NN_VULKAN_DISABLE": "direct"}
    command = [BUILD / "bin" / "nn-run", *arguments]
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stderr


def report(rows: Iterable[Row], folder: Path) -> None:
    print("| row | dispatches | barriers | workgroups | of a product | bytes per multiply |")
    print("|---" * 6 + "|")
    for row in rows:
        nn_mlir.compile(row.path, target="vulkan", **row.options).save(folder / "model.so")
        arguments = [folder / "model.so", *input_flags(row.inputs, folder)]
        barriers = _record(arguments).count("barrier")
        # Only a profile knows each kernel's arithmetic.
        steps = _DISPATCH.findall(_record([*arguments, "--profile", "--seconds=0.001"]))
        products = [
            (int(groups), int(flops), cost)
            for variant, groups, flops in steps
            if (cost := _bytes_per_multiply(variant))
        ]
        groups, flops, costs = zip(*products, strict=True)
        cells = [
            f"`{row.name}`",
            len(steps),
            barriers,
            statistics.median_low(int(step[1]) for step in steps),
            statistics.median_low(groups),
            f"{sum(f * c for f, c in zip(flops, costs, strict=True)) / sum(flops):.2f}",
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
