"""One artifact, many shapes, through the arithmetic that exporters write."""

import nn_mlir
import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from onnx import TensorProto

END = np.iinfo(np.int64).max


def extent(g, x, axis):
    return g.Unsqueeze(g.Gather(g.Shape(x), axis), [0])


def samples(g, *shapes):
    return [{"x": g.random(*shape)} for shape in shapes]


def test_shape_arithmetic(target):
    g = GraphBuilder()
    x = g.input(g.random(2, 5, 12), ["batch", "length", 12], "x")
    batch, length = extent(g, x, 0), extent(g, x, 1)
    heads = g.Reshape(x, g.Concat(batch, length, [3], [-1], axis=0))
    wanted = g.Concat(batch, [-1], length, axis=0)
    ones = g.ConstantOfShape(g.Shape(wanted), value=g.tensor([1]))
    positions = g.Range(0, g.Squeeze(length), 1)
    as_float = g.Cast(length, to=TensorProto.FLOAT)
    rounded_up = g.Cast(g.Mul(g.Ceil(g.Div(as_float, 7.0)), 7.0), to=TensorProto.INT64)
    g.output(
        g.Reshape(g.Transpose(heads, perm=[0, 2, 1, 3]), g.Concat([-1], length, [4], axis=0)),
        g.Reshape(x, [0, -1]),
        g.Flatten(x, axis=2),
        g.Expand(positions, g.Where(g.Equal(wanted, g.Mul(ones, -1)), ones, wanted)),
        g.Add(x, g.Slice(g.weight(1, 16, 12), [0], length, [1])),
        g.Pad(x, g.Concat([0], g.Sub(rounded_up, length), axis=0), None, [1]),
        g.Div(x, g.Sqrt(as_float)),
        g.Tile(x, g.Concat([1], batch, [1], axis=0)),
        g.Trilu(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])), upper=0),
        g.Gather(x, -1, axis=1),
        g.Shape(x),
        g.Size(x),
        g.Mod(g.Sub([3], length), [4]),
        g.Div(g.Sub([3], length), [4]),
        g.Range(g.Squeeze(length), 2, -2),
    )
    check_graph(target, g, *samples(g, (1, 1, 12), (3, 16, 12), (1, 7, 12)))


def test_slices(target):
    g = GraphBuilder()
    x = g.input(g.random(6, 3), ["n", 3], "x")
    half = g.Div(extent(g, x, 0), [2])
    for start, end, step in [
        ([1], [END], 1),
        ([0], [-1], 1),
        ([-3], [END], 2),
        ([-1], [-END], -1),
        ([4], [0], -3),
        (half, [2**31 - 1], 1),
        (g.Neg(half), [5], 1),
    ]:
        g.output(g.Slice(x, start, end, [0], [step]))
    g.output(g.Sub(g.outputs[0].name, g.outputs[1].name))
    check_graph(target, g, *samples(g, (1, 3), (2, 3), (9, 3), (0, 3)))


def test_any_dynamic_extent_may_broadcast(target):
    g = GraphBuilder()
    a = g.input(g.random(3, 4, 4), ["p", "q", 4], "a")
    b = g.input(g.random(3, 4, 4), ["r", "s", 4], "b")
    g.output(g.Add(a, b), g.Where(g.Less(a, 0.0), b, g.weight(3, 1, 4)), g.Max(a, b, a))
    g.output(g.MatMul(a, g.Transpose(b, perm=[0, 2, 1])))
    model = check_graph(
        target,
        g,
        {"a": g.random(1, 5, 4), "b": g.random(3, 1, 4)},
        {"a": g.random(3, 1, 4), "b": g.random(1, 2, 4)},
    )
    with pytest.raises(nn_mlir.Error, match="Add"):
        model.run({"a": g.random(3, 2, 4), "b": g.random(3, 5, 4)})


