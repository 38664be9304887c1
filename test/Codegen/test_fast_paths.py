"""Ops at the sizes at which they take another algorithm than a small tensor does."""

import re

import numpy as np
import pytest
from nn_testing import op_sweep
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, check_graph, run_onnxruntime
from nn_testing.targets import TARGETS
from nn_testing.tools import ROOT


def test_the_sweep_has_every_op():
    listed = set(re.findall(r"^\| ([A-Z]\w+) \|", (ROOT / "docs/onnx-ops.md").read_text(), re.M))
    swept = {name.split("_")[0] for name in op_sweep.CASES}
    assert listed - swept == set(op_sweep.LEFT_OUT)


@pytest.mark.full
@pytest.mark.parametrize("name", op_sweep.CASES)
def test_the_sweep(name):
    model, feeds = op_sweep.CASES[name]()
    actual = TARGETS["native"].compile(model).run(feeds)
    expected = run_onnxruntime(model, feeds)
    if "Linear" in name:
        # Near a tie, a quantized result may move by one step.
        np.testing.assert_allclose(np.float64(actual[0]), expected[0], rtol=0, atol=1)
    else:
        assert_outputs_match(actual, expected)


@pytest.mark.parametrize("channels", [1, 3, 37])
def test_large_pools(target, channels):
    g = GraphBuilder()
    x = g.input(g.random(2, channels, 23, 41), ["n", channels, 23, "w"] if channels == 3 else None)
    for attributes in (
        {"kernel_shape": [7, 5], "pads": [3, 4, 2, 0]},
        {"kernel_shape": [9, 9], "pads": [1] * 4, "strides": [2, 3], "ceil_mode": 1},
        {"kernel_shape": [5, 6], "pads": [2] * 4, "dilations": [2, 1]},
    ):
        g.output(g.MaxPool(x, **attributes), g.AveragePool(x, **attributes))
    g.output(g.AveragePool(x, kernel_shape=[6, 6], pads=[2] * 4, count_include_pad=1))
    check_graph(target, g)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, np.int64, bool])
def test_short_strides_and_short_rows(target, dtype):
    g = GraphBuilder()
    values = g.rng.integers(0, 2 if dtype is bool else 99, (3, 4, 67)).astype(dtype)
    x = g.input(values, [3, 4, "n"] if dtype is np.uint8 else None)
    g.output(*(g.Slice(x, [1], [99], [2], [step]) for step in (2, 3, 4)))
    g.output(g.Slice(x, [-1], [-99], [2], [-1]), g.Pad(x, [0, 1, 5, 0, 3, 66], mode="reflect"))
    for rows in (2, 3, 4):
        g.output(g.Transpose(g.Slice(x, [0], [rows], [1]), perm=[0, 2, 1]))
        g.output(g.Transpose(g.input(np.resize(values, (41, rows)))))
    check_graph(target, g)


def test_a_reflection_longer_than_its_axis(target):
    g = GraphBuilder()
    x = g.random(2, 11)
    g.output(g.Pad(g.input(x, [2, "n"]), [0, 35, 0, 29], mode="reflect"))
    [y] = target.compile(g.model()).run(g.feeds)
    np.testing.assert_array_equal(y, np.pad(x, [(0, 0), (35, 29)], "reflect"))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_ties_in_long_rows(target, dtype):
    g = GraphBuilder()
    values = g.rng.integers(-40, 40, (3, 2999)).astype(dtype)
    values[1] = 7
    for shape in (None, [3, "n"]):
        x = g.input(values, shape)
        for last in (0, 1):
            g.output(
                *(g.node(op, x, axis=1, select_last_index=last) for op in ("ArgMax", "ArgMin"))
            )
            g.output(*g.TopK(x, [45], largest=last, outputs=2))
    g.output(*g.TopK(g.Transpose(x), [3], axis=0, outputs=2))
    check_graph(target, g, {x: values[:, :50]})


def test_nan_wins_a_long_row(target):
    g = GraphBuilder()
    values = g.random(2, 700)
    values[0, [333, 555]] = np.nan
    x = g.input(values)
    g.output(g.ArgMin(x, axis=1), g.ArgMax(x, axis=1, select_last_index=1))
    first, last = target.compile(g.model()).run(g.feeds)
    assert (first[0, 0], last[0, 0]) == (333, 555)


def test_sums_across_many_rows(target):
    g = GraphBuilder()
    x = g.input(g.random(1001, 300))
    g.output(g.ReduceSum(x, [0]), g.ReduceMax(x, [0]), g.MatMul(g.input(g.random(1, 1001)), x))
    long = g.input(g.random(2100, 9) + 1)
    g.output(g.CumSum(long, 0), g.CumSum(long, 0, exclusive=1, reverse=1))
    rows = g.input(g.rng.integers(0, 1001, (50, 1)))
    g.output(g.ScatterND(x, rows, g.input(g.random(50, 300)), reduction="add"))
    check_graph(target, g)


