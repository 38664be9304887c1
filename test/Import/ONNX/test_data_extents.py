"""Extents that depend on data: their values, their bounds and their limit."""

import resource

import nn_mlir
import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from onnx import TensorProto


def numbers(*values):
    return np.array(values, np.int64)


def thresholded(g, shape=("n", 3)):
    x = g.input(g.random(40, 3), shape, "x")
    keep = g.Greater(g.ReduceMax(x, [1], keepdims=0), g.input(np.float32(1), name="least"))
    return g.Compress(x, keep, axis=0)


@pytest.mark.detours("linalg")
def test_layers_after_a_selection(target):
    g = GraphBuilder()
    rows = thresholded(g)
    g.output(g.Softmax(g.MatMul(rows, g.weight(3, 20))), g.ReduceSum(rows, [0]), g.Shape(rows))
    none, every = ({"least": np.array(least, np.float32)} for least in (99, -99))
    check_graph(target, g, none, every, {"x": g.random(0, 3)})


def test_a_query_gives_bounds():
    g = GraphBuilder()
    g.output(g.MatMul(thresholded(g), g.weight(3, 20)))
    assert nn_mlir.compile(g.model()).query(g.feeds)[0] == [(40, 20)]


def test_the_square_of_a_count_is_not_planned_for(target):
    g = GraphBuilder()
    rows = thresholded(g)
    g.output(g.MatMul(rows, g.Transpose(rows)))
    model = check_graph(target, g, {"least": np.array(99, np.float32)})
    shapes, workspace = model.query(g.feeds | {"x": g.random(100_000, 3)})
    assert shapes == [(-1, -1)] and workspace < 1e7


@pytest.mark.parametrize("shape", [(7,), (3, 0, 2), (2, 1, 5), (1,)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.bool_])
def test_nonzero(target, shape, dtype):
    g = GraphBuilder()
    x = (g.random(*shape) > 0).astype(dtype)
    g.output(g.NonZero(g.input(x, name="x")))
    check_graph(target, g, {"x": np.zeros_like(x)}, {"x": np.ones_like(x)})


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int32])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_at_run_time(target, dtype, largest):
    g = GraphBuilder()
    x = g.input(np.round(g.random(3, 70, 2) * 4).astype(dtype), ["a", "b", 2])
    g.output(*g.TopK(x, g.input(numbers(9), name="k"), axis=1, largest=largest, outputs=2))
    model = check_graph(target, g, *({"k": numbers(k)} for k in (0, 1, 70)))
    assert model.query(g.feeds)[0] == [(3, 70, 2)] * 2
    for k, message in [(71, "the sorted extent must be at least"), (-1, "'K' must be at least 0")]:
        with pytest.raises(nn_mlir.Error, match=message):
            model.run(g.feeds | {"k": numbers(k)})


def test_long_sort(target):
    x = np.random.default_rng(0).integers(0, 5000, 30_000).astype(np.float32)
    g = GraphBuilder()
    g.output(*g.TopK(g.input(x), [x.size], largest=0, outputs=2))
    values, indices = target.compile(g.model()).run(g.feeds)
    np.testing.assert_array_equal(indices, np.argsort(x, kind="stable"))
    np.testing.assert_array_equal(values, np.sort(x))


@pytest.mark.detours("linalg")
@pytest.mark.parametrize("centred", [0, 1])
def test_suppression(target, centred):
    g = GraphBuilder()
    boxes = g.input(np.abs(g.random(2, 40, 4)) + 1, [2, "n", 4], "boxes")
    scores = g.input(np.round(g.random(2, 3, 40) * 4), [2, 3, "n"], "scores")
    limit, least = g.input(numbers(99), name="limit"), g.input(np.float32([0]), name="least")
    g.output(g.NonMaxSuppression(boxes, scores, limit, [0.3], least, center_point_box=centred))
    nothing = {"boxes": g.random(2, 0, 4), "scores": g.random(2, 3, 0)}
    others = [{"limit": numbers(2)}, {"limit": numbers(0)}, {"least": np.float32([99])}, nothing]
    check_graph(target, g, *others)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("ordered", [0, 1])
def test_unique(target, axis, ordered):
    g = GraphBuilder()
    x = g.input(g.rng.integers(0, 2, (9, 3)), ["n", "m"], "x")
    g.output(*g.Unique(x, axis=axis, sorted=ordered, outputs=4))
    check_graph(target, g, {"x": g.rng.integers(-3, 3, (2, 11))}, {"x": numbers([7])})


@pytest.mark.parametrize("step", [1, 3, -1, -2])
def test_slice_bounds_from_data(target, step):
    g = GraphBuilder()
    x = g.input(g.random(9, 2), ["n", 2])
    start, end = (g.input(numbers(2), name=name) for name in ("start", "end"))
    g.output(
        g.Slice(x, start, end, [0], [step]), g.Slice(x, start, end, [0], g.input(numbers(step)))
    )
    bounds = [-(2**63), -10, -9, -1, 0, 4, 9, 2**63 - 1]
    feeds = [{"start": numbers(a), "end": numbers(b)} for a in bounds for b in bounds]
    assert all(0 < rows <= 9 for rows, _ in check_graph(target, g, *feeds).query(g.feeds)[0])


