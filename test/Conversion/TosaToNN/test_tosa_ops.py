"""TOSA on every target, against upstream's own lowering and the specification's formulas."""

import itertools

import nn_mlir
import numpy as np
import pytest
from nn_testing.foreign import Module, check_module
from nn_testing.op_cases import tensor_type


class Tosa(Module):
    def __call__(self, name, operands, result, attributes=""):
        """An operand is a value, an array for a constant, or a list for a shape."""
        values = [self.operand(x) for x in operands]
        value = self.op("", result)
        types = ", ".join(x.type for x in values)
        self.lines[-1] += (
            f"tosa.{name} {', '.join(values)} {{{attributes}}} : ({types}) -> {value.type}"
        )
        return value

    def operand(self, x):
        if isinstance(x, list):
            type_ = f"!tosa.shape<{len(x)}>"
            values = f"values = dense<{x}> : tensor<{len(x)}xindex>"
            return self.op(f"tosa.const_shape {{{values}}} : () -> {type_}", type_)
        return x if isinstance(x, str) else self.constant(x)

    def add(self, *arguments):
        self.output(self(*arguments))


def array(name, *numbers):
    return f"{name} = array<i64: {', '.join(map(str, numbers))}>"


def windows(kind):
    """Convolutions, pools and products of "f32" or "i8"."""
    m = Tosa()
    wide = "i32" if kind == "i8" else kind
    zeros = [np.int8([-7]), np.int8([3])] if kind == "i8" else [np.float32([0])] * 2
    x = m.input(f"2x7x8x3x{kind}")

    def convolve(name, image, weights, features, result, *attributes):
        operands = [image, m.sample(f"{weights}x{kind}"), m.sample(f"{features}x{wide}"), *zeros]
        m.add(name, operands, f"{result}x{wide}", ", ".join([f"acc_type = {wide}", *attributes]))

    window = [array("pad", 1, 1, 0, 2), array("stride", 2, 1)]
    convolve("conv2d", x, "5x3x2x3", 5, "2x4x8x5", *window, array("dilation", 1, 2))
    convolve("depthwise_conv2d", x, "3x2x3x2", 6, "2x4x8x6", *window, array("dilation", 1, 2))
    convolve("depthwise_conv2d", x, "3x3x3x1", 1, "2x4x8x3", *window, array("dilation", 1, 1))
    convolve(
        "transpose_conv2d", x, "4x3x2x3", 4, "2x15x10x4", array("out_pad", -1, 1, 0, 1), window[1]
    )
    volume = [array("pad", 0, 1, 1, 0, 0, 0), array("stride", 1, 1, 2), array("dilation", 1, 1, 1)]
    convolve("conv3d", m.input(f"1x3x4x5x2x{kind}"), "3x2x2x1x2", 3, "1x3x4x3x3", *volume)
    pool = ", ".join([*window, array("kernel", 3, 3)])
    m.add("max_pool2d", [x], f"2x4x8x3x{kind}", pool)
    m.add("avg_pool2d", [x, *zeros], f"2x4x8x3x{kind}", f"{pool}, acc_type = {wide}")
    for points in (zeros, [0 * zero for zero in zeros]):
        for batch in (1, 3):
            operands = [m.input(f"{batch}x5x37x{kind}"), m.sample(f"{batch}x37x9x{kind}"), *points]
            m.add("matmul", operands, f"{batch}x5x9x{wide}")
    for mode in ("NEAREST_NEIGHBOR", "BILINEAR"):
        element = wide if mode == "BILINEAR" else kind
        m.add(
            "resize", [x, [4, 2, 4, 2], [-1, -1], [1, 1]], f"2x14x16x3x{element}", f"mode = {mode}"
        )
    return m


@pytest.mark.parametrize("kind", ["f32", "i8"])
def test_windows_and_products(target, kind):
    check_module(target, windows(kind))


