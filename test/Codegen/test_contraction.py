"""Every path around the register tile: remainders, blocks, packing and tails."""

import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, check_graph


def test_constant_weights(target):
    g = GraphBuilder()
    sizes = [(1, 7, 3), (1, 33, 200), (2, 9, 130), (7, 1, 17), (13, 70, 96), (101, 18, 65)]
    for m, k, n in sizes:
        y = g.Add(g.MatMul(g.input(g.random(m, k)), g.weight(k, n)), g.weight(n))
        g.output(g.Relu(y) if m % 2 else g.Tanh(y))
    check_graph(target, g)


def test_weights_beyond_the_cache(target):
    g = GraphBuilder()
    g.output(g.MatMul(g.input(g.random(110, 5000)), g.weight(5000, 70)))
    x = g.input(g.random(200, 4999), ["m", 4999])
    g.output(g.Tanh(g.MatMul(x, g.weight(4999, 65, scale=0.01))))
    g.output(g.Conv(g.input(g.random(1, 400, 5, 5)), g.weight(60, 400, 3, 4), pads=[1, 1, 1, 1]))
    check_graph(target, g, {x: g.random(1, 4999)}, {x: g.random(9, 4999)})


def test_every_number_of_dynamic_rows(target):
    g = GraphBuilder()
    x, residual = g.input(g.random(1, 21), ["m", 21]), g.input(g.random(1, 150), ["m", 150])
    g.output(g.Add(g.MatMul(x, g.weight(21, 150)), g.Neg(residual)))
    check_graph(
        target, g, *({x: g.random(m, 21), residual: g.random(m, 150)} for m in [*range(18), 99])
    )


def test_all_extents_dynamic(target):
    g = GraphBuilder()
    a, b = g.input(g.random(1, 1, 1), ["b", "m", "k"]), g.input(g.random(1, 1, 1), ["b", "k", "n"])
    g.output(g.MatMul(a, b))
    compiled = target.compile(g.model())
    for batch, m, k, n in [
        (1, 1, 1, 1),
        (2, 1, 9, 300),
        (3, 11, 6, 33),
        (1, 4, 0, 4),
        (2, 3, 5, 0),
    ]:
        x, y = g.random(batch, m, k), g.random(batch, k, n)
        assert_outputs_match(compiled.run({a: x, b: y}), [x @ y])


@pytest.mark.parametrize("tokens", [19, "tokens"])
def test_attention_reads_through_transposes(target, tokens):
    g = GraphBuilder()
    x = g.input(g.random(2, 19, 24), [2, tokens, 24])

    def heads(perm):
        projected = g.MatMul(x, g.weight(24, 24, scale=0.2))
        return g.Transpose(g.Reshape(projected, [0, 0, 3, 8]), perm=perm)

    scores = g.Softmax(g.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])))
    g.output(g.Transpose(g.MatMul(scores, heads([0, 2, 1, 3])), perm=[0, 2, 1, 3]))
    check_graph(target, g)


def test_tail_operands_of_every_form(target):
    g = GraphBuilder()
    y = g.MatMul(g.input(g.random(3, 7, 10)), g.weight(10, 37))
    for shape in [(37,), (7, 1), (3, 1, 37), (), (3, 7, 37)]:
        y = g.Add(g.Mul(y, 0.5), g.input(g.random(*shape)))
    g.output(g.Where(g.input(g.random(3, 7, 1) > 0), y, -1.0))
    g.output(g.Greater(g.MatMul(g.input(np.eye(5, dtype=np.float32)), g.weight(5, 21)), 0.0))
    check_graph(target, g)


@pytest.mark.parametrize("dtypes", [[np.float64], [np.float16, np.int32, np.int64]])
def test_other_element_types(target, dtypes):
    g = GraphBuilder()
    expected = []
    for dtype in dtypes:
        x, w = (g.random(*shape, scale=4).astype(dtype) for shape in ((7, 11), (11, 19)))
        g.output(g.MatMul(g.input(x), g.constant(w)))
        expected.append((x.astype(np.float64) @ w.astype(np.float64)).astype(dtype))
    assert_outputs_match(target.compile(g.model()).run(g.feeds), expected)


