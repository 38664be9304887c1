"""Attention layers."""

from __future__ import annotations

import string
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._activations import masked_softmax
from ._converter import Handler
from ._core import einsum_dense
from ._elementwise import add
from ._extents import forbid_extent
from ._masks import get_mask, replace_mask, set_mask
from ._movement import diagonal_offsets, insert_axes, repeat, swap_axes
from ._products import einsum, matmul
from ._types import to_float, where
from ._weights import weight

#: Low enough to absorb any real score, and high enough to subtract one from.
_LOWEST_SCORE = float(np.finfo(np.float32).min) / 2


def _combine(*masks: Variable | None) -> Variable | None:
    given = [mask.astype("bool") for mask in masks if mask is not None]
    return reduce(nn.logical_and, given) if given else None


def _spread(mask: Variable | None, new_axis: int) -> Variable | None:
    return None if mask is None else insert_axes(mask, new_axis)


def _own_mask(
    query: Variable,
    value: Variable,
    masks: Sequence[Variable | None],
    is_causal: bool,
    window: int | None,
) -> Variable | None:
    """[batch, queries, keys], from the masks of the query, the value and the key."""
    parts = [_spread(mask, -2 if index else -1) for index, mask in enumerate(masks)]
    if is_causal or window:
        offsets = diagonal_offsets(query, 1, value, 1)[None]
        parts += [offsets <= 0] if is_causal else []
        parts += [offsets < window, offsets > -window] if window else []
    return _combine(*parts)


def _score_mask(
    own: Variable | None, given: Variable | None, scores: Variable, axis_count: int
) -> Variable | None:
    if own is not None and given is not None and (own.ndim, given.ndim) == (3, 4):
        heads = scores.shape[1]
        assert heads is not None
        if heads > 1 and own.shape[0] != 1:
            message = (
                "with a 4-D attention_mask and a batch as large as the number of heads, "
                "Keras applies the inputs' masks to the heads; combine the masks yourself"
            )
            forbid_extent(scores, 0, heads, message)
        own = own[:, None]
    mask = _combine(own, given)
    while mask is not None and mask.ndim < scores.ndim:
        mask = insert_axes(mask, max(-2 * axis_count - 1, -mask.ndim - 1))
    return mask


def _attend(
    layer: Any,
    query: Variable,
    value: Variable,
    key: Variable,
    own_mask: Variable | None,
    attention_mask: Variable | None,
    return_scores: bool,
) -> Any:
    """What MultiHeadAttention and GroupQueryAttention share."""
    q = einsum_dense(layer._query_dense, query)
    k, v = (
        repeat(einsum_dense(dense, x), getattr(layer, "num_repeats", 1), 2)
        for dense, x in ((layer._key_dense, key), (layer._value_dense, value))
    )
    # Keras then calls its backend's attention, which differs in a row that is wholly masked.
    is_fused = q.ndim == 4 and not layer.dropout and not return_scores
    axes = (1,) if is_fused else tuple(getattr(layer, "_attention_axes", (1,)))
    if not axes:
        raise Error(f"the query {query} has no axis to attend over")

    of_query = string.ascii_lowercase[: q.ndim]
    of_key = "".join(n.upper() if axis in axes else n for axis, n in enumerate(of_query))
    attended = "".join(of_query[axis] for axis in axes)
    of_scores = "".join(n for n in of_query[:-1] if n not in attended) + attended + attended.upper()
    scores = einsum(f"{of_query},{of_key}->{of_scores}", q * (q.shape[-1] or 1) ** -0.5, k)
    mask = _score_mask(own_mask, attention_mask, scores, len(axes))
    if is_fused and mask is not None:
        scores = nn.softmax(nn.select(mask, scores, _LOWEST_SCORE), -1)
    else:
        scores = masked_softmax(scores, mask, range(-len(axes), 0))

    y = einsum(f"{of_scores},{of_key}->{of_query}", scores, v)
    if gate := getattr(layer, "_gate_dense", None):
        y = y * einsum_dense(gate, query)
    y = einsum_dense(layer._output_dense, y)
    return (y, set_mask(scores, None)) if return_scores else y


def _multi_head(
    layer: Any,
    query: Variable,
    value: Variable,
    key: Variable | None = None,
    query_mask: Variable | None = None,
    value_mask: Variable | None = None,
    key_mask: Variable | None = None,
    attention_mask: Variable | None = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> Any:
    key = value if key is None else key
    window = getattr(layer, "sliding_window", None)
    if type(layer).__name__ == "MultiHeadAttention":
        # Keras's layer does both, and a trained model has learnt to expect it.
        query_mask, window = get_mask(query), getattr(layer, "_sliding_window", None)
        for x in (query, value, key):
            replace_mask(x, None)
    mask = _own_mask(query, value, [query_mask, value_mask, key_mask], use_causal_mask, window)
    return _attend(layer, query, value, key, mask, attention_mask, return_attention_scores)


def _score(layer: Any, query: Variable, key: Variable) -> Variable:
    scale = 1 if layer.scale is None else weight(layer.scale)
    is_additive = type(layer).__name__ == "AdditiveAttention"
    if not is_additive and layer.score_mode == "dot":
        return to_float(matmul(query, swap_axes(key, -2, -1))) * scale
    pairs = to_float(add(insert_axes(query, -2), insert_axes(key, -3)))
    if is_additive:
        return nn.sum(nn.tanh(pairs) * scale, -1)
    return nn.sum(nn.tanh(pairs * scale), -1) * weight(layer.concat_score_weight)


def _attention(
    layer: Any,
    inputs: Sequence[Variable],
    mask: Sequence[Variable | None] | None = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> Any:
    """As in Keras, the key's mask plays no part."""
    query, value, key = inputs[0], inputs[1], inputs[-1]
    query_mask, value_mask, *_ = mask or (None, None)
    if value_mask is not None and (value_mask.ndim == 2 or use_causal_mask):
        value_mask = insert_axes(value_mask, -2)
    scores = _score(layer, query, key)
    causal = (diagonal_offsets(scores, -2, scores, -1) <= 0)[None] if use_causal_mask else None
    scores = masked_softmax(scores, _combine(value_mask, causal))
    y = matmul(scores, value)
    y = y if query_mask is None else where(query_mask[..., None], y, 0)
    return (y, set_mask(scores, None)) if return_attention_scores else y


HANDLERS: dict[str, Handler] = {
    "AdditiveAttention": _attention,
    "Attention": _attention,
    "GroupedQueryAttention": _multi_head,
    "MultiHeadAttention": _multi_head,
}
