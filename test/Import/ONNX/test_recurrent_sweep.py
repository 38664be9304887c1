"""A seeded sweep over the recurrent ops' attributes, against ONNX Runtime."""

import copy

import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
#: Each activation's alpha and beta.
ACTIVATIONS = {
    "Sigmoid": (),
    "Tanh": (),
    "Relu": (),
    "Softsign": (),
    "Softplus": (),
    "Elu": (0.7,),
    "LeakyRelu": (0.2,),
    "ThresholdedRelu": (0.0,),
    "Affine": (0.4, 0.1),
    "ScaledTanh": (0.9, 1.3),
    "HardSigmoid": (0.3, 0.4),
}
LAYERS_PER_MODEL = 6


class Layer:
    """A random choice of one layer's attributes and operands."""

    def __init__(self, op, rng):
        def sometimes(chance=0.5):
            return rng.random() < chance

        def random(*shape, scale=1.0):
            return (rng.standard_normal(shape) * scale).astype(np.float32)

        self.op = op
        steps, batch, width = rng.choice([1, 5, 9]), rng.choice([1, 2, 7]), rng.choice([3, 11])
        hidden = int(rng.choice([4, 19, 37]))
        direction = str(rng.choice(["forward", "reverse", "bidirectional"]))
        count, rows = 1 + (direction == "bidirectional"), GATES[op] * hidden
        self.attributes = {"hidden_size": hidden, "direction": direction}
        if sometimes():
            per_direction = {"LSTM": 3, "GRU": 2, "RNN": 1}[op]
            names = [str(name) for name in rng.choice(list(ACTIVATIONS), count * per_direction)]
            self.attributes["activations"] = names
            for index, key in enumerate(["activation_alpha", "activation_beta"]):
                if values := [ACTIVATIONS[n][index] for n in names if len(ACTIVATIONS[n]) > index]:
                    self.attributes[key] = values
        if sometimes(0.8 if "activations" in self.attributes else 0.3):
            self.attributes["clip"] = 0.8
        if op != "RNN" and sometimes():
            self.attributes["input_forget" if op == "LSTM" else "linear_before_reset"] = 1

        self.operands = [
            random(steps, batch, width),
            random(count, rows, width, scale=0.5 * width**-0.5),
            random(count, rows, hidden, scale=0.5 * hidden**-0.5),
            random(count, 2 * rows, scale=0.2) if sometimes(0.7) else None,
            rng.integers(0, steps + 1, batch, np.int32) if sometimes(0.4) else None,
            random(count, batch, hidden, scale=0.5) if sometimes() else None,
        ]
        if op == "LSTM":
            self.operands.append(random(count, batch, hidden, scale=0.5) if sometimes() else None)
            self.operands.append(random(count, 3 * hidden, scale=0.3) if sometimes(0.4) else None)
        self.batch_major, self.dynamic = sometimes(0.3), sometimes()
        self.constant_weights, self.has_sequence = sometimes(0.7), sometimes(0.8)

    def for_onnxruntime(self):
        """It refuses layout=1."""
        layer = copy.deepcopy(self)
        layer.batch_major = False
        return layer

    def add_to(self, g):
        batch_major = self.batch_major
        inputs = []
        for index, value in enumerate(self.operands):
            if value is not None and batch_major and index in (0, 5, 6):
                value = np.ascontiguousarray(value.swapaxes(0, 1))
            if value is None or (self.constant_weights and index in (1, 2, 3, 7)):
                inputs.append(value)
            else:
                shape = [None, None, value.shape[2]] if self.dynamic and index == 0 else None
                inputs.append(g.input(value, shape))
        layout = {"layout": 1} if batch_major else {}
        y, *states = g.node(
            self.op, *inputs, outputs=2 + (self.op == "LSTM"), **self.attributes, **layout
        )
        if batch_major:
            y = g.Transpose(y, perm=[1, 2, 0, 3])
            states = [g.Transpose(state, perm=[1, 0, 2]) for state in states]
        g.output(*([y] if self.has_sequence else []), *states)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.full) for s in range(1, 12))]
)
def test_sweep(target, op, seed):
    rng = np.random.default_rng([seed, GATES[op]])
    ours, theirs, labels = GraphBuilder(), GraphBuilder(), []
    for layer in (Layer(op, rng) for _ in range(LAYERS_PER_MODEL)):
        layer.add_to(ours)
        layer.for_onnxruntime().add_to(theirs)
        labels += [layer.attributes] * (len(ours.outputs) - len(labels))
    actual = target.compile(ours.model()).run(ours.feeds)
    assert_outputs_match(actual, run_onnxruntime(theirs.model(), theirs.feeds), labels)


def test_an_rnn_with_parameters_for_each_direction(target):
    def build(alphas, betas):
        g = GraphBuilder()
        operands = g.input(g.random(4, 2, 3)), g.weight(2, 5, 3), g.weight(2, 5, 5)
        activations = {"activation_alpha": alphas, "activation_beta": betas}
        activations["activations"] = ["Tanh", "Affine"]
        g.output(g.RNN(*operands, hidden_size=5, direction="bidirectional", **activations))
        return g

    plain = build([0.4], [0.1])
    actual = target.compile(build([0.0, 0.4], [0.0, 0.1]).model()).run(plain.feeds)
    assert_outputs_match(actual, run_onnxruntime(plain.model(), plain.feeds))


@pytest.mark.parametrize("clip", [0.0, np.inf])
def test_a_clip_that_means_none(target, clip):
    def build(**attributes):
        g = GraphBuilder()
        operands = g.input(g.random(4, 2, 3)), g.weight(1, 5, 3), g.weight(1, 5, 5)
        g.output(g.RNN(*operands, hidden_size=5, **attributes))
        return g

    plain = build()
    actual = target.compile(build(clip=clip).model()).run(plain.feeds)
    assert_outputs_match(actual, run_onnxruntime(plain.model(), plain.feeds))


@pytest.mark.parametrize(
    ("dtype", "zero_point", "per_column"),
    [("int8", 0, True), ("uint8", 128, False), ("uint8", 120, False)],
)
def test_dynamic_quantize_lstm(target, dtype, zero_point, per_column):
    g = GraphBuilder()
    shape = (2, 4 * 19) if per_column else (2,)
    # Within 63 of the zero point, ONNX Runtime's products do not saturate.
    w, r = ((g.rng.integers(-63, 64, (2, k, 4 * 19)) + zero_point).astype(dtype) for k in (11, 19))
    parameters = []
    for _ in "wr":
        parameters += [
            g.rng.uniform(0.002, 0.006, shape).astype(np.float32),
            np.full(shape, zero_point, dtype),
        ]
    x = g.input(g.random(6, 3, 11))
    g.output(
        *g.DynamicQuantizeLSTM(
            *(x, w, r, g.weight(2, 8 * 19, scale=0.2), None, None, None, None, *parameters),
            domain="com.microsoft",
            hidden_size=19,
            direction="bidirectional",
            outputs=3,
        )
    )
    # The two quantize the data in different ways, each to 8 bits.
    actual = target.compile(g.model()).run(g.feeds)
    assert_outputs_match(actual, run_onnxruntime(g.model(), g.feeds), tolerance=0.02)