def test_elementwise_ops(target):
    m = Tosa()
    x, y = m.input("3x17", low=0.1, high=3), m.input("1x17")
    i, j = m.input("3x17xi32"), m.input("3x1xi32", low=1, high=5)
    byte, short = m.input("3x17xi8"), m.input("3x17xi16", low=-32768, high=32767)
    p, q = m.input("3x17xi1"), m.input("1x17xi1")
    for name in "abs ceil cos erf exp floor log reciprocal rsqrt sigmoid sin tanh identity".split():
        m.add(name, [x], x.type)
    for name in "add sub maximum minimum pow".split():
        m.add(name, [x, y], x.type)
    for (
        name
    ) in "intdiv bitwise_and bitwise_or bitwise_xor logical_left_shift logical_right_shift".split():
        m.add(name, [i, j], i.type)
    for name in ("equal", "greater", "greater_equal"):
        m.add(name, [i, j], p.type)
    for name in ("and", "or", "xor"):
        m.add(f"logical_{name}", [p, q], p.type)
    for rounds in ("true", "false"):
        m.add("arithmetic_right_shift", [i, j], i.type, f"round = {rounds}")
    for shift in (0, 3):
        m.add("mul", [i, j, np.int8([shift])], i.type)
    m.add("mul", [byte, byte, np.int8([0])], i.type)
    m.add("clz", [i], i.type)
    m.add("bitwise_not", [i], i.type)
    m.add("logical_not", [p], p.type)
    m.add("select", [q, x, y], x.type)
    m.add("negate", [x, np.float32([0]), np.float32([0])], x.type)
    m.add("negate", [byte, np.int8([5]), np.int8([-9])], byte.type)
    m.add("clamp", [y], y.type, "min_val = -0.5 : f32, max_val = 1.0 : f32")
    m.add("clamp", [byte], byte.type, "min_val = -100 : i8, max_val = 17 : i8")
    m.add("table", [byte, m.sample("256xi8")], byte.type)
    m.add("table", [short, m.sample("513xi16")], i.type)
    halves = m.given(np.float32([-300, -2.5, -1.5, -0.6, 0, 0.5, 1.5, 126.7, 1e9]))
    for source, result in [
        (halves, "9xi8"),
        (halves, "9xi32"),
        (short, byte.type),
        (p, i.type),
        (i, p.type),
    ]:
        m.add("cast", [source], result)
    check_module(target, m)


def test_reductions_and_movement(target):
    m = Tosa()
    x, p = m.input("2x5x9"), m.input("2x5x9xi1")
    for name in ("sum", "product", "max", "min"):
        m.add(f"reduce_{name}", [x], "2x1x9", "axis = 1 : i32")
    for name in ("all", "any"):
        m.add(f"reduce_{name}", [p], "1x5x9xi1", "axis = 0 : i32")
    m.add("argmax", [x], "2x5xi32", "axis = 2 : i32")
    m.add("reshape", [x, [-1, 6]], "15x6")
    m.add("transpose", [x], "9x2x5", "perms = array<i32: 2, 0, 1>")
    m.add("concat", [x, x], "2x10x9", "axis = 1 : i32")
    m.add("reverse", [x], x.type, "axis = 2 : i32")
    m.add("tile", [x, [2, 1, 2]], "4x5x18")
    m.add("slice", [x, [1, 2, 0], [1, 3, 4]], "1x3x4")
    m.add("pad", [x, [0, 1, 2, 0, 1, 1], np.float32([7])], "3x7x11")
    indices = m.given(np.int32([[4, 0, 2], [1, 3, 0]]))
    m.add("gather", [x, indices], "2x3x9")
    m.add("scatter", [x, indices, m.input("2x3x9")], x.type)
    model = check_module(target, m)
    with pytest.raises(nn_mlir.Error, match="an index is out of range"):
        model.run(m.feeds | {indices[1:]: np.int32([[5, 0, 2], [1, 3, 0]])})


def test_nan_modes(target):
    m = Tosa()
    x = m.given(np.float32([[np.nan, 1, -2], [3, np.nan, 0], [-1, 2, 0.5]]))
    for mode in ("nan_mode = PROPAGATE", "nan_mode = IGNORE"):
        m.add("maximum", [x, np.float32([[0, 2, np.nan]])], x.type, mode)
        m.add("clamp", [x], x.type, f"min_val = 0.0 : f32, max_val = 1.0 : f32, {mode}")
        m.add("reduce_min", [x], "3x1", f"axis = 1 : i32, {mode}")
        m.add("argmax", [x], "3xi32", f"axis = 1 : i32, {mode}")
    check_module(target, m)


