"""How Keras calls a layer: its masks, its other arguments, and the structure of nested models."""

from collections import OrderedDict

import nn_mlir
import numpy as np
import pytest
from nn_testing.random_keras import assert_matches_keras, import_keras, randomize

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

#: Padding at the end, gaps, and a row of nothing else.
IDS = np.int32([[3, 4, 0, 0], [0, 2, 0, 1], [0, 0, 0, 0]])
THREE, ONE = np.float32([[3]]), np.float32([[1]])


@pytest.fixture
def keras():
    return import_keras(seed=0)


def on_text(keras, function):
    """The model that gives `function` the masked embeddings of its input, and that input."""
    ids = keras.Input([None], dtype="int32", name="ids")
    x = keras.layers.Embedding(5, 4, "normal", mask_zero=True)(ids)
    return randomize(keras.Model(ids, function(x, ids)))


def check_on_text(keras, function, **options):
    return assert_matches_keras(on_text(keras, function), {"ids": IDS}, **options)


@pytest.mark.parametrize("dropout", [0, 0.1])
def test_padded_transformer(keras, dropout):
    """The padded queries reach the pooling, and their value depends on the dropout rate."""
    L = keras.layers

    def block(x, ids):
        x = L.Add()([x, L.MultiHeadAttention(2, 3, dropout=dropout)(x, x)])
        return L.Dense(2)(L.GlobalAveragePooling1D()(L.LayerNormalization()(x)))

    check_on_text(keras, block)


def test_attention_takes_the_mask_off_an_alias(keras):
    L = keras.layers

    def block(x, ids):
        same = keras.ops.cast(L.Dropout(0.5)(x), "float32")
        return L.GlobalAveragePooling1D()(L.Add()([x, L.MultiHeadAttention(2, 3)(same, same)]))

    check_on_text(keras, block)


def test_mask_for_each_head(keras):
    allowed = np.random.default_rng(0).random((1, 2, 4, 4)) < 0.6

    def block(x, ids):
        return keras.layers.MultiHeadAttention(2, 3)(x, x, attention_mask=allowed)

    compiled = assert_matches_keras(on_text(keras, block), {"ids": IDS[:1]})
    with pytest.raises(nn_mlir.Error, match="masks to the heads"):
        compiled(IDS[:2])


def test_explicit_masks(keras):
    L = keras.layers

    def block(x, ids):
        own, other, state = x._keras_mask, ids > 2, L.Dense(1)(x[:, 0])
        return [
            L.GRU(1)(x, initial_state=state, mask=own),
            L.GRU(1)(x, initial_state=state),
            L.GRU(1)(x, state, keras.ops.expand_dims(other, -1)),
            L.GlobalAveragePooling1D()(L.BatchNormalization()(x * 2, mask=other)),
            L.GlobalAveragePooling1D()(L.Attention()([x, x], mask=[other, own])),
            L.AdditiveAttention()([x, x], mask=[None, other]),
            L.TimeDistributed(L.GRU(2))(x[:, None], mask=other[:, None]),
            keras.Sequential([L.Dense(2), L.LSTM(2)])(x * 2, mask=other),
        ]

    check_on_text(keras, block)


def test_masks_survive_a_file(keras, tmp_path):
    def block(x, ids):
        return keras.layers.GRU(1)(x, initial_state=x[:, 0, :1], mask=x._keras_mask)

    model = on_text(keras, block)
    model.save(tmp_path / "m.keras")
    assert_matches_keras(model, {"ids": IDS}, tmp_path / "m.keras")


def test_masks_reach_a_handler(keras):
    from nn_mlir import graph as nn
    from nn_mlir.keras import get_mask

    class Blank(keras.Layer):
        def call(self, x, mask=None):
            return keras.ops.where(mask[..., None], x, 0)

    def by_argument(layer, x, mask):
        return nn.select(mask[..., None], x, 0)

    def by_asking(layer, x):
        return by_argument(layer, x, get_mask(x))

    def own(x, ids):
        return [Blank()(x), Blank()(x, mask=x._keras_mask)]

    def after_attention(x, ids):
        y = keras.layers.MultiHeadAttention(1, 2)(x, x)
        return [y * 2 + 1, Blank()(x, mask=x._keras_mask)]

    def other(x, ids):
        return Blank(name="blank")(x, mask=ids > 2)

    check_on_text(keras, own, handlers={Blank: by_argument})
    check_on_text(keras, own, handlers={Blank: by_asking})
    check_on_text(keras, after_attention, handlers={Blank: by_asking})
    check_on_text(keras, other, handlers={Blank: by_argument})
    with pytest.raises(nn_mlir.Error, match="'blank'.*'mask'"):
        check_on_text(keras, other, handlers={Blank: by_asking})


