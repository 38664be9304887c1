"""Progress, Ctrl-C, and code that is generated on several threads."""

import os
import pty
import signal
import subprocess
import sys

import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.tools import BUILD, run_artifact, run_command


def distinct_layers(count):
    g = GraphBuilder()
    x = g.input(g.random(5, 16), ["n", 16])
    for width in range(16, 16 + count):
        x = g.Tanh(g.MatMul(x, g.weight(width, width + 1, scale=0.2)))
    g.output(x)
    return g


def test_the_artifact_is_the_same_on_one_core(tmp_path):
    g = distinct_layers(12)
    onnx.save(g.model(), model := tmp_path / "model.onnx")
    artifacts = []
    for prefix in ([], ["taskset", "-c", min(os.sched_getaffinity(0))]):
        run_command(*prefix, BUILD / "bin/nn-compile", model, "-o", tmp_path / "m.so")
        artifacts.append((tmp_path / "m.so").read_bytes())
    assert artifacts[0] == artifacts[1]
    expected = run_onnxruntime(g.model(), g.feeds)
    assert_outputs_match(run_artifact(tmp_path / "m.so", g.feeds, tmp_path), expected)


@pytest.mark.parametrize("front_end", ["tool", "python"])
def test_ctrl_c_ends_it_and_leaves_nothing(tmp_path, front_end):
    onnx.save(distinct_layers(20).model(), tmp_path / "model.onnx")
    script = "import nn_mlir; nn_mlir.compile('model.onnx', tune=True, schedules='s.json')"
    tool = [BUILD / "bin/nn-compile", "model.onnx", "--tune", "--schedules=s.json", "-o", "m.so"]
    command = tool if front_end == "tool" else [sys.executable, "-c", script]
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": str(BUILD / "python")}
    if front_end == "python":
        environment["LD_PRELOAD"] = os.environ.get("NN_SANITIZER_LIBRARIES", "")
    ours, theirs = pty.openpty()
    # A shell starts its background jobs with the signal ignored.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, stderr=theirs, cwd=tmp_path, env=environment) as process:
        os.close(theirs)
        shown = b""
        while b"tuning [" not in shown:
            shown += os.read(ours, 100)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    os.close(ours)
    assert os.listdir(tmp_path) == ["model.onnx"]
