"""Seeded random PyTorch models against eager PyTorch. NN_TORCH_SEEDS=0:500 runs others."""

import os

import nn_mlir
import pytest
from nn_testing.onnx_graphs import assert_outputs_match

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]
SEEDS = range(*map(int, os.environ.get("NN_TORCH_SEEDS", "0:20").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_model(seed):
    from nn_testing.random_torch import generate
    from torch.utils._pytree import tree_leaves

    case = generate(seed)
    print(case.description)
    model = nn_mlir.compile(case.module, **case.options)
    for argument, inputs in case.calls:
        # The tracer drops the inputs that a model does not read.
        actual = model.run({info.name: inputs[info.name] for info in model.inputs})
        expected = [y.detach().numpy() for y in tree_leaves(case.module(argument))]
        assert_outputs_match(actual, expected)