def test_an_extent_that_cannot_be_one_stretches_the_other(target):
    g = GraphBuilder()
    longer = g.Concat(g.weight(3), g.input(g.random(4), ["p"], "a"), axis=0)
    b = g.input(g.random(1), ["q"], "b")
    g.output(g.Sub(longer, b), g.Sub(b, longer))
    check_graph(target, g, {"a": g.random(2), "b": g.random(5)})


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_concat_sized_after_a_reduction(target, axis):
    """The concat is considered for the reduction's kernel before its extents exist."""
    g = GraphBuilder()
    x = g.input(g.random(2, 6, 9, 5), ["n", "c", "h", "w"], "x")
    g.output(g.ReduceMean(x, [3]), g.Relu(g.Concat(x, x, axis=axis)))
    check_graph(target, g, *samples(g, (1, 3, 2, 17)))


def test_extents_of_one_name_must_agree(target):
    g = GraphBuilder()
    g.output(g.Add(g.input(g.random(3), ["n"], "a"), g.input(g.random(3), ["n"], "b")))
    model = check_graph(target, g)
    with pytest.raises(nn_mlir.Error, match="'b'.*'n'.*'a'"):
        model.run({"a": g.random(3), "b": g.random(2)})
    pinned = target.compile(g.model(), input_shapes={"a": [3]})
    assert [info.shape for info in pinned.inputs] == [(3,), (3,)]


def test_image_size(target):
    g = GraphBuilder()
    x = g.input(g.random(2, 3, 9, 12), ["n", 3, "h", "w"], "x")
    window = {"kernel_shape": [3, 3], "strides": [2, 2]}
    small = g.Conv(x, g.weight(4, 3, 3, 3), g.weight(4), pads=[1, 1, 1, 1], **window)
    large = g.Resize(
        small,
        None,
        None,
        g.Concat(g.Shape(small, end=2), g.Shape(x, start=2), axis=0),
        mode="linear",
    )
    g.output(
        g.Concat(x, large, axis=1),
        g.Conv(x, g.weight(2, 3, 3, 3), auto_pad="SAME_LOWER", **window),
        g.ConvTranspose(small, g.weight(4, 2, 3, 3), auto_pad="SAME_UPPER", **window),
        g.AveragePool(x, auto_pad="SAME_UPPER", **window),
        *g.MaxPool(x, auto_pad="SAME_UPPER", outputs=2, **window),
        g.MaxPool(x, ceil_mode=1, **window),
        g.Resize(x, None, [1.0, 1.0, 2.0, 1.5], coordinate_transformation_mode="asymmetric"),
        g.Resize(x, None, [1.0, 1.0, 0.7, 2.0], mode="cubic"),
        g.InstanceNormalization(x, g.weight(3), g.weight(3)),
        g.GlobalAveragePool(small),
    )
    check_graph(target, g, *samples(g, (1, 3, 10, 7), (3, 3, 4, 5)))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_between_convolutions(target, mode):
    g = GraphBuilder()
    x = g.input(g.random(2, 3, 9, 12), ["n", 3, "h", "w"], "x")
    skip = g.Conv(x, g.weight(5, 3, 1, 1))
    small = g.Conv(skip, g.weight(19, 5, 3, 3), pads=[1, 1, 1, 1], strides=[2, 2])
    sizes = g.Concat(g.Shape(small, end=2), g.Shape(x, start=2), axis=0)
    large = g.Resize(small, None, None, sizes, mode=mode, nearest_mode="floor")
    g.output(g.Conv(g.Concat(large, skip, axis=1), g.weight(4, 24, 3, 3)), large)
    check_graph(target, g, *samples(g, (1, 3, 10, 7), (3, 3, 4, 5)))
    check_graph(target, g, input_shapes={"x": [2, 3, 9, 12]})


def test_bad_indices_are_errors(target):
    g = GraphBuilder()
    x, i = g.input(g.random(3, 4)), g.input(np.array([[0, -1], [2, 3]]), ["n", 2], "i")
    g.output(g.GatherND(x, i, name="pick"))
    model = check_graph(target, g)
    # As a linear position, this would be in range.
    with pytest.raises(nn_mlir.Error, match="pick.*out of range"):
        model.run(g.feeds | {"i": np.array([[0, 4]])})
