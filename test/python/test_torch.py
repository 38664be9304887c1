"""PyTorch modules against PyTorch."""

import nn_mlir
import pytest
from nn_testing.onnx_graphs import assert_outputs_match

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    with torch.no_grad():
        yield torch


def check(model, module, *inputs):
    from torch.utils._pytree import tree_leaves

    actual = model.run(dict(zip((i.name for i in model.inputs), tree_leaves(inputs), strict=True)))
    assert_outputs_match(actual, [y.numpy() for y in tree_leaves(module.eval()(*inputs))])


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
