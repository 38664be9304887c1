"""Runs a .mlir file, and compares its results with the NumPy code in its comments.

Arguments get seeded random values, with 3 for a dynamic extent. The `// NUMPY:` lines see them
under their SSA names, may replace them, and set `expected` to the list of results.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from . import numpy_recurrent, numpy_windows
from .op_cases import Random, describe_mismatch
from .tools import run_artifact, run_tool

DTYPES = {"f32": np.float32, "i32": np.int32}


def compare(path, folder, flags=(), env=None):
    text, random = path.read_text(), Random(0)
    inputs = {}
    for name, type_ in re.findall(r"%(\w+): tensor<(.*?)>", text):
        *extents, element = type_.split("x")
        shape = [3 if extent == "?" else int(extent) for extent in extents]
        inputs[name] = random(*shape, dtype=DTYPES[element], low=-1, high=1)
    scope = {"np": np, "recurrent": numpy_recurrent, "windows": numpy_windows, **inputs}
    exec("\n".join(re.findall(r"^// NUMPY: (.*)", text, re.M)), scope)

    run_tool("nn-compile", path, "-o", folder / "model", *flags)
    feeds = {
        f"arg{i}": np.asarray(scope[name], x.dtype) for i, (name, x) in enumerate(inputs.items())
    }
    outputs = run_artifact(folder / "model", feeds, folder, env=env)
    for number, (actual, expected) in enumerate(zip(outputs, scope["expected"], strict=True)):
        problem = describe_mismatch(actual, np.asarray(expected, actual.dtype))
        assert not problem, f"result {number}: {problem}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        compare(Path(sys.argv[1]), Path(temporary), sys.argv[2:])
