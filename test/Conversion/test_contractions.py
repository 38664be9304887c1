"""Products, convolutions and pools against NumPy, in every kind of order."""

import itertools

import numpy as np
import pytest
from nn_testing import numpy_windows as model
from nn_testing.numpy_windows import Window, reorder
from nn_testing.op_cases import BF16, Case, Random, check_cases, weights

pytestmark = pytest.mark.detours("linalg", "tosa")

F32 = np.float32
MODES = ["static", "dynamic"]


def product_cases(dtype):
    random = Random(9)

    def case(text, subscripts, a, b):
        a, b = random(*a, dtype=dtype), random(*b, dtype=dtype)
        y = np.einsum(subscripts, a.astype(np.float64), b.astype(np.float64))
        return Case(text, [a, weights(b)], y.astype(dtype))

    shapes = [((7, 5), (5, 19)), ((2, 3, 5), (5, 4)), ((2, 1, 3, 5), (4, 5, 6)), ((1, 5), (5, 1)),
              ((4, 0), (0, 4)), ((3, 1), (2, 1, 4))]  # fmt: skip
    for a, b in shapes:
        yield case("matmul %0, %1", "...mk,...kn->...mn", a, b)
    for axes, subscripts, a, b in [
        ("[2, 0] rhs_axes = [0, 2]", "iaj,jbi->ab", (3, 4, 5), (5, 6, 3)),
        ("[1] rhs_axes = [1]", "aib,cid->abcd", (2, 5, 3), (4, 5, 6)),
        ("[] rhs_axes = []", "a,b->ab", (3,), (4,)),
        ("[0] rhs_axes = [0]", "i,i->", (9,), (9,)),
    ]:
        yield case(f"tensordot %0, %1 lhs_axes = {axes}", subscripts, a, b)
    extents = {"N": 3, "F": 7, "C": 5, "H": 2, "W": 4}
    for order, weight_order in [("NC", "NC"), ("CN", "CN"), ("NCHW", "HWCN"), ("HWNC", "NCHW")]:
        named = weight_order.replace("N", "F")
        a, b = ([extents[axis] for axis in axes] for axes in (order, named))
        text = f"linear %0, %1 order = {order} weight_order = {weight_order}"
        yield case(text, f"{order},{named}->NF", a, b)


def int8_cases():
    random = Random(10)
    for lhs, rhs in itertools.product((np.int8, np.uint8), repeat=2):
        a = random(5, 37, dtype=np.int8, low=-128, high=127).view(lhs)
        b = random(37, 19, dtype=np.int8, low=-128, high=127).view(rhs)
        a[0], a[1] = np.iinfo(lhs).max, np.iinfo(lhs).min
        b[:, 0], b[:, 1] = np.iinfo(rhs).max, np.iinfo(rhs).min
        flags = " lhs_unsigned" * (lhs == np.uint8) + " rhs_unsigned" * (rhs == np.uint8)
        yield Case(f"matmul %0, %1{flags}", [a, weights(b)], a.astype(np.int32) @ b)


WINDOWS = [
    ("NHWC", "HWCN", Window([3, 3], pads_begin=[1, 1], pads_end=[1, 1])),
    ("NCHW", "NCHW", Window([3, 2], [2, 1], [1, 2], [0, 1], [2, 1])),
    ("CWNH", "WNCH", Window([2, 3], [3, 2], pads_begin=[1, 0])),
    ("NHWC", "NHWC", Window([1, 1], [2, 2])),
    ("NCW", "CNW", Window([3], [2], [2], [2], [1])),
    ("NCDHW", "NCDHW", Window([2, 1, 3], [1, 2, 2], pads_end=[1, 0, 1])),
]


def get_image(random, window, dtype, channels=6):
    """Returns a channels-last image and its order."""
    rank = len(window.kernel)
    return random(2, *(4, 7, 8)[-rank:], channels, dtype=dtype), f"N{'DHW'[-rank:]}C"


def convolution_cases(dtype, windows=WINDOWS):
    random = Random(11)
    for (order, weight_order, window), groups in itertools.product(windows, (1, 2, 6)):
        x, last = get_image(random, window, dtype)
        features = 6 if groups == 6 else 10
        extra = (window.s - 1).tolist()
        for name, shape, options in [
            ("conv", (6 // groups, features), {}),
            ("deconv", (6, features // groups), {"output_padding": extra}),
        ]:
            w = random(*window.kernel, *shape, dtype=dtype)
            y = getattr(model, name)(x, w, window, groups, **options)
            text = f"{name} %0, %1 order = {order} weight_order = {weight_order} {window.text}"
            text += f" groups = {groups}" + f" output_padding = {extra}" * bool(options)
            w = weights(reorder(w, last[1:] + "N", weight_order))
            yield Case(text, [reorder(x, last, order), w], reorder(y, last, order))


def pool_cases(dtype, windows=WINDOWS):
    for order, other, window in windows:
        yield from window_cases(dtype, order, other, window)


def window_cases(dtype, order, other, window):
    x, last = get_image(Random(12), window, dtype, channels=3)

    def case(name, source, result, options="", result_order=None):
        orders = f"order = {order}" + f" result_order = {result_order}" * bool(result_order)
        text = f"{name} %0 {orders} kernel = {window.kernel} {options} {window.text}"
        expected = reorder(result, last, result_order or order)
        return Case(text, [reorder(source, last, order)], expected)

    for rounding, divisor in (("floor", "real"), ("ceil", "padded"), ("cover_all", "window")):
        options = f"rounding = {rounding}"
        yield case("max_pool", x, model.max_pool(x, window, rounding), options)
        if x.dtype.kind != "i":
            y = model.average_pool(x, window, rounding, divisor)
            yield case("average_pool", x, y, f"{options} divisor = {divisor}")
    yield case("unpool", x, model.unpool(x, window))
    columns = window.gather(x)
    yield case("im2col", x, model.im2col(x, window), result_order=other)
    size = list(x.shape[1:-1])
    image = window.scatter(columns, np.array(size))
    yield case("col2im", model.im2col(x, window), image, f"size = {size}", other)


@pytest.mark.parametrize("mode", MODES)
def test_products(target, mode):
    check_cases(target, [*product_cases(F32), *int8_cases()], mode)


@pytest.mark.parametrize("mode", MODES)
def test_convolutions(target, mode):
    check_cases(target, convolution_cases(F32), mode)


@pytest.mark.parametrize("mode", MODES)
def test_pools_and_columns(target, mode):
    x = np.arange(1, 6, dtype=F32).reshape(1, 1, 5)
    text = "average_pool %0 order = NCW kernel = [2] strides = [2] rounding = ceil divisor = padded"
    unsigned = np.uint8([[[1, 200, 3, 255]]])
    cases = [
        Case(text, [x], F32([[[1.5, 3.5, 5]]])),
        Case(
            "max_pool %0 order = NCW kernel = [2] unsigned",
            [unsigned],
            np.uint8([[[200, 200, 255]]]),
        ),
        *pool_cases(F32),
    ]
    check_cases(target, cases, mode)


@pytest.mark.parametrize(
    "dtype", [np.float16, BF16, np.float64, np.int32], ids=["f16", "bf16", "f64", "i32"]
)
def test_other_types(target, dtype):
    few = WINDOWS[1:2]
    control = Case("matmul %0, %0", [F32([[2]])], F32([[4]]))
    cases = [
        control,
        *product_cases(dtype),
        *convolution_cases(dtype, few),
        *pool_cases(dtype, few),
    ]
    check_cases(target, cases)
