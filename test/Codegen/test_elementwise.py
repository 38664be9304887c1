"""Vectorized elementwise ops, gathers and reductions, and the polynomial math."""

import math

import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from onnx import helper

FUNCTIONS = {
    "Exp": np.exp,
    "Log": np.log,
    "Tanh": np.tanh,
    "Erf": np.vectorize(math.erf),
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Tan": np.tan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
}


@pytest.mark.cpu_only("checks the CPU's documented error")
def test_math_over_the_whole_range(target):
    magnitudes = np.concatenate([np.geomspace(1e-30, 1e30, 2001), np.linspace(0, 100, 20001)])
    magnitudes = np.concatenate([magnitudes, 1 + np.arange(-99, 99) * 2.0**-24, [3e38]])
    x = np.concatenate([magnitudes, -magnitudes, [np.inf, -np.inf, np.nan]]).astype(np.float32)
    g = GraphBuilder()
    name = g.input(x)
    g.output(*(g.node(op, name) for op in FUNCTIONS))
    results = dict(zip(FUNCTIONS, target.compile(g.model()).run(g.feeds), strict=True))
    for op, function in FUNCTIONS.items():
        with np.errstate(all="ignore"):
            expected = function(x.astype(np.float64)).astype(np.float32)
        np.testing.assert_allclose(results[op], expected, rtol=1e-6, atol=4e-38, err_msg=op)
    for op in ("Tanh", "Erf"):
        assert np.nanmax(np.abs(results[op])) == 1
        assert (results[op][x >= 1000] == 1).all()


def test_every_remainder_of_a_dynamic_row(target):
    g = GraphBuilder()
    x = g.input(g.random(3, 1), [3, "n"])
    g.output(
        g.Mul(g.Sigmoid(x), x),
        g.Softmax(x),
        g.ReduceMax(x, [1]),
        g.ReduceSum(x, [0]),
        g.ReduceMean(g.Abs(x)),
        g.Pad(x, [0, 3, 1, 2], 7.0),
        g.Tile(x, [1, 3]),
        g.Slice(x, [-1], [-1000], [1], [-2]),
        g.Concat(x, g.Transpose(g.Reshape(x, [-1, 3])), axis=1),
    )
    check_graph(target, g, *({x: g.random(3, n)} for n in [*range(1, 19), 63, 64, 65, 131]))


def test_a_long_run_is_cut_into_tasks(target):
    g = GraphBuilder()
    g.output(g.Add(g.input(g.random(2, 9001)), g.input(g.random(2, 1))))
    check_graph(target, g)


def test_rows_that_read_other_rows_stay_apart(target):
    g = GraphBuilder()
    x = g.input(g.random(20, 20))
    sums = g.ReduceSum(x, [1], keepdims=0)
    g.output(g.Sub(x, sums))
    shifted = g.Exp(g.Sub(x, g.ReduceMax(x, [1])))
    g.output(g.Div(g.Transpose(shifted), g.ReduceSum(shifted, [1])))
    check_graph(target, g)


def test_an_operand_that_is_read_again_is_not_overwritten(target):
    g = GraphBuilder()
    y = g.MatMul(g.input(g.random(9, 9)), g.weight(9, 9))
    flat = g.Reshape(y, [81])
    g.output(g.MatMul(g.Tanh(y), g.weight(9, 9)), g.Add(g.MatMul(y, g.weight(9, 9)), y))
    g.output(g.Neg(flat))
    z = g.MatMul(y, y)
    g.output(g.Add(z, g.Transpose(z)))
    check_graph(target, g)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_transposition_in_squares(target, dtype):
    g = GraphBuilder()

    def sample(*shape):
        return g.random(*shape, scale=30).astype(dtype)

    for shape, perm in [
        ((70, 83), [1, 0]),
        ((2, 19, 5, 7), [0, 2, 3, 1]),
        ((17, 3, 32), [2, 1, 0]),
    ]:
        g.output(g.Transpose(g.input(sample(*shape)), perm=perm))
    x, y = g.input(sample(1, 1), ["m", "n"]), g.input(sample(1, 1), ["n", "m"])
    g.output(g.Greater(g.Cast(g.Transpose(x), to=1), g.Cast(y, to=1)))
    sizes = [(16, 64), (67, 130), (3, 17)]
    check_graph(target, g, *({x: sample(m, n), y: sample(n, m)} for m, n in sizes))


