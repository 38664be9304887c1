"""Checks results, and measures time and memory."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from nn_testing.tools import BUILD, input_flags

from .peers import Call
from .rows import Arrays


def largest_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest difference, as a share of its output's largest magnitude."""
    if [np.shape(got) for got in actual] != [want.shape for want in expected]:
        return np.inf
    errors = []
    for got, want in zip(actual, expected, strict=True):
        exact = want.astype(np.float64)
        difference = np.abs(np.asarray(got, np.float64) - exact).max(initial=0)
        errors.append(difference and difference / np.abs(exact).max())
    return float(np.max(errors))


def alternate(calls: dict[str, Call], rounds: int, pause: float) -> dict[str, float]:
    """Each contender's median seconds per call, taking turns so that drift hits all alike.

    A turn starts with a call that is not timed, which refills the caches. `pause` lets
    the last contender's threads stop spinning.
    """
    turn = 0.03
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(pause)
            call()
            start, count = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < turn:
                batch = max(count // 4, 1)
                for _ in range(batch):
                    call()
                count += batch
            samples[name].append(elapsed / count)
    return {name: statistics.median(times) for name, times in samples.items()}


def run_natively(artifact: Path, inputs: Arrays, *flags: str) -> str:
    """What nn-run prints, which calls the artifact from C."""
    flags = (*input_flags(inputs, artifact.parent), *flags)
    return subprocess.check_output([BUILD / "bin" / "nn-run", artifact, *flags], text=True)


def find_number(pattern: str, text: str) -> float:
    match = re.search(pattern, text)
    if not match:
        raise ValueError(f"no '{pattern}' in: {text}")
    return float(match[1])


def seconds_from_c(artifact: Path, inputs: Arrays) -> float:
    printed = run_natively(artifact, inputs, "--benchmark", "--seconds=0.3")
    return find_number(r"median ([0-9.]+)", printed) / 1e3


def use_tool(name: str, *arguments: str | Path) -> tuple[float, float]:
    """The processor seconds and peak megabytes that a tool takes."""
    # A child inherits its parent's peak, so a small process stands in between.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "r = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(r.ru_utime + r.ru_stime, r.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", script, BUILD / "bin" / name, *arguments]
    seconds, megabytes = map(float, subprocess.check_output(command).split())
    return seconds, megabytes


_LOADERS = {
    "nn-mlir": "import nn_mlir; run = nn_mlir.load(path).run",
    "onnxruntime": "import onnxruntime as ort; o = ort.SessionOptions(); "
    "o.intra_op_num_threads = 1; s = ort.InferenceSession(path, o); "
    "run = lambda inputs: s.run(None, inputs)",
}


def peak_megabytes(runtime: str, path: Path, inputs: Arrays, folder: Path) -> float:
    """The peak resident size of a Python process that loads a model and runs it."""
    arrays: dict[str, Any] = inputs
    np.savez(folder / "inputs.npz", **arrays)
    script = (
        f"import sys, numpy; path = sys.argv[1]; {_LOADERS[runtime]}; "
        "inputs = dict(numpy.load(sys.argv[2])); run(inputs); run(inputs); "
        "print(open('/proc/self/status').read())"
    )
    command = [sys.executable, "-c", script, str(path), str(folder / "inputs.npz")]
    status = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return find_number(r"VmHWM:\s*(\d+) kB", status) / 1024
