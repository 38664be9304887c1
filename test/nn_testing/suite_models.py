"""The benchmark's models that onnx.helper alone can build. Weights are seeded."""

import numpy as np

from .onnx_graphs import GraphBuilder


def _recurrent(g, op, x, width, hidden, *, states=(), direction="forward"):
    gates = {"LSTM": 4, "GRU": 3}[op]
    directions = 2 if direction == "bidirectional" else 1
    extra = {"linear_before_reset": 1} if op == "GRU" else {}
    return g.node(
        op,
        x,
        g.weight(directions, gates * hidden, width, scale=width**-0.5),
        g.weight(directions, gates * hidden, hidden, scale=hidden**-0.5),
        g.weight(directions, 2 * gates * hidden, scale=0.1),
        *((None, *states) if states else ()),
        outputs=3 if op == "LSTM" else 2,
        hidden_size=hidden,
        direction=direction,
        **extra,
    )


def sequence(op, width, hidden, steps, batch=1, *, dynamic=False):
    """One forward layer that returns its whole sequence."""
    g = GraphBuilder(17)
    x = g.input(g.random(steps, batch, width), ["T", "N", width] if dynamic else None, "x")
    g.output(g.Squeeze(_recurrent(g, op, x, width, hidden)[0], [1], outputs=["y"]))
    return g


def step(op, width, hidden):
    """One time step from given states, returning the new ones."""
    g = GraphBuilder(17)
    x = g.input(g.random(1, 1, width), name="x")
    names = "hc" if op == "LSTM" else "h"
    states = [g.input(g.random(1, 1, hidden, scale=0.5), name=name) for name in names]
    finals = _recurrent(g, op, x, width, hidden, states=states)[1:]
    for name, final in zip(names, finals, strict=True):
        g.output(g.Identity(final, outputs=[f"next_{name}"]))
    return g


def bidirectional_lstm(width=256, hidden=256, steps=50, batch=16, layers=2):
    g = GraphBuilder(17)
    x = g.input(g.random(steps, batch, width), name="x")
    for _ in range(layers):
        y = _recurrent(g, "LSTM", x, width, hidden, direction="bidirectional")[0]
        x = g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1])
        width = 2 * hidden
    g.output(g.Identity(x, outputs=["y"]))
    return g


def _dense(g, x, width, features):
    product = g.MatMul(x, g.weight(width, features, scale=width**-0.5))
    return g.Add(product, g.weight(features, scale=0.1))


def caption_step(width=512, words=8800):
    """One word of an image caption: the switches choose the word or the image as input."""
    g = GraphBuilder(17)
    word = g.input(np.array([words // 3]), name="word")
    image = g.input(g.random(1, width), name="image")
    switch1 = g.input(np.float32([0.75]), name="switch1")
    switch2 = g.input(np.float32([0.25]), name="switch2")
    states = [g.input(g.random(1, 1, width, scale=0.5), name=name) for name in "hc"]
    x = g.Add(g.Mul(g.Gather(g.weight(words, width), word), switch1), g.Mul(image, switch2))
    _, h, c = _recurrent(g, "LSTM", g.Unsqueeze(x, [0]), width, width, states=states)
    logits = _dense(g, g.Squeeze(h, [0]), width, words)
    g.output(
        g.Softmax(logits, outputs=["probabilities"]),
        g.Identity(h, outputs=["next_h"]),
        g.Identity(c, outputs=["next_c"]),
    )
    return g


def mlp(width=1024, batch=256, layers=3):
    g = GraphBuilder(17)
    x = g.input(g.random(batch, width), name="x")
    for _ in range(layers):
        weights = g.weight(width, width, scale=(2 / width) ** 0.5)
        x = g.Relu(g.Gemm(x, weights, g.weight(width, scale=0.1), transB=1))
    g.output(g.Identity(x, outputs=["y"]))
    return g


def transformer_encoder(layers=6, width=384, tokens=128, heads=12):
    """A post-norm encoder with GELU, in the nodes that PyTorch exports for BERT."""
    g = GraphBuilder(17)
    size = width // heads

    def split_heads(x, perm):
        return g.Transpose(g.Reshape(_dense(g, x, width, width), [1, -1, heads, size]), perm=perm)

    def add_and_normalize(x, y):
        scale = 1 + g.random(width, scale=0.1)
        return g.LayerNormalization(g.Add(x, y), scale, g.weight(width, scale=0.1))

    x = g.input(g.random(1, tokens, width), name="x")
    for _ in range(layers):
        scores = g.MatMul(split_heads(x, [0, 2, 1, 3]), split_heads(x, [0, 2, 3, 1]))
        mixed = g.MatMul(g.Softmax(g.Div(scores, size**0.5)), split_heads(x, [0, 2, 1, 3]))
        merged = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [1, -1, width])
        x = add_and_normalize(x, _dense(g, merged, width, width))
        y = _dense(g, x, width, 4 * width)
        y = g.Mul(g.Mul(y, g.Add(g.Erf(g.Div(y, 2**0.5)), 1.0)), 0.5)
        x = add_and_normalize(x, _dense(g, y, 4 * width, width))
    g.output(g.Identity(x, outputs=["y"]))
    return g
