"""Small PyTorch modules, and their comparison with a compiled model."""

import copy

import numpy as np
import torch
from nn_mlir._arrays import as_array
from torch.utils._pytree import tree_leaves

from .onnx_graphs import assert_outputs_match


class Function(torch.nn.Module):
    """Computes `function(self, x)`, and has `members` as its attributes."""

    def __init__(self, function, buffers=None, **members):
        super().__init__()
        self.function = function
        for name, value in (buffers or {}).items():
            self.register_buffer(name, value)
        for name, value in members.items():
            setattr(self, name, value)

    def forward(self, x):
        return self.function(self, x)


class Pair(Function):
    def forward(self, x, y):
        return self.function(self, x, y)


def check(model, module, *inputs):
    """Compares `model` with `module` in evaluation mode."""
    actual = model.run(dict(zip((i.name for i in model.inputs), tree_leaves(inputs), strict=True)))
    with torch.no_grad():
        expected = tree_leaves(module.eval()(*copy.deepcopy(inputs)))
    assert_outputs_match(actual, [np.asarray(as_array(y)) for y in expected])
