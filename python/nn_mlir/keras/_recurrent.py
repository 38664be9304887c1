"""LSTM, GRU, SimpleRNN and Bidirectional, as recurrent ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import keras

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._activations import activation_name
from ._converter import Handler
from ._masks import get_mask, set_mask
from ._weights import weight

_GATE_ACTIVATIONS: dict[str, Any] = {
    **{name: name for name in ("relu", "sigmoid", "softplus", "softsign", "tanh")},
    "elu": ("elu", 1),
    "hard_sigmoid": ("hard_sigmoid", 1 / 6, 0.5),
    "leaky_relu": ("leaky_relu", 0.2),
    "linear": ("affine", 1, 0),
}
_CELLS = (keras.layers.LSTMCell, keras.layers.GRUCell, keras.layers.SimpleRNNCell)
_LAYERS = (keras.layers.LSTM, keras.layers.GRU, keras.layers.SimpleRNN, keras.layers.RNN)
_States = Variable | Sequence[Variable] | None


def _gate(function: Any) -> Any:
    name = activation_name(function)
    if name not in _GATE_ACTIVATIONS:
        raise Error(f"the activation '{name}' is not supported in a recurrent layer")
    return _GATE_ACTIVATIONS[name]


def _as_list(states: _States) -> list[Variable]:
    return [] if states is None else [x.astype("float32") for x in keras.tree.flatten(states)]


def _step_mask(mask: Any) -> Variable | None:
    """[batch, time]. Keras also takes it as the first of a list, or with a last axis of 1."""
    first: Variable | None = keras.tree.flatten(mask)[0]
    return first if first is None or first.ndim != 3 else first.reshape(first.extents[:2])


def _run(
    layer: Any, x: Variable, states: Sequence[Variable], mask: Variable | None
) -> tuple[Variable, list[Variable]]:
    """Returns the layer's output, a sequence in time order or its last step, and its states."""
    if type(layer) not in _LAYERS:
        raise Error(f"{type(layer).__name__} is not supported")
    if type(layer.cell) not in _CELLS:
        raise Error(f"the cell {type(layer.cell).__name__} is not supported")
    if layer.stateful:
        raise Error(
            "stateful=True is not supported; build it without, and compile with streaming=True"
        )
    cell, main = layer.cell, _gate(layer.cell.activation)
    x = x.astype("float32").reinterpret("NTC")
    operands = [x, weight(cell.kernel).T, weight(cell.recurrent_kernel).T]
    bias = weight(cell.bias) if cell.use_bias else None
    options: dict[str, Any] = {
        "direction": "reverse" if layer.go_backwards else "forward",
        "mask": None if mask is None else mask.astype("bool"),
        "repeat_masked": mask is not None and not layer.zero_output_for_mask,
    }
    op: Any = nn.rnn
    options["activations"] = [main]
    if type(cell) is keras.layers.LSTMCell:
        op, options["activations"] = nn.lstm, [_gate(cell.recurrent_activation), main, main]
    elif type(cell) is keras.layers.GRUCell:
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


def _pack(
    layer: Any, x: Variable, mask: Any, outputs: Sequence[Variable], states: Sequence[Variable]
) -> Any:
    mask = get_mask(x) if mask is None else mask
    results = [set_mask(y, mask if layer.return_sequences else None) for y in outputs]
    results += [set_mask(state, None) for state in states if layer.return_state]
    return results[0] if len(results) == 1 else results


def _recurrent(
    layer: Any, sequences: Variable, initial_state: _States = None, mask: Variable | None = None
) -> Any:
    mask = _step_mask(mask)
    y, states = _run(layer, sequences, _as_list(initial_state), mask)
    # Keras emits steps in the order in which it computes them.
    y = y[:, ::-1] if layer.go_backwards and layer.return_sequences else y
    return _pack(layer, sequences, mask, [y], states)


def _bidirectional(
    layer: Any, sequences: Variable, initial_state: _States = None, mask: Variable | None = None
) -> Any:
    mask = _step_mask(mask)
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
    outputs = merges[layer.merge_mode]()
    return _pack(layer, sequences, mask, outputs, forward_states + backward_states)


HANDLERS: dict[str, Handler] = {
    "Bidirectional": _bidirectional,
    "GRU": _recurrent,
    "LSTM": _recurrent,
    "RNN": _recurrent,
    "SimpleRNN": _recurrent,
}
