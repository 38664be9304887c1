"""The compile cache gives back only what the same compile would make."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_mlir import _cache
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import BUILD, run_command

X = np.ones((1, 64), np.float32)


def save(path, weight, **options):
    g = GraphBuilder()
    g.output(g.MatMul(g.input(X, name="x"), np.full((64, 16), weight, np.float32)))
    onnx.save(g.model(), path, **options)
    return path


def entries(folder):
    return sorted((folder / "cache").glob("*"))


def answer(folder, model, **options):
    return nn_mlir.compile(model, cache_dir=folder / "cache", **options)(X)[0, 0]


def test_processes_share_an_entry_and_then_need_no_compiler(tmp_path):
    script = """import sys, nn_mlir
model = nn_mlir.compile(sys.argv[1], cache_dir=True)
print(model([[1] * 64])[0, 0], "nn_mlir._compiler" in sys.modules)"""
    env = os.environ | {"NN_MLIR_CACHE": str(tmp_path / "cache"), "PYTHONPATH": BUILD / "python"}
    command = [sys.executable, "-c", script, save(tmp_path / "m.onnx", 2)]
    with ThreadPoolExecutor() as pool:
        printed = list(pool.map(lambda _: run_command(*command, env=env), range(3)))
    assert {line.split()[0] for line in printed} == {"128.0"}
    assert len(entries(tmp_path)) == 1
    assert run_command(*command, env=env) == "128.0 False\n"


@pytest.mark.parametrize("is_external", [False, True])
def test_other_weights_under_the_same_name_and_time(tmp_path, is_external):
    for weight in (1, 2, 1):
        (tmp_path / "m.data").unlink(missing_ok=True)
        path = save(
            tmp_path / "m.onnx", weight, save_as_external_data=is_external, location="m.data"
        )
        for file in tmp_path.glob("m.*"):
            os.utime(file, (1, 1))
        assert answer(tmp_path, path) == 64 * weight
    assert len(entries(tmp_path)) == 2


def test_options_and_calibration_count_and_threads_do_not(tmp_path):
    path = save(tmp_path / "m.onnx", 1)
    assert answer(tmp_path, path) == answer(tmp_path, path, threads=2) == 64
    assert nn_mlir.compile(path, name="other", cache_dir=tmp_path / "cache").name == "other"
    assert len(entries(tmp_path)) == 2
    for scale in (1, 0.5, 1):
        result = answer(tmp_path, path, quantize="int8", calibration={"x": X * scale})
        assert result == pytest.approx(64 * scale, rel=0.02)
    assert len(entries(tmp_path)) == 4


@pytest.mark.parametrize("machine", ["native", "webgpu"])
def test_a_hit_saves_the_same_files(tmp_path, machine):
    path, saved = save(tmp_path / "m.onnx", 1), []
    for name in ("miss", "hit"):
        (tmp_path / name).mkdir()
        nn_mlir.compile(path, target=machine, cache_dir=tmp_path / "cache").save(
            tmp_path / name / "m"
        )
        saved.append({file.name: file.read_bytes() for file in (tmp_path / name).iterdir()})
    assert saved[0] == saved[1] and len(saved[0]) > 1


def test_a_damaged_entry_is_replaced(tmp_path):
    path = save(tmp_path / "m.onnx", 3)
    answer(tmp_path, path)
    [entry] = entries(tmp_path)
    whole = entry.read_bytes()
    for damaged in (b"", whole[:5000], whole.replace(np.float32(3).tobytes(), bytes(4))):
        entry.write_bytes(damaged)
        assert answer(tmp_path, path) == 192
        assert entry.read_bytes() != damaged


def test_the_entry_used_longest_ago_goes(tmp_path, monkeypatch):
    paths = [save(tmp_path / f"{weight}.onnx", weight) for weight in (1, 2, 3)]
    answer(tmp_path, paths[0])
    [first] = entries(tmp_path)
    monkeypatch.setattr(_cache, "MOST_BYTES", 2.5 * first.stat().st_size)
    answer(tmp_path, paths[1])
    for entry in entries(tmp_path):
        os.utime(entry, (1, 1 if entry == first else 2))
    answer(tmp_path, paths[0])
    answer(tmp_path, paths[2])
    assert len(entries(tmp_path)) == 2 and first in entries(tmp_path)


def test_a_folder_that_cannot_be_made_is_a_warning(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.warns(UserWarning, match="cannot cache the model"):
        assert answer(tmp_path, save(tmp_path / "m.onnx", 1)) == 64
