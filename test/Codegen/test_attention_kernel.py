"""The attention ops against NumPy, at the edges of the kernels' tiles, blocks and parts."""

import nn_mlir
import numpy as np
import pytest
from nn_testing import instruction_sets, numpy_attention
from nn_testing.op_cases import BF16, Case, Random, check_cases, describe_mismatch, tensor_type

LOWEST = float(np.finfo(np.float32).min)


class Layer:
    """One nn.attention whose batch and tokens are dynamic, and whose diagonals are inputs.

    `mask` and `bias` spell their shapes: "b", "h", "q" and "k", or "1".
    """

    def __init__(self, heads, features, dtype=np.float32, mask="", bias="", band=(), **options):
        self.heads, self.features, self.dtype = heads, features, dtype
        self.terms = {name: axes for name, axes in (("mask", mask), ("bias", bias)) if axes}
        self.band, self.options = band, {"scale": features[0] ** -0.5, **options}

    def sample(self, random, batch, queries, keys):
        (heads, shared), (depth, width) = self.heads, self.features
        shapes = [(heads, queries, depth), (shared, keys, depth), (shared, keys, width)]
        inputs = {
            name: random(batch, *shape, dtype=self.dtype)
            for name, shape in zip("qkv", shapes, strict=True)
        }
        extents = {"b": batch, "h": heads, "q": queries, "k": keys, "1": 1}
        for name, axes in self.terms.items():
            shape = [extents[axis] for axis in axes]
            inputs[name] = random(*shape, dtype=bool if name == "mask" else self.dtype)
        if "mask" in inputs and keys > 100:
            inputs["mask"][..., : keys // 2] = False
        if "mask" in inputs and self.terms["mask"][0] in "bq":
            inputs["mask"][-1:] = False
        bounds = {"lowest": keys - queries - 70, "highest": keys - queries}
        return inputs | {name: np.int64(bounds[name]) for name in self.band}

    def text(self):
        sample = self.sample(Random(0), 7777, 0, 0)
        types = {
            name: tensor_type(np.asarray(x))
            .replace("7777", "?")
            .replace("x0x", "x?x")
            .replace("x0x", "x?x")
            .replace("<0x", "<?x")
            for name, x in sample.items()
        }
        arguments = ", ".join(f'%{name}: {t} {{nn.name = "{name}"}}' for name, t in types.items())
        reads = "".join(
            f"%{name}_number = tensor.extract %{name}[] : tensor<i64>\n"
            f"%{name}_index = arith.index_cast %{name}_number : i64 to index\n"
            for name in self.band
        )
        operands = [f"{name} = %{name}" for name in self.terms]
        operands += [f"{name} = %{name}_index" for name in self.band]
        attributes = [k if x is True else f"{k} = {x:.17e}" for k, x in self.options.items()]
        signature = ", ".join("index" if name in self.band else t for name, t in types.items())
        result = types["q"].replace(f"?x{self.features[0]}x{types['q'].rsplit('x', 1)[1]}", "")
        result += f"?x{self.features[1]}x{types['q'].rsplit('x', 1)[1]}"
        return f"""func.func @main({arguments}) -> {result} {{
          {reads}%y = nn.attention %q, %k, %v {" ".join(operands + attributes)}
              : ({signature}) -> {result}
          return %y : {result}
        }}"""

    def check(self, model, inputs):
        expected = numpy_attention.attention(**inputs, **self.options)
        problem = describe_mismatch(model.run(inputs)[0], expected)
        assert not problem, f"{inputs['q'].shape} on {inputs['k'].shape}: {problem}"


CAUSAL, WINDOW = ("highest",), ("lowest", "highest")
LAYERS = {
    "plain": Layer((2, 2), (32, 32)),
    "grouped": Layer((6, 2), (20, 70), band=CAUSAL, mask="b11k", zero_blind=True),
    "lowest_fill": Layer((5, 1), (16, 9), band=WINDOW, mask="b11k", fill=LOWEST),
    "everything": Layer(
        (4, 2), (7, 3), mask="qk", bias="hqk", band=WINDOW, soft_cap=2.0, fill=-1e9, replace=True
    ),
    "small_fill": Layer((1, 1), (8, 8), bias="b11k", band=CAUSAL, fill=-3.0),
    "halves": Layer((2, 1), (24, 16), np.float16, mask="bhqk", bias="q1", zero_nan=True),
}
#: Batch, queries and keys.
SIZES = [(2, 1, 1), (2, 1, 300), (1, 3, 67), (2, 5, 5), (2, 37, 150), (1, 131, 100), (0, 2, 2)]
SIZES += [(1, 0, 3), (1, 2, 0), (1, 9, 0)]


@pytest.mark.parametrize("name", LAYERS)
def test_attention(target, name):
    layer, random = LAYERS[name], Random(1)
    model = target.compile(layer.text())
    for size in SIZES:
        layer.check(model, layer.sample(random, *size))


@pytest.mark.parametrize("name", ["grouped", "everything"])
@pytest.mark.parametrize("machine", ["emulated-avx-512", "avx-512", "wasm-mvp"])
def test_other_vectors(machine, name):
    test_attention(instruction_sets.get_target(machine), name)


@pytest.mark.parametrize("option", [None, "zero_blind", "zero_nan"])
def test_rows_without_a_softmax(target, option):
    layer = Layer((1, 1), (4, 4), bias="qk", **({option: True} if option else {}))
    model = target.compile(layer.text())
    for queries in (4, 20):
        inputs = layer.sample(Random(2), 1, queries, 200)
        inputs["bias"][0] = inputs["bias"][3, :190] = -np.inf
        inputs["bias"][1, 150], inputs["bias"][2, 3] = np.nan, np.inf
        layer.check(model, inputs)


def test_threads_change_nothing():
    layer = Layer((3, 1), (32, 32), band=CAUSAL)
    models = [nn_mlir.compile(nn_mlir.Source("mlir", layer.text()), threads=n) for n in (1, 3)]
    for size in ((1, 1, 9000), (2, 300, 300)):
        inputs = layer.sample(Random(3), *size)
        layer.check(models[1], inputs)
        assert models[0].run(inputs)[0].tobytes() == models[1].run(inputs)[0].tobytes()


def test_the_workspace_holds_no_scores():
    layer = LAYERS["grouped"]
    model = nn_mlir.compile(nn_mlir.Source("mlir", layer.text()))
    assert model.query(layer.sample(Random(4), 1, 8192, 8192))[1] < 8192 * 64


def op_cases():
    r = Random(5)
    for dtype in (np.float32, BF16, np.float64):
        q, k, v = (r(2, *shape, dtype=dtype) for shape in ((4, 7, 8), (2, 9, 8), (2, 9, 5)))
        mask = r(7, 9, dtype=bool) | (np.arange(9) == 0)
        expected = numpy_attention.attention(q, k, v, mask, scale=0.5, soft_cap=3)
        yield Case(
            "attention %0, %1, %2 mask = %3 scale = 0.5 soft_cap = 3.0", [q, k, v, mask], expected
        )
    for interleaved in (False, True):
        for width in (6, 64):
            inputs = [r(2, 3, 5, width), r(5, width), r(2, 1, 5, width)]
            expected = numpy_attention.rotary(*inputs, interleaved)
            yield Case("rotary %0, %1, %2" + " interleaved" * interleaved, inputs, expected)


@pytest.mark.detours("linalg", "tosa")
def test_static_ops(target):
    check_cases(target, op_cases())


@pytest.mark.detours("linalg")
def test_dynamic_ops(target):
    check_cases(target, op_cases(), "dynamic")


@pytest.mark.detours("linalg")
@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_linear_attention(target, mode):
    r = Random(6)
    q, k, v = r(2, 5, 4, 6), r(2, 5, 2, 6) / 4, r(2, 5, 2, 11)
    initial, decay, rate = r(2, 2, 6, 11), r(2, 5, 2, 6, high=0), r(2, 5, 1, 1, low=0, high=1)
    cases = [
        Case(
            f"linear_attention %0, %1, %2 {text} scale = 0.5",
            x,
            numpy_attention.linear_attention(*x, scale=0.5),
        )
        for text, x in (
            ("", [q, k, v]),
            ("initial = %3 decay = %4 rate = %5", [q, k, v, initial, decay, rate]),
        )
    ]
    check_cases(target, cases, mode)
