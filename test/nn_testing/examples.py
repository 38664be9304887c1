"""Small models that the tests of the runtime and the tools share."""

import numpy as np

from .onnx_graphs import GraphBuilder
from .tools import ROOT

#: Hand-written, and already lowered: y = 3 * x, for a float32[n].
SCALE = ROOT / "test/Runtime/Inputs/lowered.mlir"
DIGITS_FOLDER = ROOT / "docs/examples/digits"
DIGITS = DIGITS_FOLDER / "digits.onnx"


def held_out_digits():
    """The demo's images and their labels."""
    table = np.loadtxt(DIGITS_FOLDER / "held_out.csv", dtype=np.float32, delimiter=",")
    return table[:, 1:].reshape(-1, 8, 8).copy(), table[:, 0]


def stateless_lstm():
    """An LSTM 3->5 as it is exported without its states, for any length and batch."""
    g = GraphBuilder()
    x = g.input(g.random(7, 2, 3), ["time", "batch", 3], name="x")
    g.output(g.LSTM(x, g.weight(1, 20, 3), g.weight(1, 20, 5), g.weight(1, 40), hidden_size=5))
    return g
