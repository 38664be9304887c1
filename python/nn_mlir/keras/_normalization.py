"""Normalization layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler
from ._reductions import normalize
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
    y = nn.axiswise_scale(x.astype("float32"), scale, layer.axis)
    return nn.axiswise_bias(y, bias, layer.axis)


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


def _rounding(standardize: Callable[[Any, Variable], Variable], dtype: str | None) -> Handler:
    """Keras rounds the result to the input's type, even an integer one, and then gives `dtype`."""

    def apply(layer: Any, x: Variable) -> Variable:
        if x.is_unsigned or x.dtype == "bool":
            raise Error(f"Keras forces the result into the type of {x}; cast it to a float first")
        y = standardize(layer, x.astype("float32")).astype(x.dtype)
        return y.astype(dtype or x.dtype)

    return apply


def _fixed(layer: Any, x: Variable) -> Variable:
    mean = weight(layer.mean)
    deviation = np.maximum(np.sqrt(weight(layer.variance)), keras.config.epsilon())
    x = x.astype("float32")
    return nn.add(x * deviation, mean) if layer.invert else nn.divide(x - mean, deviation)


HANDLERS: dict[str, Handler] = {
    "BatchNormalization": _batch,
    "GroupNormalization": _rounding(_group, "float32"),
    "LayerNormalization": _rounding(_layer, "float32"),
    "Normalization": _fixed,
    "RMSNormalization": _rounding(_rms, None),
    "UnitNormalization": lambda layer, x: normalize(x, layer.axis, 1e-12),
}
