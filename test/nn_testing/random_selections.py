"""Random nodes whose extents depend on data. Their results are often empty."""

import numpy as np
from onnx import TensorProto, helper

from .onnx_graphs import GraphBuilder
from .random_graphs import Rejected
from .random_nodes import SOME_AXES, axis_of


def _mask(r, x):
    return r.apply("Greater", x, r.choose([-9e9, -0.5, 0.0, 1.0, 9e9]), noise=0)


def _given(r, *numbers):
    """Integers that only the call tells."""
    return r.input(np.int64(numbers), may_be_dynamic=False)


def nonzero(r):
    x = r.pick(SOME_AXES, exact=True, empty=True)
    positions = r.apply("Transpose", r.apply("NonZero", _mask(r, x), noise=0), noise=0)
    if r.sometimes(0.7):
        r.apply("GatherND", x, positions, noise=0)
    else:
        r.apply("Cast", positions, to=TensorProto.FLOAT, noise=0)


def compress(r):
    x = r.pick(SOME_AXES, empty=True)
    axis = axis_of(r, x)
    r.apply("Compress", x, _mask(r, r.fresh([x.shape[axis]], constant=0.1)), axis=axis, noise=0)


def unique(r):
    x = r.apply("Floor", r.pick(range(1, 4), exact=True), noise=0)
    options = {"axis": axis_of(r, x)} if r.sometimes() else {}
    _, *counts = r.apply("Unique", x, sorted=r.integer(0, 1), outputs=4, noise=0, **options)
    r.apply("Cast", r.choose(counts), to=TensorProto.FLOAT, noise=0)


def first_k(r):
    x = r.pick(SOME_AXES, exact=True)
    axis = axis_of(r, x)
    k = _given(r, r.integer(0, x.shape[axis]))
    r.apply("TopK", x, k, axis=axis, largest=r.integer(0, 1), outputs=2, noise=0)


def suppress(r):
    batch, count = r.integer(1, 2), r.extent()
    boxes = r.fresh([batch, count, 4], constant=0.1, scale=4)
    scores = r.fresh([batch, r.integer(1, 3), count], constant=0.1)
    limit = _given(r, r.choose([0, 2, 1000])) if r.sometimes() else [r.choose([3, 2**63 - 1])]
    thresholds = [np.float32([r.choose([0.0, 0.31, 0.73])]), np.float32([r.choose([-9, 0, 9])])]
    kept = r.apply(
        "NonMaxSuppression", boxes, scores, limit, *thresholds[: r.integer(1, 2)], noise=0
    )
    r.apply("Cast", kept, to=TensorProto.FLOAT, noise=0)


def slice_at_offset(r):
    x = r.pick(SOME_AXES)
    axis = axis_of(r, x)
    start, end = (_given(r, r.integer(-x.shape[axis], x.shape[axis] + 2)) for _ in range(2))
    step = r.choose([1, 1, 2, -1, -3])
    steps = _given(r, step) if r.sometimes(0.3) else [step]
    r.apply("Slice", x, start, end, _given(r, axis) if r.sometimes(0.2) else [axis], steps, noise=0)


def grow(r):
    x = r.pick(range(1, 5))
    kind = r.choose(["Tile", "Pad", "Expand", "Reshape"])
    numbers = {
        "Tile": [r.integer(0, 2) for _ in x.shape],
        "Pad": [r.integer(0, 2) for _ in 2 * x.shape],
        "Expand": [r.integer(0, 3), *(r.choose([1, n]) for n in x.shape)],
        "Reshape": r.choose([[0, -1], [-1, x.shape[-1]], [1, x.array.size, 1]]),
    }
    r.apply(kind, x, _given(r, *numbers[kind]), noise=0)


def count_up(r):
    total = r.apply(
        "ReduceSum",
        r.apply("Ceil", r.fresh([3], constant=0, scale=4), noise=0),
        keepdims=0,
        noise=0,
    )
    r.apply("Range", 0.0, total, r.choose([1.0, 0.5, -2.0]), noise=0)


def _declare(g, *values):
    """The inputs of a subgraph, whose extents are open."""
    return [g.input(value, [None] * np.ndim(value)) for value in values]


def growing_loop(r):
    x = r.pick(range(1, 4))
    body = GraphBuilder(prefix=f"loop{len(r.used)}/")
    counter, _, rows = _declare(body, np.int64(0), True, x.array)
    axis = axis_of(r, x)
    last = body.Neg(body.Slice(rows, [-1], [2**62], [axis]))
    grown = (
        body.Concat(rows, last, axis=axis) if r.sometimes() else body.Concat(last, rows, axis=axis)
    )
    body.output(body.Less(counter, r.integer(0, 3)), grown, body.ReduceMax(last, keepdims=0))
    limit = r.input(np.array(r.integer(1, 5)))
    r.apply("Loop", limit, np.array(True), x, body=body.graph(), outputs=2, noise=0)


def uneven_branches(r):
    sides = [r.fresh([r.extent(), 3], constant=1).array for _ in range(2)]
    branches = {}
    for name, side in zip(("then_branch", "else_branch"), sides, strict=True):
        g = GraphBuilder(prefix=f"{name}{len(r.used)}/")
        g.outputs.append(helper.make_tensor_value_info(g.Neg(side), TensorProto.FLOAT, None))
        branches[name] = g.graph()
    r.apply("If", r.input(np.array(r.sometimes())), noise=0, **branches)


def align_regions(r):
    x = r.pick([4])
    count = r.extent()
    if count * x.shape[1] > 2000:
        raise Rejected
    # Off the grid, so that no sample sits on the edge of the image.
    start = r.rng.uniform(-2, max(x.shape[2:]), (count, 2))
    boxes = r.input(np.float32(np.hstack([start, start + r.rng.uniform(0, 9, (count, 2))])))
    images = r.input(r.rng.integers(0, x.shape[0], count))
    size = {"output_height": r.integer(1, 3), "output_width": r.integer(1, 4)}
    r.apply("RoiAlign", x, boxes, images, sampling_ratio=r.integer(0, 3), noise=3e-6, **size)


SELECTION_PROPOSALS = [
    nonzero,
    nonzero,
    compress,
    compress,
    unique,
    first_k,
    suppress,
    slice_at_offset,
    grow,
    count_up,
    growing_loop,
    uneven_branches,
    align_regions,
]
