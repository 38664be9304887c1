"""Reductions, normalizations and scans against NumPy."""

import numpy as np
import pytest
from nn_testing.op_cases import BF16, MODES, Case, Random, check_cases

pytestmark = [
    pytest.mark.detours("linalg", "tosa"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
F32 = np.float32


def reduction_cases(x, names, all_axes=([0], [2], [0, 2], [2, 1, 0], [])):
    wide = x if x.dtype.kind in "iub" else x.astype(np.float64)
    for name in names:
        flag = " unsigned" * (x.dtype.kind == "u" and name in ("max", "min"))
        for number, axes in enumerate(all_axes):
            keep = number % 2 == 1
            y = getattr(np, name)(wide, tuple(axes), keepdims=keep).astype(x.dtype)
            yield Case(f"{name} %0 axes = {axes}{' keep_dims' * keep}{flag}", [x], y)


def ranking_cases(x):
    """`x` has ties."""
    flag = " unsigned" * (x.dtype.kind == "u")
    # NaN sorts last, and equal elements share a rank.
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    for axis in (0, 2):
        for name in ("argmax", "argmin"):
            model = getattr(np, name)
            yield Case(f"{name} %0 axis = {axis}{flag}", [x], model(x, axis))
            last = x.shape[axis] - 1 - model(np.flip(x, axis), axis, keepdims=True)
            yield Case(f"{name} %0 axis = {axis} keep_dims last{flag}", [x], last)
        for text, keys in (("", -ranks), (" smallest", ranks)):
            indices = np.argsort(keys, axis, kind="stable").take(range(3), axis)
            expected = [np.take_along_axis(x, indices, axis), indices]
            yield Case(f"top_k %0 axis = {axis} k = 3{text}{flag}", [x], expected, exact=True)


def normalization_cases(x):
    v = x.astype(np.float64)

    def case(text, y):
        return Case(text, [x], y.astype(x.dtype))

    for axis in range(3):
        logs = v - np.logaddexp.reduce(v, axis, keepdims=True)
        yield case(f"softmax %0 axis = {axis}", np.exp(logs))
        yield case(f"log_softmax %0 axis = {axis}", logs)
        rest = {"axis": tuple(range(axis, 3)), "keepdims": True}
        standard = (v - v.mean(**rest)) / np.sqrt(v.var(**rest) + 0.125)
        yield case(f"layer_norm %0 axis = {axis} epsilon = 0.125", standard)
        length = np.linalg.norm(v, axis=axis, keepdims=True)
        yield case(f"normalize %0 axis = {axis} epsilon = 0.125", v / (length + 0.125))
        size, positions = axis + 2, np.arange(x.shape[axis])
        offsets = positions[:, None] - positions
        near = (offsets >= -((size - 1) // 2)) & (offsets <= size // 2)
        squares = np.moveaxis(np.tensordot(v**2, near, (axis, 0)), -1, axis)
        text = f"lrn %0 axis = {axis} size = {size} bias = 2.0 alpha = 0.25 beta = 0.75"
        yield case(text, v * (2 + squares / 4) ** -0.75)
    yield case("cumsum %0 axis = 2", v.cumsum(2))
    yield case("cumsum %0 axis = 0 exclusive reverse", v[::-1].cumsum(0)[::-1] - v)


def special_cases(random):
    empty = np.zeros((3, 0), F32)
    for name, start in (("sum", 0), ("prod", 1), ("max", -np.inf), ("min", np.inf)):
        yield Case(f"{name} %0 axes = [1]", [empty], np.full(3, start, F32))
    x = np.rint(random(4, 3, 19))
    x[0, 0, 3] = x[0, 0, 17] = x[2, 0, 3] = np.nan
    yield from ranking_cases(x)
    yield from reduction_cases(x, ["max", "min"], [[2], [0]])
    yield Case("softmax %0 axis = 0", [F32([1000, 1000, -1000])], F32([0.5, 0.5, 0]))
    yield Case("softmax %0 axis = 0", [F32([-np.inf, 3])], F32([0, 1]))
    # Summing squares without centering would lose this variance.
    yield Case("layer_norm %0 axis = 0 epsilon = 0.0", [F32([9999, 10001])], F32([-1, 1]))


@pytest.mark.parametrize("mode", MODES)
def test_f32(target, mode):
    random = Random(6)
    x = random(4, 3, 19)
    cases = [
        *reduction_cases(x, ["sum", "prod", "mean", "max", "min"]),
        *ranking_cases(np.rint(x)),
        *normalization_cases(x),
        *special_cases(random),
    ]
    check_cases(target, cases, mode)


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float64], ids=["f16", "bf16", "f64"])
def test_other_floats(target, dtype):
    x = Random(7)(4, 3, 19, dtype=dtype)
    # A 16-bit accumulator would stop growing.
    ones = Case("sum %0 axes = [0]", [np.ones(4096, dtype)], np.array(4096, dtype))
    reductions = reduction_cases(x, ["sum", "mean", "max"], [[0], [2]])
    control = Case("sum %0 axes = [0]", [np.ones(3, F32)], F32(3))
    check_cases(target, [ones, control, *reductions, *normalization_cases(x)])


@pytest.mark.parametrize("mode", ["static", "constant"])
def test_integers(target, mode):
    random = Random(8)
    signed = random(4, 3, 19, dtype=np.int32, low=-5, high=5)
    cases = [
        *reduction_cases(signed, ["sum", "prod", "max", "min"], [[0], [2]]),
        *reduction_cases(signed.astype(np.uint8), ["max", "min"], [[0], [2]]),
        *reduction_cases(signed > 3, ["max", "min"], [[0], [2]]),
        *ranking_cases(signed),
        *ranking_cases(signed.astype(np.uint8)),
        Case("cumsum %0 axis = 1", [signed], signed.cumsum(1, np.int32)),
    ]
    check_cases(target, cases, mode)
