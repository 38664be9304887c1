"""Inputs, outputs and caches that stay on a device."""

import copy
import pickle

import nn_mlir
import numpy as np
import pytest
from nn_testing.gpu_variants import LEAST
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.targets import TARGETS

WORKSPACE = np.zeros(1 << 16, np.uint8)


def build(name="vulkan"):
    g = GraphBuilder()
    x = g.input(g.random(3, 5), ["n", 5], "x")
    a, b, c = (g.input(g.random(5), name=name) for name in "abc")
    g.output(g.Add(g.Mul(g.Add(x, a), b), c), g.NonZero(g.Relu(x)))
    return TARGETS[name].compile(g.model()).model, g.feeds


@pytest.mark.parametrize(("name", "disabled"), [("native", ""), ("vulkan", ""), ("vulkan", LEAST)])
def test_an_output_is_the_next_input(name, disabled, monkeypatch):
    monkeypatch.setenv("NN_VULKAN_DISABLE", disabled)
    model, feeds = build(name)
    x, y = model.to_device(feeds["x"]), model.to_device(np.zeros((3, 5), np.float32))
    found = model.to_device(np.zeros((2, 15), np.int64))
    expected = feeds["x"]
    for _ in range(4):
        result, positions = model.run_into(feeds | {"x": x}, [y, found], WORKSPACE)
        assert result is y
        np.testing.assert_array_equal(positions.numpy(), np.nonzero(expected > 0))
        expected = (expected + feeds["a"]) * feeds["b"] + feeds["c"]
        x, y = y, x
    np.testing.assert_allclose(x.numpy(), expected, rtol=1e-5)
    y.write(feeds["x"])
    np.testing.assert_array_equal(model(**feeds | {"x": y})[0], model(**feeds)[0])


def test_copies_and_pickles():
    model, feeds = build()
    x = model.to_device(feeds["x"].T)
    twin = copy.deepcopy(x)
    x.write(np.zeros((5, 3), np.float32))
    np.testing.assert_array_equal(np.asarray(twin), feeds["x"].T)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(twin)), feeds["x"].T)
    assert model.to_device(np.zeros((0, 5), bool)).numpy().shape == (0, 5)


def test_misuse_is_named():
    (model, feeds), (other, _) = build(), build()
    x = model.to_device(feeds["x"])
    outputs = [x, np.zeros((2, 15), np.int64)]
    for call, message in [
        (lambda: other.run(feeds | {"x": x}), "'x' is on another model's device"),
        (lambda: model.run(feeds | {"x": model.to_device(np.zeros((3, 5)))}), "'x' is float64"),
        (lambda: model.run(feeds | {"a": x}), "input 'a' must be"),
        (lambda: model.run_into(feeds | {"x": x}, outputs, WORKSPACE), "overlaps"),
        (lambda: x.write(feeds["a"]), "have the shape"),
        (lambda: model.to_device(np.array(["text"])), "cannot hold"),
        (lambda: nn_mlir.compile(wasm(), target="wasm32").to_device([1]), "another process"),
    ]:
        with pytest.raises(nn_mlir.Error, match=message):
            call()


def wasm():
    g = GraphBuilder()
    g.output(g.Neg(g.input(g.random(1))))
    return g.model()
