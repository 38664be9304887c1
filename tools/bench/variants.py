"""What one artifact for every x86 costs, beside the one for this processor."""

import ctypes
import re
import statistics
import time
from pathlib import Path

from nn_testing import models

from . import measure

_CASES = [
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "minilm",
    "minilm --quantize=int8",
    "minilm --weights=int4",
]


def _time_creation(artifact: Path) -> float:
    library, model, times = ctypes.CDLL(str(artifact)), ctypes.c_void_p(), []
    for _ in range(5):
        start = time.perf_counter()
        library.model_create(None, ctypes.byref(model))
        times.append(time.perf_counter() - start)
        if not model:
            raise RuntimeError(f"cannot create the model of {artifact}")
        library.model_destroy(model)
    return statistics.median(times)


def report(pattern: str, folder: Path) -> None:
    print("| model | size | time to compile | `create`, ms |\n|---|---|---|---|")
    for position, case in enumerate(filter(re.compile(pattern).search, _CASES)):
        name, *flags = case.split()
        # A library stays loaded, so each has a file of its own.
        paths = {target: folder / f"{target}-{position}.so" for target in ("native", "x86-64")}
        flags += ["--name=model", str(models.get(name).path)]
        own, shared = (
            measure.use_tool("nn-compile", *flags, f"--target={target}", "-o", path)[0]
            for target, path in paths.items()
        )
        size = paths["x86-64"].stat().st_size / paths["native"].stat().st_size
        milliseconds = _time_creation(paths["x86-64"]) * 1e3
        print(f"| `{case}` | {size:.2f}x | {shared / own:.1f}x | {milliseconds:.0f} |", flush=True)