def test_training_is_refused_where_it_matters(keras):
    L = keras.layers

    def harmless(x, ids):
        inner = keras.Sequential([L.Dense(2), L.BatchNormalization(trainable=False), L.GRU(2)])
        return L.Dropout(0.5)(inner(x, training=True), training=False)

    check_on_text(keras, harmless)
    for block in [
        lambda x, ids: L.Dropout(0.5, name="it")(x, training=True),
        lambda x, ids: L.BatchNormalization(name="it")(x, training=True),
        lambda x, ids: L.Bidirectional(L.GRU(2, dropout=0.5), name="it")(x, training=True),
        lambda x, ids: L.MultiHeadAttention(1, 2, dropout=0.5, name="it")(x, x, training=True),
        lambda x, ids: keras.Sequential([L.GaussianNoise(1, name="it")])(x, training=True),
        lambda x, ids: L.Dropout(0.5, name="it")(L.Dense(2)(x, training=True)),
    ]:
        with pytest.raises(nn_mlir.Error, match="^layer 'it'.*training=True"):
            nn_mlir.compile(on_text(keras, block))


@pytest.mark.parametrize(
    "declare, give",
    [
        (lambda z, y: [z, y], lambda a, b: {"y": b, "z": a}),
        (lambda z, y: [z, y], lambda a, b: {"z": a, "y": b, "unused": a}),
        (lambda z, y: {"z": z, "y": y}, lambda a, b: OrderedDict(z=a, y=b)),
        (lambda z, y: OrderedDict(z=z, y=y), lambda a, b: {"y": b, "z": a}),
        (lambda z, y: {"z": z, "more": [y]}, lambda a, b: {"more": [b], "z": a}),
        (lambda z, y: (z, y), lambda a, b: [a, b]),
    ],
)
def test_nested_model_gets_each_input(keras, declare, give):
    z, y, a, b = (keras.Input([1], name=name) for name in "zyab")
    inner = keras.Model(declare(z, y), OrderedDict(minus=z - y, double=z * 2))
    results = inner(give(a, b))
    model = keras.Model([a, b], [results["minus"], results["double"]])
    compiled = assert_matches_keras(model, {"a": THREE, "b": ONE})
    assert [y.item() for y in compiled(THREE, ONE)] == [2, 6]


def test_nested_model_converts_its_input(keras):
    whole, x = keras.Input([1], dtype="int32"), keras.Input([1], name="x")
    model = keras.Model(x, keras.Model(whole, whole * 2)(x / 2))
    assert assert_matches_keras(model, {"x": THREE})(THREE).item() == 2


@pytest.mark.parametrize("names", [(None, None), ("b", "a")])
def test_keys_name_the_inputs(keras, names):
    a, b = (keras.Input([1], name=name) for name in names)
    model = keras.Model({"b": b, "a": a}, a - b)
    assert model({"a": THREE, "b": ONE}).item() == 2
    assert nn_mlir.compile(model)(a=THREE, b=ONE).item() == 2


def test_outputs_get_distinct_names(keras):
    x, shared = keras.Input([1], name="x"), keras.layers.Dense(1, name="d")
    model = keras.Model(x, [shared(x), shared(x * 2), keras.layers.Dense(1, name="d_1")(x)])
    compiled = assert_matches_keras(model, {"x": THREE})
    assert [info.name for info in compiled.outputs] == ["d_0", "d_1_1", "d_1"]


def test_every_failure_is_an_error(keras):
    from nn_mlir.keras import to_graph

    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1, name="it")])
    for handlers, message in [
        ({keras.layers.Dense: lambda layer, x: layer.missing}, "'it'.*AttributeError"),
        ({keras.layers.Dense: lambda layer, x: None}, "'it'.*must return variables"),
        ({keras.layers.Dense: lambda layer, x: [x, x]}, "'it'.*2 results"),
        ({"Dense": print}, "must map classes"),
    ]:
        with pytest.raises(nn_mlir.Error, match=message):
            nn_mlir.compile(model, handlers=handlers)
    text = keras.Input([1], dtype="string", name="text")
    with pytest.raises(nn_mlir.Error, match="'text' has the type string"):
        nn_mlir.compile(keras.Model(text, keras.layers.Identity()(text)))
    with pytest.raises(nn_mlir.Error, match="expected a Keras model"):
        to_graph(model.layers[0])


@pytest.mark.parametrize("axis", [0, None, (-2, -1)])
def test_time_distributed_refuses_a_model_that_mixes_rows(keras, axis):
    step = keras.Input([3])
    centered = keras.Model(step, step - keras.ops.mean(step, axis, keepdims=True))
    x = keras.Input([2, 3])
    with pytest.raises(nn_mlir.Error, match="Mean.*works across the batch"):
        nn_mlir.compile(keras.Model(x, keras.layers.TimeDistributed(centered)(x)))
