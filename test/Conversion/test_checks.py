"""Bad extents and bad data fail the call by name, and leave the model usable."""

import nn_mlir
import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.op_cases import Case, build_module

F32 = np.float32
X, ROW, H = np.ones((4, 6), F32), np.ones(6, F32), np.ones((1, 2, 2), F32)
IDS, IMAGE = np.array([0, 3]), np.ones((1, 5, 1), F32)

# A valid case, then replacements for one of its inputs and the message that they cause.
CASES = [
    (Case("add %0, %1", [X, ROW], X), 1, [ROW[:5], ROW[:1]], "nn.add.*extent 0 of operand 1"),
    (Case("matmul %0, %1", [X, X.T], X[:, :4]), 0, [X[:, :5]], "nn.matmul.*contracted extent"),
    (Case("reshape %0 shape = [-1, 4]", [X], X.T), 0, [X[:3]], "must be a multiple of 4"),
    (Case("broadcast %0 shape = [4, 6]", [ROW], X), 0, [ROW[:2]], "must be 1 or 6"),
    (
        Case("max_pool %0 order = NWC kernel = [3]", [IMAGE], IMAGE[:, :3]),
        0,
        [IMAGE[:, :2], IMAGE[:, :0]],
        "spatial extent 0 of the input must be at least 3",
    ),
    (
        Case("gather %0, %1 axis = 0", [X, IDS], X[:2]),
        1,
        [[0, 4], [-5, 0], [2**32, 0], [-(2**63), 0]],
        "nn.gather.*an index is out of range",
    ),
    (Case("gather_elements %0, %1 axis = 0", [ROW, IDS], ROW[:2]), 1, [[6, 0]], "out of range"),
    (Case("scatter %0, %1, %2", [X, IDS, X[:2]], X), 1, [[4, 0]], "nn.scatter.*out of range"),
    (Case("embedding %0, %1 order = CN", [IDS, X], X[:2]), 0, [[-1, 0], [0, 4]], "an id is out"),
    (Case("div %0, %1", [IDS, IDS + 1], IDS), 1, [[1, 0]], "integer division by zero"),
    (
        Case("rnn %0, %1, %1 lengths = %2 order = TNC", [H, H, IDS // 3], [H, H]),
        2,
        [[2, 0], [-1, 0]],
        "nn.rnn.*a sequence length is out of range",
    ),
]


def test_each_check(target):
    text, feeds = build_module([case for case, *_ in CASES], "dynamic")
    model = target.compile(text)
    for number, (_, position, replacements, message) in enumerate(CASES):
        for replacement in replacements:
            with pytest.raises(nn_mlir.Error, match=message):
                model.run({**feeds, f"x{number}_{position}": np.asarray(replacement)})
        model.run(feeds)


def test_a_shape_error_gives_the_extents_that_clashed(target):
    g = GraphBuilder()
    x = g.input(g.random(1, 20, 20), [1, "height", "width"], "x")
    g.output(g.MatMul(g.Flatten(x), g.weight(400, 3)))
    with pytest.raises(nn_mlir.Error, match=r"compared 576 with 400.*got x: float32.1,24,24."):
        target.compile(g.model()).run({"x": g.random(1, 24, 24)})
