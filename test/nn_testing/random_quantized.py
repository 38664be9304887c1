"""Random quantized layers. Scales are powers of two, so every runtime rounds alike."""

import numpy as np
from onnx import TensorProto

from .random_graphs import Rejected


def _integers(r, shape, dtype, spread=None):
    """Mostly small, as trained weights are, with a few at the limits."""
    limits = np.iinfo(dtype)
    middle = (limits.min + limits.max + 1) // 2
    values = middle + r.rng.laplace(0, spread or r.choose([3, 10, 60]), shape)
    return np.clip(np.round(values), limits.min, limits.max).astype(dtype)


def _scales(r, shape, low, high):
    return np.asarray(2.0 ** r.rng.integers(low, high + 1, shape), np.float32)


def _quantize(r, x):
    """Returns the bytes, the scale and the zero point."""
    dtype = r.choose([np.uint8, np.int8])
    zero = dtype(np.iinfo(dtype).min + r.choose([0, 128, r.integer(0, 255)]))
    scale = _scales(r, (), -6, -3)
    return r.apply("QuantizeLinear", x, scale, zero, noise=0), scale, zero


def _round_trip(r, x):
    return r.apply("DequantizeLinear", *_quantize(r, x), noise=0)


def _weights(r, shape, axis):
    """Returns the bytes, the scales and the zero points."""
    dtype = r.choose([np.int8, np.int8, np.uint8])
    each = (shape[axis],) if r.sometimes() else ()
    zero = _integers(r, each, dtype, r.choose([0.01, 0.01, 20]))
    return _integers(r, shape, dtype), _scales(r, each, -9, -7), zero


def _finish(r, y):
    if r.sometimes(0.3):
        y = r.apply("Relu", y, noise=0)
    if r.sometimes(0.8):
        y = _round_trip(r, y)
    if r.sometimes(0.3):
        y = _round_trip(r, r.apply("Add", y, _round_trip(r, r.fresh(y.shape)), noise=0))
    return y


def _convolution(r):
    """Returns an image, the shape of its weights, and the node's attributes."""
    rank, kind = r.choose([1, 2, 2, 2]), r.choose(["plain", "plain", "depthwise", "grouped"])
    groups = {"plain": 1, "depthwise": r.choose([3, 8, 21]), "grouped": r.integer(2, 3)}[kind]
    channels, features = (
        (1, 1)
        if kind == "depthwise"
        else (r.choose([1, 3, 6, 16, 18, 32]), r.choose([1, 5, 16, 35]))
    )
    kernel = [r.choose([1, 3, 3, 3, 2])] * rank
    x = r.fresh(
        [r.integer(1, 2), groups * channels, *(r.integer(3, 14) for _ in kernel)], constant=0
    )
    attributes = {
        "group": groups,
        "strides": [r.choose([1, 1, 2])] * rank,
        "dilations": [r.choose([1, 1, 1, 2])] * rank,
        "pads": [r.integer(0, kernel[0] - 1) for _ in range(2 * rank)],
    }
    return x, [groups * features, channels, *kernel], attributes


def qdq_conv(r):
    x, shape, attributes = _convolution(r)
    weights = r.apply("DequantizeLinear", *_weights(r, shape, 0), axis=0, noise=0, hidden=True)
    bias = [np.float32(r.rng.integers(-64, 64, shape[0]) / 32)] if r.sometimes() else []
    y = _finish(r, r.apply("Conv", _round_trip(r, x), weights, *bias, noise=0, **attributes))
    if min(y.array.shape[2:]) > 1 and r.sometimes(0.4):
        window = {"kernel_shape": [2] * (y.rank - 2), "pads": [r.integer(0, 1)] * (y.rank - 2) * 2}
        if r.sometimes():
            _round_trip(r, r.apply("MaxPool", y, noise=0, **window))
        else:
            r.apply("AveragePool", y, count_include_pad=r.integer(0, 1), **window)


def integer_conv(r):
    x, shape, attributes = _convolution(r)
    values, _, zero = _quantize(r, x)
    weights, _, zeros = _weights(r, shape, 0)
    # ONNX Runtime's sums are wrong for these.
    if (values.array.dtype, weights.dtype) == (np.int8, np.uint8):
        raise Rejected
    if r.sometimes(0.3):
        zero = r.input(np.asarray(zero))
    sums = r.apply("ConvInteger", values, weights, zero, zeros.flat[0], noise=0, **attributes)
    reals = r.apply("Cast", sums, to=TensorProto.FLOAT, noise=0, hidden=True)
    r.apply("Mul", reals, 2.0**-12, noise=0)


def qdq_product(r):
    x = _round_trip(r, r.pick(range(2, 5), exact=True))
    flips = x.rank == 2 and r.sometimes()
    shape = [x.shape[-1], r.choose([1, 7, 16, 50])][:: -1 if flips else 1]
    axis = int(not flips)
    weights = r.apply(
        "DequantizeLinear", *_weights(r, shape, axis), axis=axis, noise=0, hidden=True
    )
    options = {"transB": 1} if flips else {}
    _finish(r, r.apply("Gemm" if flips else "MatMul", x, weights, noise=0, **options))


def quantized_moves(r):
    x = _round_trip(r, r.pick(range(1, 5), exact=True))
    if r.sometimes():
        x = r.apply("Transpose", x, perm=r.rng.permutation(x.rank).tolist(), noise=0)
    if r.sometimes():
        x = r.apply("Pad", x, r.rng.integers(0, 3, 2 * x.rank), noise=0)
    other = _round_trip(r, x)
    _round_trip(r, r.apply("Concat", x, other, axis=r.integer(0, x.rank - 1), noise=0))


def block_product(r):
    depth, columns = r.choose([16, 40, 64, 100, 300]), r.choose([3, 16, 37, 70])
    block, levels = r.choose([6, 16, 32, 128]), r.choose([4, 16, 256])
    blocks = (-(-depth // block), columns)
    values = r.rng.integers(0, levels, (depth, columns)).astype(np.uint8)
    zeros = np.uint8(r.rng.integers(0, levels, blocks if r.sometimes() else ()) + np.zeros(blocks))
    scales = _scales(r, blocks, -2, 0) / np.float32(levels)
    weights = r.apply(
        "DequantizeLinear", values, scales, zeros, axis=0, block_size=block, noise=0, hidden=True
    )
    x = r.fresh([r.extent(), depth], constant=0)
    if not x.array.size:
        raise Rejected
    r.apply("MatMul", x, weights)
    if r.sometimes(0.3):
        r.apply("Gather", weights, r.input(r.rng.integers(-depth, depth, 5)), noise=0)


QUANTIZED_PROPOSALS = [
    qdq_conv,
    qdq_conv,
    integer_conv,
    qdq_product,
    quantized_moves,
    block_product,
]