@pytest.mark.parametrize("length", [400, 1155, 8192])
def test_fourier_transforms_in_two_steps(target, length):
    g = GraphBuilder(20)
    pairs, half = g.random(2, length, 2), g.random(2, length // 2 + 1, 2)
    z, x = g.input(pairs), g.input(pairs[..., :1])
    g.output(g.DFT(z), g.DFT(z, inverse=1), g.DFT(x, onesided=1))
    g.output(g.DFT(g.input(half), length, inverse=1, onesided=1))
    signal = pairs @ [1, 1j]
    spectra = [np.fft.fft(signal), np.fft.ifft(signal), np.fft.rfft(signal.real)]
    expected = [np.stack([y.real, y.imag], -1) for y in spectra]
    expected.append(np.fft.irfft(half @ [1, 1j], length)[..., None])
    actual = target.compile(g.model()).run(g.feeds)
    assert_outputs_match(actual, [np.float32(y) for y in expected], tolerance=2e-6)
    # Its phase would otherwise be noise.
    assert not actual[2][:, [0, -1][: 2 - length % 2], 1].any()


def test_transposed_convolutions_by_phases(target):
    g = GraphBuilder()
    x = g.input(g.random(2, 20, 13, 15), ["n", 20, "h", 15])
    for kernel, strides, pads in [
        ((4, 4), (2, 2), (1, 1, 1, 1)),
        ((6, 2), (3, 1), (4, 0, 0, 1)),
        ((3, 8), (1, 4), (1, 9, 1, 2)),
    ]:
        g.output(g.ConvTranspose(x, g.weight(20, 11, *kernel), strides=strides, pads=pads))
    g.output(g.ConvTranspose(x, g.weight(20, 1, 4, 4), strides=[2, 2], group=20))
    check_graph(target, g, {x: g.random(1, 20, 1, 15)})


@pytest.mark.parametrize("corner", [1, np.inf])
def test_taps_in_the_padding(target, corner):
    g = GraphBuilder()
    x, weights = g.input(g.random(1, 16, 7, 9)), g.random(20, 16, 3, 3)
    weights[0, 0, 0, 0] = corner
    for step in (4, 8, 12):
        g.output(g.Conv(x, weights, dilations=[step] * 2, pads=[step] * 4))
    g.output(g.Conv(x, weights, dilations=[7, 3], pads=[8, 0, 0, 9], strides=[2, 1]))
    check_graph(target, g)


def test_narrow_groups_and_lone_pointwise_layers(target):
    g = GraphBuilder()
    x = g.input(g.random(2, 24, 13, 21))
    g.output(g.Conv(x, g.weight(48, 1, 3, 3), group=24, pads=[1] * 4))
    g.output(g.Conv(x, g.weight(24, 4, 3, 3), group=6, pads=[1] * 4))
    g.output(g.Relu(g.Conv(g.input(g.random(2, 201, 13, 11)), g.weight(19, 201, 1, 1))))
    check_graph(target, g)


def test_long_tails_finish_several_vectors_together(target):
    g = GraphBuilder()
    x = g.input(g.random(1, 16, 9, 23))
    for weights, group in ((g.weight(70, 16, 1, 1), 1), (g.weight(70, 1, 3, 3), 70)):
        y = g.Conv(x, weights, g.weight(70), group=group, auto_pad="SAME_UPPER")
        x = g.Mul(y, g.Sigmoid(y))
    g.output(g.GlobalMaxPool(x), g.GlobalAveragePool(x))
    check_graph(target, g)


def test_columns_become_images(target):
    g = GraphBuilder()
    x = g.input(g.random(2, 9 * 12, 20))
    g.output(g.Col2Im(x, [12, 20], [3, 4], strides=[3, 4]))
    g.output(g.Col2Im(x, [7, 11], [3, 4], strides=[2, 2], pads=[1, 0, 1, 1]))
    check_graph(target, g)


def test_work_on_constants_leaves_no_kernel():
    g = GraphBuilder()
    angles = g.Mul(g.CumSum(np.ones((90, 1), np.float32), 0), g.random(64))
    update = g.MatMul(g.weight(64, 2), g.weight(2, 64))
    x = g.Add(g.input(g.random(90, 64)), g.Sin(angles))
    g.output(g.MatMul(x, g.Add(g.weight(64, 64), update)))
    assert len(check_graph(TARGETS["native"], g, profile=True).profile()) == 2
