"""Attention's masks, against a NumPy statement of which keys each query sees."""

import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match

QUERIES, KEYS = 3, 5
_SOME = np.array([[1, 0, 1, 1, 0], [0] * 5, [0, 0, 0, 0, 1]], bool)


def attend(q, k, v, visible):
    scores = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])) * visible
    shares = scores / np.maximum(scores.sum(-1, keepdims=True), 1e-300)
    return [np.float32(shares @ v), np.float32(shares)]


@pytest.mark.parametrize(
    ("mask", "lengths", "attributes"),
    [
        (_SOME, None, {}),
        (np.where(_SOME, 0, -np.inf).astype(np.float32), None, {}),
        (_SOME, None, {"is_causal": 1}),
        (None, [5, 2], {"is_causal": 1}),
        (None, [0, 4], {}),
        (None, None, {"left_window_size": 1, "right_window_size": 2}),
        (_SOME, [4, 1], {"left_window_size": 1, "is_causal": 1}),
    ],
)
def test_masks(target, mask, lengths, attributes):
    g = GraphBuilder(25)
    q, k, v = g.random(2, 4, QUERIES, 6), g.random(2, 2, KEYS, 6), g.random(2, 2, KEYS, 7)
    given = (q, k, v, mask, None, None, lengths)
    inputs = [None if x is None else g.input(x) for x in given]
    y, _, _, shares = g.Attention(*inputs, outputs=4, qk_matmul_output_mode=3, **attributes)
    g.output(y, shares)

    keys, position = np.arange(KEYS), np.arange(QUERIES)[:, None]
    visible = True if mask is None else _SOME
    if lengths:
        in_use = np.reshape(lengths, (2, 1, 1, 1))
        visible, position = visible & (keys < in_use), position + in_use - QUERIES
    right = 0 if "is_causal" in attributes else attributes.get("right_window_size", 99)
    left = attributes.get("left_window_size", 99)
    visible = visible & (keys >= position - left) & (keys <= position + right)
    expected = attend(np.float64(q), k.repeat(2, 1), v.repeat(2, 1), visible)
    assert_outputs_match(target.compile(g.model()).run(g.feeds), expected)
