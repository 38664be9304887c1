"""Dense layers, embeddings and activations."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler, get_mask, set_mask
from ._weights import activate, finish, weight


def _dense(layer: Any, x: Variable) -> Variable:
    return finish(layer, x.astype("float32") @ weight(layer.kernel))


def einsum_dense(layer: Any, x: Variable) -> Variable:
    operands, output = layer.equation.split("->")
    data, kernel = operands.split(",")
    hidden = "0123456789"[: x.ndim - len(data.replace("...", ""))]
    data, output = data.replace("...", hidden), output.replace("...", hidden)
    shared = [label for label in data if label in kernel]
    free = [label for label in data + kernel if label not in shared]
    if sorted(free) != sorted(output):
        raise Error(f"the equation '{layer.equation}' is not one plain contraction")
    axes = ([term.index(label) for label in shared] for term in (data, kernel))
    y = nn.tensordot(x, weight(layer.kernel), *axes).transpose([free.index(n) for n in output])
    if layer.bias is not None:
        y = y + weight(layer.bias)
    return activate(layer.activation, y)


def _embedding(layer: Any, ids: Variable) -> Variable:
    ids = ids if ids.dtype in ("int32", "int64") else ids.astype("int32")
    y = nn.embedding(ids, weight(layer.embeddings))
    return set_mask(y, nn.not_equal(ids, 0) if layer.mask_zero else None)


def _masking(layer: Any, x: Variable) -> Variable:
    mask = nn.max(nn.not_equal(x, layer.mask_value), -1)
    return set_mask(nn.select(mask[..., None], x, 0), mask)


def _relu(layer: Any, x: Variable) -> Variable:
    threshold, slope, cap = layer.threshold, layer.negative_slope, layer.max_value
    if threshold == 0 and slope == 0:
        return nn.clipped_relu(x, cap) if cap else nn.relu(x) if cap is None else x * 0
    y = nn.threshold_relu(x, threshold)
    y = y if cap is None else nn.minimum(y, cap)
    return y - slope * nn.relu(threshold - x) if slope else y


def masked_softmax(x: Variable, mask: Variable | None, axis: int = -1) -> Variable:
    if mask is None:
        return nn.softmax(x, axis)
    return nn.select(mask, nn.softmax(nn.select(mask, x, -1e9), axis), 0)


def _softmax(layer: Any, x: Variable, mask: Variable | None = None) -> Variable:
    axes = layer.axis if isinstance(layer.axis, list | tuple) else [layer.axis]
    if len(axes) != 1:
        raise Error("a softmax over several axes is not supported")
    mask = get_mask(x) if mask is None else mask
    return masked_softmax(x, mask if mask is None or mask.dtype == "bool" else mask > 0.5, axes[0])


def _rescaling(layer: Any, x: Variable) -> Variable:
    scale = np.asarray(layer.scale, np.float32)
    if scale.ndim and keras.config.image_data_format() == "channels_first":
        scale = scale.reshape(scale.shape + (1,) * (3 - scale.ndim))
    return nn.add(x.astype("float32") * scale, layer.offset)


_INACTIVE_IN_INFERENCE = """ActivityRegularization AlphaDropout Dropout GaussianDropout
GaussianNoise Identity SpatialDropout1D SpatialDropout2D SpatialDropout3D""".split()

HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_INACTIVE_IN_INFERENCE, lambda layer, x: x),
    "Activation": lambda layer, x: activate(layer.activation, x),
    "Dense": _dense,
    "EinsumDense": einsum_dense,
    "ELU": lambda layer, x: nn.elu(x, layer.alpha),
    "Embedding": _embedding,
    "LeakyReLU": lambda layer, x: nn.leaky_relu(x, layer.negative_slope),
    "Masking": _masking,
    "PReLU": lambda layer, x: nn.select(x < 0, x * weight(layer.alpha), x),
    "ReLU": _relu,
    "Rescaling": _rescaling,
    "Softmax": _softmax,
}
