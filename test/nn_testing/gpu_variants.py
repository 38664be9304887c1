"""Small models that between them reach every variant of the GPU's kernels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .onnx_graphs import GraphBuilder

#: NN_VULKAN_DISABLE for the least device that Vulkan allows.
LEAST = "matrices,subgroups,large,direct,types,bindings"


@dataclass(frozen=True)
class Case:
    build: Callable[[], GraphBuilder]
    #: Patterns for the variants that run, in order: without matrix units, and on the least device.
    usual: str
    least: str
    options: dict = field(default_factory=dict)
    #: Whether matrix units take it, where there are any.
    has_matrices: bool = False


def read_variants(log):
    """From NN_VULKAN_LOG's lines, the dispatches' variants, joined by commas."""
    return ", ".join(re.findall(r"^nn-mlir: dispatch \S+ ([^;]*);", log, re.MULTILINE))


def _halves(g, *shape):
    """Rounding these to f16 changes nothing."""
    return g.random(*shape).astype(np.float16).astype(np.float32)


def product(m, k, n):
    g = GraphBuilder()
    x = g.input(_halves(g, m, k), ["m", k], "x")
    g.output(g.Relu(g.Add(g.MatMul(x, _halves(g, k, n)), g.weight(n))))
    return g


def byte_product(m, k, n):
    g = GraphBuilder()
    x = g.input(g.rng.integers(-128, 128, (m, k), np.int8), ["m", k], "x")
    g.output(g.MatMulInteger(x, g.rng.integers(-128, 128, (k, n), np.int8)))
    return g


def four_bit_product(m, k, n):
    g = GraphBuilder()
    weights = g.rng.integers(0, 256, (n, k // 32, 16), np.uint8)
    scales = g.rng.uniform(0.5, 1, n * k // 32).astype(np.float32)
    sizes = {"K": k, "N": n, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    g.output(g.MatMulNBits(g.input(g.random(m, k)), weights, scales, **sizes))
    return g


def convolution(element=np.float32):
    g = GraphBuilder()
    image, kernels = (
        g.rng.integers(0, 100, shape).astype(element) for shape in [(2, 13, 11, 72), (40, 72, 3, 3)]
    )
    image = g.Transpose(g.input(image), perm=[0, 3, 1, 2])
    if element == np.float32:
        y = g.Conv(image, kernels, pads=[1] * 4)
    else:
        y = g.ConvInteger(image, kernels, element(7), pads=[1] * 4)
    g.output(g.Transpose(y, perm=[0, 2, 3, 1]))
    return g


def recurrent(kind, units, steps=9, **attributes):
    g = GraphBuilder()
    rows = {"LSTM": 4, "GRU": 3}[kind] * units
    weights = g.weight(1, rows, 8, scale=0.3), g.weight(1, rows, units, scale=0.05)
    x = g.input(g.random(steps, 3, 8), ["t", "n", 8], "x")
    g.output(*g.node(kind, x, *weights, hidden_size=units, outputs=2, **attributes))
    return g


def attention(queries, keys):
    g = GraphBuilder(23)
    sizes = [(1, 4, queries, 16), (1, 2, keys, 16), (1, 2, keys, 80)]
    g.output(g.Attention(*(g.input(g.random(*size)) for size in sizes)))
    return g


def softmax():
    g = GraphBuilder()
    g.output(g.Softmax(g.input(g.random(7, 333))))
    return g


def narrow_and_wide():
    g = GraphBuilder()
    x = g.input(g.rng.integers(-(2**62), 2**62, 99) >> g.rng.integers(0, 62, 99))
    g.output(g.Cast(g.Div(x, g.input(np.arange(1, 100) ** 7)), to=3))
    return g


def many_inputs():
    g = GraphBuilder()
    g.output(g.Sum(*(g.Mul(g.input(g.random(5, 9)), g.weight(9)) for _ in range(3))))
    return g


_F16 = {"precision": "f16"}

CASES = {
    "one_row": Case(partial(product, 1, 70, 130), "row subgroups", "row"),
    "one_long_row": Case(partial(product, 2, 1101, 30), "row subgroups, join", "row pooled, join"),
    "small_tile": Case(partial(product, 37, 70, 130), "tile 32x64", "tile 32x64"),
    "medium_tile": Case(partial(product, 2900, 20, 130), "tile 64x64", "tile 64x64"),
    "large_tile": Case(partial(product, 2050, 65, 1020), "tile 128x128", "tile 64x64"),
    "split_tile": Case(
        partial(product, 37, 2500, 70), "tile 32x64, join", "tile 32x64 pooled, join"
    ),
    "convolution": Case(convolution, "tile 32x64, join", "tile 32x64, join"),
    "four_bit_row": Case(partial(four_bit_product, 1, 96, 70), "row subgroups", "row"),
    "four_bit_tile": Case(partial(four_bit_product, 30, 96, 70), "tile 32x64", "tile 32x64"),
    "f16": Case(
        partial(product, 70, 600, 90), "tile 32x64, join", "tile 32x64 pooled, join", _F16, True
    ),
    "f16_large": Case(partial(product, 2050, 33, 1020), "tile 64x64", "tile 64x64", _F16, True),
    "f16_convolution": Case(convolution, "tile 32x64, join", "tile 32x64, join", _F16, True),
    "int8": Case(partial(byte_product, 70, 100, 90), "tile 32x64", "tile 32x64", {}, True),
    "int8_large": Case(partial(byte_product, 2050, 36, 1020), "tile 64x64", "tile 64x64", {}, True),
    "int8_convolution": Case(
        partial(convolution, np.uint8), ".*tile 32x64, join", ".*words, tile 32x64, join", {}, True
    ),
    "lstm": Case(
        partial(recurrent, "LSTM", 30), ".*, steps(, elements)*", ".*, steps pooled(, elements)*"
    ),
    "gru": Case(
        partial(recurrent, "GRU", 128, linear_before_reset=1),
        ".*, steps large(, elements)*",
        ".*, steps(, elements)*",
    ),
    "gru_that_resets_first": Case(
        partial(recurrent, "GRU", 20, 600),
        ".*, steps, steps(, elements)*",
        ".*(, steps pooled){2}(, elements)*",
    ),
    "attention": Case(partial(attention, 9, 100), "attention", "attention"),
    "split_attention": Case(partial(attention, 2, 1100), "attention, join", "attention, join"),
    "softmax": Case(softmax, ".*reduce subgroups", ".*reduce"),
    "narrow_and_wide": Case(narrow_and_wide, ".*elements", ".*elements words"),
    "many_inputs": Case(many_inputs, "elements", "elements pooled"),
}
