"""The functions of keras.ops and the layers, on each element type, against Keras."""

import nn_mlir
import numpy as np
import pytest
from nn_testing.random_keras import assert_matches_keras, import_keras

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

TYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
SHAPE = (2, 3, 4)


@pytest.fixture
def keras():
    return import_keras(seed=0)


def sample(dtype, seed=0, nonzero=False):
    """Integers reach the ends of a byte, so that a sum in the wrong type wraps around."""
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return (rng.random(SHAPE) < 0.5) | nonzero
    if "float" in dtype:
        values = rng.standard_normal(SHAPE) * 2
    else:
        values = rng.integers(0, 256, SHAPE) - (0 if dtype == "uint8" else 128)
    values.flat[:3] = 0, 1, 2
    return np.where(nonzero & (values == 0), 3, values).astype(dtype)


def check_expressions(keras, expressions, **arrays):
    """Compiles, as one model, those of the expressions that Keras can compute for the arrays."""
    inputs = {n: keras.Input(a.shape[1:], dtype=a.dtype.name, name=n) for n, a in arrays.items()}
    names = {**vars(keras.layers), **vars(keras.ops), "keras": keras, "np": np, **inputs}
    outputs = {}
    for text in expressions:
        try:
            results = keras.tree.flatten(eval(text, names))
            keras.Model(inputs, [*results, *inputs.values()])(arrays)
        except (RuntimeError, TypeError, ValueError):
            assert any(a.dtype != np.float32 for a in arrays.values()), text
        else:
            outputs |= {f"{text} #{index}": y for index, y in enumerate(results)}
    assert len(outputs) > len(expressions) / 2
    assert_matches_keras(keras.Model(inputs, outputs), arrays)


def lines(text):
    return [part.strip() for part in text.replace("\n", ";").split(";") if part.strip()]


def calls(names, arguments):
    return [f"{name}({arguments})" for name in names.split()]


