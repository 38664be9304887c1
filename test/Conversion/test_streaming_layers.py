"""A sequence in uneven chunks gives the output of the whole."""

import numpy as np
import pytest
from nn_testing import numpy_recurrent
from nn_testing.op_cases import Random, constant, tensor_type

LAYERS = [("lstm", 5, 19), ("gru", 19, 7), ("rnn", 7, 4)]


def build_stack(x):
    """Returns the text of a stack with no state inputs, and its output for `x`."""
    random, lines = Random(20), []
    for i, (kind, features, hidden) in enumerate(LAYERS):
        rows = numpy_recurrent.GATES[kind] * hidden
        w, r = random(1, rows, features) / 4, random(1, rows, hidden) / 8
        x = numpy_recurrent.layer(kind, x, w, r)[0]
        states = [f"tensor<1x?x{hidden}xf32>"] * (2 if kind == "lstm" else 1)
        lines += [
            f"%w{i} = {constant(w)}",
            f"%r{i} = {constant(r)}",
            f"%x{i + 1}, %state{i}:{len(states)} = nn.{kind} %x{i}, %w{i}, %r{i} order = TNC",
            f": (tensor<?x?x{features}xf32>, {tensor_type(w)}, {tensor_type(r)})",
            f"-> (tensor<?x?x{hidden}xf32>, {', '.join(states)})",
        ]
    header = "func.func @main(%x0: tensor<?x?x5xf32>) -> tensor<?x?x4xf32> {"
    return "\n".join([header, *lines, "return %x3 : tensor<?x?x4xf32>", "}"]), x


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_chunks(target, quantize):
    x = Random(21)(17, 3, 5)
    text, expected = build_stack(x)
    stream = target.compile(text, streaming=True, quantize=quantize).stream(batch=3)
    whole = stream(x)
    np.testing.assert_allclose(whole, expected, 0, 0.02 if quantize else 1e-4)

    stream.reset()
    chunks = [stream(chunk) for chunk in np.split(x, [1, 1, 8, 10])]
    np.testing.assert_allclose(np.concatenate(chunks), whole, 0, 1e-6)
    assert np.abs(stream(x) - whole).max() > 0.01, "the state is not carried"
