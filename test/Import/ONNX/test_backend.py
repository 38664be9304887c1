"""nn_mlir.onnx_backend."""

import nn_mlir
import numpy as np
import pytest
from nn_mlir import onnx_backend
from nn_testing.onnx_graphs import GraphBuilder
from onnx import helper


def test_only_inputs_that_decide_ranks_are_pinned():
    g = GraphBuilder()
    x, shape = g.input(g.random(2, 6), name="x"), g.input([3, 4], name="shape")
    g.output(g.ReduceSum(g.Reshape(x, shape), g.input([0], name="axes"), keepdims=0, outputs=["y"]))
    prepared = onnx_backend.prepare(g.model())
    for extents, axis in [((3, 4), 0), ((6, 2), 1), ((3, 4), 0)]:
        data = g.random(2, 6)
        outputs = prepared.run([data, np.array(extents), np.array([axis])])
        np.testing.assert_allclose(outputs["y"], data.reshape(extents).sum(axis), atol=1e-5)
    assert prepared.pinned == ["axes"]


def test_shapes_are_pinned_when_they_decide_a_rank():
    g = GraphBuilder()
    g.output(g.Squeeze(g.input(g.random(1, 3), ["a", "b"])))
    prepared = onnx_backend.prepare(g.model())
    assert prepared.run(g.random(1, 3))[0].shape == (3,)
    assert prepared.run(g.random(2, 3))[0].shape == (2, 3)


def test_run_node():
    node = helper.make_node("Clip", ["x", "", "top"], ["y"])
    [y] = onnx_backend.run_node(node, [np.float32([1, 5]), np.float32(2)])
    assert y.tolist() == [1, 2]


def test_errors():
    g = GraphBuilder()
    g.output(g.ImageDecoder(g.input(g.random(2, 2))))
    with pytest.raises(nn_mlir.Error, match="ImageDecoder"):
        onnx_backend.prepare(g.model())
    assert onnx_backend.supports_device("CPU") and not onnx_backend.supports_device("CUDA")
