"""LSTM, GRU, SimpleRNN and Bidirectional, as recurrent ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import keras

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler, get_mask, set_mask
from ._weights import activation_name, weight

_GATE_ACTIVATIONS: dict[str, Any] = {
    **{name: name for name in ("relu", "sigmoid", "softplus", "softsign", "tanh")},
    "elu": ("elu", 1),
    "hard_sigmoid": ("hard_sigmoid", 1 / 6, 0.5),
    "leaky_relu": ("leaky_relu", 0.2),
    "linear": ("affine", 1, 0),
}
_States = Variable | Sequence[Variable] | None


def _gate(function: Any) -> Any:
    name = activation_name(function)
    if name not in _GATE_ACTIVATIONS:
        raise Error(f"the activation '{name}' is not supported in a recurrent layer")
    return _GATE_ACTIVATIONS[name]


def _as_list(states: _States) -> list[Variable]:
    return [states] if isinstance(states, Variable) else list(states or ())


def _find_mask(x: Variable, initial_state: _States, given: Variable | None) -> Variable | None:
    """Keras passes an input's mask on only if that is the call's one tensor."""
    return get_mask(x) if given is None and initial_state is None else given


def _run(
    layer: Any, x: Variable, states: Sequence[Variable], mask: Variable | None
) -> tuple[Variable, list[Variable]]:
    """Returns the layer's output, a sequence in time order or its last step, and its states."""
    if type(layer) not in (keras.layers.LSTM, keras.layers.GRU, keras.layers.SimpleRNN):
        raise Error(f"{type(layer).__name__} is not supported")
    if layer.stateful:
        raise Error(
            "stateful=True is not supported; build it without, and compile with streaming=True"
        )
    cell, main = layer.cell, _gate(layer.cell.activation)
    operands = [x.reinterpret("NTC"), weight(cell.kernel).T, weight(cell.recurrent_kernel).T]
    bias = weight(cell.bias) if cell.use_bias else None
    options: dict[str, Any] = {
        "direction": "reverse" if layer.go_backwards else "forward",
        "mask": None if mask is None else mask.astype("bool"),
        "repeat_masked": mask is not None and not layer.zero_output_for_mask,
    }
    op: Any = nn.rnn
    options["activations"] = [main]
    if type(layer) is keras.layers.LSTM:
        op, options["activations"] = nn.lstm, [_gate(cell.recurrent_activation), main, main]
    elif type(layer) is keras.layers.GRU:
        op, options["activations"] = nn.gru, [_gate(cell.recurrent_activation), main]
        options["linear_before_reset"] = cell.reset_after
        if cell.reset_after and bias is not None:
            # The reset gate scales only the last third of the recurrent bias.
            outer, inner = bias.copy()
            options["recurrent_bias"] = inner[2 * cell.units :]
            outer[: 2 * cell.units] += inner[: 2 * cell.units]
            bias = outer
    sequence, *finals = op(*operands, bias, *states, **options)

    if layer.return_sequences:
        return sequence, finals
    # Under a mask, the last output is not always the last state.
    is_state = mask is None or not (states or layer.zero_output_for_mask)
    return finals[0] if is_state else sequence[:, 0 if layer.go_backwards else -1], finals


def _pack(layer: Any, outputs: Sequence[Variable], states: Sequence[Variable], mask: Any) -> Any:
    results = [set_mask(y, mask if layer.return_sequences else None) for y in outputs]
    results += [set_mask(state, None) for state in states if layer.return_state]
    return results[0] if len(results) == 1 else results


def _recurrent(
    layer: Any, sequences: Variable, initial_state: _States = None, mask: Variable | None = None
) -> Any:
    mask = _find_mask(sequences, initial_state, mask)
    y, states = _run(layer, sequences, _as_list(initial_state), mask)
    # Keras emits steps in the order in which it computes them.
    y = y[:, ::-1] if layer.go_backwards and layer.return_sequences else y
    return _pack(layer, [y], states, mask)


def _bidirectional(
    layer: Any, sequences: Variable, initial_state: _States = None, mask: Variable | None = None
) -> Any:
    mask = _find_mask(sequences, initial_state, mask)
    initial = _as_list(initial_state)
    half = len(initial) // 2
    a, forward_states = _run(layer.forward_layer, sequences, initial[:half], mask)
    b, backward_states = _run(layer.backward_layer, sequences, initial[half:], mask)
    if layer.forward_layer.go_backwards and layer.return_sequences:
        a, b = a[:, ::-1], b[:, ::-1]
    merges: dict[str | None, Callable[[], list[Variable]]] = {
        "concat": lambda: [nn.concat([a, b], -1)],
        "sum": lambda: [a + b],
        "ave": lambda: [(a + b) / 2],
        "mul": lambda: [a * b],
        None: lambda: [a, b],
    }
    return _pack(layer, merges[layer.merge_mode](), forward_states + backward_states, mask)


HANDLERS: dict[str, Handler] = {
    "Bidirectional": _bidirectional,
    "GRU": _recurrent,
    "LSTM": _recurrent,
    "SimpleRNN": _recurrent,
}
