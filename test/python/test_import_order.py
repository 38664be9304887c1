"""The frameworks bring their own protobuf and LLVM, which must not clash with ours."""

import os
import sys

import pytest
from nn_testing.examples import DIGITS
from nn_testing.tools import BUILD, run_command

OURS = f"import nn_mlir; nn_mlir.compile({str(DIGITS)!r})([[[0] * 8] * 8])"
THEIRS = {
    "onnx": f"import onnx; onnx.checker.check_model(onnx.load({str(DIGITS)!r}))",
    "onnxruntime": f"import onnxruntime; onnxruntime.InferenceSession({str(DIGITS)!r})",
    "torch": "import torch, torch._dynamo; torch.ones(2).sum()",
    "keras": "import keras; keras.layers.Dense(2)(keras.ops.ones((1, 2)))",
}


@pytest.mark.full
@pytest.mark.parametrize("name", THEIRS)
@pytest.mark.parametrize("ours_first", [True, False])
def test_beside(name, ours_first):
    lines = [OURS] * ours_first + [THEIRS[name], OURS, THEIRS[name]]
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "KERAS_BACKEND": "torch"}
    run_command(sys.executable, "-c", "\n".join(lines), env=env)
