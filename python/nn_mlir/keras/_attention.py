"""Attention layers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler, drop_mask, get_mask, set_mask
from ._core import einsum_dense, masked_softmax
from ._weights import weight


def _causal_mask(query: Variable, key: Variable) -> Variable:
    rows, columns = (nn.arange(x.graph, x.extent(1)) for x in (query, key))
    return (rows[:, None] >= columns)[None]


def _spread(mask: Variable | None, axis: int) -> Variable | None:
    """A mask of queries (axis 1) or of keys (axis 2), as [batch, queries, keys]."""
    return None if mask is None else mask[:, :, None] if axis == 1 else mask[:, None]


def _combine(*masks: Variable | None) -> Variable | None:
    given = [mask.astype("bool") for mask in masks if mask is not None]
    return reduce(nn.logical_and, given) if given else None


def _multi_head(
    layer: Any,
    query: Variable,
    value: Variable,
    key: Variable | None = None,
    *,
    attention_mask: Variable | None = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> Any:
    if query.ndim != 3 or layer._attention_axes != (1,):
        raise Error("only attention over the time axis of 3-D inputs is supported")
    if getattr(layer, "_sliding_window", None) or getattr(layer, "_use_gate", False):
        raise Error("sliding_window and use_gate are not supported")
    key = value if key is None else key
    mask = _combine(
        _spread(get_mask(query), 1),
        _spread(get_mask(value), 2),
        _spread(get_mask(key), 2),
        _causal_mask(query, key) if use_causal_mask else None,
        attention_mask if attention_mask is None or attention_mask.ndim < 4 else None,
    )
    mask = None if mask is None else mask[..., None, :, :]
    if attention_mask is not None and attention_mask.ndim == 4:
        mask = _combine(mask, attention_mask)

    q = einsum_dense(layer.query_dense, query).transpose([0, 2, 1, 3]) * layer.key_dim**-0.5
    k = einsum_dense(layer.key_dense, key).transpose([0, 2, 3, 1])
    v = einsum_dense(layer.value_dense, value).transpose([0, 2, 1, 3])
    scores = masked_softmax(q @ k, mask)
    y = einsum_dense(layer.output_dense, (scores @ v).transpose([0, 2, 1, 3]))
    y = set_mask(y, get_mask(query))
    # Keras's layer does this to its inputs, and a trained model has learnt to expect it.
    for x in (query, value, key):
        drop_mask(x)
    return (y, set_mask(scores, None)) if return_attention_scores else y


def _score(layer: Any, query: Variable, key: Variable) -> Variable:
    scale = 1 if layer.scale is None else weight(layer.scale)
    if type(layer).__name__ == "AdditiveAttention":
        return nn.sum(nn.tanh(query[:, :, None] + key[:, None]) * scale, -1)
    if layer.score_mode == "dot":
        return query @ key.transpose([0, 2, 1]) * scale
    total = nn.sum(nn.tanh((query[:, :, None] + key[:, None]) * scale), -1)
    return total * weight(layer.concat_score_weight)


def _attention(
    layer: Any,
    inputs: Sequence[Variable],
    *,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> Any:
    query, value, key = inputs[0], inputs[1], inputs[-1]
    if query.ndim != 3:
        raise Error("only 3-D inputs are supported")
    causal = _causal_mask(query, key) if use_causal_mask else None
    scores = masked_softmax(
        _score(layer, query, key), _combine(_spread(get_mask(value), 2), causal)
    )
    y, mask = scores @ value, get_mask(query)
    y = set_mask(y if mask is None else nn.select(mask[..., None], y, 0), mask)
    return (y, set_mask(scores, None)) if return_attention_scores else y


HANDLERS: dict[str, Handler] = {
    "AdditiveAttention": _attention,
    "Attention": _attention,
    "MultiHeadAttention": _multi_head,
}
