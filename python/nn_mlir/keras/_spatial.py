"""Convolution and pooling, over one to three axes and in both data formats."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import graph as nn
from ..graph import Variable
from ._activations import finish
from ._converter import Handler
from ._masks import set_mask
from ._types import canonical, to_float
from ._weights import weight


def spatial_names(x: Variable) -> str:
    return "DHW"[5 - x.ndim :]


def with_names(layer: Any, x: Variable) -> Variable:
    is_first = getattr(layer, "data_format", None) == "channels_first"
    return x.reinterpret(f"NC{spatial_names(x)}" if is_first else f"N{spatial_names(x)}C")


def _convolve(layer: Any, x: Variable, kernel: Any, groups: int) -> Variable:
    reach = [(k - 1) * d for k, d in zip(layer.kernel_size, layer.dilation_rate, strict=True)]
    paddings: dict[str, Any] = {"valid": 0, "same": "same", "causal": [(n, 0) for n in reach]}
    weights = x.graph.constant(kernel, f"{spatial_names(x)}CN")
    return nn.convolution(
        with_names(layer, to_float(x)),
        weights,
        layer.strides,
        paddings[layer.padding],
        layer.dilation_rate,
        groups,
    )


def _convolve_depthwise(layer: Any, x: Variable, kernel: Any) -> Variable:
    return _convolve(layer, x, kernel.reshape(*kernel.shape[:-2], 1, -1), kernel.shape[-2])


def _finish(layer: Any, y: Variable) -> Variable:
    return finish(layer, y, y.position("C"))


def _convolution(layer: Any, x: Variable) -> Variable:
    return _finish(layer, _convolve(layer, x, weight(layer.kernel), layer.groups))


def _depthwise(layer: Any, x: Variable) -> Variable:
    return _finish(layer, _convolve_depthwise(layer, x, weight(layer.kernel)))


def _separable(layer: Any, x: Variable) -> Variable:
    y = _convolve_depthwise(layer, x, weight(layer.depthwise_kernel))
    pointwise = x.graph.constant(weight(layer.pointwise_kernel), f"{spatial_names(x)}CN")
    return _finish(layer, nn.convolution(y, pointwise))


def _transposed(layer: Any, x: Variable) -> Variable:
    weights = x.graph.constant(weight(layer.kernel), f"{spatial_names(x)}NC")
    crops = []
    extras = layer.output_padding or [None] * len(layer.strides)
    for k, s, d, extra in zip(
        layer.kernel_size, layer.strides, layer.dilation_rate, extras, strict=True
    ):
        # How much Keras pads the dilated input, of which `reach` gives the full result.
        reach = (k - 1) * d
        if layer.padding == "valid":
            before, total = reach, 2 * reach + (max(s - reach - 1, 0) if extra is None else extra)
        else:
            total = s + reach - 1 if extra is None else reach - reach % 2 + extra
            before = min((total + 1) // 2, reach)
        crops.append((reach - before, reach - (total - before)))
    padding = [(begin, max(end, 0)) for begin, end in crops]
    x = with_names(layer, to_float(x))
    y = nn.deconvolution(x, weights, layer.strides, padding, layer.dilation_rate)
    if any(end < 0 for _, end in crops):
        ends = zip(spatial_names(x), crops, strict=True)
        y = nn.pad(y, {axis: (0, max(-end, 0)) for axis, (_, end) in ends})
    return _finish(layer, y)


def _pooling(pool: Callable[..., Variable]) -> Handler:
    def apply(layer: Any, x: Variable) -> Variable:
        padding = "same" if layer.padding == "same" else 0
        return pool(with_names(layer, canonical(x)), layer.pool_size, layer.strides, padding)

    return apply


def _global_max(layer: Any, x: Variable) -> Variable:
    return nn.max(with_names(layer, canonical(x)), spatial_names(x), layer.keepdims)


def _global_average(layer: Any, x: Variable, mask: Variable | None = None) -> Variable:
    named, axes = with_names(layer, to_float(x)), spatial_names(x)
    if mask is None:
        return set_mask(nn.mean(named, axes, layer.keepdims), None)
    steps = mask.astype("bool").reinterpret("NW").change_order(named.order)
    total = nn.sum(nn.select(steps, named, 0), axes, layer.keepdims)
    return set_mask(total / nn.sum(steps.astype("float32"), axes, layer.keepdims), None)


_BY_PATTERN: dict[str, Handler] = {
    "AveragePooling{}D": _pooling(nn.average_pool),
    "Conv{}D": _convolution,
    "Conv{}DTranspose": _transposed,
    "DepthwiseConv{}D": _depthwise,
    "GlobalAveragePooling{}D": _global_average,
    "GlobalMaxPooling{}D": _global_max,
    "MaxPooling{}D": _pooling(nn.max_pool),
    "SeparableConv{}D": _separable,
}
HANDLERS = {name.format(n): handler for name, handler in _BY_PATTERN.items() for n in (1, 2, 3)}
