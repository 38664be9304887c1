"""Every elementwise op against NumPy."""

import math

import numpy as np
import pytest
from nn_testing.op_cases import BF16, MODES, Case, Random, check_cases, weights

pytestmark = [
    pytest.mark.detours("linalg", "tosa"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
F32 = np.float32
erf = np.vectorize(math.erf)

# The op, its model, and the range of its operand.
UNARY = [
    ("abs %0", np.abs, -3, 3),
    ("neg %0", np.negative, -3, 3),
    ("sign %0", np.sign, -3, 3),
    ("floor %0", np.floor, -3, 3),
    ("ceil %0", np.ceil, -3, 3),
    ("round %0", np.rint, -3, 3),
    ("exp %0", np.exp, -3, 3),
    ("log %0", np.log, 0.01, 9),
    ("sqrt %0", np.sqrt, 0, 9),
    ("rsqrt %0", lambda x: x**-0.5, 0.1, 9),
    ("erf %0", erf, -3, 3),
    ("sin %0", np.sin, -9, 9),
    ("cos %0", np.cos, -9, 9),
    ("tan %0", np.tan, -1.4, 1.4),
    ("asin %0", np.arcsin, -1, 1),
    ("acos %0", np.arccos, -1, 1),
    ("atan %0", np.arctan, -9, 9),
    ("sinh %0", np.sinh, -3, 3),
    ("cosh %0", np.cosh, -3, 3),
    ("tanh %0", np.tanh, -3, 3),
    ("asinh %0", np.arcsinh, -9, 9),
    ("acosh %0", np.arccosh, 1, 9),
    ("atanh %0", np.arctanh, -0.9, 0.9),
    ("sigmoid %0", lambda x: 1 / (1 + np.exp(-x)), -9, 9),
    ("softsign %0", lambda x: x / (1 + abs(x)), -3, 3),
    ("relu %0", lambda x: np.maximum(x, 0), -3, 3),
    ("leaky_relu %0 slope = 0.25", lambda x: np.where(x < 0, x / 4, x), -3, 3),
    ("clipped_relu %0 cap = 1.5", lambda x: np.clip(x, 0, 1.5), -3, 3),
    ("threshold_relu %0 threshold = 0.5", lambda x: np.where(x > 0.5, x, 0), -3, 3),
    ("elu %0 alpha = 0.5", lambda x: np.where(x < 0, np.expm1(x) / 2, x), -3, 3),
    ("hard_sigmoid %0 slope = 0.2 offset = 0.5", lambda x: np.clip(x / 5 + 0.5, 0, 1), -4, 4),
    ("softplus %0 beta = 2.0", lambda x: np.logaddexp(0, 2 * x) / 2, -3, 3),
    ("gelu %0", lambda x: x * (1 + erf(x / 2**0.5)) / 2, -3, 3),
    (
        "gelu %0 approximate",
        lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
        -3,
        3,
    ),
    ("scalar_affine %0 scale = -4.0 bias = 5.0", lambda x: 5 - 4 * x, -3, 3),
]
ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
ORDERINGS = {
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "less": np.less,
    "less_equal": np.less_equal,
}
EQUALITIES = {"equal": np.equal, "not_equal": np.not_equal}
LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


def float_cases(dtype):
    random = Random(1)

    def case(text, model, *inputs):
        result = np.asarray(model(*(x.astype(np.float64) for x in inputs)))
        return Case(text, inputs, result if result.dtype == bool else result.astype(dtype))

    for text, model, low, high in UNARY:
        yield case(text, model, random(3, 11, dtype=dtype, low=low, high=high))
    a, b = random(2, 1, 11, dtype=dtype), random(3, 11, dtype=dtype, low=0.5)
    more = {"div": np.divide, "rem": np.fmod, "mod": np.mod}
    for name, model in {**ARITHMETIC, **more}.items():
        yield case(f"{name} %0, %1", model, a, b)
    yield case("mod %0, %1", np.mod, a, -b)
    yield case("pow %0, %1", np.power, b, a)
    for name, model in {**ORDERINGS, **EQUALITIES}.items():
        yield case(f"{name} %0, %1", model, np.rint(a), np.rint(b))
    yield case("relu_grad %0, %1", lambda dy, x: np.where(x > 0, dy, 0), b, a)
    x = random(2, 3, 5, dtype=dtype)
    for axis, name in enumerate("CNT"):
        v = weights(random(x.shape[axis], dtype=dtype))
        along = np.expand_dims(v, [i for i in range(3) if i != axis])
        yield Case(f"axiswise_scale %0, %1 order = CNT axis = {name}", [x, v], x * along)
        yield Case(f"axiswise_bias %0, %1 order = CNT axis = {name}", [x, v], x + along)
    mask = random(2, 3, 1, dtype=bool)
    yield Case("select %0, %1, %2", [mask, a, b], np.where(mask, a, b), exact=True)


def special_cases():
    nan, inf = np.nan, np.inf
    x = F32([nan, inf, -inf, 1000, -1000, 0])
    yield Case("relu %0", [x], F32([nan, inf, 0, 1000, 0, 0]), exact=True)
    yield Case("clipped_relu %0 cap = 6.0", [x], F32([nan, 6, 0, 6, 0, 0]), exact=True)
    yield Case("sign %0", [x], F32([nan, 1, -1, 1, -1, 0]), exact=True)
    yield Case("tanh %0", [x], F32([nan, 1, -1, 1, -1, 0]), exact=True)
    yield Case("tanh %0", [x[3:]], F32([1, -1, 0]))
    yield Case("sigmoid %0", [x], F32([nan, 1, 0, 1, 0, 0.5]))
    yield Case("exp %0", [x], F32([nan, inf, 0, inf, 0, 1]))
    yield Case("log %0", [x], F32([nan, inf, nan, math.log(1000), nan, -inf]))
    yield Case("softplus %0", [F32([100, -100, 0])], F32([100, 0, math.log(2)]))
    yield Case("round %0", [F32([0.5, 1.5, 2.5, -0.5, -3.5])], F32([0, 2, 2, 0, -4]), exact=True)
    yield Case("relu_grad %0, %1", [np.roll(x, 1), x], F32([0, nan, 0, -inf, 0, 0]), exact=True)
    yield Case("mul %0, %1", [x, weights(F32(0))], F32([nan, nan, nan, 0, 0, 0]), exact=True)
    for name, model in {**ORDERINGS, **EQUALITIES, "maximum": np.maximum}.items():
        yield Case(f"{name} %0, %1", [x[:, None], x], model(x[:, None], x), exact=True)
    base = F32([-2, -0.5, 3])
    for exponent in (2, 3, -1, 4, 0):
        yield Case("pow %0, %1", [base, weights(F32(exponent))], base ** F32(exponent))
    yield Case("add %0, %1", [F32(2), F32(3)], F32(5))
    yield Case("add %0, %1", [np.ones((0, 3), F32), base], np.ones((0, 3), F32))


def integer_cases(dtype):
    info, random = np.iinfo(dtype), Random(2)
    flag = " unsigned" * (info.min == 0)
    edges = np.array([info.min, info.max, info.max // 2 + 1, 0, 1, 7, 2], dtype)
    a = np.concatenate([edges, random(6, dtype=dtype, low=max(info.min, -9), high=9)])[:, None]
    b = np.concatenate([edges, np.array([-1, -3]).astype(dtype)])
    for name, model in {**ARITHMETIC, **ORDERINGS, **EQUALITIES, **LOGIC}.items():
        has_sign = name in ORDERINGS or name.endswith("imum")
        yield Case(f"{name} %0, %1{flag * has_sign}", [a, b], model(a, b))
    yield Case("not %0", [b], ~b)

    b = b[b != 0]
    yield Case(f"div %0, %1{flag}", [a, b], (a - np.fmod(a, b)) // b)
    yield Case(f"rem %0, %1{flag}", [a, b], np.fmod(a, b))
    yield Case(f"mod %0, %1{flag}", [a, b], np.mod(a, b))
    amounts = np.array([0, 1, info.bits - 1, info.bits, 100], dtype)
    yield Case("shift_left %0, %1", [a, amounts], a << amounts)
    yield Case(f"shift_right %0, %1{flag}", [a, amounts], a >> amounts)
    if not flag:
        for name, model in (("abs", np.abs), ("neg", np.negative), ("sign", np.sign)):
            yield Case(f"{name} %0", [b], model(b))
        yield Case("relu %0", [b], np.maximum(b, 0))
        yield Case("pow %0, %1", [a, amounts], a**amounts)
        bases = np.array([1, -1, 2, info.max], dtype)
        yield Case("pow %0, %1", [bases, dtype(-3)], np.array([1, -1, 0, 0], dtype))


def bool_cases():
    a, b = np.array([[False], [True]]), np.array([False, True])
    for name, model in {**LOGIC, **EQUALITIES}.items():
        yield Case(f"{name} %0, %1", [a, b], model(a, b))
    yield Case("not %0", [b], ~b)


def cast_cases():
    def case(x, y):
        flags = " from_unsigned" * (x.dtype.kind == "u") + " to_unsigned" * (y.dtype.kind == "u")
        return Case(f"cast %0{flags}", [x], y, exact=True)

    types = [bool, np.int8, np.uint8, np.int32, np.uint64, np.float16, BF16, F32, np.float64]
    for source in types:
        x = np.array([0, 1, 0.3, 2.7, 77.1, 127]).astype(source)
        yield from (case(x, x.astype(to)) for to in types if to != source)
    wide = np.array([-1, 300, -(2**40), 2**62 + 1])
    yield from (case(wide, wide.astype(to)) for to in (bool, np.uint8, np.int16, F32))
    yield case(np.uint8([255]), F32([255]))
    yield case(np.int8([-128]), np.int64([-128]))
    x = F32([-0.9, -2.7, 3e9, -3e9, 1e30, np.nan, -np.inf])
    yield case(x, np.int32([0, -2, 2**31 - 1, -(2**31), 2**31 - 1, 0, -(2**31)]))
    yield case(x, np.uint8([0, 0, 255, 0, 255, 0, 0]))
    yield case(x, np.int64([0, -2, 3e9, -3e9, 2**63 - 1, 0, -(2**63)]))
    yield case(x, np.ones(7, bool))
    halves = F32([65519, 65520, 1e-7, 6.1e-5, 1 + 2**-11, 1 + 3 * 2**-11, -1e-9, np.nan])
    yield case(halves, halves.astype(np.float16))
    yield case(halves, halves.astype(BF16))
    yield case(halves.astype(np.float16), halves.astype(np.float16).astype(F32))


@pytest.mark.parametrize("mode", MODES)
def test_f32(target, mode):
    check_cases(target, [*float_cases(F32), *special_cases()], mode)


@pytest.mark.parametrize("mode", ["static", "constant"])
@pytest.mark.parametrize("dtype", [np.float16, BF16], ids=["f16", "bf16"])
def test_16_bit_floats(target, dtype, mode):
    check_cases(target, float_cases(dtype), mode)


@pytest.mark.cpu_only("f64")
@pytest.mark.parametrize("mode", ["static", "constant"])
def test_f64(target, mode):
    check_cases(target, float_cases(np.float64), mode)


@pytest.mark.parametrize("mode", ["static", "constant"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_integers(target, dtype, mode):
    check_cases(target, integer_cases(dtype), mode)


@pytest.mark.parametrize("mode", ["static", "constant"])
def test_casts_and_logic(target, mode):
    check_cases(target, [*cast_cases(), *bool_cases()], mode)
