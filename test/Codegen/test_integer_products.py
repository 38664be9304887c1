"""Products of 8-bit integers are exact with every instruction set."""

import re

import numpy as np
import pytest
from nn_testing.instruction_sets import INSTRUCTION_SETS, get_target
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match
from nn_testing.stages import to_kernels
from nn_testing.targets import TARGETS
from numpy.lib.stride_tricks import sliding_window_view


def check_extremes(target):
    g = GraphBuilder()
    expected = []
    for lhs in (np.uint8, np.int8):
        for m, k, n, constant in [(1, 67, 130, True), (9, 64, 20, True), (7, 13, 33, False)]:
            x = g.rng.choice([np.iinfo(lhs).min, np.iinfo(lhs).max, 3], (m, k)).astype(lhs)
            w = g.rng.choice([-128, 127, -5], (k, n)).astype(np.int8)
            x[0], w[:, 0], w[:, 1], w[:, 2] = np.iinfo(lhs).max, 127, -128, 0
            g.output(g.MatMulInteger(g.input(x), g.constant(w) if constant else g.input(w)))
            expected.append(x.astype(np.int32) @ w.astype(np.int32))
    assert_outputs_match(target.compile(g.model()).run(g.feeds), expected)


def trained(g, shape, spread):
    """Weights that are mostly small, with a few runs at the limits."""
    weights = np.clip(np.round(g.rng.laplace(0, spread, shape)), -128, 127).astype(np.int8)
    for start in g.rng.integers(weights.size, size=3):
        weights.flat[start : start + 3] = g.rng.choice([-128, 127])
    return weights


def extreme_image(g, shape, dtype):
    limits = np.iinfo(dtype)
    return g.rng.choice([limits.min, limits.max, limits.max, 7], shape).astype(dtype)


def convolve(x, w, stride, pad, groups):
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = sliding_window_view(x, w.shape[2:], (2, 3))[:, :, ::stride, ::stride]
    parts = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwyx,fcyx->nfhw", *part) for part in parts], 1)


#: Channels, features, kernel, stride, groups, side, the weights' spread, and their zero point.
CONVOLUTIONS = [
    (3, 20, 7, 2, 1, 19, 8, 0),  # a first layer
    (64, 70, 1, 1, 1, 9, 4, 0),  # long runs of short sums
    (48, 32, 3, 2, 1, 23, 12, 0),  # excess weights under a padded window
    (18, 9, 2, 1, 1, 6, 60, 0),  # too many large weights for short sums
    (32, 40, 3, 1, 1, 19, 30, 0),  # Winograd, in tiles of 4
    (256, 64, 3, 1, 1, 18, 500, 0),  # sums too large for those
    (21, 21, 3, 1, 21, 11, 60, -9),  # depthwise
    (12, 10, 3, 1, 2, 7, 8, 0),  # groups
    (16, 24, 3, 1, 1, 8, 60, 31),  # weights that no signed byte holds
]


def convolutions():
    g, expected = GraphBuilder(), []
    for i, (channels, features, kernel, stride, groups, side, spread, w_zero) in enumerate(
        CONVOLUTIONS
    ):
        dtype, zero = [(np.uint8, 0), (np.int8, -128), (np.uint8, 77), (np.int8, 5)][i % 4]
        x = extreme_image(g, (1, channels, side, side), dtype)
        w = trained(g, (features, channels // groups, kernel, kernel), spread)
        shape = [1, channels, f"h{i}", f"w{i}"] if i == 2 else None
        zeros = g.input(dtype(zero)) if i == 7 else dtype(zero), np.int8(w_zero)
        window = {"strides": [stride] * 2, "pads": [kernel // 2] * 4, "group": groups}
        g.output(g.ConvInteger(g.input(x, shape), w, *zeros, **window))
        sums = convolve(np.int64(x) - zero, np.int64(w) - w_zero, stride, kernel // 2, groups)
        expected.append(np.int32(sums))
    return g, expected


def check_convolutions(target):
    g, expected = convolutions()
    assert_outputs_match(target.compile(g.model()).run(g.feeds), expected)


def check_trained_products(target):
    """Few rows, many, a dynamic number, and a sum that goes in parts."""
    g, expected = GraphBuilder(), []
    for m, k, n, rows in [
        (1, 130, 100, 1),
        (37, 128, 70, 37),
        (21, 96, 40, "m"),
        (8, 20000, 16, 8),
    ]:
        x, w = extreme_image(g, (m, k), np.uint8), trained(g, (n, k), 7).T
        g.output(g.MatMulInteger(g.input(x, [rows, k]), w, np.uint8(3)))
        expected.append(np.int32((np.int64(x) - 3) @ w))
    assert_outputs_match(target.compile(g.model()).run(g.feeds), expected)


CHECKS = [check_extremes, check_convolutions, check_trained_products]


@pytest.mark.parametrize("check", CHECKS)
def test_sums_never_saturate(target, check):
    check(target)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", INSTRUCTION_SETS)
def test_other_instruction_sets(name, check):
    check(get_target(name))


def test_the_cases_reach_every_kernel(tmp_path):
    g = convolutions()[0]
    text = to_kernels(g, TARGETS["x86-64-v3"], tmp_path)
    assert set(re.findall(r"run = (\d)", text)) >= {"2", "4"} and "excess(" in text
    assert set(re.findall(r"winograd_weights.*?outputs = (\d)", text)) == {"2", "4"}
    assert "pixel_run" in text
    # Only the sums of the data, for the last case, multiply wide integers.
    assert len(re.findall(r"nnk.contract\S.*? : tensor<\S*xi32>, tensor", text)) == 1
    assert "matrix = true" in to_kernels(g, INSTRUCTION_SETS["amx"][0], tmp_path)
