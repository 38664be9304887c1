"""Models that `compile` is given as bytes."""

import os
import sys

import nn_mlir
import numpy as np
import pytest
from nn_testing.examples import DIGITS, SCALE, held_out_digits


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_serialized_onnx(kind):
    images = held_out_digits()[0][:3]
    model = nn_mlir.compile(kind(DIGITS.read_bytes()))
    np.testing.assert_array_equal(model(images), nn_mlir.compile(DIGITS)(images))


def test_mlir_text():
    assert nn_mlir.compile(SCALE.read_bytes())([2])[0] == [6]


def test_mlir_bytecode():
    graph = nn_mlir.graph.Graph()
    graph.output(graph.input("x", [2]) * 3)
    assert nn_mlir.compile(graph.to_bytecode())([1, 2]).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"", "empty"), (DIGITS.read_bytes()[:99], "model"), (os.fsencode(DIGITS), "as a str")],
    ids=["empty", "cut short", "path"],
)
def test_bad_bytes(contents, cause):
    with pytest.raises(nn_mlir.Error, match=cause):
        nn_mlir.compile(contents)


def test_file_of_a_missing_framework(tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("nn_mlir._torch")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "model.pt2").write_bytes(b"PK\3\4")
    with pytest.raises(nn_mlir.Error, match="needs the package 'torch'"):
        nn_mlir.compile(tmp_path / "model.pt2")