UNARY = calls(
    """abs absolute negative sign square sqrt rsqrt reciprocal exp expm1 log log1p log2 log10 sin
    cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh erf floor ceil round trunc
    logical_not copy stop_gradient convert_to_tensor relu relu6 sigmoid softplus softsign silu
    log_sigmoid leaky_relu hard_sigmoid hard_silu hard_tanh elu selu celu gelu glu hard_shrink
    soft_shrink tanh_shrink squareplus softmax log_softmax""",
    "x",
) + lines(
    """isnan(log(x)); isinf(log(x)); isfinite(log(x)); nan_to_num(log(x), 5, 6, -7)
    round(x // 2, -1); isclose(x, 1.1, 0.2); bitwise_xor(cast(x, "int32"), 5)
    bitwise_and(x > 0, x < 2); bitwise_or(cast(x, "int32"), 9)
    gelu(x, False); elu(x, 0.5); leaky_relu(x, 0.1); softmax(x, 1); softmax(x, None)
    keras.activations.relu(x); keras.activations.relu(x, max_value=5)
    clip(x, 1, 100); clip(x, 0.5, 1.5); cast(x, "bool"); cast(x, "int32"); cast(x, "float32")"""
)
WITH_CONSTANTS = lines(
    """(x - 127.0) / 128; x + 1; 1 - x; x * 2; x * -1; x * 0.5; x / 2; 3 / x; x // 3; x // 0.3
    x % 7; x % 0.75; x ** 2; abs(x) ** 0.5; 1.01 ** x; x + True; maximum(x, 0.5); minimum(x, 3)
    x > 0; x >= 1; x < 1.5; x <= 2; x != 0; equal(x, 2); equal(x, 0.5); greater_equal(2, x)
    ~(x > 1) ^ (x < 0); (x > 1) | x; logical_and(x, True); where(x, 1, 0); where(x > 1, x, 0.5)
    where(x > 1, 2, x); where(x > 1, 1.0, 0); x * np.float32(2); x + np.arange(4)
    x - np.linspace(0, 1, 4); x > np.arange(4); x + ones(4); where(np.arange(4) > 1, x, 0)
    x @ np.ones((4, 2), np.float32); matmul(np.arange(3), x); x @ np.arange(4, dtype=np.int8)"""
)
REDUCTIONS = [
    *calls("sum mean max min amax amin var std any all logsumexp argmax argmin", "x"),
    *calls("sum prod mean max min var std any all logsumexp norm", "x, axis=1"),
    *calls("sum mean max any argmax", "x, axis=-1, keepdims=True"),
    *calls("sum mean min std all logsumexp", "x, axis=(0, 2)"),
    *lines(
        """argmax(x, keepdims=True); max(x, 1, initial=5); cumsum(x, 1); cumsum(x); top_k(x, 2)
        cumsum(x, -1, "float32"); sort(x, 1); argsort(arange(4) / 8 + x); normalize(x)
        count_nonzero(x[:, 0], 1); count_nonzero(x); moments(x * 1.0, [1])
        diff(x, 2); diff(x, 1, 1)
        average(x, 1); average(x, 1, np.float32([1, 2, 3])); average(x, weights=x > 0)
        normalize(x, 1, 1); norm(x, 1, -1); norm(x, np.inf, 2, True); sum(x > 0, -1) / 4"""
    ),
]
MOVEMENT = lines(
    """squeeze(x[:, :1], 1); squeeze(x[:, :1, :1]); squeeze(x[:, :1, :1], (1, -1)); x[:, -1]
    x[[0, 1]]; x[..., None, 1::2]; expand_dims(x, -1); expand_dims(x, (0, 2)); reshape(x, (-1, 6))
    ravel(x); transpose(x); swapaxes(x, 1, -1); moveaxis(x, 0, -1); moveaxis(x, [0, 1], [1, 2])
    flip(x, 1); flip(x); roll(x, 1, 1); roll(x, -5); roll(x, (1, 2), (0, 2)); split(x, 2, -1)
    split(x, [1, 3], 2); unstack(x, axis=1); stack([x, x], -1); tile(x, (2, 1)); tile(x, [2] * 4)
    repeat(x, 2, 1); repeat(x, 2); repeat(x, [1, 0, 2], 1); pad(x, ((0, 0), (1, 2), (0, 1)))
    pad(x, 1, constant_values=1); pad(x, ((0, 0), (0, 0), (2, 1)), "reflect"); tril(x); triu(x, 1)
    pad(x, ((0, 0), (4, 1), (0, 2)), "symmetric"); broadcast_to(x[:1, :1], (2, 5, 3, 4))
    take(x, [2, 0], 1); take(x, argmax(x, 1), -1); take(np.float32([5, 6, 7]), argmin(x, 1), 0)
    take_along_axis(x, argmax(x, 1, True), 1); take_along_axis(x, np.int32([[[2], [0]]]), 1)
    keras.ops.slice(x, (0, 1, 1), (2, 2, 3)); one_hot(x, 3); one_hot(x, 3, 1, "int32")
    zeros_like(x); ones_like(x, "int32"); full_like(x, 1)"""
)
LAYERS = lines(
    """Dense(2)(x); EinsumDense("abc,bcd->abd", (3, 2))(x); Rescaling(0.5, 1)(x); Masking()(x)
    Masking(1)(x[..., 1:2]); Normalization(mean=1, variance=2)(x); BatchNormalization()(x)
    UnitNormalization()(x); Activation("relu")(x); Activation("tanh")(x); ReLU()(x); ReLU(6)(x)
    LeakyReLU()(x); ELU()(x); Softmax()(x); Softmax([1, 2])(x); Dropout(0.5)(x); Flatten()(x)
    Reshape((4, 3))(x); Permute((2, 1))(x); RepeatVector(2)(x[:, 0]); ZeroPadding1D()(x)
    Cropping1D()(x); UpSampling1D()(x); MaxPooling1D()(x); GlobalMaxPooling1D()(x)
    GlobalAveragePooling1D()(x); Conv1D(2, 2)(x); TimeDistributed(Dense(2))(x); GRU(2)(x > 0)
    LSTM(2)(x > 0); Embedding(300, 2, mask_zero=True)(abs(x // 2)); Average()([x, x, x])
    keras.Sequential([Identity()])(x); Resizing(6, 2)(x[..., None] * 1)
    Resizing(7, 3)(x[..., None] / 2); RandomFlip()(x[..., None], training=False)
    RandomZoom(0.2)(x[..., None], training=False); RandomRotation(1)(x[..., None], training=False)
    RandomTranslation(0.2, 0.2)(x[..., None], training=False)
    image.resize(x[..., None] / 2, (5, 2)); AdditiveAttention()([x, x])
    RandomContrast(0.2)(x[..., None], training=False)
    RandomBrightness(0.2)(x[..., None], training=False)
    LayerNormalization()(cast(x, "float16")); GroupNormalization(2)(cast(x, "int32"))
    RMSNormalization()(cast(x, "float16")); RMSNormalization()(cast(x, "float64"))"""
)
OF_TWO = [
    *calls("add subtract multiply divide floor_divide mod maximum minimum logaddexp", "x, y"),
    *calls("equal not_equal less less_equal greater greater_equal logical_xor", "x, y"),
    *(f"{name}()([x, y])" for name in "Add Subtract Multiply Average Maximum Minimum".split()),
    *lines(
        """divide_no_nan(y, x); where(x > 1, x, y); concatenate([x, y], 1); stack([x, y], 1)
        Concatenate()([x, y]); Add()([x, x, y]); Dot(2)([x, y]); x @ swapaxes(y, 1, 2)
        einsum("bij,bkj->bki", x, y); einsum("...j,...j", x, y); einsum("bij,bik,bij->k", x, y, y)
        einsum("bij,ckl->il", x * 1.0, y); tensordot(x, y, [[1], [1]]); dot(x, swapaxes(y, 1, 2))"""
    ),
]
FAMILIES = {
    "unary": UNARY,
    "constants": WITH_CONSTANTS,
    "reductions": REDUCTIONS,
    "movement": MOVEMENT,
    "layers": LAYERS,
}
PAIRS = """bool,bool bool,uint8 uint8,uint8 uint8,int8 int8,int8 uint8,float32 int32,int32
int32,float16 int64,int32 float16,float32 float32,float32 float64,bool"""


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("family", FAMILIES)
def test_one_operand(keras, family, dtype):
    check_expressions(keras, FAMILIES[family], x=sample(dtype))


