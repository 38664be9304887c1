"""Keras 3 models against Keras."""

import nn_mlir
import numpy as np
import pytest
from nn_testing.random_keras import assert_matches_keras, draw_model, import_keras, randomize

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

#: Padding at the end, at the start and in the middle.
IDS = np.int32([[3, 1, 4, 1, 0, 0], [0, 0, 2, 6, 5, 3], [5, 0, 0, 9, 7, 0]])


@pytest.fixture
def keras():
    return import_keras(seed=0)


def random(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape).astype(np.float32)


def check(keras, model, *inputs, source=None, **options):
    feeds = {x.name: array for x, array in zip(model.inputs, inputs, strict=True)}
    return assert_matches_keras(model if source else randomize(model), feeds, source, **options)


def fan_out(keras, x, layers):
    """A model with an output for each layer."""
    return keras.Model(x, keras.tree.flatten([layer(x) for layer in layers]))


def make_cnn(keras):
    L = keras.layers
    return keras.Sequential(
        [
            keras.Input([20, 18, 3]),
            L.Rescaling(0.5, 0.1),
            L.Conv2D(8, 3, padding="same", activation="relu"),
            L.BatchNormalization(),
            L.MaxPooling2D(),
            L.SeparableConv2D(12, 3, strides=2, padding="same"),
            L.ReLU(6),
            L.Dropout(0.5),
            L.Flatten(),
            L.Dense(10, activation="softmax"),
        ]
    )


def test_cnn(keras):
    assert check(keras, make_cnn(keras), random(3, 20, 18, 3)).inputs[0].shape[0] == "batch"


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_files(keras, tmp_path, suffix):
    model = randomize(make_cnn(keras))
    model.save(tmp_path / f"m{suffix}")
    check(keras, model, random(2, 20, 18, 3), source=tmp_path / f"m{suffix}")


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_loading_keeps_safe_mode(keras, tmp_path, suffix):
    keras.Sequential([keras.Input([2]), keras.layers.Lambda(lambda x: x + 1)]).save(
        tmp_path / f"m{suffix}"
    )
    with pytest.raises(nn_mlir.Error, match="(?s)Keras cannot load.*safe"):
        nn_mlir.compile(tmp_path / f"m{suffix}")


@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_spatial_layers(keras, rank, data_format):
    def layer(pattern, *arguments, **options):
        return getattr(keras.layers, pattern.format(rank))(
            *arguments, data_format=data_format, **options
        )

    layers = [
        layer("Conv{}D", 6, 3, strides=2, padding="same", groups=2, activation="gelu"),
        layer("Conv{}D", 5, 2, dilation_rate=2, use_bias=False),
        layer("Conv{}DTranspose", 3, 3, strides=2, padding="same"),
        layer("Conv{}DTranspose", 3, 2, strides=3),
        layer("Conv{}DTranspose", 3, 4, strides=2, output_padding=1),
        layer("MaxPooling{}D", 3, 2, "same"),
        layer("AveragePooling{}D", 2),
        layer("AveragePooling{}D", 3, 1, "same"),
        layer("GlobalAveragePooling{}D"),
        layer("GlobalMaxPooling{}D", keepdims=True),
        layer("ZeroPadding{}D", 2),
        layer("Flatten"),
    ]
    if rank == 1:
        layers += [layer("Conv1D", 3, 3, padding="causal", dilation_rate=2)]
        layers += [keras.layers.Cropping1D((1, 0)), keras.layers.UpSampling1D(3)]
    else:
        layers += [layer("Cropping{}D", 1), layer("UpSampling{}D", 2)]
    if rank == 2:
        layers += [layer("UpSampling2D", (2, 3), interpolation="bilinear")]
    if rank < 3:
        layers += [
            layer("DepthwiseConv{}D", 3, depth_multiplier=2),
            layer("SeparableConv{}D", 5, 2),
        ]
    spatial = [7, 6, 5][:rank]
    shape = [4, *spatial] if data_format == "channels_first" else [*spatial, 4]
    check(keras, fan_out(keras, keras.Input(shape), layers), random(2, *shape))


