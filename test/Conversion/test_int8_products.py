"""Matrix products under quantize="int8", against the integer model that it documents."""

import nn_mlir
import numpy as np
import pytest
from nn_testing.numpy_recurrent import quantize_rows, quantized_product
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.op_cases import Case, Random, check_cases, weights


def product(rows, matrix):
    values, scales = quantize_rows(matrix.T)
    return quantized_product(rows, values, scales[:, 0]).astype(np.float32)


def test_products(target):
    random = Random(17)
    x, w = random(2, 3, 4, 5), random(20, 19)
    x[0, 0], x[1, 1], w[:, 2] = 0, x[1, 1] * 1000, 0
    rows = x.reshape(2, 3, 20)
    cases = [
        Case("matmul %0, %1", [rows[:1], weights(w)], product(rows[:1], w)),
        Case(
            "linear %0, %1 order = HWN weight_order = NHW",
            [x[0].transpose(1, 2, 0), weights(w.T.reshape(19, 4, 5))],
            product(rows[0], w),
        ),
        Case(
            "tensordot %0, %1 lhs_axes = [2, 3] rhs_axes = [0, 1]",
            [x, weights(w.reshape(4, 5, 19))],
            product(rows, w),
        ),
    ]
    check_cases(target, cases, "dynamic", quantize="int8")


def test_a_row_that_is_not_finite_gives_nan(target):
    x, w = Random(18)(4, 9), Random(19)(9, 5)
    expected = product(x, w)
    x[1, 3], x[2, 0], expected[1:3] = np.nan, np.inf, np.nan
    case = Case("matmul %0, %1", [x, weights(w)], expected)
    check_cases(target, [case], "dynamic", quantize="int8")


@pytest.mark.parametrize("op", ["MatMul", "Gemm", "LSTM"])
@pytest.mark.parametrize("factor", [1000, 1e-3, 0])
def test_one_feature_on_another_scale(target, op, factor):
    g = GraphBuilder()
    x, w = g.random(3, 4, 16), g.random(1, 32, 16, scale=0.2)
    x[..., 5] *= 1 / factor if factor else 1e4
    w[..., 5] *= factor
    if op == "LSTM":
        g.output(g.LSTM(g.input(x), w, g.random(1, 32, 8, scale=0.2), hidden_size=8))
    elif op == "Gemm":
        g.output(g.Gemm(g.input(x[0]), w[0], transB=1))
    else:
        g.output(g.MatMul(g.input(x), w[0].T))
    expected = run_onnxruntime(g.model(), g.feeds)
    actual = target.compile(g.model(), quantize="int8").run(g.feeds)
    assert_outputs_match(actual, expected, tolerance=0.03)
    assert np.abs(actual[0] - expected[0]).max() > 1e-4


def test_warnings():
    g = GraphBuilder()
    recurrent = g.random(1, 8, 8, scale=1e-3)
    recurrent[..., 2] *= 1000
    g.output(g.RNN(g.input(g.random(3, 1, 4)), g.random(1, 8, 4), recurrent, hidden_size=8))
    with pytest.warns(match="(?s)stays in f32.*nothing was quantized"):
        model = nn_mlir.compile(g.model(), quantize="int8")
    assert_outputs_match(model.run(g.feeds), run_onnxruntime(g.model(), g.feeds))
