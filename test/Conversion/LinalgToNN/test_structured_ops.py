"""Upstream's structured ops on every target, against upstream's own lowering to loops."""

import re

import nn_mlir
import numpy as np
import pytest
from nn_testing.foreign import Module, check_module, generic
from nn_testing.op_cases import tensor_type
from nn_testing.stages import nn_opt

STRIDED = "{strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}"
STRIDED_1D = "{strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}"

# A name with attributes, then the types of the inputs and of the result.
PRODUCTS = [
    ("matmul", "5x7", "7x19", "5x19"),
    ("batch_matmul", "3x5x7", "3x7x9", "3x5x9"),
    ("batch_reduce_matmul", "3x5x7", "3x7x9", "5x9"),
    ("matvec", "19x7", "7", "19"),
    ("vecmat", "7", "7x19", "19"),
    ("batch_matvec", "3x5x7", "3x7", "3x5"),
    ("mmt4d", "2x3x4x5", "3x3x2x5", "2x3x4x2"),
    ("matmul", "5x7xf16", "7x19xf16", "5x19"),
    ("matmul", "5x37xi8", "37x19xi8", "5x19xi32"),
    ("matmul", "5x7xi8", "7x19xi8", "5x19xi8"),
    ("matmul {cast = #linalg.type_fn<cast_unsigned>}", "5x37xi8", "37x19xi8", "5x19xi32"),
    ("quantized_matmul", "5x7xi8", "7x9xi8", 3, -5, "5x9xi32"),
    (
        "contract indexing_maps = [affine_map<(i, j, k, l, b) -> (k, b, i, l)>, "
        "affine_map<(i, j, k, l, b) -> (l, j, k, b)>, affine_map<(i, j, k, l, b) -> (j, b, i)>]",
        *("3x2x5x4", "4x6x3x2", "6x2x5"),
    ),
]
CONVOLUTIONS = [
    ("conv_1d", "9", "3", "7"),
    ("conv_2d", "6x9", "2x3", "5x7"),
    (f"conv_1d_ncw_fcw {STRIDED_1D}", "2x3x9", "5x3x3", "2x5x4"),
    (f"conv_2d_nchw_fchw {STRIDED}", "2x3x9x8", "5x3x3x2", "2x5x4x6"),
    # The image would allow more pixels than the result has.
    (f"conv_2d_nhwc_hwcf {STRIDED}", "2x12x9x3", "3x2x3x5", "2x4x6x5"),
    ("conv_2d_nhwc_fhwc", "1x6x6x17", "18x3x3x17", "1x4x4x18"),
    ("conv_2d_nhwc_hwcf", "1x3x4x5", "1x1x5x6", "1x3x4x6"),
    ("conv_2d_nhwc_hwcf_q", "1x6x6x3xi8", "3x3x3x4xi8", 3, -5, "1x4x4x4xi32"),
    (f"conv_2d_ngchw_fgchw {STRIDED}", "2x2x3x9x8", "5x2x3x3x2", "2x2x5x4x6"),
    ("conv_2d_nhwgc_gfhwc", "1x5x5x2x3", "2x4x2x2x3", "1x4x4x2x4"),
    ("conv_3d_ndhwc_dhwcf", "1x4x4x5x3", "2x1x3x3x4", "1x3x4x3x4"),
    (f"depthwise_conv_2d_nchw_chw {STRIDED}", "2x5x9x8", "5x3x2", "2x5x4x6"),
    ("depthwise_conv_2d_nhwc_hwcm", "1x5x5x3", "2x2x3x2", "1x4x4x3x2"),
    (f"pooling_nchw_max {STRIDED}", "2x3x9x8", "3x2", "2x3x4x6"),
    (f"pooling_nhwc_sum {STRIDED}", "2x9x8x3", "3x2", "2x4x6x3"),
    ("pooling_nhwc_max_unsigned", "1x4x4x3xi8", "2x2", "1x3x3x3xi8"),
    (f"pooling_nwc_max {STRIDED_1D}", "2x9x3xi32", "3", "2x4x3xi32"),
]
OTHERS = [
    ("dot", "37", "37", ""),
    ("pooling_nhwc_min", "1x4x4x3", "2x2", "1x3x3x3"),
    ("copy", "3x4xi32", "3x4"),
    ("add", "3x4", "3x4", "3x4"),
    ("max", "3x4xi32", "3x4xi32", "3x4xi32"),
    ("round", "3x4", "3x4"),
    ("square", "3x4", "3x4"),
    ("elementwise kind=#linalg.elementwise_kind<tanh>", "3x4", "3x4"),
]


