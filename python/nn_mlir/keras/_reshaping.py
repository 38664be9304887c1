"""Layers that only rearrange their input."""

from __future__ import annotations

import math
from typing import Any

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler
from ._spatial import spatial_names, with_names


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


def _up_sampling(layer: Any, x: Variable) -> Variable:
    interpolation = getattr(layer, "interpolation", "nearest")
    if interpolation not in ("nearest", "bilinear"):
        raise Error(f"the interpolation '{interpolation}' is not supported")
    y = with_names(layer, x)
    for axis, size in _per_axis(x, layer.size).items():
        outputs = nn.arange(x.graph, y.extent(axis) * size, axis, "int32")
        if interpolation == "nearest":
            y = nn.gather(y, outputs / size, axis)
            continue
        # With the edges repeated, each output lies between two cells.
        edged = nn.pad(y, {axis: (1, 1)}, "edge")
        sources = (outputs.astype("float32") + 0.5) / size + 0.5
        low, share = nn.floor(sources).astype("int32"), sources - nn.floor(sources)
        y = nn.gather(edged, low, axis) * (1 - share) + nn.gather(edged, low + 1, axis) * share
    return y


def _repeat(layer: Any, x: Variable) -> Variable:
    return nn.broadcast(x[:, None], [x.extent(0), layer.n, x.extent(1)])


_BY_PATTERN = {
    "Cropping{}D": _cropping,
    "UpSampling{}D": _up_sampling,
    "ZeroPadding{}D": _zero_padding,
}
HANDLERS: dict[str, Handler] = {
    **{name.format(n): handler for name, handler in _BY_PATTERN.items() for n in (1, 2, 3)},
    "Flatten": _flatten,
    "Permute": lambda layer, x: x.transpose([0, *layer.dims]),
    "RepeatVector": _repeat,
    "Reshape": lambda layer, x: _reshape_rows(x, layer.target_shape),
}
