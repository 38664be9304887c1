"""Modules that write to themselves or to their inputs."""

import copy
import warnings
from collections import deque

import nn_mlir
import numpy as np
import pytest

pytestmark = [
    pytest.mark.full,
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.parametrize("exporter", ["dynamo", "torchscript"]),
]


@pytest.fixture(autouse=True, scope="module")
def imports():
    global torch, Function, Pair, check
    import torch
    from nn_testing.torch_modules import Function, Pair, check


def module_with_members(forward):
    return Function(
        forward,
        buffers={"total": torch.zeros(3), "count": torch.zeros((), dtype=torch.int64)},
        weight=torch.nn.Parameter(torch.tensor([1.0, -2.0, 3.0])),
        plain=torch.zeros(3),
        cache=None,
        step=0,
        history=[],
        line=deque([torch.zeros(3) for _ in range(5)]),
        array=np.ones(1, np.float32),
    )


def contents(module):
    members = {**vars(module), **module.state_dict(keep_vars=True)}
    return {name: (id(value), repr(value)) for name, value in members.items()}


def adds_to_a_buffer(self, x):
    return self.total.add_(x) * 1


def reads_before_it_writes(self, x):
    y = x + self.total
    self.total[1:] = x[1:]
    return y


def rebinds_a_buffer(self, x):
    self.total = self.total + x
    return self.total * 1


def writes_through_data(self, x):
    self.weight.data += x
    return self.weight * 1


def decays_a_parameter(self, x):
    self.weight.data = self.weight.data * 0.5
    return self.weight * x


def adds_to_an_attribute(self, x):
    return torch.add(self.plain, x, out=self.plain) * 1


def counts_towards_a_threshold(self, x):
    self.count += 1
    return torch.where(self.count > 100, x, -x)


def keeps_its_first_input(self, x):
    if self.cache is None:
        self.cache = x
    return x - self.cache


def counts_in_python(self, x):
    self.step += 1
    return x * self.step


def appends(self, x):
    self.history.append(x * 1)
    return torch.stack(self.history).mean(0)


def delays(self, x):
    self.line.append(x * 1)
    return self.line.popleft() + x


def counts_in_numpy(self, x):
    self.array += 1
    return x * float(self.array[0])


@pytest.mark.parametrize(
    ("forward", "name"),
    [
        (adds_to_a_buffer, "'total'"),
        (reads_before_it_writes, "'total'"),
        (rebinds_a_buffer, "'total'"),
        (writes_through_data, "'weight'"),
        (decays_a_parameter, "'weight'"),
        (adds_to_an_attribute, "'plain'"),
        (counts_towards_a_threshold, "'count'"),
        (keeps_its_first_input, "'cache'"),
        (counts_in_python, "'step'"),
        (appends, "'history.0'"),
        (delays, "'line.0'"),
        (counts_in_numpy, "'array'"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_state_is_refused_by_name(forward, name, exporter):
    module = module_with_members(forward)
    before = contents(module)
    with pytest.raises(nn_mlir.Error, match=f"forward changes {name}, so its answer depends"):
        nn_mlir.compile(module, example_inputs=torch.zeros(3), exporter=exporter)
    assert contents(module) == before


def test_state_outside_the_module(exporter):
    total = torch.zeros(3)
    module = Function(lambda _, x: total.add_(x) * 1)
    with pytest.raises(nn_mlir.Error, match="a tensor outside the module"):
        nn_mlir.compile(module, example_inputs=torch.ones(3), exporter=exporter)
    assert not total.any()


def fills_a_cache(self, x):
    if self.cache is None:
        self.cache = x.new_ones(3).cumsum(0)
    return x * self.cache


def reuses_a_buffer(self, x):
    return self.total.copy_(x).mul_(2) + 1


def keeps_an_activation(self, x):
    self.cache = x.softmax(0)
    return self.cache * 2


def keeps_statistics(self, x):
    self.total.add_(x)
    self.count += 1
    return x * self.weight


@pytest.mark.parametrize(
    "forward", [fills_a_cache, reuses_a_buffer, keeps_an_activation, keeps_statistics]
)
def test_harmless_writes(forward, exporter):
    module = module_with_members(forward)
    before = contents(module)
    model = nn_mlir.compile(module, example_inputs=torch.randn(3), exporter=exporter)
    assert contents(module) == before
    for _ in range(2):
        check(model, module, torch.randn(3))


def test_layers_that_write_to_themselves(exporter):
    nn = torch.nn
    module = nn.Sequential(
        nn.utils.weight_norm(nn.Linear(3, 4)),
        nn.BatchNorm1d(4),
        nn.utils.spectral_norm(nn.Linear(4, 2)),
    )
    before = copy.deepcopy(module.state_dict())
    model = nn_mlir.compile(module, example_inputs=torch.randn(5, 3), exporter=exporter)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert all(child.training for child in module.modules())
    check(model, module, torch.randn(5, 3))


def test_counter_is_pointed_out(exporter):
    def warms_up(self, x):
        self.step += 1
        return x * 2 if self.step < 100 else x

    with pytest.warns(UserWarning, match="each call of forward changes 'step'"):
        nn_mlir.compile(Function(warms_up, step=0), example_inputs=torch.ones(3), exporter=exporter)


def test_input_as_state(exporter):
    examples = torch.ones(3), torch.zeros(3)
    with pytest.raises(nn_mlir.Error, match="updates its input 'y' in place from 'x'"):
        nn_mlir.compile(
            Pair(lambda _, x, y: y.add_(x) * 2), example_inputs=examples, exporter=exporter
        )
    assert not examples[1].any()

    returned = Pair(lambda _, x, y: (y.add_(x) * 2, y))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "forward changes")
        model = nn_mlir.compile(returned, example_inputs=examples, exporter=exporter)
    check(model, returned, torch.randn(3), torch.randn(3))


def test_input_as_scratch(exporter):
    module, x = Function(lambda _, x: x.div_(4).relu_() + 1), torch.tensor([-1.0, 8.0])
    with pytest.warns(UserWarning, match="changes its input 'x' in place"):
        model = nn_mlir.compile(module, example_inputs=x, exporter=exporter)
    assert model(x).tolist() == [1, 3] and x.tolist() == [-1, 8]