def test_any_image_size(keras):
    L = keras.layers
    layers = [
        L.Conv2D(4, 3, strides=2, padding="same"),
        L.MaxPooling2D(3, 2, "same"),
        L.UpSampling2D(),
        L.UpSampling2D(3, interpolation="bilinear"),
        L.Resizing(5, 17),
    ]
    model = fan_out(keras, keras.Input([None, None, 3]), layers)
    check(keras, model, random(1, 9, 12, 3))


def test_core_and_normalization_layers(keras):
    L = keras.layers
    names = (
        "elu selu softplus softsign silu hard_silu hard_sigmoid mish leaky_relu relu6 log_softmax"
    )
    layers = [
        *(L.Activation(name) for name in names.split()),
        L.ReLU(1.5, 0.1, 0.3),
        L.LeakyReLU(0.3),
        L.PReLU(shared_axes=[1]),
        L.ELU(0.5),
        L.Softmax(axis=1),
        L.EinsumDense("abc,cde->abed", (5, 2, 3), bias_axes="d"),
        L.BatchNormalization(axis=1, scale=False),
        L.LayerNormalization(),
        L.LayerNormalization(axis=1, center=False),
        L.GroupNormalization(2),
        L.RMSNormalization(),
        L.UnitNormalization(),
        L.Normalization(mean=[1, 2, 3, 4, 5, 6], variance=[2] * 6),
        L.Permute((2, 1)),
        L.Reshape((-1, 3)),
        lambda x: L.RepeatVector(2)(x[:, -1]),
        lambda x: keras.ops.mean((x * 2 - 1) ** 2, axis=1) / 3,
        lambda x: keras.ops.expand_dims(keras.ops.transpose(x, (0, 2, 1)), 1),
    ]
    check(keras, fan_out(keras, keras.Input([5, 6]), layers), random(3, 5, 6))


def test_layers_of_the_applications(keras):
    from keras.src.applications import convnext, inception_resnet_v2

    x = keras.Input([4])
    y = inception_resnet_v2.CustomScaleLayer(0.17)([x, convnext.LayerScale(0.5, 4)(x)])
    check(keras, keras.Model(x, y), random(3, 4))


def test_nested_and_shared_layers(keras):
    L = keras.layers
    inner_input = keras.Input([6])
    block = keras.Sequential([L.Dense(6, activation="tanh"), L.Dense(6)])
    inner = keras.Model(inner_input, L.Add()([inner_input, block(inner_input)]))
    a, b = keras.Input([6], name="a"), keras.Input([6], name="b")
    pair = [inner(a), inner(b)]
    merges = [L.Subtract, L.Multiply, L.Average, L.Maximum, L.Minimum, L.Concatenate]
    outputs = {kind.__name__: kind()(pair) for kind in merges} | {
        "Dot": L.Dot(1, normalize=True)(pair)
    }
    compiled = check(keras, keras.Model([a, b], outputs), random(3, 6), random(3, 6)[::-1].copy())
    assert [info.name for info in compiled.outputs] == sorted(outputs)


def test_masked_text_model(keras):
    L = keras.layers
    model = keras.Sequential(
        [
            keras.Input([None], dtype="int32"),
            L.Embedding(10, 7, mask_zero=True),
            L.Bidirectional(L.LSTM(19, return_sequences=True)),
            L.TimeDistributed(L.Dense(9, activation="relu")),
            L.Bidirectional(L.GRU(11)),
            L.Dense(3),
        ]
    )
    check(keras, model, IDS)


