"""Threads change the time that a call takes, and nothing else."""

import numpy as np
import pytest
from nn_testing import suite_models
from nn_testing.onnx_graphs import GraphBuilder


def network():
    g = GraphBuilder()
    x = g.Conv(g.input(g.random(1, 3, 90, 90)), g.weight(64, 3, 3, 3), strides=[2, 2])
    x = g.Relu(g.Conv(x, g.weight(64, 64, 3, 3), pads=[1, 1, 1, 1]))
    x = g.Conv(x, g.weight(64, 1, 5, 5), group=64)
    g.output(x, g.Softmax(g.MaxPool(x, kernel_shape=[2, 2]), axis=1))
    return g


MODELS = {
    "convolutions": network,
    "lstm": lambda: suite_models.sequence("LSTM", 40, 250, 7, dynamic=True),
    "transformer": lambda: suite_models.transformer_encoder(1, 96, 70, 3),
}


@pytest.mark.parametrize("name", MODELS)
def test_results_do_not_depend_on_the_thread_count(target, name):
    if target.name not in ("native", "aarch64") or target.reference or target.cpu:
        pytest.skip("one configuration of each architecture with threads is enough")
    g = MODELS[name]()
    model = g.model()
    expected = target.compile(model).run(g.feeds)
    for got, want in zip(target.compile(model, threads=3).run(g.feeds), expected, strict=True):
        np.testing.assert_array_equal(got, want)