def rescale(x, multipliers, shifts, zeros, rounds_twice, dtype):
    """The specification's pseudocode, on Python's integers."""
    x, shifts = x.astype(object) - int(zeros[0]), shifts.astype(object)
    half = 2 ** (shifts - 1) + rounds_twice * (shifts > 31) * np.where(x >= 0, 2**30, -(2**30))
    y = (x * multipliers.astype(object) + half) // 2**shifts + int(zeros[1])
    return np.clip(y, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def test_rescale(target):
    m, expected = Tosa(), []
    kinds = [
        ("i4", "i1", 0, -20),
        ("i1", "i4", 9, 0),
        ("u1", "i1", 200, 0),
        ("i1", "u1", 0, 130),
        ("i2", "i2", 0, 0),
    ]
    for (source, result, *zeros), count, twice in itertools.product(kinds, (1, 5), (False, True)):
        most = 20_000 if source == "i4" else np.iinfo(source).max
        x = m.random(40, 5, dtype=source, low=0 if source == "u1" else -most, high=most)
        multipliers = m.random(count, dtype="i4", low=2**30, high=2**31 - 1)
        shifts = m.random(count, dtype="i1", low=29, high=33) + np.int8(6 * (source == "i4"))
        expected.append(rescale(x, multipliers, shifts, zeros, twice, result))
        points = [
            np.array([zero], kind) for zero, kind in zip(zeros, (source, result), strict=True)
        ]
        flags = f"scale32 = true, rounding_mode = {'DOUBLE' if twice else 'SINGLE'}_ROUND, "
        flags += f"per_channel = {count > 1}, input_unsigned = {source == 'u1'}, "
        flags += f"output_unsigned = {result == 'u1'}"
        value = m.given(x)
        if source == "u1":
            value.type = value.type.replace("i8", "ui8")
            m.arguments[-1] = f"{value}: {value.type}"
        type_ = tensor_type(expected[-1]).replace("i8", "ui8" if result == "u1" else "i8")
        m.add(
            "rescale",
            [value, multipliers, shifts, *points],
            type_,
            flags.replace("True", "true").replace("False", "false"),
        )
    check_module(target, m, expected)


def test_other_element_types(target):
    model = target.compile("""
      !column = tensor<1x2x1xi16>
      !sum = tensor<1x1x1xi48>
      !q = tensor<1x2x2x!quant.uniform<i8:f32, 0.5:3>>
      func.func @main(%a: tensor<1x1x2xi16>, %u: tensor<3xui8>, %q: !q)
          -> (tensor<1x1x1xi32>, tensor<3xf32>, !q) {
        %b = "tosa.const"() <{values = dense<30000> : !column}> : () -> !column
        %zero = "tosa.const"() <{values = dense<0> : tensor<1xi16>}> : () -> tensor<1xi16>
        %sums = tosa.matmul %a, %b, %zero, %zero
            : (tensor<1x1x2xi16>, !column, tensor<1xi16>, tensor<1xi16>) -> !sum
        %three = "tosa.const"() <{values = dense<3> : tensor<1xi16>}> : () -> tensor<1xi16>
        %shift = "tosa.const"() <{values = dense<4> : tensor<1xi8>}> : () -> tensor<1xi8>
        %in = "tosa.const"() <{values = dense<0> : tensor<1xi48>}> : () -> tensor<1xi48>
        %out = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
        %y = tosa.rescale %sums, %three, %shift, %in, %out {scale32 = false,
            rounding_mode = SINGLE_ROUND, per_channel = false,
            input_unsigned = false, output_unsigned = false}
            : (!sum, tensor<1xi16>, tensor<1xi8>, tensor<1xi48>, tensor<1xi32>)
            -> tensor<1x1x1xi32>
        %f = tosa.cast %u : (tensor<3xui8>) -> tensor<3xf32>
        %t = tosa.transpose %q {perms = array<i32: 0, 2, 1>} : (!q) -> !q
        return %y, %f, %t : tensor<1x1x1xi32>, tensor<3xf32>, !q
      }""")
    y, f, t = model(
        np.int16([[[32000, 32000]]]), np.uint8([1, 128, 255]), np.int8([[[1, 2], [3, -4]]])
    )
    assert (y.item(), f.tolist(), t.tolist()) == (360_000_000, [1, 128, 255], [[[1, 3], [2, -4]]])


def test_a_dynamic_extent_of_one_broadcasts(target):
    m = Tosa(dynamic=True)
    x, y = m.input("3x4"), m.input("3x4")
    m.add("sub", [x, y], x.type)
    model = target.compile(m.text)
    for shapes in itertools.product([(3, 4), (1, 4), (3, 1)], repeat=2):
        a, b = (m.random(*shape) for shape in shapes)
        np.testing.assert_array_equal(model(a, b), a - b)


def test_control_flow_and_fourier_transforms(target):
    model = target.compile("""
      !x = tensor<1x4x8xf32>
      !half = tensor<1x4x5xf32>
      func.func @main(%x: !x, %count: tensor<i32>) -> (!half, !half) {
        %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
        %end:2 = tosa.while_loop (%y = %x, %left = %count)
            : (!x, tensor<i32>) -> (!x, tensor<i32>) {
          %more = tosa.greater_equal %left, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
          tosa.yield %more : tensor<i1>
        } do {
        ^bb0(%y: !x, %left: tensor<i32>):
          %twice = tosa.add %y, %y : (!x, !x) -> !x
          %less = tosa.sub %left, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
          tosa.yield %twice, %less : !x, tensor<i32>
        }
        %real, %imaginary = tosa.rfft2d %end#0 : (!x) -> (!half, !half)
        return %real, %imaginary : !half, !half
      }""")
    x = Module().sample("1x4x8")
    real, imaginary = model(x, np.int32(3))
    np.testing.assert_allclose(real + 1j * imaginary, np.fft.rfft2(8 * x), atol=1e-2)
