"""The forms in which PyTorch's tensors reach `compile` and a model."""

from collections import OrderedDict, UserDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from types import MappingProxyType, SimpleNamespace

import ml_dtypes
import nn_mlir
import numpy as np
import pytest
from nn_testing.examples import stateless_lstm
from nn_testing.onnx_graphs import GraphBuilder

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]
both_exporters = pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])


@pytest.fixture(autouse=True, scope="module")
def imports():
    global torch, Function, Pair, check
    import torch
    from nn_testing.torch_modules import Function, Pair, check


Named = namedtuple("Named", "a b")


class NamedWithMethod(Named):
    def difference(self):
        return self.a - self.b


@dataclass(frozen=True, slots=True)
class Frozen:
    a: object
    b: object
    factor: int = 1


class Plain:
    def __init__(self, a, b):
        self.a, self.b = a, b


class Row(tuple):
    def __new__(cls, a, b):
        return super().__new__(cls, (a, b))


class Column(list):
    pass


class Attributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


def by_attribute(x):
    return x.a - x.b


def by_key(x):
    return x["a"] - x["b"]


def by_position(x):
    return x[0] - x[1]


STRUCTURES = {
    "namedtuple": (Named, by_attribute),
    "namedtuple subclass": (NamedWithMethod, lambda x: x.difference()),
    "dataclass": (Frozen, by_attribute),
    "object": (Plain, by_attribute),
    "namespace": (lambda a, b: SimpleNamespace(a=a, b=b), by_attribute),
    "ordered": (lambda a, b: OrderedDict(a=a, b=b), by_key),
    "default": (lambda a, b: defaultdict(list, a=a, b=b), by_key),
    "user dict": (lambda a, b: UserDict(a=a, b=b), by_key),
    "proxy": (lambda a, b: MappingProxyType({"a": a, "b": b}), by_key),
    "attribute dict": (lambda a, b: Attributes(a=a, b=b), lambda x: x.a - x["b"]),
    "tuple subclass": (Row, by_position),
    "list subclass": (lambda a, b: Column([a, b]), by_position),
    "deque": (lambda a, b: deque([a, b]), by_position),
}


@both_exporters
@pytest.mark.parametrize("name", STRUCTURES)
def test_tensors_in_a_structure_are_inputs(name, exporter):
    make, subtract = STRUCTURES[name]
    # One tensor in two places is still two inputs.
    example = torch.ones(2)
    module = Function(lambda _, x: subtract(x))
    model = nn_mlir.compile(module, example_inputs=(make(example, example),), exporter=exporter)
    names = ["x_0", "x_1"] if subtract is by_position else ["x_a", "x_b"]
    assert [info.name for info in model.inputs] == names
    assert model([5, 7], [1, 2]).tolist() == [4, 5]


def test_nested_and_registered_structures():
    class Closed:
        def __init__(self, value):
            self.get = lambda: value

    torch.utils._pytree.register_pytree_node(
        Closed, lambda x: ([x.get()], None), lambda parts, _: Closed(*parts)
    )
    module = Function(lambda _, x: Frozen(x.a["k"][0].get() * x.factor, x.b + 1))
    example = Frozen({"k": [Closed(torch.ones(2))]}, np.ones(3, np.float32)[::-1], 3)
    model = nn_mlir.compile(module, example_inputs=example, dynamic_axes={"x_b": [0]})
    assert [y.tolist() for y in model(x_a_k_0_0=[1, 2], x_b=[5])] == [[3, 6], [6]]


def test_namedtuple_as_the_only_example():
    example = Named(torch.ones(1), torch.ones(1))
    assert nn_mlir.compile(Function(lambda _, x: x.a - x.b), example_inputs=example)([5], [2]) == 3
    assert nn_mlir.compile(Pair(lambda _, x, y: x - y), example_inputs=example)(y=[5], x=[2]) == -3


def test_inputs_of_one_name_stay_apart():
    module = Function(lambda _, x: x["a"][0] - x["a_0"])
    example = {"a": [torch.ones(1)], "a_0": torch.ones(1)}
    assert nn_mlir.compile(module, example_inputs=(example,))([5], [2]) == 3


