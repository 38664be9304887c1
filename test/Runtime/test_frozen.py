"""What the first release wrote still loads and runs.

frozen/v1 holds stream.onnx, compiled with --streaming for four targets, and a pickle of it. Never
change those files: they stand for users' files. A later release's go in a new folder.
"""

import json
import pickle

import nn_mlir
import numpy as np
import pytest
from nn_testing.onnx_graphs import run_onnxruntime
from nn_testing.tools import ROOT, run_artifact, run_command, run_tool

V1 = ROOT / "test/Runtime/frozen/v1"
X = np.random.default_rng(0).standard_normal((6, 2, 3), np.float32)
STATES = dict.fromkeys(["initial_h0", "initial_c0"], np.zeros((1, 2, 5), np.float32))


def check(actual):
    [expected] = run_onnxruntime(V1 / "stream.onnx", {"x": X})
    np.testing.assert_allclose(np.reshape(actual, expected.shape), expected, rtol=0, atol=1e-5)


def check_stream(model):
    stream = model.stream(batch=2)
    check(np.concatenate([stream(chunk) for chunk in np.split(X, [1, 4])]))


@pytest.mark.lavapipe("the first release needs 8-bit and 64-bit types of a Vulkan device")
def test_artifact(target, tmp_path, monkeypatch):
    folder = target.name if (V1 / target.name).exists() else "x86-64-v2"
    artifact = V1 / folder / ("stream.wasm" if folder == "wasm32" else "stream.so")
    for name, value in target.env.items():
        monkeypatch.setenv(name, value)
    check(run_artifact(artifact, {"x": X, **STATES}, tmp_path)[0])
    check_stream(nn_mlir.load(artifact))


def test_pickle(tmp_path):
    model = pickle.loads((V1 / "stream.pickle").read_bytes())
    check_stream(model)
    model.save(tmp_path / "m.so")
    assert "model_advance_state(" in (tmp_path / "m.h").read_text()
    check_stream(nn_mlir.load(tmp_path / "m.so"))


@pytest.mark.parametrize("age", ["frozen", "new"])
def test_c_program_on_the_frozen_header(tmp_path, age):
    library = V1 / "x86-64-v2/stream.so"
    if age == "new":
        library = tmp_path / "stream.so"
        run_tool("nn-compile", V1 / "stream.onnx", "--streaming", "-o", library)
    source, program = ROOT / "test/Runtime/Inputs/stream.c", tmp_path / "program"
    run_command("cc", "-I", V1 / "x86-64-v2", source, library, "-o", program)
    [whole] = run_onnxruntime(V1 / "stream.onnx", {"x": np.ones((5, 1, 3), np.float32)})
    printed = np.float32(run_command(program).split())
    np.testing.assert_allclose(printed, np.tile(whole[:, 0, 0, 0], 2), atol=1e-5)


def test_es_module():
    script = f"""
      const model = await (await import("./stream.mjs")).load();
      const x = {{ data: Float32Array.from({X.ravel().tolist()}), shape: [6, 2, 3] }};
      const zeros = {{ data: new Float32Array(10), shape: [1, 2, 5] }};
      const [y] = model.run({{ x, initial_h0: zeros, initial_c0: zeros }});
      console.log(JSON.stringify([...y.data]));
    """
    check(json.loads(run_command("node", "--input-type=module", "-e", script, cwd=V1 / "wasm32")))
