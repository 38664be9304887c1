"""Proposals for random graphs that are large enough to take the faster algorithms."""

import math

import numpy as np

from .random_graphs import Rejected


def _image(r, channels):
    rank = r.choose([1, 1, 2, 2, 3])
    longest = [600, 24, 8][rank - 1]
    sizes = [r.integer(longest // 3, longest) for _ in range(rank)]
    return r.fresh([1, channels, *sizes], constant=0)


def wide_convolution(r):
    channels, features = r.choose([16, 24, 33, 48]), r.choose([16, 29, 48])
    x, transposed = _image(r, channels), r.sometimes(0.25)
    rank = x.rank - 2
    strides = [r.choose([1, 2, 3] if transposed else [1, 1, 1, 2]) for _ in range(rank)]
    sizes = [[2, 3, 4, 5, 7, 11], [1, 2, 3, 3, 5], [1, 3, 3]][rank - 1]
    kernel = [s * r.integer(1, 3) if transposed else r.choose(sizes) for s in strides]
    dilations = [1 if transposed or s > 1 else r.choose([1, 1, 2, 5]) for s in strides]
    spans = [(k - 1) * d for k, d in zip(kernel, dilations, strict=True)]
    pads = [r.choose([span // 2, span // 2, r.integer(0, span)]) for span in spans * 2]
    if not transposed and any(
        n + pads[i] + pads[i + rank] <= spans[i] for i, n in enumerate(x.shape[2:])
    ):
        raise Rejected
    shape = [channels, features] if transposed else [features, channels]
    w = r.fresh(shape + kernel, constant=1, scale=(channels * math.prod(kernel)) ** -0.5)
    op = "ConvTranspose" if transposed else "Conv"
    r.apply(op, x, w, strides=strides, dilations=dilations, pads=pads, noise=5e-6)


def wide_pool(r):
    x = _image(r, r.choose([1, 3, 20]))
    kernel = [r.integer(1, min(n, 9)) for n in x.shape[2:]]
    attributes = {"kernel_shape": kernel, "pads": [r.integer(0, k - 1) for k in kernel * 2]}
    if r.sometimes():
        r.apply("MaxPool", x, noise=0, **attributes)
    else:
        r.apply("AveragePool", x, count_include_pad=r.integer(0, 1), **attributes)


def long_rows(r):
    x = r.fresh([r.integer(1, 5), r.integer(600, 3000)], constant=0)
    if r.sometimes():
        r.apply("TopK", x, np.int64([r.integer(1, 20)]), outputs=2, noise=0)
    else:
        r.apply("ArgMax", x, axis=1, select_last_index=r.integer(0, 1), noise=0)


LARGE_PROPOSALS = [*[wide_convolution] * 4, wide_pool, long_rows]