@pytest.mark.parametrize("pair", PAIRS.split())
def test_two_operands(keras, pair):
    first, second = pair.split(",")
    check_expressions(keras, OF_TWO, x=sample(first), y=sample(second, 1, nonzero=True))


def run(keras, function, array):
    x = keras.Input(array.shape[1:], dtype=array.dtype.name)
    return nn_mlir.compile(keras.Model(x, function(x)))(array).tolist()


def test_bytes_do_not_wrap_around(keras):
    pixels = np.uint8([[100, 200]])
    assert run(keras, lambda x: (x - 127.0) / 128.0, pixels) == [[-27 / 128, 73 / 128]]
    assert run(keras, lambda x: keras.ops.sum(x, 1), pixels) == [300]
    assert run(keras, lambda x: (x < 300) & (x > -1), pixels) == [[True, True]]


def test_values_that_a_naive_formula_loses(keras):
    expressions = ["log1p(x)", "expm1(x)", "(x * 0 + 1) // 0.1", "logsumexp(x + 500, 1)"]
    check_expressions(keras, expressions, x=np.float32([[1e-9, -3e-8]]))


def test_squeeze_checks_an_open_axis(keras):
    x = keras.Input([1, 2])
    model = nn_mlir.compile(keras.Model(x, keras.ops.squeeze(x)))
    assert model(np.ones((3, 1, 2), np.float32)).shape == (3, 2)
    with pytest.raises(nn_mlir.Error, match="squeeze without an axis"):
        model(np.ones((1, 1, 2), np.float32))