@pytest.mark.parametrize("kind", [set, frozenset])
def test_structure_that_cannot_be_rebuilt(kind):
    with pytest.raises(nn_mlir.Error, match=f"a tensor in 'x', a {kind.__name__}, cannot be made"):
        nn_mlir.compile(Function(lambda _, x: sum(x)), example_inputs=kind([torch.ones(2)]))


def negated(values):
    """A dense tensor whose memory holds the opposite of `values`."""
    return torch._neg_view(-torch.as_tensor(values, dtype=torch.float32))


@pytest.fixture(scope="module")
def addition():
    g = GraphBuilder()
    a, b = (g.input(np.zeros(2, np.float32), name=name) for name in "ab")
    g.output(g.Add(a, b))
    return g.model()


def test_negative_bit_of_an_input(addition):
    model, strided = nn_mlir.compile(addition), torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    inputs = {"a": strided, "b": negated([10, 20])}
    assert model(**inputs).tolist() == [8, 16]
    output = np.empty(2, np.float32)
    model.run_into(inputs, [output], np.empty(model.query(inputs)[1], np.uint8))
    assert output.tolist() == [8, 16]
    pinned = nn_mlir.compile(addition, input_values={"b": negated([10, 20]).requires_grad_()})
    assert pinned(strided).tolist() == [8, 16]


def test_negative_bit_in_a_stream():
    g = stateless_lstm()
    model = nn_mlir.compile(g.model(), streaming=True)
    plain, lazy = model.stream(batch=2), model.stream(batch=2)
    for _ in range(2):
        np.testing.assert_array_equal(lazy(negated(g.feeds["x"])), plain(g.feeds["x"]))
        lazy.state = {name: negated(value) for name, value in lazy.state.items()}


@both_exporters
def test_negative_bit_of_weights_and_examples(exporter):
    module = Function(
        lambda self, x: x * self.weight + self.offset * x.abs() + self.plain,
        buffers={"offset": negated([1, 2])},
        weight=torch.nn.Parameter(negated([3, 4])),
        plain=negated([5, 6]),
    )
    model = nn_mlir.compile(module, example_inputs=negated([1, 1]), exporter=exporter)
    assert model([-1, 2]).tolist() == [3, 18]
    assert module.weight.is_neg() and module.weight.tolist() == [3, 4]


def test_tensors_are_read_in_place(addition):
    a = torch.ones(2)
    with pytest.raises(nn_mlir.Error, match="overlaps"):
        nn_mlir.compile(addition).run_into({"a": a, "b": a + 1}, [a.numpy()], np.empty(0, np.uint8))


def test_tensors_without_dense_memory(addition):
    model, x = nn_mlir.compile(addition), torch.ones(2)
    for tensor in (x.to_sparse(), x.to("meta"), torch.masked.masked_tensor(x, x > 1)):
        with pytest.raises(nn_mlir.Error, match="input 'a'"):
            model(tensor, x)
    with pytest.raises(nn_mlir.Error, match="input 'a' is bfloat16 where the model takes float32"):
        model(x.bfloat16(), x)


@both_exporters
def test_bfloat16(exporter):
    nn = torch.nn
    layers = nn.Conv1d(3, 4, 3), nn.GELU(), nn.Linear(6, 5), nn.LayerNorm(5), nn.Softmax(-1)
    module, x = nn.Sequential(*layers).bfloat16(), torch.randn(4, 8, 3).bfloat16().mT
    example = np.ones((2, 3, 8), ml_dtypes.bfloat16)
    options = {"dynamic_axes": {"input": [0]}, "exporter": exporter}
    actual = nn_mlir.compile(module, example_inputs=example, **options)(x)
    assert actual.dtype == ml_dtypes.bfloat16
    np.testing.assert_allclose(actual.astype(float), module(x).detach().double(), atol=0.03)


def test_bfloat16_as_a_pinned_value():
    x = torch.tensor([1.5, -2], dtype=torch.bfloat16)
    module = Pair(lambda _, x, y: x * y)
    model = nn_mlir.compile(module, example_inputs=(x, x), input_values={"y": x})
    assert model(x).astype(float).tolist() == [2.25, 4]
