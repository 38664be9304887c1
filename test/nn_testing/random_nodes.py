"""What random graphs are made of. Each function adds to a `random_graphs.Generator`."""

import math

import numpy as np
from onnx import TensorProto

from .random_graphs import Rejected

SOME_AXES = range(1, 6)


def axis_of(r, x):
    return r.integer(-x.rank, x.rank - 1)


def unary(r):
    x = r.pick(empty=True)
    if r.sometimes(0.4):
        r.apply(r.choose(["Relu", "Relu", "Neg", "Abs"]), x, noise=0)
    elif r.sometimes(0.2):
        r.apply("Clip", x, r.choose([0.0, -0.5]), r.choose([0.75, 6.0]), noise=0)
    elif r.sometimes(0.2):
        r.apply(r.choose(["Sqrt", "Log", "Reciprocal"]), r.apply("Add", r.apply("Abs", x), 0.5))
    else:
        ops = "Sigmoid Tanh Erf Exp Gelu Elu LeakyRelu Softplus Softsign HardSigmoid HardSwish Sin"
        r.apply(r.choose(ops.split()), x, noise=1e-6)


def binary(r):
    x = r.pick(empty=True)
    if r.sometimes(0.3):
        y = r.choose([0.0, 1.0, -1.0, 0.5, 3.0])
    else:
        y = r.partner(x)
    op = r.choose(["Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min"])
    r.apply(op, *((x, y) if r.sometimes() else (y, x)))


def select(r):
    x = r.pick(exact=True, empty=True)
    compare = r.choose(["Less", "GreaterOrEqual", "Equal"])
    mask = r.apply(compare, x, r.partner(x, exact=True), noise=0)
    if r.sometimes(0.3):
        r.apply("Cast", r.apply("Not", mask, noise=0), to=TensorProto.FLOAT, noise=0)
    else:
        r.apply("Where", mask, r.partner(mask), r.partner(mask), noise=0)


def rank_elements(r):
    x = r.pick(SOME_AXES, exact=True)
    axis = axis_of(r, x)
    if r.sometimes():
        last = r.integer(0, 1)
        index = r.apply(
            r.choose(["ArgMax", "ArgMin"]), x, axis=axis, select_last_index=last, noise=0
        )
    else:
        k = [r.integer(1, x.shape[axis])]
        index = r.apply("TopK", x, k, axis=axis, largest=r.integer(0, 1), outputs=2, noise=0)[1]
    r.apply("GatherElements", r.fresh(x.shape), index, axis=axis, noise=0)


def transpose(r):
    x = r.pick(range(2, 6), empty=True)
    r.apply("Transpose", x, perm=r.rng.permutation(x.rank).tolist(), noise=0)


def reshape(r):
    x = r.pick(SOME_AXES)
    shape, axis = list(x.shape), r.integer(0, x.rank - 1)
    if r.sometimes():
        shape[axis : axis + 2] = [-1]
    else:
        factor = r.choose([n for n in range(1, 9) if shape[axis] % n == 0])
        shape[axis : axis + 1] = r.choose([[factor, -1], [-1, factor]])
    if r.sometimes(0.2):
        shape = r.rng.permutation(shape).tolist()
    elif r.sometimes():
        shape[:axis] = [0] * axis
    r.apply("Reshape", x, shape, noise=0)