def named_ops(rows, dynamic=False):
    """Each result starts from an argument, which the op must add to."""
    m = Module(dynamic)
    for name, *inputs, result in rows:
        operands = [m.input(x) if isinstance(x, str) else m.scalar(x) for x in inputs]
        m.output(m.structured(f"linalg.{name}", operands, m.input(result)))
    return m


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    "rows", [PRODUCTS, CONVOLUTIONS, OTHERS], ids=["products", "windows", "others"]
)
def test_named_ops(target, rows, dynamic):
    check_module(target, named_ops(rows, dynamic))


@pytest.mark.parametrize("flags", [[], ["--linalg-generalize-named-ops"]], ids=["named", "generic"])
def test_products_and_windows_are_raised(flags):
    text = nn_opt(named_ops(PRODUCTS + CONVOLUTIONS).text, *flags, "--nn-from-upstream")
    assert not re.findall(r"linalg\.\w+", text)
    assert text.count("nn.matmul") == len(PRODUCTS)
    assert len(re.findall(r"nn\.(conv|max_pool)", text)) == len(CONVOLUTIONS)


MULTIPLY_ADD = "%p = arith.mulf %a, %b : f32\n%y = arith.addf %old, %p : f32"


def odd_generics():
    """Each is one step from something that nn has an op for."""
    m = Module()

    def add(maps, types, body):
        *inputs, result = map(m.input, types.split())
        m.output(generic(m, maps, inputs, result, body))

    add("ik, kj, ii -> ij", "4x5 5x4 4x4 4x4", MULTIPLY_ADD.replace("%old", "%c"))
    add("ik, kj -> ij", "4x5 5x6 4x6", MULTIPLY_ADD.replace("addf", "subf"))
    add("ik, kj -> ij", "4x5 5x6 4x6", MULTIPLY_ADD.replace("addf", "maximumf"))
    add("ik, kj -> ij", "4x5 5x6 4x6", MULTIPLY_ADD.replace("mulf", "addf"))
    add("ik, kj -> ij", "4x5 5x6 4x6", MULTIPLY_ADD.replace("%a, %b", "%a, %old"))
    add("ikl, kj -> ij", "4x5x3 5x6 4x6", MULTIPLY_ADD)
    add("ik, k -> ij", "4x5 5 4x6", MULTIPLY_ADD)
    add("ik, ik -> i", "4x9 4x9 4", MULTIPLY_ADD)
    add("ii, ij -> j", "4x4 4x6 6", MULTIPLY_ADD)
    add("i0, ij -> j", "4x3 4x6 6", MULTIPLY_ADD)
    add(
        "ik, kj, j -> ij",
        "4x5 5x9 9 4x9",
        "%w = arith.mulf %b, %c : f32\n" + MULTIPLY_ADD.replace("%b", "%w"),
    )
    add("(i + k + 1), k -> i", "9 3 5", MULTIPLY_ADD)
    add("(i - k + 2), k -> i", "9 3 5", MULTIPLY_ADD)
    add("(i + k), ik -> i", "9 5x3 5", MULTIPLY_ADD)
    add("(i + k)(j + k), k -> ij", "7x7 3 5x5", MULTIPLY_ADD)
    add("(i + k)i, k -> i", "7x5 3 5", MULTIPLY_ADD)
    add("(i + j + k), k -> ij", "11 3 5x5", MULTIPLY_ADD)
    add("(i floordiv 2 + k), k -> i", "9 3 8", MULTIPLY_ADD)
    add("c(i * 2), fc -> if", "3x9 4x3 5x4", MULTIPLY_ADD)
    add("c(k * 2 + i * 3), ckf -> fi", "3x14 3x2x4 4x4", MULTIPLY_ADD)
    add("(i + k), k -> i", "9 3 5", MULTIPLY_ADD.replace("mulf", "addf"))
    add("ji -> ij", "5x4 4x5", "%y = arith.subf %old, %a : f32")
    add("ij -> i", "4x5 4", "%y = arith.negf %a : f32")
    add("ij -> i0", "4x5 4x1", "%y = arith.minimumf %a, %old : f32")
    add("j, i -> ijk", "5 4 4x5x3", "%y = arith.divf %a, %b : f32")
    add("ij -> j", "4x5xi1 5xi1", "%y = arith.xori %a, %old : i1")
    add("ij -> j", "4x5xi1 5xi1", "%y = arith.addi %a, %old : i1")
    add("ij -> j", "4x5xi32 5xi32", "%y = arith.andi %a, %old : i32")
    add("i -> i", "9xi1 9xi32", "%y = arith.extsi %a : i1 to i32")
    add("i -> i", "9xi32 9xi1", "%y = arith.trunci %a : i32 to i1")
    return m


