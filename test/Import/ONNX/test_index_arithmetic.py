"""Positions and lengths, where one rounding error moves a whole element."""

import math
from fractions import Fraction

import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from onnx import TensorProto

HALF = Fraction(1, 2)
COORDINATES = {
    "half_pixel": lambda i, n, m: (i + HALF) * n / m - HALF,
    "pytorch_half_pixel": lambda i, n, m: (i + HALF) * n / m - HALF if m > 1 else 0,
    "asymmetric": lambda i, n, m: Fraction(i * n, m),
    "align_corners": lambda i, n, m: Fraction(i * (n - 1), max(m - 1, 1)),
}
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
}


def run(target, g, *outputs):
    g.output(*outputs)
    return [y.tolist() for y in target.compile(g.model()).run(g.feeds)]


@pytest.mark.parametrize("transformation", COORDINATES)
def test_resize_by_sizes_is_exact(target, transformation):
    g = GraphBuilder()
    x, like = g.input(g.random(2), ["n"], "x"), g.input(g.random(2), ["m"], "like")
    common = {"coordinate_transformation_mode": transformation}
    g.output(*(g.Resize(x, None, None, g.Shape(like), nearest_mode=r, **common) for r in ROUNDINGS))
    g.output(g.Resize(g.Mod(x, 2.0, fmod=1), None, None, g.Shape(like), mode="linear", **common))
    model = target.compile(g.model())
    for n, m in [(20, 6), (6, 20), (14, 46), (26, 22), (7, 1), (1, 3), (100_003, 777)]:
        ramp = np.arange(n, dtype=np.float32)
        *nearest, linear = model.run({"x": ramp, "like": np.zeros(m, np.float32)})
        sources = [COORDINATES[transformation](i, n, m) for i in range(m)]
        for picks, rounding in zip(nearest, ROUNDINGS.values(), strict=True):
            assert picks.tolist() == [min(max(rounding(s), 0), n - 1) for s in sources]
        np.testing.assert_allclose(
            linear, np.interp(np.float64(sources), ramp, ramp % 2), atol=1e-6
        )


def test_static_resize_on_a_tie(target):
    g = GraphBuilder()
    x = g.input(np.arange(20, dtype=np.float32))
    y = g.Resize(x, None, None, [6], nearest_mode="round_prefer_ceil")
    assert run(target, g, y) == [[1, 5, 8, 11, 15, 18]]


def test_corners_align_with_the_rounded_length(target):
    g = GraphBuilder()
    x, scales = g.input(np.arange(5, dtype=np.float32)), np.float32([0.5])
    y = g.Resize(x, None, scales, mode="linear", coordinate_transformation_mode="align_corners")
    assert run(target, g, y) == [[0, 4]]


def test_interpolated_integers_are_rounded_and_saturate(target):
    g = GraphBuilder()
    linear = g.Resize(g.input(np.uint8([0, 3, 255, 255])), None, None, [8], mode="linear")
    cubic = g.Resize(g.input(np.int8([-128, -128, 127, 127])), None, None, [8], mode="cubic")
    assert run(target, g, linear, cubic) == [
        [0, 1, 2, 66, 192, 255, 255, 255],
        [-128, -128, -128, -70, 69, 127, 127, 127],
    ]


@pytest.mark.parametrize(("start", "limit", "delta"), [(0, 0.3, 0.1), (0.1, 1, 0.3), (1, 0, -0.1)])
def test_length_of_a_range_of_floats(target, start, limit, delta):
    g = GraphBuilder()
    g.output(g.Add(g.Range(*np.float32([start, limit, delta])), g.input(np.float32(0))))
    check_graph(target, g)


@pytest.mark.parametrize("end", [2**63 - 1, 2**31 - 1])
def test_slice_backwards_to_the_largest_integer(target, end):
    g = GraphBuilder()
    y = g.Slice(g.input(np.float32([0, 1, 2]), ["n"]), [-1], [end], [0], [-1])
    assert run(target, g, y) == [[2, 1, 0]]


def test_unsigned_sizes(target):
    g = GraphBuilder()
    hot = g.OneHot(g.input(np.int64([199])), np.uint8(200), np.float32([0, 1]))
    zeros = g.ConstantOfShape(g.Cast(np.uint16([40000]), to=TensorProto.INT64))
    assert run(target, g, hot, g.Shape(zeros)) == [[[0] * 199 + [1]], [40000]]


def test_loop_counter_has_its_declared_rank(target):
    g = GraphBuilder()
    body = g.subgraph()
    counter, condition = body.input(np.int64([0])), body.input(np.array(True))
    body.output(body.Identity(condition), body.Identity(counter))
    y = g.Add(g.Loop(3, True, body=body.graph()), g.input(np.int64(0)))
    assert run(target, g, y) == [[[0], [1], [2]]]


def test_a_long_table_of_coordinates_from_one_open_extent(target):
    g = GraphBuilder()
    x = g.input(g.random(1, 1, 7), [1, 1, "width"], "x")
    g.output(g.Resize(x, None, None, [1, 1, 40], mode="linear"))
    check_graph(target, g, {"x": g.random(1, 1, 53)})
