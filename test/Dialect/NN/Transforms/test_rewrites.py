"""Each rewrite happens, and keeps the values that the plain lowering gives without it."""

import itertools
import re

import nn_mlir
import numpy as np
import pytest
from nn_testing import models, op_cases
from nn_testing.op_cases import Random, describe_mismatch
from nn_testing.tools import run_tool


class Function:
    """Builds a function whose ops leave their result shapes to inference."""

    def __init__(self):
        self.random, self.feeds, self.lines, self.types = Random(22), {}, [], {}
        self.results = []

    def _name(self, type_):
        name = f"%v{len(self.types)}"
        self.types[name] = type_
        return name

    def input(self, *shape):
        name = self._name(op_cases.tensor_type(np.empty(shape, np.float32)))
        self.feeds[name] = self.random(*shape)
        return name

    def constant(self, *shape):
        array = self.random(*shape, low=0.5)
        name = self._name(op_cases.tensor_type(array))
        self.lines.append(f"{name} = {op_cases.constant(array)}")
        return name

    def op(self, text, rank=4):
        operands = ", ".join(self.types[name] for name in re.findall(r"%\w+", text))
        name = self._name(f"tensor<{'?x' * rank}f32>")
        self.lines.append(f"{name} = nn.{text} : ({operands}) -> {self.types[name]}")
        return name

    def check(self, folder, *passes):
        """Returns the IR after `passes`."""
        arguments = ", ".join(f"{name}: {self.types[name]}" for name in self.feeds)
        types = ", ".join(self.types[name] for name in self.results)
        body = "\n".join([*self.lines, f"return {', '.join(self.results)} : {types}"])
        before = folder / "before.mlir"
        before.write_text(f"func.func @main({arguments}) -> ({types}) {{\n{body}\n}}")
        run_tool("nn-opt", before, "--nn-refine-shapes", *passes, "-o", folder / "after.mlir")
        feeds = {f"arg{i}": array for i, array in enumerate(self.feeds.values())}
        expected, actual = (
            nn_mlir.compile(path, reference=True).run(feeds)
            for path in (before, folder / "after.mlir")
        )
        assert [describe_mismatch(*pair) for pair in zip(actual, expected, strict=True)] == [
            None
        ] * len(expected)
        return (folder / "after.mlir").read_text()


def test_batch_norm_folds_into_every_kind_of_weights(tmp_path):
    f = Function()
    x, cnhw, nhwc = f.input(2, 4, 5, 5), f.constant(4, 3, 2, 2), f.constant(3, 2, 2, 4)
    products = [
        (f"conv {x}, {f.constant(3, 2, 2, 6)} order = NCHW weight_order = HWCN groups = 2", "_C__"),
        (f"deconv {x}, {cnhw} order = NCHW weight_order = CNHW groups = 2", "_C__"),
        (f"deconv {x}, {nhwc} order = NCHW weight_order = NHWC groups = 2", "_C__"),
        (f"linear {x}, {f.constant(6, 4, 5, 5)} order = NCHW weight_order = NCHW", "_C"),
        (f"matmul {x}, {f.constant(5, 6)}", "___C"),
        (f"tensordot {x}, {f.constant(6, 5, 4, 3)} lhs_axes = [1, 2] rhs_axes = [2, 1]", "__C_"),
    ]
    for text, order in products:
        rank, vector = len(order), [6] + [1] * (len(order) - order.index("C") - 1)
        y = f.op(f"sub {f.constant(*vector)}, {f.op(text, rank)}", rank)
        y = f.op(f"div {y}, {f.constant(*vector)}", rank)
        y = f.op(f"axiswise_scale {y}, {f.constant(6)} order = {order} axis = C", rank)
        f.results.append(f.op(f"scalar_affine {y} scale = 3.0 bias = 1.0", rank))
    after = f.check(tmp_path, "--nn-fold-affine")
    assert after.count("nn.axiswise_bias") == len(products)
    assert not re.search(r"nn\.(sub|div|mul|axiswise_scale|scalar_affine)", after)