def test_odd_generics(target):
    check_module(target, odd_generics())


def test_booleans_as_numbers(target):
    m = Module()
    a, b = m.given(np.bool_([0, 0, 1, 1])), m.given(np.bool_([0, 1, 0, 1]))
    no, yes = m.given(np.zeros(4, bool)), m.given(np.ones(4, bool))

    def add(inputs, body, element="i1"):
        maps = ", ".join("i" * len(inputs)) + " -> i"
        m.output(generic(m, maps, inputs, m.empty(f"4x{element}"), body))

    for predicate in "eq ne slt sle sgt sge ult ule ugt uge".split():
        add([a, b], f"%y = arith.cmpi {predicate}, %a, %b : i1")
    for name in "addi subi muli minsi minui maxsi maxui".split():
        add([a, b], f"%y = arith.{name} %a, %b : i1")
    for name in "divui remui ceildivui shli shrsi shrui".split():
        add([a, no if name.startswith("sh") else yes], f"%y = arith.{name} %a, %b : i1")
    add([a], "%y = math.absi %a : i1")
    whole = m.given(np.int32([0, 1, 2, 3]))
    for cast in ("index_cast", "index_castui"):
        body = f"%n = arith.{cast} %a : i1 to index\n%y = arith.index_cast %n : index to i32"
        add([a], body, "i32")
        body = f"%n = arith.index_cast %a : i32 to index\n%y = arith.{cast} %n : index to i1"
        add([whole], body)
    for sign, true in (("si", -1), ("ui", 1)):
        add([m.given(np.float32([0, 0.5, 1, 1.5]) * true)], f"%y = arith.fpto{sign} %a : f32 to i1")
        add([a], f"%y = arith.{sign}tofp %a : i1 to f16", "f16")
        # The quotient shows the sign of a zero.
        body = f"%n = arith.{sign}tofp %a : i1 to f32\n%one = arith.constant 1.0 : f32\n"
        add([a], body + "%y = arith.divf %one, %n : f32", "f32")
    check_module(target, m)


