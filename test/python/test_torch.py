"""PyTorch modules against PyTorch."""

import nn_mlir
import pytest

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def torch():
    global check
    import torch
    from nn_testing.torch_modules import check

    torch.manual_seed(0)
    with torch.no_grad():
        yield torch


def test_resnet(torch):
    import torchvision

    module = torchvision.models.resnet18()
    examples = torch.randn(2, 3, 64, 64)
    model = nn_mlir.compile(module, example_inputs=examples, dynamic_axes={"x": {0: "batch"}})
    assert module.training and model.inputs[0].shape == ("batch", 3, 64, 64)
    check(model, module, torch.randn(3, 3, 64, 64))


@pytest.mark.parametrize("exporter", [None, "torchscript"])
def test_lstm_with_states(torch, exporter):
    def sample(batch, steps):
        return torch.randn(batch, steps, 8), (torch.randn(4, batch, 19), torch.randn(4, batch, 19))

    module = torch.nn.LSTM(8, 19, 2, batch_first=True, bidirectional=True)
    axes = {"input": {0: "batch", 1: "time"}, "hx_0": {1: "batch"}, "hx_1": {1: "batch"}}
    model = nn_mlir.compile(
        module, example_inputs=sample(3, 5), dynamic_axes=axes, exporter=exporter
    )
    check(model, module, *sample(2, 11))


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])
def test_recurrent_layers_stay_ops(torch, kind):
    # Only a recurrent op has a state to expose.
    module, x = getattr(torch.nn, kind)(8, 19), torch.randn(5, 2, 8)
    model = nn_mlir.compile(module, example_inputs=x, streaming=True)
    assert any(info.state is not None for info in model.inputs)
    check(nn_mlir.compile(module, example_inputs=x, dynamic_axes={"input": [0]}), module, x[:3])


def test_keywords_and_plain_arguments(torch):
    class Scale(torch.nn.Module):
        def forward(self, x, unused=None, factor=1):
            return x * factor

    model = nn_mlir.compile(Scale(), example_inputs={"factor": 3, "x": torch.ones(2)})
    assert model(x=torch.tensor([1.0, 2.0])).tolist() == [3, 6]


def test_errors(torch):
    module, x = torch.nn.Linear(2, 3), torch.ones(4, 2)
    with pytest.raises(nn_mlir.Error, match="needs example_inputs"):
        nn_mlir.compile(module)
    with pytest.raises(nn_mlir.Error, match=r"names 'x', but the inputs are \['input'\]"):
        nn_mlir.compile(module, example_inputs=x, dynamic_axes={"x": [0]})
    with pytest.raises(nn_mlir.Error, match="PyTorch"):
        nn_mlir.compile(module, example_inputs=x, dynamic_axes={"input": [1]})
    for options, cause in [
        ({"exporter": "jit"}, "exporter must be"),
        ({"dynamic_axes": [0]}, "dynamic_axes must"),
        ({"dynamic_axes": {"input": [2]}}, "of rank 2, lacks"),
        ({"dynamic_axes": {"input": 0}}, "not iterable"),
    ]:
        with pytest.raises(nn_mlir.Error, match=cause):
            nn_mlir.compile(module, example_inputs=x, **options)
    with pytest.raises(nn_mlir.Error, match="do not fit Linear.forward"):
        nn_mlir.compile(module, example_inputs=(x, x))
    with pytest.raises(nn_mlir.Error, match="lazy parameters"):
        nn_mlir.compile(torch.nn.LazyLinear(3), example_inputs=x)


def test_examples_need_only_their_shapes(torch):
    module = torch.nn.Embedding(5, 3)
    model = nn_mlir.compile(module, example_inputs=torch.full([2], 99), dynamic_axes={"input": [0]})
    check(model, module, torch.tensor([4]))


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_integer_arithmetic(torch, exporter):
    from nn_testing.torch_modules import Function

    def forward(_, x):
        quotients = x // 3, x // -3, x.int() // 2, x.float() // 2.5, x.to(torch.uint8) // 7
        blocks = x[: -(-x.shape[0] // 4)]
        return *quotients, blocks, x.clamp(0.5, 2.5), x.int().cumsum(0), (x > 0).cumsum(0)

    module, options = Function(forward), {"dynamic_axes": {"x": [0]}, "exporter": exporter}
    model = nn_mlir.compile(module, example_inputs=torch.arange(12), **options)
    check(model, module, torch.arange(-7, 10))
