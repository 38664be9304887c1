"""Layers that rearrange or resize their input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler
from ._extents import extent_value
from ._spatial import spatial_names, with_names
from ._types import is_float, narrowing


def _reshape_rows(x: Variable, shape: Any) -> Variable:
    # Resolving the -1 within a row keeps it static under a dynamic batch.
    rest = math.prod(x.extents[1:]) // math.prod(n for n in shape if n != -1)
    return x.reshape([x.extent(0), *(rest if n == -1 else n for n in shape)])


def _flatten(layer: Any, x: Variable) -> Variable:
    if layer.data_format == "channels_first" and x.ndim > 1:
        x = x.transpose([0, *range(2, x.ndim), 1])
    return _reshape_rows(x, [-1])


def _per_axis(x: Variable, values: Any) -> dict[Any, Any]:
    return dict(zip(spatial_names(x), [values] if x.ndim == 3 else values, strict=True))


def _zero_padding(layer: Any, x: Variable) -> Variable:
    return nn.pad(with_names(layer, x), _per_axis(x, layer.padding))


def _cropping(layer: Any, x: Variable) -> Variable:
    amounts = _per_axis(x, layer.cropping)
    return with_names(layer, x)[{a: slice(b, -e or None) for a, (b, e) in amounts.items()}]


def _bilinear(x: Variable, sizes: dict[str, Any]) -> Variable:
    """Resizes named axes, with samples at the centres of the cells."""
    if x.dtype == "bool":
        raise Error("a boolean image cannot be interpolated")
    y = x.astype("float32")
    for axis, size in sizes.items():
        centres = nn.arange(x.graph, size, axis) * 2 + 1
        old, new = extent_value(y, axis), extent_value(centres, 0)
        # In units of 1 / (2 * new) cells, so that the integers are exact.
        sources = nn.maximum(centres * old - new, 0)
        low = sources / (2 * new)
        share = (sources % (2 * new)).astype("float32") / (2 * new).astype("float32")
        below, above = (nn.gather(y, at, axis) for at in (low, nn.minimum(low + 1, old - 1)))
        y = below * (1 - share) + above * share
    return (y if is_float(x) else nn.round(y)).astype(x.dtype)


def _up_sampling(layer: Any, x: Variable) -> Variable:
    interpolation = getattr(layer, "interpolation", "nearest")
    y, factors = with_names(layer, x), _per_axis(x, layer.size)
    if interpolation == "bilinear":
        return _bilinear(y, {axis: y.extent(axis) * factor for axis, factor in factors.items()})
    if interpolation != "nearest":
        raise Error(f"the interpolation '{interpolation}' is not supported")
    for axis, factor in factors.items():
        outputs = nn.arange(x.graph, y.extent(axis) * factor, axis, "int32")
        y = nn.gather(y, outputs / factor, axis)
    return y


def _resize(layer: Any, x: Variable, size: Sequence[int]) -> Variable:
    if layer.interpolation != "bilinear":
        raise Error(f"the interpolation '{layer.interpolation}' is not supported")
    for option in ("antialias", "crop_to_aspect_ratio", "pad_to_aspect_ratio"):
        if getattr(layer, option, False):
            raise Error(f"{option}=True is not supported")
    if x.ndim != 4:
        raise Error(f"it needs a batch of images, not {x}")
    return _bilinear(with_names(layer, x), dict(zip("HW", size, strict=True)))


def _repeat(layer: Any, x: Variable) -> Variable:
    return nn.broadcast(x[:, None], [x.extent(0), layer.n, x.extent(1)])


_BY_PATTERN = {"UpSampling{}D": _up_sampling, "ZeroPadding{}D": _zero_padding}
_HANDLERS: dict[str, Handler] = {
    **{name.format(n): handler for name, handler in _BY_PATTERN.items() for n in (1, 2, 3)},
    "Flatten": _flatten,
    "Permute": lambda layer, x: x.transpose([0, *layer.dims]),
    "RepeatVector": _repeat,
    "Reshape": lambda layer, x: _reshape_rows(x, layer.target_shape),
    "Resizing": lambda layer, x: _resize(layer, x, (layer.height, layer.width)),
    "ops.Resize": lambda operation, x: _resize(operation, x, operation.size),
}
HANDLERS: dict[str, Handler] = {
    **{name: narrowing(handler) for name, handler in _HANDLERS.items()},
    **{f"Cropping{n}D": _cropping for n in (1, 2, 3)},
}