def test_scalar_ops(target):
    m, expected = Module(), []
    x, y = m.input("37", low=0.1, high=0.9), m.input("37", low=-2, high=2)
    i, j = m.input("37xi32", low=-9, high=9), m.input("37xi32", low=1, high=5)

    def add(inputs, body, oracle):
        expected.append(oracle(*(m.feeds[operand[1:]] for operand in inputs)))
        init = m.empty(tensor_type(expected[-1]))
        m.output(generic(m, ", ".join("i" * len(inputs)) + " -> i", inputs, init, f"%y = {body}"))

    for name in "cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh sqrt tan tanh".split():
        add([x], f"math.{name} %a : f32", getattr(np, name))
    for name in "cos sin tan sinh tanh".split():
        add([x], f"math.a{name} %a : f32", getattr(np, f"arc{name}"))
    for name in ("ceil", "floor", "round", "trunc", "isfinite", "isinf", "isnan"):
        add([y], f"math.{name} %a : f32", getattr(np, name))
    add([y], "math.isnormal %a : f32", lambda a: a != 0)
    add([y, x], "math.clampf %a to [%b, %b] : f32", lambda a, b: b)
    add([x, y], "math.fma %a, %b, %a : f32", lambda a, b: a * b + a)
    add([y, j], "math.fpowi %a, %b : f32, i32", lambda a, b: a ** np.float32(b))
    add([j], "math.ctlz %a : i32", lambda a: np.int32(31 - np.floor(np.log2(a))))
    for name, oracle in [
        ("math.atan2", np.arctan2),
        ("math.copysign", np.copysign),
        ("arith.maxnumf", np.fmax),
        ("arith.minnumf", np.fmin),
    ]:
        add([x, y], f"{name} %a, %b : f32", oracle)
    for name, oracle in [
        ("arith.ceildivsi", lambda a, b: -(-a // b)),
        ("arith.floordivsi", np.floor_divide),
        ("arith.remsi", np.fmod),
        ("arith.shrsi", np.right_shift),
        ("math.ipowi", np.power),
    ]:
        add([i, j], f"{name} %a, %b : i32", oracle)
    check_module(target, m, expected)


def test_comparisons_and_choices_treat_nan_as_upstream_does(target):
    m = Module()
    x = m.given(np.float32([np.nan, -np.inf, -7, -1, 0, 0.5, 1, 6, 7, np.inf]))
    predicates = [
        f"{order}{test}" for order in "ou" for test in ("eq", "ne", "gt", "ge", "lt", "le")
    ]
    for predicate in [*predicates, "ord", "uno"]:
        for bound in ("0.0", "1.0"):
            for compared in ("%a, %bound", "%bound, %a"):
                body = f"%bound = arith.constant {bound} : f32\n%zero = arith.constant 0.0 : f32\n"
                body += f"%test = arith.cmpf {predicate}, {compared} : f32\n"
                for chosen in ("%a, %bound", "%bound, %a", "%a, %zero")[: 2 + (bound != "0.0")]:
                    m.output(
                        generic(
                            m, "i -> i", [x], x, f"{body}%y = arith.select %test, {chosen} : f32"
                        )
                    )
    check_module(target, m)


def test_tensor_ops(target):
    m = Module()
    x = m.input("5x12")
    zero = m.op("arith.constant 1.5 : f32", "f32")
    tiles = "inner_dims_pos = [0, 1] inner_tiles = [2, 4]"
    packed = m.op(
        f"linalg.pack {x} padding_value({zero} : f32) outer_dims_perm = [1, 0] {tiles} "
        f"into {m.empty('3x3x2x4')} : {x.type} -> tensor<3x3x2x4xf32>",
        "3x3x2x4",
    )
    unpacked = (
        f"linalg.unpack {packed} {tiles} into {m.empty('6x11')} : {packed.type} -> tensor<6x11xf32>"
    )
    shape = m.op("arith.constant dense<[4, 15]> : tensor<2xi64>", "2xi64")
    sliced = f"tensor.extract_slice {x}[3, 1] [1, 4] [1, 3] : {x.type} to tensor<4xf32>"
    m.output(
        packed,
        m.op(unpacked, "6x11"),
        m.op(f"tensor.reshape {x}({shape}) : ({x.type}, {shape.type}) -> tensor<4x15xf32>", "4x15"),
        m.op(sliced, "4"),
        m.op(f"tensor.concat dim(0) {x}, {x} : ({x.type}, {x.type}) -> tensor<10x12xf32>", "10x12"),
        m.structured("linalg.softmax dimension(0)", [x], m.empty("5x12")),
    )
    given = m.feeds["arg0"]
    tiled = np.pad(given, [(0, 1), (0, 0)], constant_values=1.5).reshape(3, 2, 3, 4)
    tiled = tiled.transpose(2, 0, 1, 3)
    expected = [tiled, tiled.transpose(0, 2, 1, 3).reshape(6, 12)[:, :11], given.reshape(4, 15)]
    expected += [given[3, 1::3], np.concatenate([given] * 2), np.exp(given) / np.exp(given).sum(0)]
    check_module(target, m, expected=expected)


def lookup(assertion=""):
    m = Module()
    ids, table = m.given(np.int64([[2, 0, 4]])), m.input("5x8")
    body = f"""%row = arith.index_cast %a : i64 to index
        {assertion}
        %column = linalg.index 2 : index
        %y = tensor.extract {table}[%row, %column] : {table.type}"""
    m.output(generic(m, "ij -> ijk", [ids], m.empty("1x3x8"), body))
    return m


@pytest.mark.parametrize("bad", [5, -1, 1 << 40])
def test_an_index_out_of_range_fails_the_call(target, bad):
    m = lookup()
    model = check_module(target, m)
    with pytest.raises(nn_mlir.Error, match="linalg.generic at .*: an index is out of range"):
        model.run(m.feeds | {"arg0": np.int64([[2, bad, 4]])})


def test_an_assertion_in_a_body_fails_the_call(target):
    m = lookup("""%one = arith.constant 1 : i64
        %fine = arith.cmpi ne, %a, %one : i64
        cf.assert %fine, "one is reserved\"""")
    model = check_module(target, m)
    with pytest.raises(nn_mlir.Error, match="one is reserved"):
        model.run(m.feeds | {"arg0": np.int64([[2, 1, 4]])})


@pytest.mark.parametrize("step", ["arith.addf", "math.atan2"], ids=["raised", "kept"])
def test_extents_that_disagree_fail_the_call(target, step):
    m = Module(dynamic=True)
    x, y = m.input("7"), m.input("7")
    m.output(generic(m, "i, i -> i", [x, y], x, f"%y = {step} %a, %b : f32"))
    model = check_module(target, m)
    with pytest.raises(nn_mlir.Error, match="extent 0 of operand 1"):
        model.run(m.feeds | {"arg1": np.zeros(3, np.float32)})


def test_a_window_past_the_image_fails_the_call(target):
    m = named_ops(
        [("conv_1d", "9", "3", "7"), ("pooling_nhwc_min", "1x4x4x3", "2x2", "1x3x3x3")], True
    )
    model = check_module(target, m)
    for name, shape in (("arg0", [8]), ("arg3", [1, 3, 4, 3])):
        with pytest.raises(nn_mlir.Error, match="extent"):
            model.run(m.feeds | {name: np.zeros(shape, np.float32)})


def test_a_generic_between_convolutions_keeps_their_layout_and_fuses(target):
    m = Module()

    def convolve(x):
        w, zeros = (
            m.constant(m.sample("20x20x1x1")),
            m.constant(np.zeros((1, 20, 5, 6), np.float32)),
        )
        return m.structured("linalg.conv_2d_nchw_fchw", [x, w], zeros)

    x = convolve(m.input("1x20x5x6"))
    y = generic(m, "nchw, c -> nchw", [x, m.input("20")], x, "%y = math.atan2 %a, %b : f32")
    m.output(convolve(y))
    check_module(target, m)
    # One where the image enters, and one where it leaves.
    assert nn_opt(m.text, "--nn-prepare").count("nn.transpose") == 2
    assert re.search(
        r"nnk.contract((?!nnk.kernel).)*math.atan2",
        nn_opt(m.text, "--nn-prepare", "--nn-to-kernels"),
        re.S,
    )


def test_a_tail_is_reached_through_a_reshape(target):
    m = Module()
    zeros = m.constant(np.zeros((6, 20), np.float32))
    sums = m.structured("linalg.matmul", [m.input("6x9"), m.constant(m.sample("9x20"))], zeros)
    expand = f"tensor.expand_shape {sums} [[0, 1], [2]] output_shape [2, 3, 20]"
    rows = m.op(f"{expand} : {sums.type} into tensor<2x3x20xf32>", "2x3x20")
    m.output(
        generic(
            m, "ijk, ijk -> ijk", [rows, m.input("2x3x20")], rows, "%y = arith.addf %a, %b : f32"
        )
    )
    check_module(target, m)
    assert nn_opt(m.text, "--nn-prepare", "--nn-to-kernels").count("nnk.kernel") == 1