def test_padding_folds(tmp_path):
    f = Function()
    x = f.op(f"pad {f.input(2, 5, 6, 3)} low = [0, 1, 2, 0] high = [0, 3, 0, 0]")
    w, window = f.constant(3, 2, 3, 4), "order = NWHC kernel = [3, 2] strides = [2, 2]"
    f.results = [
        f.op(f"conv {x}, {w} order = NWHC weight_order = HWCN pads_end = [1, 0]"),
        f.op(f"im2col {x} order = NWHC result_order = CNHW kernel = [3, 2]"),
        f.op(f"average_pool {x} {window} rounding = cover_all"),
        f.op(f"average_pool {x} {window} pads_begin = [1, 0] divisor = window"),
    ]
    assert "nn.pad" not in f.check(tmp_path, "--nn-fold-padding")


def test_transposes_sink_through_each_op(tmp_path):
    f = Function()
    a, b = (f.op(f"transpose {f.input(2, 4, 6, 8)} permutation = [2, 0, 3, 1]") for _ in "ab")
    keeping_rank = [
        f"sub {f.constant(8, 4)}, {a}",
        f"mul {a}, {b}",
        f"div {a}, {f.op('exp ' + f.input(4), 1)}",
        f"axiswise_bias {a}, {f.constant(8)} order = __C_ axis = C",
        f"space2depth {a} order = NHWC block = 2",
        f"depth2space {a} order = NHCW block = 2",
        f"concat {a}, {b}, {f.constant(6, 2, 1, 4)} axis = 2",
        f"pad {a} low = [0, 1, 2, 3] high = [1, 0, 0, -1] mode = edge",
        f"slice {a} axes = [3, 0] starts = [1, 4] ends = [3, 0] steps = [1, -2]",
        f"log_softmax {a} axis = 0",
        f"cumsum {a} axis = 2 reverse",
        f"mean {a} axes = [0, 3] keep_dims",
    ]
    f.results = [
        f.op(f"transpose {f.op(text)} permutation = [1, 3, 0, 2]") for text in keeping_rank
    ]
    after = f.check(tmp_path, "--nn-sink-transposes", "--canonicalize")
    # What is left is the operand that broadcasts.
    assert re.findall(r"nn\.transpose.*: \((.*?)\)", after) == ["tensor<1x1x1x4xf32>"]

    f.results = [f.op(f"max {a} axes = [{axis}]", 3) for axis in range(4)]
    after = f.check(tmp_path, "--nn-sink-transposes")
    assert after.count("nn.max %arg0") == 4


@pytest.mark.parametrize("name", ["conv", "deconv"])
def test_convolutions_become_contractions(tmp_path, name):
    f = Function()
    x = f.input(3, 3, 5, 6)
    options = ["", "strides = [2, 3] dilations = [2, 1] pads_begin = [1, 0] pads_end = [0, 2]"]
    if name == "deconv":
        options.append("strides = [2, 3] pads_end = [0, 1] output_padding = [1, 2]")
    for order, option in itertools.product(["NCHW", "CNWH"], options):
        w = f.constant(2, 4, 3, 3)
        f.results.append(f.op(f"{name} {x}, {w} order = {order} weight_order = HNWC {option}"))
    assert f"nn.{name} " not in f.check(tmp_path, f"--nn-decompose-{name}")


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2"])
@pytest.mark.full
def test_image_models_keep_only_the_transpose_of_their_input(tmp_path, name):
    imported = tmp_path / "model.mlirbc"
    run_tool(
        "nn-translate", "--import-onnx", models.get(name).path, "--emit-bytecode", "-o", imported
    )
    flags = ["--nn-optimize=channels-last", "--mlir-elide-elementsattrs-if-larger=8"]
    after = run_tool("nn-opt", imported, *flags).stdout
    assert re.findall(r"nn\.transpose (%\w+)", after) == ["%arg0"]
    assert not re.search(r"nn\.(sub|div|mul|axiswise_scale|pad)", after)
