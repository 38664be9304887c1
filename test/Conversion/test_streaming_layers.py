"""A sequence in uneven chunks gives the output of the whole."""

import nn_mlir
import numpy as np
import pytest
from nn_testing import numpy_attention, numpy_recurrent
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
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


def hybrid(pads):
    g = GraphBuilder()
    x = g.input(g.random(1, 3, 12), [1, 3, "time"], "x")
    y = g.Conv(x, g.weight(4, 3, 3), pads=pads, name="front")
    g.output(
        g.GRU(g.Transpose(y, perm=[2, 0, 1]), g.weight(1, 6, 4), g.weight(1, 6, 2), hidden_size=2)
    )
    return g


@pytest.mark.parametrize(
    ("pads", "streaming", "cause"),
    [([2, 0], True, "--streaming=all would"), ([1, 1], "all", "not that of a causal window")],
)
def test_a_window_without_a_state_is_named(pads, streaming, cause):
    with pytest.warns(UserWarning, match=f"'front' sees only the chunk.*{cause}"):
        model = nn_mlir.compile(hybrid(pads).model(), streaming=streaming)
    assert [info.name for info in model.inputs] == ["x", "initial_h0"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("steps", ["time", 4])
def test_a_spectrogram_in_chunks(steps):
    g = GraphBuilder()
    x = g.input(g.random(1, 2, 12, 9), [1, 2, steps, 9], "x")
    y = g.Conv(x, g.weight(3, 2, 3, 3), pads=[1, 1, 0, 1], strides=[2, 2], name="halving")
    g.output(g.Conv(g.Pad(y, [0, 0, 1, 1, 0, 0, 0, 1]), g.weight(2, 3, 2, 3)))
    stream = nn_mlir.compile(g.model(), streaming=True).stream()
    chunks = [stream(chunk) for chunk in np.split(g.feeds["x"], 3, 2)]
    g.inputs[0].type.tensor_type.shape.dim[2].dim_param = "time"
    assert_outputs_match([np.concatenate(chunks, 2)], run_onnxruntime(g.model(), g.feeds))
    with pytest.raises(nn_mlir.Error, match="'halving'.*multiple of its stride|must be float32"):
        stream(g.random(1, 2, 3, 9))


def test_linear_attention_in_chunks(target):
    g, r = GraphBuilder(27), Random(22)
    q, k, v, decay = r(2, 9, 4, 3), r(2, 9, 2, 3), r(2, 9, 2, 5), r(2, 9, 2, 1, high=0)
    rows = [x.reshape(2, 9, -1) for x in (q, k, v, decay)]
    names = [g.input(x, ["batch", "time", x.shape[2]]) for x in rows]
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": "gated"}
    g.output(g.LinearAttention(*names[:3], None, names[3], outputs=2, **heads)[0])
    stream = target.compile(g.model(), streaming=True).stream(batch=2)
    chunks = [stream(*(x[:, part] for x in rows)) for part in np.s_[:1, 1:5, 5:]]
    expected = numpy_attention.linear_attention(q, k, v, decay=decay, scale=3**-0.5)[0]
    assert_outputs_match([np.concatenate(chunks, 1)], [expected.reshape(2, 9, -1)])
