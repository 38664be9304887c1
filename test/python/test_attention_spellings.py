"""Each front end's attention is fused, which shows in a workspace too small for the scores."""

import nn_mlir
import numpy as np
import pytest
from nn_testing import real_models, torch_mlir_models
from nn_testing.onnx_graphs import assert_outputs_match
from nn_testing.random_keras import import_keras

pytestmark = pytest.mark.full

TOKENS = 3072
X = np.random.default_rng(0).standard_normal((2, TOKENS, 16), np.float32)


def check_fused(model, expected):
    inputs = {model.inputs[0].name: X}
    assert_outputs_match(model.run(inputs), [expected])
    assert model.query(inputs)[1] < TOKENS**2


def torch_layer(kind):
    import torch

    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = torch.nn.MultiheadAttention(16, 4, batch_first=True)

        def forward(self, x):
            if kind == "module":
                return self.attention(x, x.cos(), x.sin(), need_weights=False)[0]
            q = x.reshape(x.shape[0], -1, 4, 4).transpose(1, 2)
            k, v = q[:, :2].cos(), q[:, 2:].sin()
            if kind == "function":
                attend = torch.nn.functional.scaled_dot_product_attention
                return attend(q, k, v, is_causal=True, enable_gqa=True)
            k, v = k.repeat_interleave(2, 1), v.repeat_interleave(2, 1)
            seen = torch.ones(x.shape[1], x.shape[1]).tril()
            scores = torch.einsum("bhqd,bhkd->bhqk", q, k) / 2
            return scores.masked_fill(seen == 0, -1e9).softmax(-1) @ v

    torch.manual_seed(0)
    return Layer().eval()


@pytest.mark.parametrize("way", ["tracer", "dynamo", "torch-mlir"])
@pytest.mark.parametrize("kind", ["module", "function", "by hand"])
def test_pytorch(tmp_path, kind, way):
    import torch

    if (kind, way) == ("function", "tracer"):
        pytest.skip("the tracer cannot export grouped heads")
    layer, source = torch_layer(kind), tmp_path / "m.onnx"
    if way == "torch-mlir":
        source = torch_mlir_models.export(layer, "linalg", torch.tensor(X))
    else:
        axes = {"x": {0: "batch", 1: "tokens"}}
        real_models.export(layer, source, {"x": X}, dynamo=way == "dynamo", axes=axes)
    source = nn_mlir.Source("mlir", source) if isinstance(source, str) else source
    check_fused(nn_mlir.compile(source), layer(torch.tensor(X)).detach().numpy())


@pytest.mark.parametrize("dropout", [0.0, 0.1])
@pytest.mark.parametrize("shared", [4, 2])
def test_keras(shared, dropout):
    keras = import_keras(seed=0)
    x = keras.Input([None, 16])
    if shared == 4:
        layer = keras.layers.MultiHeadAttention(4, 4, dropout=dropout)
    else:
        layer = keras.layers.GroupQueryAttention(4, 4, shared, dropout=dropout)
    model = keras.Model(x, layer(x, x, use_causal_mask=True))
    check_fused(nn_mlir.compile(model), model.predict(X, verbose=0))