@pytest.mark.parametrize("masked", [False, True])
def test_recurrent_layers(keras, masked):
    L, whole = keras.layers, {"return_sequences": True}
    ids = keras.Input([None], dtype="int32")
    x = L.Embedding(10, 7, mask_zero=masked)(ids)
    _, h, c = L.LSTM(5, return_state=True)(x)
    outputs = [
        L.LSTM(5, recurrent_activation="hard_sigmoid", **whole)(x, initial_state=[h, c]),
        L.LSTM(5, go_backwards=True, return_state=True, **whole)(x),
        L.GRU(5, zero_output_for_mask=True)(x, initial_state=h, mask=keras.ops.greater(ids, 0)),
        L.GRU(5, reset_after=False, go_backwards=True)(x),
        L.SimpleRNN(5, "relu", use_bias=False, **whole)(x),
        L.Bidirectional(L.GRU(5, **whole), "ave")(x),
        L.Bidirectional(L.LSTM(5, return_state=True), None)(x),
        L.GlobalAveragePooling1D()(L.Concatenate()([x, L.Dense(2)(x)])),
        L.GRU(5)(L.Add()([x, L.LayerNormalization()(x)])),
        L.GRU(5)(L.Conv1D(3, 1)(x)),
        L.GRU(5)(L.Conv1D(3, 1)(x), mask=keras.ops.greater(ids, 2)),
        L.Multiply()([x, L.Dense(7)(x)]),
        L.RNN(L.LSTMCell(5), **whole)(x),
    ]
    check(keras, keras.Model(ids, keras.tree.flatten(outputs)), IDS)


@pytest.mark.parametrize("masked", [False, True])
def test_attention(keras, masked):
    L = keras.layers
    ids = keras.Input([None], dtype="int32")
    x = L.Embedding(10, 8, mask_zero=masked)(ids)
    memory = L.Dense(8)(x)
    outputs = [
        L.MultiHeadAttention(2, 3, 5)(x, memory, return_attention_scores=True),
        L.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True),
        L.Attention(use_scale=True)([x, memory], use_causal_mask=True),
        L.Attention(score_mode="concat")([x, memory, x]),
        L.AdditiveAttention()([x, memory]),
    ]
    check(keras, keras.Model(ids, keras.tree.flatten(outputs)), IDS)


def test_attention_over_several_axes(keras):
    L, x = keras.layers, keras.Input([3, 5, 4])
    allowed = np.random.default_rng(0).random((2, 3, 5, 3, 5)) < 0.3
    outputs = [
        L.MultiHeadAttention(2, 3)(x, x, attention_mask=allowed, return_attention_scores=True),
        L.MultiHeadAttention(2, 3, attention_axes=2, output_shape=(2, 3))(x, x * 2),
        L.MultiHeadAttention(2, 3, attention_axes=1)(x, x, use_causal_mask=True),
        L.Attention()([x, x * 2], use_causal_mask=True),
        L.Attention()([x[:, 0, 0], x[:, 1, 1]]),
        L.Dot((2, 1))([x, x[:, 0]]),
    ]
    check(keras, keras.Model(x, keras.tree.flatten(outputs)), random(2, 3, 5, 4))


@pytest.mark.parametrize("seed", range(30))
def test_random_models(seed):
    assert_matches_keras(*draw_model(seed))


def test_unknown_layers_and_handlers(keras):
    class Twice(keras.layers.Dense):
        def call(self, x):
            return 2 * super().call(x)

    L = keras.layers
    with pytest.raises(nn_mlir.Error, match=r"'one' \(Twice\).*\n.*'two' \(Lambda\)"):
        nn_mlir.compile(
            keras.Sequential([keras.Input([3]), Twice(2, name="one"), L.Lambda(abs, name="two")])
        )
    with pytest.raises(nn_mlir.Error, match="'memory'.*stateful"):
        nn_mlir.compile(
            keras.Sequential([keras.Input([4, 3], 2), L.GRU(2, stateful=True, name="memory")])
        )

    from nn_mlir.keras import weight

    def twice(layer, x):
        return 2 * (x @ weight(layer.kernel) + weight(layer.bias))

    check(
        keras, keras.Sequential([keras.Input([3]), Twice(2)]), random(4, 3), handlers={Twice: twice}
    )
