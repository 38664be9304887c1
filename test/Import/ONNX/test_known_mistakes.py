"""Inputs that other ONNX compilers have got wrong. The expectations are written out."""

import numpy as np
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from onnx import TensorProto


def run(target, g, output):
    g.output(output)
    return target.compile(g.model()).run(g.feeds)[0]


def run_checked(target, g, output):
    g.output(output)
    return check_graph(target, g).run(g.feeds)[0]


def test_same_padding_counts_dilation(target):
    g = GraphBuilder()
    x, w = g.random(1, 1, 22, 27), g.random(1, 1, 3, 3)
    y = run(target, g, g.Conv(g.input(x), w, dilations=[2, 2], auto_pad="SAME_UPPER"))
    assert y.shape == (1, 1, 22, 27)
    padded = np.pad(x[0, 0], 2)
    taps = [w[0, 0, i, j] * padded[2 * i :][:22, 2 * j :][:, :27] for i, j in np.ndindex(3, 3)]
    np.testing.assert_allclose(y[0, 0], sum(taps), atol=1e-5)


def test_pads_list_all_begins_then_all_ends(target):
    g = GraphBuilder()
    y = g.Conv(g.input(g.random(1, 1, 5, 7)), g.weight(1, 1, 3, 3), pads=[0, 1, 2, 3])
    assert run_checked(target, g, y).shape == (1, 1, 5, 9)


def test_output_padding(target):
    g = GraphBuilder()
    x, w = g.input(g.random(1, 2, 28, 28)), g.weight(2, 3, 3, 3)
    y = g.ConvTranspose(x, w, strides=[2, 2], pads=[1] * 4, output_padding=[1, 1])
    assert run_checked(target, g, y).shape == (1, 3, 56, 56)


def test_average_leaves_out_the_overhang(target):
    g = GraphBuilder()
    x = g.input(np.float32([[[1, 2, 3, 4, 5]]]))
    y = g.AveragePool(x, kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1)
    assert run(target, g, y).tolist() == [[[1.5, 3.5, 5]]]


def test_negative_index_at_run_time(target):
    g = GraphBuilder()
    y = g.Gather(g.input(np.float32([[1, 2], [3, 4], [5, 6]])), g.input(np.array(-1)))
    assert run(target, g, y).tolist() == [5, 6]


def test_slice_with_a_negative_step(target):
    g = GraphBuilder()
    y = g.Slice(g.input(np.arange(10, dtype=np.float32)), [9], [0], [0], [-3])
    assert run(target, g, y).tolist() == [9, 6, 3]


def test_softmax_at_opset_11_flattens(target):
    g = GraphBuilder(11)
    y = run_checked(target, g, g.Softmax(g.input(g.random(2, 3, 4))))
    np.testing.assert_allclose(y.sum(axis=(1, 2)), [1, 1], rtol=1e-5)


def test_casts_do_not_merge(target):
    g = GraphBuilder()
    integers = g.Cast(g.input(np.float32([-0.1, 1.5])), to=TensorProto.INT32)
    assert run(target, g, g.Cast(integers, to=TensorProto.BOOL)).tolist() == [False, True]


def test_product_over_nothing(target):
    g = GraphBuilder()
    y = g.MatMul(g.input(g.random(4, 0)), g.input(g.random(0, 4)))
    assert run(target, g, y).tolist() == np.zeros((4, 4)).tolist()
