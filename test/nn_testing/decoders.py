"""Small decoders and causal networks, spelled as exporters spell them."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from .onnx_graphs import GraphBuilder

VOCABULARY, DEPTH = 23, 8
LOWEST = float(np.finfo(np.float32).min)


@dataclass(frozen=True)
class Decoder:
    layers: int = 2
    heads: int = 4
    shared: int = 2
    #: "spelled", ONNX's "Attention" or ONNX Runtime's "GroupQueryAttention".
    form: str = "spelled"
    window: int | None = None
    fill: float = -np.inf
    #: None, "plain", or "merged" for Optimum's two branches.
    encoder: str | None = None

    def build(self):
        g = GraphBuilder(23)
        ids = g.input(np.int64([[1, 2, 3]]), ["batch", "length"], "input_ids")
        mask = g.input(np.int64([[1, 1, 1]]), ["batch", "total"], "attention_mask")
        positions = g.input(np.int64([[0, 1, 2]]), ["batch", "length"], "position_ids")
        encoded = self.encoder and g.input(g.random(1, 5, 6), ["batch", "frames", 6], "encoded")
        sides = {"decoder": "past"} | ({"encoder": "kept"} if self.encoder == "merged" else {})
        empty = np.zeros((1, self.shared, 0, DEPTH), np.float32)
        past = {
            name: g.input(empty, ["batch", self.shared, extent, DEPTH], f"past.{name}")
            for layer in range(self.layers)
            for side, extent in sides.items()
            for name in (f"{layer}.{side}.key", f"{layer}.{side}.value")
        }
        inputs = (ids, mask, positions, encoded)
        names = ["logits", *(f"present.{name}" for name in past)]
        if self.encoder == "merged":
            branches = {"then_branch": g.subgraph(), "else_branch": g.subgraph()}
            for branch, given in zip(branches.values(), (past, {}), strict=True):
                results = _Body(self, branch, given, *inputs).run()
                branch.output(*(branch.Identity(results[name]) for name in ["logits", *past]))
            flag = g.input(np.array([False]), name="use_cache_branch")
            g.If(flag, outputs=names, **{key: each.graph() for key, each in branches.items()})
        else:
            results = _Body(self, g, past, *inputs).run()
            for name, key in zip(names, ["logits", *past], strict=True):
                g.Identity(results[key], outputs=[name])
        g.output(*names)
        return g


class _Body:
    def __init__(self, decoder, g, past, ids, mask, positions, encoded):
        self.decoder, self.g, self.past = decoder, g, past
        self.ids, self.mask, self.positions, self.encoded = ids, mask, positions, encoded
        self.width = decoder.heads * DEPTH
        self.results = {}
        # Both branches of a merged decoder draw the same weights.
        g.rng = np.random.default_rng(1)

    def extent(self, x, axis):
        return self.g.Shape(x, start=axis, end=axis + 1)

    def project(self, x, rows, columns):
        return self.g.MatMul(x, self.g.weight(rows, columns, scale=rows**-0.5))

    def to_heads(self, x):
        return self.g.Transpose(self.g.Reshape(x, [0, 0, -1, DEPTH]), perm=[0, 2, 1, 3])

    def normalize(self, x):
        g = self.g
        return g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5)))

    def rotate(self, x):
        g, half = self.g, DEPTH // 2
        steps = g.Unsqueeze(g.Cast(self.positions, to=TensorProto.FLOAT), [1, 3])
        angles = g.Mul(steps, np.tile(np.float32(0.3) ** np.arange(half, dtype=np.float32), 2))
        first, second = g.Slice(x, [0], [half], [3]), g.Slice(x, [half], [DEPTH], [3])
        turned = g.Concat(g.Neg(second), first, axis=3)
        return g.Add(g.Mul(x, g.Cos(angles)), g.Mul(turned, g.Sin(angles)))

    def repeat(self, x):
        g, (heads, shared) = self.g, (self.decoder.heads, self.decoder.shared)
        copies = g.Expand(g.Unsqueeze(x, [2]), [1, 1, heads // shared, 1, 1])
        return g.Reshape(copies, g.Concat([0, heads], self.extent(x, 2), [DEPTH], axis=0))

    def find_visible(self, keys):
        g = self.g
        total, count = (g.Squeeze(self.extent(*each)) for each in ((keys, 2), (self.ids, 1)))
        columns, rows = (
            g.Range(0, total, 1),
            g.Unsqueeze(g.Range(g.Sub(total, count), total, 1), [1]),
        )
        seen = g.LessOrEqual(columns, rows)
        if self.decoder.window:
            seen = g.And(seen, g.Greater(columns, g.Sub(rows, self.decoder.window)))
        return g.And(seen, g.Unsqueeze(g.Cast(self.mask, to=TensorProto.BOOL), [1, 2]))

    def attend(self, q, k, v, seen=None):
        g = self.g
        if self.decoder.form == "Attention":
            return g.Attention(q, k, v, *([seen] if seen else []))
        scores = g.Div(g.MatMul(q, g.Transpose(self.repeat(k), perm=[0, 1, 3, 2])), DEPTH**0.5)
        if seen:
            scores = g.Add(scores, g.Where(seen, 0.0, self.decoder.fill))
        shares = g.Softmax(scores)
        return g.MatMul(g.Where(g.IsNaN(shares), 0.0, shares), self.repeat(v))

    def join(self, y):
        return self.g.Reshape(self.g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, self.width])

    def attend_to_self(self, x, names):
        g, d = self.g, self.decoder
        q, k, v = (self.project(x, self.width, n * DEPTH) for n in (d.heads, d.shared, d.shared))
        if d.form == "GroupQueryAttention":
            last = g.Cast(g.Sub(g.ReduceSum(self.mask, [1], keepdims=0), 1), to=TensorProto.INT32)
            total = g.Cast(g.Squeeze(self.extent(self.mask, 1)), to=TensorProto.INT32)
            y, *present = g.GroupQueryAttention(
                q, k, v, *map(self.past.get, names), last, total, outputs=3, domain="com.microsoft",
                num_heads=d.heads, kv_num_heads=d.shared, local_window_size=d.window or -1,
            )  # fmt: skip
        else:
            present = [self.rotate(self.to_heads(k)), self.to_heads(v)]
            if self.past:
                pairs = zip(names, present, strict=True)
                present = [g.Concat(self.past[name], rows, axis=2) for name, rows in pairs]
            y = self.join(
                self.attend(self.rotate(self.to_heads(q)), *present, self.find_visible(present[0]))
            )
        self.results.update(zip(names, present, strict=True))
        return y

    def attend_to_encoder(self, x, names):
        pair = [
            self.to_heads(self.project(self.encoded, 6, self.decoder.shared * DEPTH)) for _ in names
        ]
        pair = [self.past.get(name, computed) for name, computed in zip(names, pair, strict=True)]
        self.results.update(zip(names, pair, strict=True))
        return self.join(self.attend(self.to_heads(x), *pair))

    def run(self):
        g, width = self.g, self.width
        x = g.Gather(g.weight(VOCABULARY, width), self.ids)
        for layer in range(self.decoder.layers):
            own, other = (
                [f"{layer}.{side}.key", f"{layer}.{side}.value"] for side in ("decoder", "encoder")
            )
            x = g.Add(x, self.project(self.attend_to_self(self.normalize(x), own), width, width))
            if self.encoded:
                x = g.Add(x, self.attend_to_encoder(self.normalize(x), other))
            x = g.Add(x, self.project(g.Relu(self.project(x, width, 16)), 16, width))
        logits = g.Add(self.project(self.normalize(x), width, VOCABULARY), g.weight(VOCABULARY))
        return self.results | {"logits": logits}


def whole_sequence(g, ids, **others):
    """The inputs that run a decoder on `ids` at once."""
    batch, length = ids.shape
    feeds = {name: x.repeat(batch, 0) if x.ndim > 1 else x for name, x in g.feeds.items()}
    positions = np.tile(np.arange(length), (batch, 1))
    given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": positions}
    return feeds | given | others


def random_decoder(rng):
    form = rng.choice(["spelled", "spelled", "Attention", "GroupQueryAttention"])
    shared = int(rng.integers(1, 4))
    return Decoder(
        layers=int(rng.integers(1, 3)),
        heads=shared * int(rng.integers(1, 4)),
        shared=shared,
        form=form,
        window=rng.choice([None, None, 3, 20]),
        fill=float(rng.choice([-np.inf, LOWEST, -1e4])),
        encoder=rng.choice([None, "plain"] + ["merged"] * (form != "GroupQueryAttention")),
    )


def random_causal_network(rng):
    """Returns a graph on [batch, 3, time], and what a chunk must be a multiple of."""
    g = GraphBuilder(seed=int(rng.integers(1000)))
    x, channels, multiple = g.input(g.random(2, 3, 4), ["batch", 3, "time"], "x"), 3, 1
    kinds = ["own", "zeros", "edge", "value", "crop", "max", "average", "lstm"]
    for kind in ["own", *rng.choice(kinds, 4)]:
        kernel, dilation = int(rng.integers(2, 5)), int(rng.integers(1, 3))
        stride = 1 if kind in ("crop", "lstm") or multiple > 2 else int(rng.integers(1, 3))
        multiple *= stride
        span = kernel if kind in ("max", "average") else (kernel - 1) * dilation + 1
        before = span - int(rng.integers(1, stride + 1))
        window = {"strides": [stride], "pads": [before, before * (kind == "crop")]}
        if kind == "lstm":
            weights = (g.weight(1, 16, channels, scale=0.4), g.weight(1, 16, 4, scale=0.4))
            y = g.LSTM(g.Transpose(x, perm=[2, 0, 1]), *weights, hidden_size=4)
            x, channels = g.Transpose(g.Squeeze(y, [1]), perm=[1, 2, 0]), 4
        elif kind == "max":
            x = g.MaxPool(x, kernel_shape=[kernel], **window)
        elif kind == "average":
            x = g.AveragePool(x, kernel_shape=[kernel], count_include_pad=1, **window)
        else:
            if kind in ("zeros", "edge", "value"):
                value = 0.5 if kind == "value" else None
                x = g.Pad(
                    x,
                    [0, 0, window.pop("pads")[0], 0, 0, 0],
                    value,
                    mode="edge" if kind == "edge" else "constant",
                )
            features = int(rng.choice([2, 5, 16]))
            weights = g.weight(features, channels, kernel, scale=0.4), g.weight(features)
            x, channels = g.Conv(x, *weights, dilations=[dilation], **window), features
            x = g.Tanh(g.Slice(x, [0], [-before], [2]) if kind == "crop" else x)
    g.output(x)
    return g, multiple
