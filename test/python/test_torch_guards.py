"""What an export assumed about extents and values is checked by each call."""

import nn_mlir
import pytest

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]
both_exporters = pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])


@pytest.fixture(autouse=True, scope="module")
def imports():
    global torch, Function, Pair, check
    import torch
    from nn_testing.torch_modules import Function, Pair, check


def assert_refuses(model, *inputs, match="PyTorch (exported|traced) this model for"):
    with pytest.raises(nn_mlir.Error, match=match):
        model(*inputs)


# The test on the length, the example's length, and those that are served and refused.
BRANCHES = {
    "at most": (lambda n: n > 4, 3, [1, 4], [5, 6]),
    "at least": (lambda n: n > 4, 7, [5, 40], [1, 4]),
    "even": (lambda n: n % 2 == 0, 4, [2, 10], [1, 7]),
    "whole blocks": (lambda n: n // 4 * 4 == n, 5, [1, 7], [4, 8]),
    "not one": (lambda n: n == 1, 3, [2, 9], [1]),
    "above one": (lambda n: n > 1, 3, [2, 9], [1]),
    "one": (lambda n: n <= 1, 1, [1], [2, 3]),
    "not six": (lambda n: n != 6, 3, [1, 7], [6]),
    "ratio": (lambda n: n / 8 > 0.6, 3, [1, 4], [5]),
    "square": (lambda n: n * n < 30, 3, [1, 5], [6]),
}


@both_exporters
@pytest.mark.parametrize("name", BRANCHES)
def test_branch_on_an_extent(name, exporter):
    test, length, served, refused = BRANCHES[name]
    module = Function(lambda _, x: x * 3 if test(x.shape[0]) else x * 2)
    model = nn_mlir.compile(
        module, example_inputs=torch.zeros(length), dynamic_axes={"x": [0]}, exporter=exporter
    )
    for n in served:
        check(model, module, torch.randn(n))
    for n in refused:
        assert_refuses(model, torch.randn(n))


def test_message_states_the_condition():
    module = Function(lambda _, x: x[-4:] if x.shape[0] > 4 else x * 2)
    options = {"example_inputs": torch.ones(3), "dynamic_axes": {"x": [0]}}
    assert_refuses(nn_mlir.compile(module, **options), torch.ones(6), match=r"x.shape\[0\] <= 4")
    model = nn_mlir.compile(module, exporter="torchscript", **options)
    assert_refuses(model, torch.ones(6), match=r"False at test_torch_guards.py:\d+")
    with pytest.raises(nn_mlir.Error, match=r"x.shape\[0\] <= 4"):
        nn_mlir.compile(module, input_shapes={"x": [6]}, **options)


@both_exporters
@pytest.mark.parametrize(
    ("test", "served", "refused"),
    [(lambda a, b: a < b, (1, 2), (4, 4)), (lambda a, b: a == b, (6, 2), (4, 4))],
    ids=["less", "unequal"],
)
def test_branch_on_two_extents(test, served, refused, exporter):
    module = Pair(lambda _, x, y: x.sum() + y if test(x.shape[0], y.shape[0]) else y - x.sum())
    model = nn_mlir.compile(
        module,
        example_inputs=(torch.randn(3), torch.randn(5)),
        dynamic_axes={"x": [0], "y": [0]},
        exporter=exporter,
    )
    check(model, module, *map(torch.randn, served))
    assert_refuses(model, *map(torch.randn, refused))


@both_exporters
def test_branch_on_a_derived_extent(exporter):
    module = Pair(lambda _, x, y: x.sum() + y if y.shape[0] == 2 * x.shape[0] + 1 else -y)
    model = nn_mlir.compile(
        module,
        example_inputs=(torch.randn(3), torch.randn(7)),
        dynamic_axes={"x": [0], "y": [0]},
        exporter=exporter,
    )
    check(model, module, torch.randn(5), torch.randn(11))
    assert_refuses(model, torch.randn(5), torch.randn(10))


@pytest.mark.parametrize("example", [(2, 5), (1, 1)], ids=["larger", "ones"])
def test_extents_that_pytorch_only_assumes_away(example):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = nn_mlir.compile(
        layer, example_inputs=torch.zeros(*example, 8), dynamic_axes={"src": [0, 1]}
    )
    for batch, length in [(1, 1), (1, 7), (4, 1), (2, 2), (9, 13)]:
        check(model, layer, torch.randn(batch, length, 8))


@pytest.mark.parametrize("test", [lambda n: n == 7, lambda n: n < 3], ids=["seven", "few"])
def test_narrow_guards_that_change_nothing(test):
    module = Function(lambda _, x: x + x if test(x.shape[0]) else x * 2)
    model = nn_mlir.compile(module, example_inputs=torch.ones(4), dynamic_axes={"x": [0]})
    for length in range(9):
        check(model, module, torch.randn(length))


def test_empty_batch():
    module = torch.nn.Sequential(torch.nn.Conv1d(2, 3, 3), torch.nn.Flatten(), torch.nn.ReLU())
    model = nn_mlir.compile(
        module, example_inputs=torch.randn(2, 2, 5), dynamic_axes={"input": [0]}
    )
    for batch in (0, 1):
        check(model, module, torch.randn(batch, 2, 5))


@both_exporters
def test_branches_that_agree_at_one(exporter):
    module = Function(lambda _, x: x.cumsum(0) if x.shape[0] > 1 else x * 1)
    model = nn_mlir.compile(
        module, example_inputs=torch.randn(3), dynamic_axes={"x": [0]}, exporter=exporter
    )
    check(model, module, torch.randn(1))


FROZEN = {
    "len": lambda x: x / len(x),
    "int": lambda x: x / int(x.shape[0]),
    "float": lambda x: x / float(x.size(0)) ** 0.5,
    "range": lambda x: sum(x[i] for i in range(x.shape[0])),
    "iteration": lambda x: sum(row for row in x),
    "tensor": lambda x: x / torch.tensor([x.shape[0]]),
    "scalar tensor": lambda x: x / torch.tensor(x.shape[0]),
    "legacy tensor": lambda x: x / torch.FloatTensor([x.shape[0]]),
    "list": lambda x: x * [1, 2, 3, 4, 5, 6][x.shape[0]],
}


@pytest.mark.parametrize("name", FROZEN)
def test_extent_that_a_trace_froze(name):
    module = Function(lambda _, x: FROZEN[name](x))
    model = nn_mlir.compile(
        module, example_inputs=torch.ones(3, 2), dynamic_axes={"x": [0, 1]}, exporter="torchscript"
    )
    check(model, module, torch.randn(3, 5))
    assert_refuses(model, torch.randn(5, 2), match=None)


def test_extents_that_a_trace_follows():
    def forward(self, x):
        rows, columns = x.shape
        y = x.reshape(columns, rows)[: columns - 1].expand(rows, -1, -1) * columns**-0.5
        z = torch.zeros(rows, columns) + torch.arange(columns) + x.new_ones((rows, 1))
        return y.repeat(1, rows, 1), z.narrow(1, 0, columns - 1) * float(self.gain) + x.data[:, 1:]

    module = Function(forward, gain=torch.nn.Parameter(torch.randn(())))
    model = nn_mlir.compile(
        module, example_inputs=torch.ones(3, 2), dynamic_axes={"x": [0, 1]}, exporter="torchscript"
    )
    check(model, module, torch.randn(4, 5))


@pytest.mark.parametrize(
    "forward",
    [
        lambda _, x: x * 2 if x.sum() > 0 else x,
        lambda _, x: x * (x > 0).sum().item(),
        lambda _, x: x * 2 if torch.equal(x, x.abs()) else x,
        lambda _, x: x * 2 if torch.allclose(x, x.abs(), atol=0.1) else x,
        lambda _, x: x * 2 if -1 in x else x,
        lambda _, x: x + torch.from_numpy(x.sign().numpy()),
    ],
    ids=["branch", "item", "equal", "close", "contains", "numpy"],
)
def test_data_that_a_trace_froze(forward):
    module = Function(forward)
    model = nn_mlir.compile(module, example_inputs=torch.ones(3), exporter="torchscript")
    check(model, module, torch.rand(3) + 1)
    assert_refuses(model, -torch.ones(3))


@both_exporters
@pytest.mark.parametrize(
    "forward",
    [
        lambda _, x: (y := x.unflatten(1, (2, -1)) * 2) / y.shape[0] + y.shape[-1],
        lambda _, x: torch.nn.functional.max_pool1d(x, 3, 2, 1, ceil_mode=True),
        lambda _, x: torch.nn.MaxPool1d((2,), dilation=2)(x),
    ],
    ids=["unflatten", "pooling", "dilated pooling"],
)
def test_extents_that_an_exporter_would_fix(forward, exporter):
    module = Function(forward)
    model = nn_mlir.compile(
        module, example_inputs=torch.ones(3, 4, 9), dynamic_axes={"x": [0, 2]}, exporter=exporter
    )
    check(model, module, torch.randn(2, 4, 12))


@both_exporters
def test_squeeze_of_an_open_extent(exporter):
    module = Function(lambda _, x: (y := x.squeeze() * 2).sum(0) / y.shape[0])
    model = nn_mlir.compile(
        module, example_inputs=torch.ones(3, 1, 4), dynamic_axes={"x": [0]}, exporter=exporter
    )
    check(model, module, torch.randn(5, 1, 4))
    assert_refuses(model, torch.randn(1, 1, 4), match=None)
