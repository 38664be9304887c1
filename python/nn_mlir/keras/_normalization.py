"""Normalization layers."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler
from ._weights import weight


def _along(x: Variable, parameter: Any, axes: Any) -> Any:
    """Shapes a weight of the given axes to broadcast against `x`."""
    positions = x.positions(axes)
    if positions != sorted(positions):
        raise Error("its axes must be in ascending order")
    return weight(parameter).reshape([n if a in positions else 1 for a, n in enumerate(x.shape)])


def _scale_and_shift(layer: Any, y: Variable) -> Variable:
    if layer.gamma is not None:
        y = y * _along(y, layer.gamma, layer.axis)
    return y if layer.beta is None else y + _along(y, layer.beta, layer.axis)


def _batch(layer: Any, x: Variable, mask: Variable | None = None) -> Variable:
    # The mask affects only the statistics of training.
    scale = 1 / np.sqrt(weight(layer.moving_variance).astype(np.float64) + layer.epsilon)
    if layer.scale:
        scale = scale * weight(layer.gamma)
    bias = (weight(layer.beta) if layer.center else 0) - weight(layer.moving_mean) * scale
    return nn.axiswise_bias(nn.axiswise_scale(x, scale, layer.axis), bias, layer.axis)


def _layer(layer: Any, x: Variable) -> Variable:
    if getattr(layer, "rms_scaling", False):
        raise Error("rms_scaling is not supported; use RMSNormalization")
    return _scale_and_shift(layer, nn.layer_norm(x, layer.axis, layer.epsilon))


def _group(layer: Any, x: Variable) -> Variable:
    axis, shape = x.position(layer.axis), x.extents
    split = x.reshape(
        [*shape[:axis], layer.groups, shape[axis] // layer.groups, *shape[axis + 1 :]]
    )
    within = [a for a in range(1, split.ndim) if a != axis]
    return _scale_and_shift(layer, nn.layer_norm(split, within, layer.epsilon).reshape(shape))


def _rms(layer: Any, x: Variable) -> Variable:
    y = x * nn.rsqrt(nn.mean(x * x, layer.axis, keep_dims=True) + layer.epsilon)
    return nn.multiply(y, _along(x, layer.scale, layer.axis))


def _unit(layer: Any, x: Variable) -> Variable:
    return x / nn.maximum(nn.sqrt(nn.sum(x * x, layer.axis, keep_dims=True)), 1e-12)


def _fixed(layer: Any, x: Variable) -> Variable:
    mean = weight(layer.mean)
    deviation = np.maximum(np.sqrt(weight(layer.variance)), keras.config.epsilon())
    x = x.astype("float32")
    return nn.add(x * deviation, mean) if layer.invert else nn.divide(x - mean, deviation)


HANDLERS: dict[str, Handler] = {
    "BatchNormalization": _batch,
    "GroupNormalization": _group,
    "LayerNormalization": _layer,
    "Normalization": _fixed,
    "RMSNormalization": _rms,
    "UnitNormalization": _unit,
}
