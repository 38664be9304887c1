"""Data on which a careless rewrite or sum loses more than rounding. The oracle is float64."""

import math

import ml_dtypes
import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match
from onnx import TensorProto

f16, f32 = np.float16, np.float32


def check(target, g, *pairs, tolerance=None):
    """Each pair is an output and its value."""
    g.output(*(name for name, _ in pairs))
    actual = target.compile(g.model()).run(g.feeds)
    expected = [np.asarray(want, got.dtype) for (_, want), got in zip(pairs, actual, strict=True)]
    assert_outputs_match(actual, expected, tolerance=tolerance)


def test_an_offset_is_subtracted_before_a_scale(target):
    g = GraphBuilder()
    steps = 128 * np.arange(4)
    x = g.input(f32(1.7e9 + steps).reshape(4, 1))
    offset, one, zero = f32([1.7e9]), f32([1]), f32([0])
    flat = g.input(np.full(3, 0.7, f32))
    copy = g.MatMul(x, f32([[1, 1]]))
    check(
        target,
        g,
        (g.Div(g.Sub(x, offset), 3600.0), steps[:, None] / 3600),
        (g.Add(g.Sub(g.Identity(x), f32(1.7e9)), 0.5), steps[:, None] + 0.5),
        (g.BatchNormalization(x, one, zero, offset, f32([3600**2])), steps[:, None] / 3600),
        (g.Div(g.Sub(copy, offset), 3600.0), np.repeat(steps[:, None], 2, 1) / 3600),
        (g.Mul(g.Sub(flat, 0.7), 10.0), np.zeros(3)),
    )


def test_a_large_addend_rounds(target):
    g = GraphBuilder()
    x = g.input(f32([0.3, 1.6, -2.7]))
    rounded = g.Sub(g.Add(x, 12582912.0), 12582912.0)
    quarters = g.Mul(g.Add(g.Add(g.Mul(x, 4.0), 12582912.0), -12582912.0), 0.25)
    centered = g.Sub(g.input(f32([6291457.5, 6291456.5])), 6291456.0)
    offset = g.Sub(g.Add(centered, 12582912.0), 12582912.0)
    check(target, g, (rounded, [0, 2, -3]), (quarters, [0.25, 1.5, -2.75]), (offset, [2, 0]))


def test_scaled_weights_stay_in_range(target):
    g = GraphBuilder()
    x, w = g.random(2, 8), g.random(8, 4)
    small, large = f16(x / 1000), f16(w * 400)
    check(
        target,
        g,
        (g.Mul(g.MatMul(g.input(small), large), f16(200)), f32(small) @ f32(large) * 200),
        (g.Mul(g.MatMul(g.input(x * f32(1e-30)), w * f32(1e30)), 1e20), x @ w * 1e20),
        (g.Mul(g.MatMul(g.input(x * f32(1e30)), w * f32(1e-30)), 1e-20), x @ w * 1e-20),
    )


def sums(g, x, side):
    """Each way to add up an image of 0.7, and the level that it finds."""
    count = side * side
    image = g.Relu(g.Conv(x, np.ones((8, 1, 1, 1), f32)))
    row = g.Reshape(x, [1, -1])
    columns = np.full((count, 3), 1 / count, f32)
    cells = np.zeros((count, 1), np.int64)
    yield g.GlobalAveragePool(image)
    yield g.ReduceMean(x)
    yield g.AveragePool(x, kernel_shape=[side, side])
    yield g.Conv(x, np.full((2, 1, side, side), 1 / count, f32))
    yield g.MatMul(row, columns)
    yield g.MatMul(g.Expand(row, [9, 1]), g.input(columns))
    yield g.Div(g.Slice(g.CumSum(row, 1), [-1], [count], [1]), float(count))
    yield g.Div(g.ScatterND(f32([0]), cells, g.Reshape(x, [-1]), reduction="add"), float(count))
    yield g.Mul(g.ReduceMax(g.Softmax(row)), 0.7 * count)


@pytest.mark.parametrize("shape", [None, [1, 1, "h", "w"]], ids=["static", "dynamic"])
def test_long_sums(target, shape):
    # A software device ends loops at 65,535 iterations.
    side = 160 if target.is_gpu else 1024 if target.in_process else 400
    g = GraphBuilder()
    g.output(*sums(g, g.input(np.full((1, 1, side, side), 0.7, f32), shape), side))
    for level in target.compile(g.model()).run(g.feeds):
        np.testing.assert_allclose(level, 0.7, rtol=4e-5)


