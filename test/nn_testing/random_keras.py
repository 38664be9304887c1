"""Seeded random Keras models of sequences, and the comparison of a model with Keras.

The models mix what a translation gets wrong most easily: masks of every origin, integer and
boolean inputs, and nested and shared layers. `python -m nn_testing.random_keras FIRST LAST`
tries a range of seeds.
"""

import os
import random
import sys

import nn_mlir
import numpy as np

from .onnx_graphs import assert_outputs_match

#: Every sequence has these many features, so that any two can meet.
WIDTH = 4
BATCH, STEPS, VOCABULARY = 5, 6, 9


def import_keras(seed):
    os.environ.setdefault("KERAS_BACKEND", "torch")
    import keras

    keras.utils.set_random_seed(seed)
    return keras


def randomize(model):
    """Fresh layers have zero biases and unit scales, which would hide mistakes."""
    rng = np.random.default_rng(0)
    for w in model.weights:
        if "float" in w.dtype:
            w.assign(w.numpy() + rng.uniform(0, 0.2, w.shape) * rng.choice([-1, 1], w.shape))
    return model


def assert_matches_keras(model, feeds, source=None, **options):
    """Compiles `model` or `source`. `feeds` are keyed by the names of the model's inputs."""
    import keras

    compiled = nn_mlir.compile(source or model, **options)
    structure = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    results = model(keras.tree.map_structure(lambda x: feeds[x.name], structure))
    expected = [keras.ops.convert_to_numpy(y) for y in keras.tree.flatten(results)]
    actual = compiled.run(
        {info.name: feeds[x.name] for info, x in zip(compiled.inputs, model.inputs, strict=True)}
    )
    assert_outputs_match(actual, expected, [info.name for info in compiled.outputs])
    return compiled


def draw_presence(rng):
    """[batch, steps], with a full row, an empty one, padding at either end, and gaps."""
    steps = np.arange(STEPS)
    first, last = rng.integers(1, STEPS, 2)
    rows = [steps >= 0, steps < 0, steps >= first, steps < last, rng.random(STEPS) < 0.6]
    return rng.permutation(rows)


def draw_feeds(rng):
    shape = (BATCH, STEPS)
    features = rng.standard_normal((*shape, WIDTH)) * draw_presence(rng)[..., None]
    return {
        "ids": (rng.integers(1, VOCABULARY, shape) * draw_presence(rng)).astype(np.int32),
        "features": features.astype(rng.choice(["float32", "float32", "float16"])),
        "present": draw_presence(rng),
        "bytes": rng.integers(0, 256, (*shape, WIDTH)).astype(np.uint8),
    }