def test_sin_and_cos_over_all_magnitudes(target):
    g = GraphBuilder()
    turns = np.arange(-4000, 4000) * (np.pi / 2)
    x = np.float32([*turns, *np.geomspace(1e-30, 1e38, 9001), *-np.geomspace(1, 3e6, 9001)])
    source = g.input(np.float32([*x, -0.0, np.inf, np.nan]))
    g.output(g.Sin(source), g.Cos(source))
    sines, cosines = target.compile(g.model()).run(g.feeds)
    np.testing.assert_allclose(sines[:-3], np.sin(np.float64(x)), rtol=4e-7)
    np.testing.assert_allclose(cosines[:-3], np.cos(np.float64(x)), rtol=4e-7)
    assert np.signbit(sines[-3]) and np.isnan([sines[-2:], cosines[-2:]]).all()


def test_powers_and_remainders(target):
    g = GraphBuilder()
    edges = [0, 1, 2, 3, 0.5, 10, 1e-30, 1e30, 127, np.inf, np.nan]
    edges = np.float32([*edges, *-np.float32(edges)])
    drawn = np.exp(g.rng.uniform(-9, 9, (2, 4000))) * [[1], [0.01]]
    whole = np.reshape(np.meshgrid(np.arange(16), np.arange(7)), (2, -1))
    x, y = np.float32(np.hstack([whole, drawn, np.reshape(np.meshgrid(edges, edges), (2, -1))]))
    a, b = g.input(x), g.input(y)
    g.output(g.Pow(a, b), g.Mod(a, b, fmod=1))
    powers, remainders = target.compile(g.model()).run(g.feeds)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(remainders, np.fmod(x, y))
        expected = np.float32(np.float64(x) ** np.float64(y))
    # A device's own power is exp2(y * log2(x)), in f32.
    np.testing.assert_allclose(powers, expected, rtol=1e-4 if target.is_gpu else 1.2e-7, atol=2e-38)
    if not target.is_gpu:
        np.testing.assert_array_equal(powers[: whole.shape[1]], whole[0] ** whole[1])


def test_hyperbolic_functions_near_zero_and_far_from_it(target):
    g = GraphBuilder()
    wide, cases = np.geomspace(1e-30, 1e30, 601), {}
    cases["Asinh"], cases["Acosh"] = np.r_[wide, -wide], 1 + wide
    for op, end in (("Sinh", 89), ("Cosh", 89), ("Atanh", 0.999)):
        cases[op] = np.r_[wide[wide < end], -end]
    g.output(*(g.node(op, g.input(np.float32(x))) for op, x in cases.items()))
    for (op, x), y in zip(cases.items(), target.compile(g.model()).run(g.feeds), strict=True):
        expected = FUNCTIONS[op](np.float64(np.float32(x)))
        np.testing.assert_allclose(y, expected, rtol=2e-5, err_msg=op)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_masks_compared_as_numbers(target, dtype):
    """Canonicalization drops the cast, and then orders the booleans themselves."""
    g = GraphBuilder()
    mask = g.input(np.bool_([0, 1, 1, 0, 1]))
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    g.output(g.Relu(g.Cast(mask, to=to)))
    for bound in np.unique(np.array([-1, -0.5, 0, 0.5, 1, 1.5, 2]).astype(dtype)):
        for op in ("Less", "LessOrEqual", "Equal", "GreaterOrEqual", "Greater"):
            g.output(g.node(op, g.Cast(g.input(g.feeds[mask]), to=to), bound))
    check_graph(target, g)