def slice_(r):
    x = r.pick(SOME_AXES)
    axis, step = axis_of(r, x), r.choose([1, 1, 1, 2, 3, -1, -2])
    n = x.shape[axis]
    bounds = [r.choose([0, r.integer(-n, n // 2)]), r.choose([n, -1, r.integer(n // 2, n + 2)])]
    start, end = bounds if step > 0 else bounds[::-1]
    r.apply("Slice", x, [start], [end], [axis], [step], noise=0)


def concat(r):
    x = r.pick(SOME_AXES, empty=True)
    axis = axis_of(r, x)
    shape = list(x.shape)
    shape[axis] = r.extent()
    same = [value for value in r.values if value.shape == x.shape]
    pieces = [r.choose([r.fresh(shape), r.choose(same)]) for _ in range(r.integer(1, 2))]
    pieces.insert(r.integer(0, len(pieces)), x)
    r.apply("Concat", *pieces, axis=axis, noise=0)


def split(r):
    x = r.pick(SOME_AXES)
    axis = axis_of(r, x)
    first = r.integer(0 if r.zero_share else 1, x.shape[axis])
    r.apply("Split", x, [first, x.shape[axis] - first], axis=axis, outputs=2, noise=0)


def pad(r):
    x = r.pick(SOME_AXES)
    mode = r.choose(["constant", "constant", "edge", "reflect", "wrap"])
    pads = [r.integer(0, min(2, n - 1)) * r.sometimes() for n in x.shape * 2]
    r.apply("Pad", x, pads, r.choose([None, 1.5]), mode=mode, noise=0)


def repeat(r):
    x = r.pick(range(1, 5))
    if r.sometimes():
        r.apply("Tile", x, [r.choose([1, 1, 2, 3]) for _ in x.shape], noise=0)
    else:
        r.apply(
            "Expand",
            x,
            [r.integer(1, 2), *(r.integer(1, 5) if n == 1 else 1 for n in x.shape)],
            noise=0,
        )


def gather(r):
    x = r.pick(range(1, 5))
    axis = axis_of(r, x)
    shape = [r.integer(1, 5) for _ in range(r.integer(0, 2))]
    indices = np.asarray(r.rng.integers(-x.shape[axis], x.shape[axis], shape))
    r.apply("Gather", x, r.choose([r.constant, r.input])(indices), axis=axis, noise=0)


def scatter(r):
    x = r.pick(SOME_AXES)
    rows = r.rng.integers(0, x.shape[0], (r.integer(1, 4), 1))
    updates = r.fresh((len(rows), *x.shape[1:]))
    r.apply("ScatterND", x, r.input(rows, may_be_dynamic=False), updates, reduction="add")


def reduce(r):
    op = r.choose(["ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"])
    x = r.pick(SOME_AXES, empty=op == "ReduceSum")
    axes = r.rng.permutation(x.rank)[: r.choose([1, 1, 2, 3])].tolist()
    r.apply(op, x, axes, keepdims=r.integer(0, 1), noise=2e-6)


def along_axis(r):
    x = r.pick(SOME_AXES)
    axis = r.choose([-1, axis_of(r, x)])
    op = r.choose(["Softmax", "Softmax", "LogSoftmax", "LayerNormalization", "CumSum"])
    if op == "CumSum":
        r.apply(op, x, axis, reverse=r.integer(0, 1), exclusive=r.integer(0, 1), noise=1e-6)
    elif op == "LayerNormalization":
        parameters = (r.fresh(x.shape[axis:], constant=0.9) for _ in range(2))
        r.apply(op, x, *parameters, axis=axis, epsilon=1e-2, noise=2e-6)
    else:
        r.apply(op, x, axis=axis, noise=1e-6)


def matmul(r):
    x = r.pick(range(2, 5))
    batch = [n if r.sometimes(0.8) else 1 for n in x.shape[:-2]] if r.sometimes(0.4) else []
    if r.sometimes(0.15):
        y = r.apply("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2], noise=0)
        r.apply("MatMul", x, y, noise=1e-6)
    elif r.sometimes(0.15):
        r.apply("MatMul", r.fresh([*batch, r.extent(), x.shape[-2]]), x, noise=1e-6)
    else:
        width = r.choose([r.extent(), r.integer(1, 70)])
        y = r.fresh([*batch, x.shape[-1], width], constant=0.7, scale=x.shape[-1] ** -0.5)
        r.apply("MatMul", x, y, noise=1e-6)


def gemm(r):
    x, flip_a, flip_b, width = r.pick([2]), r.integer(0, 1), r.integer(0, 1), r.integer(1, 70)
    depth = x.shape[1 - flip_a]
    w = r.fresh([depth, width][:: 1 - 2 * flip_b], constant=0.8, scale=depth**-0.5)
    bias = r.choose([None, r.fresh([width], constant=0.8)])
    r.apply(
        "Gemm", x, w, bias, transA=flip_a, transB=flip_b, alpha=r.choose([1.0, 0.5]), noise=1e-6
    )


def window(r, x, *, may_overhang=False):
    """Attributes of a sliding window that fits `x`."""
    rank = x.rank - 2
    square = r.sometimes()

    def per_axis(options):
        return [r.choose(options)] * rank if square else [r.choose(options) for _ in range(rank)]

    kernel, dilations = per_axis([1, 2, 3, 3, 3, 5]), per_axis([1, 1, 1, 2])
    pads = [k // 2 if square else r.integer(0, k - 1) for k in kernel * 2]
    for i, n in enumerate(x.shape[2:]):
        # A dilated window may miss a short axis altogether.
        if n < dilations[i] or (
            not may_overhang and n + pads[i] + pads[i + rank] <= (kernel[i] - 1) * dilations[i]
        ):
            raise Rejected
    return {
        "kernel_shape": kernel,
        "strides": per_axis([1, 1, 2, 3]),
        "dilations": dilations,
        "pads": pads,
    }


def convolution(r):
    x = r.pick(r.choose([[3], [4], [4], [4], [5]]))
    channels, transposed = x.shape[1], r.sometimes(0.2)
    group = r.choose([1, 1, channels, r.choose([n for n in range(1, 9) if channels % n == 0])])
    features = r.choose([1, 1, 2]) if group == channels > 1 else r.choose([1, 3, 8, 16, 19, 32])
    attributes = window(r, x, may_overhang=transposed)
    kernel = attributes["kernel_shape"]
    shape = [channels, features] if transposed else [group * features, channels // group]
    scale = (channels // group * math.prod(kernel)) ** -0.5
    w = r.fresh(shape + kernel, constant=0.85, scale=scale, may_be_dynamic=False)
    bias = r.choose([None, r.fresh([group * features], constant=0.85)])
    r.apply(
        "ConvTranspose" if transposed else "Conv", x, w, bias, group=group, noise=5e-6, **attributes
    )


def batch_norm(r):
    x = r.pick(range(2, 6))
    scale, bias, mean, variance = (r.fresh([x.shape[1]], constant=1).array for _ in range(4))
    r.apply("BatchNormalization", x, scale, bias, mean, np.abs(variance) + 0.5)


def pool(r):
    x = r.pick(r.choose([[3], [4], [4], [5]]))
    attributes = window(r, x) | {"ceil_mode": int(r.sometimes(0.3))}
    if r.sometimes():
        r.apply("MaxPool", x, noise=0, **attributes)
    else:
        r.apply("AveragePool", x, count_include_pad=r.integer(0, 1), **attributes)


def resize(r):
    x = r.pick([4])
    scales = np.float32([1, 1, r.choose([1, 2]), r.choose([1.5, 2])])
    r.apply("Resize", x, None, scales, mode="linear", noise=4e-6)


def recurrent(r):
    x, hidden = r.pick([3]), r.integer(1, 20)
    op, gates = r.choose([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    direction, count = r.choose([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    weights = [
        r.fresh(
            [count, gates * hidden, n], constant=0.85, scale=0.5 * n**-0.5, may_be_dynamic=False
        )
        for n in (x.shape[2], hidden)
    ]
    # Huge operands magnify what is rounded within the layer, which the twin run cannot see.
    if any(np.abs(operand.array).max(initial=0) > 100 for operand in (x, *weights)):
        raise Rejected
    r.apply(op, x, *weights, hidden_size=hidden, direction=direction, outputs=2, noise=2e-6)


PROPOSALS = [
    *[unary, binary] * 4,
    *[convolution] * 3,
    *[transpose, reshape, matmul, reduce] * 2,
    *[select, rank_elements, slice_, concat, split, pad, repeat, gather, scatter, along_axis],
    *[gemm, batch_norm, pool, resize, recurrent],
]