def test_long_sums_keep_an_infinity(target):
    g = GraphBuilder()
    values = np.ones(5000, f32)
    values[700] = np.inf
    x = g.input(values)
    scattered = g.ScatterElements(f32([0]), np.zeros(5000, np.int64), x, reduction="add")
    check(target, g, (g.CumSum(x, 0), np.cumsum(values)), (scattered, [np.inf]))


@pytest.mark.parametrize("dtype", [f16, ml_dtypes.bfloat16])
def test_16_bit_sums_are_wide(target, dtype):
    g = GraphBuilder()
    x, ones = g.input(np.array([1000, 1], dtype)), g.input(np.ones(4096, dtype))
    total = g.ScatterElements(np.zeros(1, dtype), np.zeros(4096, np.int64), ones, reduction="add")
    g.output(g.Mean(*[x] * 100), g.Sum(*[x] * 64), total, g.ReduceSum(ones))
    outputs = target.compile(g.model()).run(g.feeds)
    assert [f32(y).tolist() for y in outputs] == [[1000, 1], [64000, 64], [4096], [4096]]


def test_f16_stays_wide_between_ops(target):
    g = GraphBuilder()
    values = f16(g.random(2, 64))
    values[:, 7] = 795
    x, exact = g.input(values), np.float64(values)
    root = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, f16(2)), [-1]), f16(1e-5)))
    scores = g.Reshape(g.MatMul(x, g.Transpose(x)), [4])
    check(
        target,
        g,
        (g.Div(x, root), exact / np.sqrt((exact**2).mean(-1, keepdims=True))),
        (g.Mul(scores, f16(2**-8)), (exact @ exact.T).ravel() / 256),
    )


def test_a_round_trip_through_f16_rounds(target):
    g = GraphBuilder()
    values = g.random(6)
    narrow = g.Cast(g.input(values), to=TensorProto.FLOAT16)
    g.output(*(g.Cast(y, to=TensorProto.FLOAT) for y in (narrow, g.Reshape(narrow, [-1, 1]))))
    for y in target.compile(g.model()).run(g.feeds):
        assert y.ravel().tolist() == f16(values).tolist()


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_integer_means_do_not_overflow(target, dtype):
    limits = np.iinfo(dtype)
    rows = [[limits.max] * 4, [limits.min] * 4, [limits.max, limits.max - 5, 3, 0]]
    rows += [[8, -1, 0, 0], [-8, 1, 0, 0], [limits.min, 1, 1, 1]] * (limits.min < 0)
    g = GraphBuilder()
    g.output(g.ReduceMean(g.input(np.array(rows, dtype)), [1], keepdims=0))
    [means] = target.compile(g.model()).run(g.feeds)
    assert means.tolist() == [abs(sum(row)) // 4 * (1 if sum(row) > 0 else -1) for row in rows]


def test_norms_of_flat_and_offset_rows(target):
    g = GraphBuilder()
    rows = f32(np.stack([np.full(777, 1000.7), 1e5 + g.random(777)]))
    centered = rows - np.float64(rows).mean(1, keepdims=True)
    expected = centered / np.sqrt(centered.var(1, keepdims=True) + 1e-5)
    x, ones = g.input(rows), np.ones(777, f32)
    instance = g.InstanceNormalization(g.Unsqueeze(x, [0]), ones[:2], 0 * ones[:2])
    check(target, g, (g.LayerNormalization(x, ones), expected), (instance, expected[None]))


def test_small_results_keep_their_digits(target):
    g = GraphBuilder(29)
    tail, tiny = np.linspace(-5, -1, 17), np.array([-1e-8, 1e-8, -1e-3, 0.5, 20])
    x, small = g.input(f32(tail)), g.input(f32(tiny))
    inner = math.sqrt(2 / math.pi) * (tail + 0.044715 * tail**3)
    g.output(g.Gelu(x), g.Gelu(x, approximate="tanh"), g.Expm1(small), g.Log1p(small))
    g.output(g.LogSoftmax(g.input(f32([[0, -18], [3, 3]]))))
    expected = [
        [v / 2 * math.erfc(-v / math.sqrt(2)) for v in tail],
        tail / (1 + np.exp(-2 * inner)),
        np.expm1(tiny),
        np.log1p(tiny),
        [[-math.log1p(math.exp(-18)), -18], [-math.log(2)] * 2],
    ]
    for got, want in zip(target.compile(g.model()).run(g.feeds), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-3)
