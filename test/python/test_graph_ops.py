"""The graph builder's ops, executed. Expectations come from NumPy."""

import numpy as np
import pytest
from nn_mlir import graph as nn
from nn_testing import suite_models
from nn_testing.onnx_graphs import assert_outputs_match, run_onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

SIZES = {"N": 2, "H": 5, "W": 4, "C": 3}


class Cases:
    """Gathers many small cases into one model."""

    def __init__(self):
        self.graph, self.rng = nn.Graph(), np.random.default_rng(0)
        self.feeds, self.expected = {}, []

    def random(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def input(self, array, order=None, shape=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array
        return self.graph.input(name, shape or array.shape, order, array.dtype)

    def named(self, order):
        array = self.random(*(SIZES[name] for name in order))
        return self.input(array, order), array

    def expect(self, variable, array, order=None):
        assert order in (None, variable.order)
        self.graph.output(variable)
        self.expected.append(np.asarray(array, variable.dtype))

    def check(self, target):
        assert_outputs_match(target.compile(self.graph).run(self.feeds), self.expected)


@pytest.fixture
def cases():
    return Cases()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_affine(target, cases):
    x, a = cases.named("NC")
    cases.expect(nn.scalar_affine(x, 4, 5), a * 4 + 5)
    cases.expect(1 - 2 / (x**2 + 1), 1 - 2 / (a**2 + 1))
    for order in ("NHWC", "HWNC", "CNHW"):
        x, a = cases.named(order)
        v, vector = cases.named("C")
        spread = vector.reshape([3 if name == "C" else 1 for name in order])
        for operand in (v, vector):
            cases.expect(nn.axiswise_bias(x, operand), a + spread, order)
            cases.expect(nn.axiswise_scale(x, operand), a * spread, order)
    cases.check(target)


def test_broadcasting_by_name(target, cases):
    base = np.abs(cases.random(3)) + 0.5
    c, (x, a) = cases.input(base, "C"), cases.named("NCHW")
    cases.expect(c**x, base[:, None, None] ** a, "NCHW")
    cases.expect(c > x, base[:, None, None] > a, "NCHW")
    (nc, p), (cn, q), (hw, r) = (cases.named(order) for order in ("NC", "CN", "HW"))
    cases.expect(nc - cn, p - q.T, "NC")
    cases.expect(cn * hw, q[:, :, None, None] * r, "CNHW")
    cases.expect(nn.select(cn > 0, nc, c), np.where(q > 0, p.T, base[:, None]), "CN")
    cases.expect(base + nc, base + p, "NC")
    cases.expect(nn.broadcast(c, [3, 2], "CN"), np.tile(base[:, None], 2), "CN")
    cases.check(target)


def test_activations(target, cases):
    x, a = cases.named("NHWC")
    cases.expect(nn.softsign(x).transpose("CNHW"), (a / (1 + abs(a))).transpose(3, 0, 1, 2))
    cases.expect(nn.threshold_relu(x.transpose("NCHW"), 0.5), (a * (a > 0.5)).transpose(0, 3, 1, 2))
    cases.expect(nn.leaky_relu(x, 0.1), np.where(a < 0, a * 0.1, a))
    cases.expect(nn.clipped_relu(x, 0.7), a.clip(0, 0.7))
    cases.expect(nn.elu(x), np.where(a < 0, np.expm1(a), a))
    cases.expect(nn.hard_sigmoid(x), (a * 0.2 + 0.5).clip(0, 1))
    cases.expect(nn.softplus(x, 2), np.log1p(np.exp(2 * a)) / 2)
    cases.expect(nn.rsqrt(abs(x) + 1), (abs(a) + 1) ** -0.5)
    x = cases.input(np.float32([[-1, 1, 1], [1, -1, 1], [1, 1, -1]]), "NC")
    dy = cases.input(np.float32([[1, 0, 1], [0, 1, 0], [1, 1, 1]]), "NC")
    cases.expect(nn.relu_grad(dy, x), [[0, 0, 1], [0, 0, 0], [1, 1, 0]])
    cases.check(target)


def test_movement(target, cases):
    x, a = cases.named("NHWC")
    y, b = cases.named("NCHW")
    cases.expect(x.transpose("NCHW"), a.transpose(0, 3, 1, 2), "NCHW")
    cases.expect(x[{"N": slice(1), "H": 2}].change_order("CTW"), a[0, 2].T[:, None], "CTW")
    cases.expect(x.reinterpret("NTWC")[..., ::-2, None, -1], a[..., ::-2, None, -1], "NTW_")
    cases.expect(nn.concat([x, y], "C"), np.concatenate([a, b.transpose(0, 2, 3, 1)], 3), "NHWC")
    cases.expect(nn.split(x, [2, 3], "H")[1], a[:, 2:])
    cases.expect(nn.tile(x, {"W": 2}), np.tile(a, (1, 1, 2, 1)))
    cases.expect(nn.pad(x, {"H": (1, 2)}), np.pad(a, [(0, 0), (1, 2), (0, 0), (0, 0)]))
    blocks = nn.space2depth(x[:, :4], 2)
    cases.expect(blocks, a[:, :4].reshape(2, 2, 2, 2, 2, 3).swapaxes(2, 3).reshape(2, 2, 2, 12))
    cases.expect(nn.depth2space(blocks, 2), a[:, :4])
    table = cases.random(5, 3)
    ids = cases.input(np.int32([[2, 4, 3]]), "NT")
    cases.expect(nn.embedding(ids, table), table[[[2, 4, 3]]], "NTC")
    cases.check(target)


def test_symbolic_extents(target, cases):
    a = cases.random(2, 7, 6)
    x = cases.input(a, "NTC", ["batch", "time", 6])
    n, t = x.extent("N"), x.extent("T")
    assert x.extent("C") == 6
    cases.expect(x.reshape([n * t, 2, 3]), a.reshape(14, 2, 3))
    cases.expect(x[:, t // 2 : t - 1], a[:, 3:6])
    cases.expect(x + nn.arange(x.graph, t, "T", "float32"), a + np.arange(7)[:, None])
    cases.expect(nn.max_pool(x, 2, 2, "same"), np.maximum(a[:, ::2], a[:, [1, 3, 5, 6]]))
    cases.check(target)


def test_windows(target, cases):
    x, a = cases.named("NHWC")
    padded = np.pad(a, [(0, 0), (1, 1), (1, 1), (0, 0)])
    for d in (1, 2):
        windows = sliding_window_view(padded, (2 * d + 1,) * 2, (1, 2))[..., ::d, ::d]
        columns = np.moveaxis(windows, 3, -1).reshape(*windows.shape[:3], 27)
        cases.expect(nn.im2col(x, 3, padding=1, dilation=d), columns, "NHWC")
        cases.expect(nn.im2col(x, 3, 1, 1, d, "CNHW"), columns.transpose(3, 0, 1, 2), "CNHW")
        w = cases.random(3, 3, 3, 6)
        y = nn.convolution(x, cases.graph.constant(w, "HWCN"), padding=1, dilation=d)
        cases.expect(y, columns @ w.reshape(27, 6), "NHWC")
    doubled = a.repeat(2, 1).repeat(2, 2)
    cases.expect(nn.unpool(x, 2), doubled)
    cases.expect(nn.col2im(nn.tile(x, {"C": 4}), 2, 2), doubled)
    identity = cases.graph.constant(np.tile(np.eye(3), (2, 2, 1, 1)), "HWCN", "float32")
    cases.expect(nn.deconvolution(x, identity, 2), doubled)
    tiles = np.pad(a, [(0, 0), (0, 1), (0, 0), (0, 0)], "edge").reshape(2, 3, 2, 2, 2, 3)
    cases.expect(nn.max_pool(x, 2, rounding="cover_all"), tiles.max((2, 4)))
    cases.expect(nn.average_pool(x, 2), tiles[:, :2].mean((2, 4)))
    cases.check(target)


def test_products_and_reductions(target, cases):
    (x, a), (image, b) = cases.named("NC"), cases.named("NHWC")
    w, kernel = cases.random(3, 7), cases.random(5, 4, 3, 7)
    cases.expect(nn.linear(x, cases.graph.constant(w, "CN")), a @ w, "NC")
    cases.expect(nn.linear(image, cases.input(kernel, "HWCN")), np.tensordot(b, kernel, 3), "NC")
    p, q = cases.random(2, 3, 4, 5), cases.random(3, 4, 5, 6)
    cases.expect(nn.tensordot(cases.input(p), q, [1, 2, 3], [0, 1, 2]), np.tensordot(p, q, 3))
    cases.expect(nn.max(image, "C"), b.max(3), "NHW")
    cases.expect(nn.sum(image, "HW", keep_dims=True), b.sum((1, 2), keepdims=True), "NHWC")
    cases.expect(nn.prod(x, "N"), a.prod(0), "C")
    cases.expect(nn.argmin(image, "H"), b.argmin(1), "NWC")
    cases.expect(nn.top_k(x, 2, "C")[1], np.argsort(-a)[:, :2])
    cases.expect(nn.cumsum(x, "C"), a.cumsum(1))
    cases.expect(nn.normalize(x, epsilon=0.1), a / (np.linalg.norm(a, axis=1)[:, None] + 0.1))
    cases.expect(nn.layer_norm(x, "N", 0.1), (a - a.mean(0)) / np.sqrt(a.var(0) + 0.1))
    squares = sliding_window_view(np.pad(a**2, [(0, 0), (1, 1)]), 3, 1).sum(-1)
    cases.expect(
        nn.local_response_normalization(x, 3, 2, 0.5, 0.75), a * (2 + 0.5 * squares) ** -0.75
    )
    pixels = np.uint8([[200, 3], [100, 255]])
    cases.expect(nn.max(cases.input(pixels), 0).astype("float32"), [200, 255])
    cases.check(target)


def test_recurrent(target, cases):
    xs, h, c = cases.random(10, 1, 128), cases.random(1, 64), cases.random(1, 64)
    w, r, b = cases.random(256, 128) / 11, cases.random(256, 64) / 8, cases.random(256)
    x, h0 = cases.input(xs, "TNC"), h
    sequence, _, final_c = nn.lstm(x, w, r, b, cases.input(h, "NC"), cases.input(c, "NC"))
    steps = []
    for row in xs:
        i, f, g, o = np.split(row @ w.T + h @ r.T + b, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        steps.append(h)
    cases.expect(sequence, steps, "TNC")
    cases.expect(final_c, c, "NC")

    for name, activation in [("tanh", np.tanh), ("sigmoid", sigmoid)]:
        h = h0
        for row in xs:
            h = activation((row @ w[:64].T + h @ r[:64].T).clip(-0.5, 0.5))
        cases.expect(nn.rnn(x, w[:64], r[:64], h=h0, clip=0.5, activations=[name])[1], h)
    cases.check(target)


def test_quantized_lstm_follows_the_float_one(target, cases):
    xs = cases.rng.uniform(-1, 1, (5, 2, 9)).astype(np.float32)
    x = cases.input(xs, "TNC")
    w, r = (cases.graph.constant(cases.random(1, 28, k) / 3) for k in (9, 7))
    scales, *weights = nn.quantize_lstm_weights(w, r)
    data = nn.round(x * 127.5 + 127.5).astype("uint8")
    cases.graph.output(nn.quantized_lstm(data, *weights, scales, (127.5, 127.5), (127.5, 127.5))[0])
    cases.graph.output(nn.lstm(x, w, r)[0])
    quantized, exact = target.compile(cases.graph).run(cases.feeds)
    assert 0 < np.abs(quantized - exact).max() < 0.02


def test_caption_step(target):
    width = 24
    reference = suite_models.caption_step(width, words=50)
    arrays = map(numpy_helper.to_array, reference.initializers)
    table, w, r, b, projection, bias = (a for a in arrays if a.dtype == np.float32)

    def gates(array):
        return np.concatenate([np.split(array, 4)[i] for i in (0, 2, 3, 1)])

    g = nn.Graph()
    word = g.input("word", [1], "N", "int64")
    image = g.input("image", [1, width], "NC")
    switch1, switch2 = (g.input(name, [1], "N") for name in ("switch1", "switch2"))
    h, c = (g.input(name, [1, 1, width], "DNC") for name in "hc")
    x = (nn.embedding(word, table) * switch1 + image * switch2).change_order("TNC")
    _, h, c = nn.lstm(x, gates(w[0])[None], gates(r[0]), gates(sum(np.split(b[0], 2))), h, c)
    logits = nn.linear(h.change_order("NC"), g.constant(projection, "CN"))
    for output in (nn.softmax(nn.axiswise_bias(logits, bias)), h, c):
        g.output(output)
    expected = run_onnxruntime(reference.model(), reference.feeds)
    assert_outputs_match(target.compile(g).run(reference.feeds), expected)
