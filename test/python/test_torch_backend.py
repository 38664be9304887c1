"""torch.compile, against eager PyTorch."""

import nn_mlir
import pytest

pytestmark = pytest.mark.full


@pytest.fixture
def torch():
    import torch

    torch._dynamo.reset()
    torch.manual_seed(0)
    return torch


@pytest.fixture
def compiles(monkeypatch):
    from nn_mlir import torch_backend

    models = []

    def compile(*args, **options):
        models.append(nn_mlir.compile(*args, **options))
        return models[-1]

    monkeypatch.setattr(torch_backend, "compile", compile)
    return models


def compiled(torch, module, **options):
    from nn_mlir.torch_backend import backend

    return torch.compile(module, backend=backend, **options)


def network(torch):
    nn = torch.nn
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(True), nn.Flatten(), nn.Linear(72, 4)]
    return nn.Sequential(*layers).eval()


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode", "enable_grad"])
def test_weights_are_compiled_in_and_batches_share_a_model(torch, compiles, mode):
    module = network(torch)
    fast = compiled(torch, module)
    with getattr(torch, mode)():
        for batch in (2, 2, 3, 7, 4):
            x = torch.randn(batch, 3, 5, 5)
            torch.testing.assert_close(fast(x), module(x))
    assert [len(model.inputs) for model in compiles] == [1, 1]


def test_changed_weights_and_a_twin(torch):
    module, twin, x = network(torch), network(torch), torch.randn(2, 3, 5, 5)
    fast = compiled(torch, module)
    with torch.no_grad():
        torch.testing.assert_close(compiled(torch, twin)(x), twin(x))
        for change in (
            lambda: None,
            lambda: module[4].weight[1, 3].add_(5),
            lambda: module[0].weight.data.mul_(2),
            lambda: module[1].running_mean.add_(1),
        ):
            change()
            torch.testing.assert_close(fast(x), module(x))


def test_graph_breaks_and_numbers(torch):
    def function(x, count):
        y = x.softmax(-1) * count
        if y[0, 0] > 0.5:
            y = y.repeat(count, 1)
        return y.sum(0), y.shape[0] + count

    fast = compiled(torch, function)
    for rows, count in ((2, 2), (3, 3), (4, 5)):
        x = torch.tensor([[3.0, 1, 2]] * rows)
        torch.testing.assert_close(fast(x, count), function(x, count))


def test_options_reach_the_compiler(torch):
    module, x = torch.nn.Linear(64, 64, bias=False), torch.eye(64)
    result = compiled(torch, module, options={"weights": "f16"})(x)
    assert torch.equal(result, module.weight.half().float().T)


def test_training_and_writes_are_refused(torch):
    x = torch.randn(2, 3, 5, 5)
    with pytest.raises(nn_mlir.Error, match="no gradients"):
        compiled(torch, network(torch))(x).sum().backward()
    for function in (network(torch).train(), lambda x: x.add_(1) * 2):
        with pytest.raises(Exception, match="cannot change .* in place"):
            compiled(torch, function)(x)
