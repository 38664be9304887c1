"""Runs upstream IR with upstream's tools alone, by the commands that the manual prints."""

import ctypes
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from .op_cases import BF16
from .tools import BUILD, ROOT, run_command

PLUGIN = BUILD / "lib" / "NNPlugin.so"
ENV = os.environ | {"PATH": f"/usr/lib/llvm-22/bin:{os.environ['PATH']}"}
_DTYPES = {"i1": np.bool_, "bf16": BF16}


def get_manual_command(start):
    """The one shell block of the manual that starts with `start`."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/interchange.md").read_text(), re.S)
    [command] = [block for block in blocks if block.startswith(start)]
    return command.replace("docs/", f"{ROOT}/docs/").replace("build/", f"{BUILD}/")


def run_manual_command(start, folder, path=""):
    env = ENV | {"PATH": f"{path}:{ENV['PATH']}"}
    return run_command(
        "bash", "-o", "pipefail", "-c", get_manual_command(start), cwd=folder, env=env
    )


def mlir_opt(text, *flags):
    process = subprocess.run(
        ["mlir-opt", *flags], input=text, capture_output=True, text=True, env=ENV
    )
    assert process.returncode == 0, process.stderr[:3000]
    return process.stdout


def transform(text, script):
    """Runs the body of a transform script, whose handle is %root, with the plugin loaded."""
    header = "transform.named_sequence @__transform_main(%root: !any {transform.readonly})"
    module = f"module attributes {{transform.with_named_sequence}} {{ {header} {{ {script} "
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print("!any = !transform.any_op", module, "transform.yield }}", file=file, flush=True)
        steps = [f"transform-preload-library{{transform-library-paths={file.name}}}"]
        steps += ["transform-interpreter"]
        plugins = [f"--load-{kind}-plugin={PLUGIN}" for kind in ("dialect", "pass")]
        return mlir_opt(text, *plugins, f"--pass-pipeline=builtin.module({','.join(steps)})")


def lower_tosa(text):
    steps = "tosa-to-scf,tosa-optional-decompositions,tosa-to-linalg-named,tosa-to-linalg,"
    steps += "tosa-to-tensor,tosa-to-arith{include-apply-rescale},canonicalize"
    return mlir_opt(text, f"--pass-pipeline=builtin.module(func.func({steps}))")


def _descriptor(rank):
    """A memref: two pointers, the offset, the extents and the strides."""
    return ctypes.c_int64 * (3 + 2 * rank)


def _to_array(words, rank, dtype):
    shape, strides = words[3 : 3 + rank], np.multiply(words[3 + rank :], dtype.itemsize)
    if 0 in shape:
        return np.empty(shape, dtype)
    size = dtype.itemsize + int(np.dot(np.subtract(shape, 1), strides))
    data = ctypes.string_at(words[1] + words[2] * dtype.itemsize, size)
    array = np.ndarray(shape, dtype, data, strides=[int(stride) for stride in strides]).copy()
    # Only the lowest bit of a stored i1 is defined.
    return (array.view(np.uint8) & 1).astype(bool) if dtype.kind == "b" else array


class StockModel:
    """The one public function of a module, compiled."""

    def __init__(self, text):
        text = mlir_opt(text)
        name, results = re.search(r"func.func (?:public )?@(\w+)\(.*?\) -> (.*)", text).groups()
        self.results = []
        for extents, element, rest in re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>( {.*?})?", results):
            kind = "u" if "nn.unsigned" in rest else element[0]
            dtype = _DTYPES.get(element) or f"{kind}{int(element[1:]) // 8}"
            self.results.append((extents.count("x"), np.dtype(dtype)))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.mlir").write_text(text)
            run_manual_command("mlir-opt model.mlir", folder)
            self.function = ctypes.CDLL(f"{folder}/model.so")[f"_mlir_ciface_{name}"]

    def run(self, inputs):
        # A function may write to its arguments.
        arrays = [np.array(array, order="C") for array in inputs.values()]
        arguments = []
        for x in arrays:
            strides = [stride // x.itemsize for stride in x.strides]
            arguments.append(
                _descriptor(x.ndim)(x.ctypes.data, x.ctypes.data, 0, *x.shape, *strides)
            )
        words = (ctypes.c_int64 * sum(3 + 2 * rank for rank, _ in self.results))()
        self.function(words, *arguments)
        ends = np.cumsum([3 + 2 * rank for rank, _ in self.results])
        return [
            _to_array(words[end - 3 - 2 * rank : end], rank, dtype)
            for end, (rank, dtype) in zip(ends, self.results, strict=True)
        ]