# channels, features, image, kernel, attributes
CONVOLUTIONS = {
    "first layer": (3, 20, (13, 17), (7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    "pointwise": (24, 40, (5, 7), (1, 1), {}),
    "strided pointwise": (16, 9, (6, 7), (1, 1), {"strides": [2, 2]}),
    "padded pointwise": (16, 9, (3, 4), (1, 1), {"pads": [0, 0, 1, 2]}),
    "unequal padding": (17, 33, (6, 7), (3, 2), {"pads": [0, 1, 2, 3], "strides": [2, 1]}),
    "dilated": (16, 5, (9, 8), (3, 3), {"dilations": [2, 3], "pads": [2, 3, 2, 3]}),
    "grouped": (36, 10, (6, 5), (3, 3), {"group": 2, "pads": [1, 1, 1, 1]}),
    "depthwise": (37, 37, (9, 11), (3, 3), {"group": 37, "pads": [1, 1, 1, 1]}),
    "strided depthwise": (32, 32, (9, 20), (5, 5), {"group": 32, "strides": [2, 2]}),
    "depth multiplier": (4, 12, (5, 5), (3, 3), {"group": 4, "pads": [1, 0, 1, 0]}),
    "wide pointwise": (20, 7, (3, 61), (1, 1), {}),
    "wide and dilated": (2, 13, (7, 62), (2, 3), {"dilations": [3, 2], "strides": [2, 1]}),
    "wide 1-D": (1, 1, (129,), (11,), {"pads": [3, 5]}),
    "wide 3-D": (2, 3, (3, 4, 31), (2, 2, 2), {"pads": [1, 0, 1, 0, 1, 0], "strides": [1, 2, 1]}),
    "1-D": (20, 18, (31,), (5,), {"pads": [2, 2]}),
    "1-D depthwise": (20, 20, (31,), (4,), {"pads": [3, 0], "group": 20}),
    "3-D": (16, 7, (4, 5, 3), (2, 3, 2), {"pads": [1, 1, 0, 0, 1, 1]}),
}


def add_convolution(g, channels, features, image, kernel, attributes, dynamic=False):
    declared = ["n", channels, *(f"s{len(g.inputs)}_{i}" for i in range(len(image)))]
    x = g.input(g.random(2, channels, *image), declared if dynamic else None)
    w = g.weight(features, channels // attributes.get("group", 1), *kernel)
    return g.Conv(x, w, g.weight(features), **attributes)


@pytest.mark.parametrize("dynamic", [False, True])
def test_convolutions(target, dynamic):
    g = GraphBuilder()
    for name, case in list(CONVOLUTIONS.items())[:: 2 if dynamic else 1]:
        g.output(g.Relu(add_convolution(g, *case, dynamic), outputs=[name]))
    check_graph(target, g)


@pytest.mark.parametrize(("channels", "groups"), [(4, 4), (2, 1), (20, 1)])
def test_padding_times_an_infinite_weight_is_nan(target, channels, groups):
    g = GraphBuilder()
    weights = g.random(4, channels // groups, 3, 3)
    weights[1, 0, 0, 1] = np.inf
    x = g.input(g.random(1, channels, 5, 6))
    g.output(g.Conv(x, g.constant(weights), pads=[1, 1, 1, 1], group=groups))
    [y] = target.compile(g.model()).run(g.feeds)
    assert np.isnan(y[0, 1, 0]).all() and np.isinf(y[0, 1, 1:]).all()
    assert np.isfinite(y[0, [0, 2, 3]]).all()


def test_convolutions_inside_a_network(target):
    """With no transposition after them, they take other kernels."""
    g = GraphBuilder()
    for name, case in CONVOLUTIONS.items():
        y = add_convolution(g, *case)
        g.output(g.MaxPool(y, kernel_shape=[2] * len(case[2]), outputs=[name]))
    check_graph(target, g)


@pytest.mark.parametrize("dynamic", [False, True])
def test_winograd_with_a_residual(target, dynamic):
    g = GraphBuilder()
    for channels, image, pads in [(70, (13, 18), [1, 1, 1, 1]), (128, (4, 3), [2, 0, 0, 2])]:
        y = add_convolution(g, channels, 67, image, (3, 3), {"pads": pads}, dynamic)
        again = g.Conv(g.Relu(y), g.weight(67, 67, 3, 3, scale=0.05), pads=[1, 1, 1, 1])
        g.output(g.Relu(g.Add(again, y)))
    check_graph(target, g)


@pytest.mark.parametrize("queries", [1, "q"])
@pytest.mark.parametrize("heads", [1, 3])
def test_queries_against_cached_keys(target, queries, heads):
    g = GraphBuilder()
    q = g.input(g.random(2, 3, 1, 19), ["n", 3, queries, 19], "q")
    keys = g.input(g.random(2, 37, heads, 19), ["n", "t", heads, 19], "keys")
    g.output(g.Relu(g.MatMul(q, g.Transpose(keys, perm=[0, 2, 3, 1]))))
    more = [{"q": g.random(2, 3, 5, 19)}] if queries == "q" else []
    check_graph(target, g, {"keys": g.random(2, 0, heads, 19)}, *more)
