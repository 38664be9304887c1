"""Parts of random graphs that are right only if no digit is lost on the way."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto


def standardize(r):
    """Data such as timestamps, which an exact subtraction brings near 0."""
    offset = np.float32(r.choose([0.7, 1000, 86400, 1.7e9, -3e7]))
    shape = [max(r.extent(), 1) for _ in range(r.integer(1, 4))]
    step = np.spacing(np.abs(offset))
    x = r.input(np.float32(offset + r.rng.integers(-50, 50, shape) * step))
    offsets = np.full(shape[-1:], offset) + step * np.float32(r.rng.integers(0, 3, shape[-1]))
    centered = r.apply("Sub", x, r.choose([offset, offsets]), noise=0, hidden=True)
    y = r.apply("Div", centered, np.float32(step * r.choose([3, 28, 32])), hidden=True)
    r.apply("Add", y, r.choose([0.0, 0.5]))


def round_by_adding(r):
    magic = np.float32(1.5 * 2.0 ** r.integer(20, 23))
    large = r.apply("Add", r.pick(exact=True), magic, noise=0, hidden=True)
    r.apply("Sub", large, magic, noise=0)


def long_sum(r):
    """A nearly flat image, whose every addition rounds the same way."""
    shape = [r.integer(1, 2), r.integer(1, 3), r.integer(60, 300), r.integer(200, 400)]
    level = r.choose([0.1, 0.7, 1.3])
    x = r.input(np.float32(level + r.choose([0, 1e-4]) * r.rng.standard_normal(shape)))
    options = {"noise": 1e-5, "wide": True}
    kind = r.choose(["channels", "channels", "last", "product", "scan"])
    if kind == "channels":
        w = np.abs(r.fresh([r.choose([1, 8, 19]), shape[1], 1, 1], constant=1).array) + 0.25
        x = r.apply("Relu", r.apply("Conv", x, w, hidden=True), noise=0, hidden=True)
        r.apply("ReduceMean", x, [2, 3], **options)
    elif kind == "last":
        x = r.apply("Transpose", x, perm=[2, 3, 0, 1], noise=0, hidden=True)
        r.apply("ReduceMean", x, [0, 1], keepdims=0, **options)
    else:
        depth = shape[2] * shape[3]
        x = r.apply("Flatten", x, axis=2, noise=0, hidden=True)
        if kind == "product":
            w = np.full([depth, r.choose([1, 2, 5])], 1 / depth, np.float32)
            r.apply("MatMul", x, r.choose([r.constant, r.input])(w), **options)
        else:
            sums = r.apply("CumSum", x, 1, hidden=True, **options)
            last = r.apply("Slice", sums, [-9], [depth], [1], noise=0, hidden=True)
            r.apply("Div", last, float(depth), bounded=False)


def half_near_its_limit(r):
    """A spelled-out norm or a scaled product, whose intermediate values overflow float16."""

    def half(value):
        array = np.float32(np.float16(value.array))
        return replace(value, array=array, twin=array, half=True)

    def number(value):
        return half(r.constant(value))

    shape = [r.integer(1, 5), r.choose([8, 17, 64])]
    array = np.float32(r.rng.standard_normal(shape) * r.choose([1, 300]))
    array[:, r.integer(0, shape[1] - 1)] = r.choose([795, -3000, 60000])
    x = half(r.input(array))
    if r.sometimes():
        squares = r.apply(*r.choose([("Mul", x, x), ("Pow", x, number(2.0))]), hidden=True)
        mean = r.apply("ReduceMean", squares, [-1], hidden=True)
        root = r.apply("Sqrt", r.apply("Add", mean, number(1e-3), hidden=True), hidden=True)
        y = r.apply("Div", x, root, hidden=True)
    else:
        w = half(r.fresh([shape[1], r.integer(1, 20)], constant=0.8, scale=40))
        y = r.apply("MatMul", x, w, noise=1e-6, hidden=True)
        y = r.apply("Transpose", y, noise=0, hidden=True) if r.sometimes() else y
        y = r.apply("Mul", y, number(2.0**-14), noise=0, hidden=True)
    r.apply("Cast", y, to=TensorProto.FLOAT, noise=0)


def narrow_weights(r):
    """An f32 layer whose weights are stored as float16, some of them denormal."""

    def widened(*shape):
        array = r.rng.standard_normal(shape) * r.choose([0.1, 2e-5])
        stored = r.constant(np.float32(np.float16(array)))
        return r.apply("Cast", replace(stored, half=True), to=TensorProto.FLOAT, hidden=True)

    depth, width = r.integer(30, 70), r.integer(40, 90)
    kind = r.choose(["MatMul", "Gemm", "Conv", "depthwise", "Gather"])
    if kind == "Gather":
        r.apply(kind, widened(depth, width), r.input(r.rng.integers(0, depth, 5)), noise=0)
    elif kind == "MatMul":
        r.apply(kind, r.fresh([r.extent(), depth]), widened(depth, width), noise=1e-6)
    elif kind == "Gemm":
        r.apply(kind, r.fresh([r.extent(), depth]), widened(width, depth), transB=1, noise=1e-6)
    else:
        group = width if kind == "depthwise" else 1
        w = widened(width, width // group, *r.choose([[1, 1], [3, 3]] if group == 1 else [[5, 6]]))
        r.apply("Conv", r.fresh([1, width, 6, 7]), w, group=group, pads=[1] * 4, noise=5e-6)


def exact_resize(r):
    """The picks of a nearest resize, by sizes whose ratio puts some on a tie."""
    x = r.pick([3, 4])
    sizes = [*x.shape[:2], *(r.choose([2 * n, max(n // 2, 1), 4 * n]) for n in x.shape[2:])]
    rounding = r.choose(["round_prefer_floor", "round_prefer_ceil", "floor"])
    if all(n % 2 == 0 or size >= n for n, size in zip(x.shape, sizes, strict=True)):
        r.apply("Resize", x, None, None, sizes, nearest_mode=rounding, noise=0)
    else:
        r.apply("Resize", x, None, None, sizes, mode="linear", noise=4e-6)


EXTREME_PROPOSALS = [
    standardize,
    round_by_adding,
    long_sum,
    half_near_its_limit,
    narrow_weights,
    exact_resize,
]