class _Block:
    """Draws the layers of one model. Each drawing method returns the tensors that it made."""

    def __init__(self, keras, choices, sequences, masks, depth):
        self.keras, self.L, self.ops = keras, keras.layers, keras.ops
        self.choices, self.depth = choices, depth
        self.sequences, self.masks = list(sequences), list(masks)
        #: Functions that call a layer once more.
        self.shared = []

    def pick(self, *options):
        return self.choices.choice(options)

    def chance(self, share=0.5):
        return self.choices.random() < share

    def x(self):
        return self.pick(*self.sequences, *self.sequences[-2:])

    def mask(self, share=0.3):
        """An explicit mask, or else None."""
        return self.pick(*self.masks) if self.masks and self.chance(share) else None

    def share(self, call):
        self.shared.append(call)
        return call()

    def grow(self, count):
        """Returns all new tensors, some of which only show whether a sequence has a mask."""
        kinds = [self.plain, self.plain, self.merge, self.merge, self.arithmetic, self.recurrent]
        kinds += [self.multi_head, self.multi_head, self.attention, self.pooled, self.again]
        made = []
        for _ in range(count):
            new = self.keras.tree.flatten(self.pick(*kinds, *[self.nested] * self.depth)())
            self.sequences += [y for y in new if len(y.shape) == 3 and y.shape[2] == WIDTH]
            made += new
        return made + [self.L.GlobalAveragePooling1D()(self.x()) for _ in range(2)]

    def plain_layer(self):
        L = self.L
        return self.pick(
            lambda: L.Dense(WIDTH, self.pick(None, "relu", "tanh", "gelu")),
            lambda: L.Activation(self.pick("linear", "silu")),
            lambda: L.Conv1D(WIDTH, 3, padding=self.pick("same", "causal")),
            lambda: L.TimeDistributed(L.Dense(WIDTH)),
            lambda: L.Dropout(0.5),
            lambda: L.Permute((1, 2)),
            lambda: L.Rescaling(0.5, 0.1),
            L.BatchNormalization,
            L.LayerNormalization,
            L.Identity,
            L.LeakyReLU,
        )()

    def plain(self):
        layer = self.plain_layer()
        return self.share(lambda: layer(self.x()))

    def again(self):
        return self.pick(*self.shared)() if self.shared else self.plain()

    def merge(self):
        L, operands = self.L, [self.x() for _ in range(self.pick(2, 2, 3))]
        kind = self.pick(L.Add, L.Average, L.Multiply, L.Maximum, L.Minimum, L.Concatenate, None)
        y = kind()(operands) if kind else L.Subtract()(operands[:2])
        return L.Dense(WIDTH)(y) if kind is L.Concatenate else y

    def arithmetic(self):
        ops, x, mask = self.ops, self.x(), self.mask(1)
        options = [lambda: x * 2 - self.x(), lambda: ops.cast(x, "float32"), lambda: ops.flip(x, 1)]
        if mask is not None:
            steps = ops.expand_dims(mask, -1)
            count = ops.maximum(ops.sum(steps, 1, keepdims=True), 1)
            options += [
                lambda: ops.where(steps, x, -1),
                lambda: ops.sum(x * steps, 1, keepdims=True) / count + x,
                lambda: x * self.L.Softmax()(x[..., 0], mask=mask)[..., None],
            ]
        return self.pick(*options)()

    def recurrent(self):
        L, kind = self.L, self.pick(self.L.LSTM, self.L.GRU, self.L.SimpleRNN)
        options = {"return_sequences": self.chance(0.7), "return_state": self.chance(0.2)}
        state_count = 2 if kind is L.LSTM else 1
        if self.chance(0.3):
            merge_mode = self.pick("sum", "mul", "ave", "concat", None)
            layer, state_count = (
                L.Bidirectional(kind(WIDTH, **options), merge_mode),
                state_count * 2,
            )
        else:
            options |= {"go_backwards": self.chance(0.3), "zero_output_for_mask": self.chance(0.3)}
            layer = kind(WIDTH, **options)

        def call():
            states = [self.x()[:, 0] for _ in range(state_count)] if self.chance(0.4) else None
            if (mask := self.mask()) is None or self.chance():
                return layer(self.x(), initial_state=states, mask=mask)
            return layer(self.x(), states, mask)

        return self.share(call)

    def multi_head(self):
        options = {"dropout": self.pick(0, 0, 0.1), "use_gate": self.chance(0.15)}
        options["sliding_window"] = self.pick(None, None, None, 2)
        if self.chance(0.2):
            layer = self.L.GroupQueryAttention(3, 4, self.pick(1, 2), **options)
        else:
            layer = self.L.MultiHeadAttention(self.pick(1, 2), 3, **options)
        # Keras cannot build a model whose shared layer varies in its number of results.
        with_scores = self.chance(0.2)

        def call():
            query = self.x()
            others = self.pick([query], [self.x()], [self.x(), self.x()])
            keywords = {f"{name}_mask": self.mask(0.15) for name in ("query", "value", "key")}
            if (mask := self.mask()) is not None:
                pairs = mask[:, None] & self.mask(1)[..., None]
                keywords["attention_mask"] = self.pick(mask[:, None], self.ops.cast(pairs, "int32"))
            keywords["return_attention_scores"] = with_scores
            return layer(query, *others, use_causal_mask=self.chance(0.3), **keywords)

        return self.share(call)

    def attention(self):
        kind, options = self.L.Attention, {"score_mode": self.pick("dot", "concat")}
        if self.chance(0.3):
            kind, options = self.L.AdditiveAttention, {}
        layer, with_scores = kind(use_scale=self.chance(), **options), self.chance(0.2)

        def call():
            return layer(
                [self.x() for _ in range(self.pick(2, 3))],
                mask=[self.mask(0.7), self.mask(0.7)] if self.chance(0.4) else None,
                use_causal_mask=self.chance(0.3),
                return_attention_scores=with_scores,
            )

        return self.share(call)

    def pooled(self):
        return self.L.GlobalAveragePooling1D()(self.x(), mask=self.mask())

    def nested(self):
        keras, shape = self.keras, self.sequences[0].shape[1:]
        if self.chance(0.3):
            model = keras.Sequential([self.plain_layer() for _ in range(self.pick(1, 2, 3))])
            return self.share(lambda: model(self.x(), mask=self.mask()))

        # Not in the alphabet's order, which is how Keras flattens a dict.
        inputs = {name: keras.Input(shape, name=name) for name in self.choices.sample("xyz", 2)}
        block = _Block(keras, self.choices, inputs.values(), [], self.depth - 1)
        block.sequences.append(self.L.Subtract()(list(inputs.values())))
        results = [block.sequences[-1], *block.grow(self.pick(1, 2, 3))]
        is_list = self.chance()
        model = keras.Model(list(inputs.values()) if is_list else inputs, self.arrange(results))

        def call():
            given = {name: self.x() for name in self.choices.sample(list(inputs), 2)}
            if is_list and self.chance():
                return model(list(given.values()), mask=self.pick(None, [self.mask(1), None]))
            return model(given)

        return self.share(call)

    def arrange(self, tensors):
        """As a list, a dict, or a mixture."""
        keys = self.choices.sample(range(100), len(tensors))
        named = {f"y{key}": y for key, y in zip(keys, tensors, strict=True)}
        return self.pick(tensors, named, {"rest": tensors[1:], "first": tensors[0]})


