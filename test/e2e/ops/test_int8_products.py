"""Matrix products under quantize="int8", against the integer model that it documents."""

import numpy as np
import pytest
from nn_testing.numpy_recurrent import quantize_rows, quantized_product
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


@pytest.mark.cpu_only("NaN")
def test_a_row_that_is_not_finite_gives_nan(target):
    x, w = Random(18)(4, 9), Random(19)(9, 5)
    expected = product(x, w)
    x[1, 3], x[2, 0], expected[1:3] = np.nan, np.inf, np.nan
    case = Case("matmul %0, %1", [x, weights(w)], expected)
    check_cases(target, [case], "dynamic", quantize="int8")
