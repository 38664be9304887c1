"""Recurrent layers.

T is time, N the batch, I the input and H the hidden size, G the number of gates, and D the
number of directions. The input is TNC or NTC. Weights are [D, G*H, I] and [D, G*H, H], biases
[D, G*H], and states [D, N, H]. With one direction, an operand may leave D out, and the final
states then do if the weights do.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._errors import error
from ._variable import Variable, as_variable

#: A name such as "tanh", or a name with its parameters: ("hard_sigmoid", 0.2, 0.5).
Activation = str | tuple[Any, ...]

_PARAMETER_COUNTS = {"elu": 1, "leaky_relu": 1, "threshold_relu": 1}
_PARAMETER_COUNTS |= {"hard_sigmoid": 2, "affine": 2, "scaled_tanh": 2}


def _activation(activation: Activation) -> tuple[str, float, float]:
    name, *parameters = (activation,) if isinstance(activation, str) else activation
    if len(parameters) != (count := _PARAMETER_COUNTS.get(name, 0)):
        raise error(f"the activation '{name}' takes {count} parameters")
    alpha, beta = [*parameters, 0, 0][:2]
    return name, float(alpha), float(beta)


def _with_direction(value: Any, like: Variable, rank: int) -> Variable | None:
    if value is None:
        return None
    x = as_variable(value, like)
    if x.order == "CN":
        x = x.transpose("NC")
    return x[None] if x.ndim == rank - 1 else x


def _integers(x: Variable, value: Any) -> Variable | None:
    return value if value is None or isinstance(value, Variable) else x.graph.constant(value)


def _layer(
    op: str,
    x: Variable,
    weights: Any,
    recurrent_weights: Any,
    parameters: Sequence[tuple[Any, int]],
    *,
    lengths: Any = None,
    mask: Any = None,
    direction: str = "forward",
    clip: float | None = None,
    activations: Sequence[Activation] = (),
    repeat_masked: bool = False,
    **attributes: Any,
) -> tuple[Variable, ...]:
    """`parameters` are the optional operands in the op's order, each with its rank."""
    mask = _integers(x, mask)
    if mask is not None and mask.order == "TN":
        mask = mask.transpose("NT")
    w = as_variable(weights, x)
    operands = [x, _with_direction(w, x, 3), _with_direction(recurrent_weights, x, 3), None, None]
    operands += [_with_direction(value, x, rank) for value, rank in parameters]
    operands += [_integers(x, lengths), mask]
    attributes |= {"order": x.order, "direction": direction, "repeat_masked": bool(repeat_masked)}
    attributes["clip"] = None if clip is None else float(clip)
    orders = [x.order, "DNC", "DNC"][: 3 if op == "lstm" else 2]
    functions = [_activation(activation) for activation in activations]
    y, *states = x.graph.op(op, operands, orders, attributes, activations=functions)
    return y, *(state[0] if w.ndim == 2 else state for state in states)


def rnn(
    x: Variable,
    weights: Any,
    recurrent_weights: Any,
    bias: Any = None,
    h: Any = None,
    **options: Any,
) -> tuple[Variable, ...]:
    """Returns the sequence and the final h.

    `options` are `lengths`, `mask`, `direction`, `clip`, `activations` and `repeat_masked`.
    """
    return _layer("rnn", x, weights, recurrent_weights, [(bias, 2), (h, 3)], **options)


def gru(
    x: Variable,
    weights: Any,
    recurrent_weights: Any,
    bias: Any = None,
    h: Any = None,
    *,
    recurrent_bias: Any = None,
    linear_before_reset: bool = False,
    **options: Any,
) -> tuple[Variable, ...]:
    """Returns the sequence and the final h. The gates are z, r, n. Also takes `rnn`'s options."""
    parameters = [(bias, 2), (h, 3), (recurrent_bias, 2)]
    options["linear_before_reset"] = bool(linear_before_reset)
    return _layer("gru", x, weights, recurrent_weights, parameters, **options)


def lstm(
    x: Variable,
    weights: Any,
    recurrent_weights: Any,
    bias: Any = None,
    h: Any = None,
    c: Any = None,
    *,
    peephole: Any = None,
    input_forget: bool = False,
    **options: Any,
) -> tuple[Variable, ...]:
    """Returns the sequence, h and c. The gates are i, f, g, o. Also takes `rnn`'s options."""
    parameters = [(bias, 2), (h, 3), (c, 3), (peephole, 2)]
    options["input_forget"] = bool(input_forget)
    return _layer("lstm", x, weights, recurrent_weights, parameters, **options)


def quantize_lstm_weights(*weights: Variable) -> list[Variable]:
    """Takes the [D, 4*H, K] weights of a stack. Returns the scales, then each in int8."""
    orders = [None, *(w.order for w in weights)]
    return weights[0].graph.op("quantize_lstm_weights", [weights], orders)


def quantized_lstm(
    x: Variable,
    weights: Variable,
    recurrent_weights: Variable,
    scales: Variable,
    input_quantization: tuple[Any, Any],
    hidden_quantization: tuple[Any, Any],
    bias: Any = None,
    h: Any = None,
    c: Any = None,
    *,
    direction: str = "forward",
    quantized_output: bool = False,
) -> tuple[Variable, ...]:
    """An LSTM on uint8 data. Each quantization is a scale and a shift."""
    if x.dtype != "uint8":
        raise error(f"quantized_lstm takes uint8 data, not {x}")
    operands: list[Variable | None] = [x, weights, recurrent_weights, scales]
    operands += [as_variable(n, scales) for n in (*input_quantization, *hidden_quantization)]
    operands += [
        _with_direction(value, scales, rank) for value, rank in [(bias, 2), (h, 3), (c, 3)]
    ]
    attributes = {
        "order": x.order,
        "direction": direction,
        "quantized_output": bool(quantized_output),
    }
    return tuple(x.graph.op("quantized_lstm", operands, [x.order, "DNC", "DNC"], attributes))
