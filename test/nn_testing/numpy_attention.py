"""The attention ops in NumPy, from their definitions."""

import numpy as np


def attention(q, k, v, mask=None, bias=None, lowest=None, highest=None, *, scale, **options):
    """`options` are the op's attributes."""
    wide = [np.float64(x) for x in (q, *(x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v)))]
    scores = wide[0] @ wide[1].swapaxes(2, 3) * scale
    if cap := options.get("soft_cap"):
        scores = cap * np.tanh(scores / cap)
    if bias is not None:
        scores = scores + np.float64(bias)
    diagonal = np.arange(k.shape[2]) - np.arange(q.shape[2])[:, None]
    seen = (diagonal >= (-np.inf if lowest is None else lowest)) & (
        diagonal <= (np.inf if highest is None else highest)
    )
    fill = options.get("fill", -np.inf)
    with np.errstate(all="ignore"):
        # A large fill must absorb the score, as it does in f32.
        hidden = fill if options.get("replace") or fill == -np.inf else np.float32(scores + fill)
        scores = np.where(seen if mask is None else seen & mask, scores, hidden)
        shares = np.exp(scores - scores.max(3, keepdims=True, initial=-np.inf))
        shares /= shares.sum(3, keepdims=True)
    if options.get("zero_nan"):
        shares[np.isnan(shares)] = 0
    if options.get("zero_blind"):
        shares[(scores == -np.inf).all(3)] = 0
    return (shares @ wide[2]).astype(q.dtype)


def rotary(x, cos, sin, interleaved=False):
    half = x.shape[-1] // 2
    first, second = (
        (np.s_[..., ::2], np.s_[..., 1::2])
        if interleaved
        else (np.s_[..., :half], np.s_[..., half:])
    )
    turned = np.empty(x.shape)
    turned[first], turned[second] = -np.float64(x[second]), x[first]
    return (np.float64(x) * np.float64(cos) + turned * np.float64(sin)).astype(x.dtype)


def linear_attention(q, k, v, initial=None, decay=None, rate=None, *, scale):
    batch, tokens, heads, _ = k.shape
    state = np.zeros((batch, heads, k.shape[3], v.shape[3])) + (0 if initial is None else initial)
    y = np.zeros((*q.shape[:3], v.shape[3]))
    for t in range(tokens):
        value = v[:, t]
        if decay is not None:
            state = state * np.exp(np.broadcast_to(decay, k.shape)[:, t, :, :, None])
        if rate is not None:
            recalled = np.einsum("bhkv,bhk->bhv", state, k[:, t])
            value = np.broadcast_to(rate, v.shape)[:, t] * (value - recalled)
        state = state + k[:, t, :, :, None] * value[:, :, None]
        y[:, t] = scale * np.einsum("bhkv,bhk->bhv", state.repeat(q.shape[2] // heads, 1), q[:, t])
    return [y.astype(q.dtype), state.astype(q.dtype)]
