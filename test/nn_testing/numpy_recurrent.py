"""NumPy models of the recurrent ops, time-major."""

import numpy as np

F32 = np.float32

ACTIVATIONS = {
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "elu(0.5)": lambda x: np.where(x < 0, 0.5 * np.expm1(x), x),
    "leaky_relu(0.25)": lambda x: np.where(x < 0, 0.25 * x, x),
    "threshold_relu(0.125)": lambda x: np.where(x > 0.125, x, 0),
    "hard_sigmoid(0.2, 0.5)": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "affine(0.5, 0.25)": lambda x: 0.5 * x + 0.25,
    "scaled_tanh(0.75, 1.5)": lambda x: 0.75 * np.tanh(1.5 * x),
}
DEFAULT_ACTIVATIONS = {
    "rnn": ["tanh"],
    "gru": ["sigmoid", "tanh"],
    "lstm": ["sigmoid", "tanh", "tanh"],
}
GATES = {"rnn": 1, "gru": 3, "lstm": 4}


def quantize_rows(x):
    """Returns int8 values and a scale per row, computed in f32 as the ops specify."""
    x = x.astype(F32)
    largest = np.abs(x).max(-1, keepdims=True)
    inverse = np.divide(F32(127), largest, where=largest != 0, out=np.zeros_like(largest))
    return np.rint(x * inverse).astype(np.int8), largest / F32(127)


def quantized_product(x, w, scales):
    values, row_scales = quantize_rows(x)
    return (values.astype(np.int64) @ w.astype(np.int64).T) * (row_scales * scales)


def layer(
    kind, x, w, r, *, weight_scales=None, recurrent_scales=None, bias=None, initial_h=None,
    initial_c=None, peephole=None, recurrent_bias=None, lengths=None, mask=None,
    direction="forward", clip=np.inf, activations=None, repeat_masked=False, input_forget=False,
    linear_before_reset=False, product=None,
):  # fmt: skip
    """Returns the sequence, the final h and an LSTM's final c, in f64."""
    (steps, batch, _), (passes, _, hidden) = x.shape, r.shape
    if lengths is not None:
        mask = np.arange(steps) < lengths[:, None]

    def given(array, *shape):
        return np.zeros((passes, *shape)) if array is None else array.astype(np.float64)

    def default_product(data, matrix, d, rows=slice(None)):
        if weight_scales is None:
            return data.astype(np.float64) @ matrix[d, rows].astype(np.float64).T
        scales = weight_scales if matrix is w else recurrent_scales
        return quantized_product(data, matrix[d, rows], scales[d, rows])

    product = product or default_product
    final_h, final_c = given(initial_h, batch, hidden), given(initial_c, batch, hidden)
    sequence = np.zeros((steps, batch, passes, hidden))
    names = np.reshape(activations or DEFAULT_ACTIVATIONS[kind] * passes, (passes, -1))

    def cell(d, t, h, c):
        f, *rest = [ACTIVATIONS[name] for name in names[d]]
        xs = np.split(product(x[t], w, d) + given(bias, r.shape[1])[d], GATES[kind], -1)
        hs = np.split(product(h, r, d), GATES[kind], -1)

        def gate(function, index, extra=0):
            return function(np.clip(xs[index] + hs[index] + extra, -clip, clip))

        if kind == "rnn":
            return gate(f, 0), c
        if kind == "gru":
            update, reset, extra = gate(f, 0), gate(f, 1), given(recurrent_bias, hidden)[d]
            if linear_before_reset:
                hs[2] = reset * (hs[2] + extra)
            else:
                hs[2] = product(reset * h, r, d, slice(2 * hidden, None)) + extra
            return (1 - update) * gate(rest[0], 2) + update * h, c
        pi, pf, po = np.split(given(peephole, 3 * hidden)[d], 3)
        i = gate(f, 0, pi * c)
        c = (1 - i if input_forget else gate(f, 1, pf * c)) * c + i * gate(rest[0], 2)
        return gate(f, 3, po * c) * rest[1](c), c

    for d in range(passes):
        output = np.zeros((batch, hidden))
        for t in range(steps)[:: -1 if direction == "reverse" or d else 1]:
            h, c = cell(d, t, final_h[d], final_c[d])
            live = True if mask is None else mask[:, t, None]
            sequence[t, :, d] = output = np.where(live, h, output if repeat_masked else 0)
            final_h[d], final_c[d] = np.where(live, h, final_h[d]), np.where(live, c, final_c[d])
    results = [sequence.reshape(steps, batch, passes * hidden), final_h, final_c]
    return results if kind == "lstm" else results[:2]


def quantize_data(v, scale, shift):
    return np.clip(np.rint(v.astype(F32) * F32(scale) + F32(shift)), 0, 255).astype(np.uint8)


def quantize_lstm_weights(*weights):
    largest = np.max([np.abs(w).max((0, 2)) for w in weights], 0)
    scales = F32(127) / np.where(largest == 0, F32(127), largest)
    return [scales, *(np.rint(w * scales[:, None]).astype(np.int8) for w in weights)]


def quantized_lstm(x, w, r, scales, sx, zx, sh, zh, quantized_output=False, **options):
    """The sums are exact integers, and the rest is f64."""

    def product(data, matrix, d):
        scale, shift = (sx, zx) if matrix is w else (sh, zh)
        q = data if matrix is w else quantize_data(data, sh, zh)
        integers = matrix[d].astype(np.int64)
        sums = q.astype(np.int64) @ integers.T
        return (sums - float(shift) * integers.sum(1)) / (scales.astype(np.float64) * float(scale))

    def value(h):
        return (quantize_data(h, sh, zh).astype(F32) - F32(zh)) / F32(sh)

    sequence, h, c = layer("lstm", x, w, r, product=product, **options)
    sequence = quantize_data(sequence, sh, zh) if quantized_output else value(sequence)
    return [sequence, value(h), c.astype(F32)]