def test_float_arithmetic_on_shapes_needs_no_data(target):
    """The resize and padding of torchvision's detectors."""
    g = GraphBuilder()
    x = g.input(g.random(1, 2, 13, 29), [1, 2, "h", "w"], "x")
    size = g.Cast(g.Shape(x, start=2), to=TensorProto.FLOAT)
    scale = g.Min(g.Div(20.0, g.ReduceMin(size)), g.Div(33.0, g.ReduceMax(size)))
    resized = g.Resize(x, None, g.Concat([1.0, 1.0], scale, scale, axis=0), mode="linear")
    now = g.Shape(resized)
    whole = g.Mul(g.Ceil(g.Div(g.Cast(now, to=TensorProto.FLOAT), 7.0)), 7.0)
    extra = g.Sub(g.Cast(whole, to=TensorProto.INT64), now)
    g.output(g.Pad(resized, g.Concat([0] * 4, extra, axis=0)))
    model = check_graph(target, g, {"x": g.random(1, 2, 30, 31)}, {"x": g.random(1, 2, 7, 3)})
    assert model.query(g.feeds)[0] == [(7, 7, 14, 35)]


@pytest.mark.parametrize(
    ("op", "values", "message"),
    [
        ("Reshape", (-1, -1), "more than one -1"),
        ("Reshape", (4, -1), "product of shape"),
        ("Reshape", (-2, -3), "must be at least 0"),
        ("Reshape", (2**32 + 1, 6 * (1 - 2**32)), "must be at least 0"),
        ("Expand", (5, 3), "broadcast|must be 1 or"),
        ("Tile", (-1, 1), "must be at least 0"),
        ("Tile", (2**63 - 1, 1), "too large"),
        ("Tile", (2**30, 2**30), "too large"),
    ],
)
def test_bad_extents_fail_the_call(target, op, values, message):
    g = GraphBuilder()
    g.output(g.node(op, g.input(g.random(2, 3)), g.input(numbers(2, 3), name="shape")))
    model = check_graph(target, g)
    with pytest.raises(nn_mlir.Error, match=message):
        model.run(g.feeds | {"shape": numbers(*values)})
    assert model.run(g.feeds)[0].size


def frames():
    g = GraphBuilder()
    count = g.Cast(g.ReduceSum(g.input(np.float32([2, 3]), name="d"), keepdims=0), to=7)
    g.output(g.CumSum(g.Cast(g.Range(0, count, 1), to=TensorProto.FLOAT), 0))
    return g


def test_memory_limit(target):
    g = frames()
    model = check_graph(target, g, {"d": np.float32([-5, 1])}, {"d": np.float32([1000, 1])})
    model = getattr(model, "model", model)
    for count, message in [(1e10, "memory limit"), (1e18, "too large"), (np.inf, "too large")]:
        with pytest.raises(nn_mlir.Error, match=message):
            model.run({"d": np.float32([count, 0])})
    model.memory_limit = 4000
    with pytest.raises(nn_mlir.Error, match="memory limit"):
        model.run({"d": np.float32([1000, 1])})
    assert model.run(g.feeds)[0].tolist() == [0, 1, 3, 6, 10]


def test_a_capped_process_survives_a_huge_extent():
    g = frames()
    model = nn_mlir.compile(g.model())
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, limits[1]))
    try:
        with pytest.raises(nn_mlir.Error, match="out of memory"):
            model.run({"d": np.float32([3e8, 0])})
        assert model.run(g.feeds)[0].tolist() == [0, 1, 3, 6, 10]
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("samples", [0, 2])
def test_roi_align(target, mode, samples):
    g = GraphBuilder(16)
    x = g.input(g.random(2, 11, 9, 12), ["n", 11, "h", "w"])
    start = g.rng.uniform(-5, 20, (7, 2))
    boxes = g.input(
        np.float32(np.hstack([start, start + g.rng.uniform(0, 20, (7, 2))])), ["r", 4], "b"
    )
    images = g.input(g.rng.integers(0, 2, 7), ["r"], "i")
    options = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    g.output(g.RoiAlign(x, boxes, images, mode=mode, sampling_ratio=samples, **options))
    model = check_graph(target, g, {"b": g.random(0, 4), "i": numbers()})
    with pytest.raises(nn_mlir.Error, match="an image's number is out of range"):
        model.run(g.feeds | {"i": np.full(7, 2)})


def test_deformable_convolution(target):
    g = GraphBuilder(19)
    x = g.input(g.random(2, 12, 7, 8), ["n", 12, 7, "w"])
    offsets, mask = g.input(g.random(2, 36, 4, 7) * 2), g.input(g.random(2, 18, 4, 7))
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    weights, bias = g.weight(4, 6, 3, 2), g.weight(4)
    g.output(g.DeformConv(x, weights, offsets, bias, mask, group=2, offset_group=3, **window))
    check_graph(target, g)


def test_determinant(target):
    g = GraphBuilder()
    x = g.random(2, 3, 5, 5)
    x[0, 0, :, 0] = 0
    x[0, 1] = np.eye(5)[[1, 0, 2, 4, 3]]
    g.output(g.Det(g.input(x, [2, "b", "n", "n"], "x")))
    check_graph(target, g, {"x": g.random(2, 1, 1, 1)})


@pytest.mark.parametrize(("bands", "length", "rate"), [(80, 400, 16000), (13, 512, 22050)])
def test_mel_weights(target, bands, length, rate):
    g = GraphBuilder()
    g.output(
        g.MelWeightMatrix(*(g.input(np.int64(n)) for n in (bands, length, rate)), 20.0, 7600.0)
    )
    check_graph(target, g)