def _from_integers(block, pixels, ids, present):
    """A sequence, and exact results, from arithmetic that mixes types."""
    ops, L = block.ops, block.L
    pool = [pixels, ids[..., None], present[..., None]]
    for _ in range(3):
        a, b, number = block.pick(*pool), block.pick(*pool), block.pick(2, 3, 100, 0.5, 127.0)
        pool.append(
            block.pick(
                lambda a, b, n: a + b,
                lambda a, b, n: a * n,
                lambda a, b, n: n - a,
                lambda a, b, n: a // n,
                lambda a, b, n: a % n,
                lambda a, b, n: a >= b,
                lambda a, b, n: (a != n) & b,
                lambda a, b, n: ops.where(a > n, b, n),
                lambda a, b, n: ops.cumsum(a, 1),
                lambda a, b, n: ops.sum(a, -1, keepdims=True),
                lambda a, b, n: ops.squeeze(ops.max(a, -1, keepdims=True), -1)[..., None],
                lambda a, b, n: block.pick(L.Add, L.Multiply, L.Maximum)()([a, b]),
            )(a, b, number)
        )
    scaled = block.pick((pixels - 127.0) / 128, pixels / 255, L.Rescaling(1 / 255)(pixels))
    return scaled + ops.tanh(ops.mean(pool[-1], -1, keepdims=True) / 50), pool[3:]


def draw_model(seed):
    """Returns a model and its feeds."""
    keras, choices = import_keras(seed), random.Random(seed)
    feeds, steps = draw_feeds(np.random.default_rng(seed)), choices.choice([STEPS, None])
    inputs = {
        name: keras.Input([steps, *x.shape[2:]], dtype=x.dtype.name, name=name)
        for name, x in feeds.items()
    }
    ids, present, L = inputs["ids"], inputs["present"], keras.layers
    block = _Block(keras, choices, [], [present, ids > 2], depth=2)
    scaled, exact = _from_integers(block, inputs["bytes"], ids, present)
    embedding = L.Embedding(VOCABULARY, WIDTH, "normal", mask_zero=block.chance(0.85))
    block.sequences += [scaled, L.Masking()(inputs["features"]), embedding(ids)]
    block.masks += [x._keras_mask for x in block.sequences if hasattr(x, "_keras_mask")]
    first = [L.Dense(2)(x) for x in block.sequences]
    outputs = [*first, *exact, ids * present, *block.grow(choices.randint(3, 8))]
    model = keras.Model(block.pick(inputs, list(inputs.values())), block.arrange(outputs))
    return randomize(model), feeds


if __name__ == "__main__":
    failures = 0
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        try:
            assert_matches_keras(*draw_model(seed))
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
    sys.exit(f"{failures} failed" if failures else 0)
