"""A model is independent of the file that it came from."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import nn_mlir
import numpy as np
import pytest
from nn_testing.examples import SCALE
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import BUILD, run_command


def test_holds_no_descriptor(tmp_path):
    before = os.listdir("/proc/self/fd")
    model = nn_mlir.compile(SCALE, threads=2)
    model.save(tmp_path / "m.so")
    models = [model, nn_mlir.load(tmp_path / "m.so"), pickle.loads(pickle.dumps(model))]
    assert [model([2])[0] for model in models] == [6, 6, 6]
    assert len(os.listdir("/proc/self/fd")) <= len(before)


def test_models_of_one_name_stay_apart(tmp_path):
    models = []
    for factor in range(2, 5):
        g = GraphBuilder()
        g.output(g.Mul(g.input(g.random(1)), np.float32(factor)))
        nn_mlir.compile(g.model(), soname="m.so").save(tmp_path / "m.so")
        models.append(nn_mlir.load(tmp_path / "m.so"))
    assert [model([1]) for model in models] == [2, 3, 4]


@pytest.mark.parametrize("name", ["native", "wasm32"])
@pytest.mark.parametrize("junk", [b"", b"\xcc" * 100_000], ids=["truncated", "overwritten"])
def test_survives_a_change_in_place(tmp_path, name, junk):
    nn_mlir.compile(SCALE, target=name).save(path := tmp_path / "m")
    original = path.read_bytes()
    started, unstarted = nn_mlir.load(path), nn_mlir.Model(path)
    path.write_bytes(junk)
    for model in (started, unstarted, pickle.loads(pickle.dumps(started))):
        assert model([2])[0] == [6]
    started.save(path)
    assert path.read_bytes() == original


def test_weights_are_in_memory_once(tmp_path):
    def megabytes():
        return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    g = GraphBuilder()
    g.output(g.MatMul(g.input(g.random(1, 4096)), g.weight(4096, 4096)))
    nn_mlir.compile(g.model()).save(tmp_path / "m.so")
    before = megabytes()
    model = nn_mlir.load(tmp_path / "m.so")
    [expected] = model.run(g.feeds)
    model.save(tmp_path / "again.so")
    assert megabytes() - before < 1.6 * 64
    np.testing.assert_array_equal(nn_mlir.load(tmp_path / "again.so").run(g.feeds), [expected])


def test_noexec_folder(tmp_path):
    private_mounts = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private_mounts, "true"]).returncode:
        pytest.skip("this system lets no user mount a folder")
    script = f"""import nn_mlir, pickle
model = nn_mlir.compile({str(SCALE)!r})
model.save({str(tmp_path / "m.so")!r})
for m in model, pickle.loads(pickle.dumps(model)), nn_mlir.load({str(tmp_path / "m.so")!r}):
    print(m([2])[0])"""
    mount = ["sh", "-c", 'mount -t tmpfs -o noexec tmpfs "$TMPDIR" && exec "$@"', "sh"]
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "TMPDIR": str(tmp_path)}
    printed = run_command(*private_mounts, *mount, sys.executable, "-c", script, env=env)
    assert printed == "[6.]\n" * 3
