"""Quantized files, and the ops and types that ONNX Runtime's quantizer writes."""

import ml_dtypes
import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing import quantized_models
from nn_testing.onnx_graphs import GraphBuilder, check_graph, run_onnxruntime
from nn_testing.stages import to_kernels
from nn_testing.targets import TARGETS
from onnx.reference import ReferenceEvaluator

MS = {"domain": "com.microsoft"}


def assert_within_a_step(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        steps = np.abs(np.int32(got) - wanted)
        assert steps.max() <= 1 and steps.mean() < 0.02 and len(np.unique(wanted)) > 2


def draw_weights(g, dtype, *shape):
    """Without VNNI, ONNX Runtime's sums saturate on larger signed ones."""
    return draw(g, dtype, *shape) // (2 if dtype == np.int8 else 1)


def draw(g, dtype, *shape):
    limits = np.iinfo(dtype)
    return g.rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_the_qlinear_family(target, dtype):
    g = GraphBuilder()

    def parameters(scale, zero):
        return np.float32(scale), dtype(np.iinfo(dtype).min + zero)

    def operand(*shape, scale=0.031, zero=120):
        return g.input(draw(g, dtype, *shape)), *parameters(scale, zero)

    image, out = operand(2, 9, 7, 6), parameters(0.043, 131)
    pool = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2]}
    weights = draw_weights(g, np.int8, 11, 30), np.abs(g.random(11)) / 900, np.zeros(11, np.int8)
    g.output(
        g.QLinearAdd(*image, *operand(9, 1, 6, scale=0.017, zero=3), *out, **MS),
        g.QLinearMul(*image, *operand(6, zero=99), *out, **MS),
        g.QLinearSigmoid(*image, *parameters(1 / 256, 0), **MS),
        g.QLinearLeakyRelu(*image, *out, alpha=0.13, **MS),
        g.QLinearAveragePool(*image, *out, **pool, **MS),
        g.QLinearAveragePool(*image, *out, count_include_pad=1, channels_last=1, **pool, **MS),
        g.QLinearGlobalAveragePool(*image, *parameters(0.0043, 100), channels_last=0, **MS),
        g.QLinearGlobalAveragePool(*image, *parameters(0.0043, 100), channels_last=1, **MS),
        g.QLinearConcat(*out, *image, image[0], *out, axis=1, **MS),
        g.QLinearSoftmax(*image, *parameters(1 / 256, 0), axis=-1, opset=13, **MS),
        g.QLinearSoftmax(*operand(3, 2, 4), *parameters(1 / 256, 0), axis=1, opset=11, **MS),
        g.QLinearWhere(g.input(g.random(7, 6) > 0), *image, *operand(6), *out, **MS),
        g.QGemm(*operand(5, 30), *weights, draw(g, np.int16, 11).astype(np.int32), *out,
                transB=1, alpha=0.7, **MS),
    )  # fmt: skip
    assert_within_a_step(
        target.compile(g.model()).run(g.feeds), run_onnxruntime(g.model(), g.feeds)
    )


def test_a_mean_and_a_channels_last_convolution(target):
    g = GraphBuilder()
    x = draw(g, np.uint8, 1, 6, 7, 8)
    image, out = (g.input(x), 0.03, np.uint8(120)), (0.11, np.uint8(100))
    weights = draw_weights(g, np.int8, 5, 8, 3, 3), 0.002, np.int8(0)
    g.output(g.QLinearConv(*image, *weights, *out, channels_last=1, pads=[1] * 4, **MS))
    expected = run_onnxruntime(g.model(), g.feeds)
    # ONNX Runtime defines this op, and has no kernel for it.
    g.output(g.QLinearReduceMean(*image, 0.0071, np.uint8(128), axes=[1, 3], keepdims=0, **MS))
    expected.append(np.uint8(np.round((x.mean((1, 3)) - 120) * 0.03 / 0.0071) + 128))
    assert_within_a_step(target.compile(g.model()).run(g.feeds), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_products_that_give_floats(target, dtype):
    g = GraphBuilder()
    weights, scales, zeros = (
        draw_weights(g, dtype, 40, 19),
        np.abs(g.random(19)),
        draw(g, dtype, 19),
    )
    x, a = g.input(g.random(2, 5, 40), ["n", 5, 40]), g.input(draw(g, np.uint8, 5, 40))
    g.output(
        g.DynamicQuantizeMatMul(x, weights, scales, zeros, g.random(19), **MS),
        g.DynamicQuantizeMatMul(x, weights, 0.1, **MS),
        g.MatMulIntegerToFloat(a, weights, 0.3, scales, np.uint8(9), zeros, g.random(19), **MS),
        g.QGemm(a, 0.3, np.uint8(9), weights, scales, zeros, **MS),
    )
    check_graph(target, g)


def test_rare_forms_of_matmul_nbits(target):
    g = GraphBuilder()
    x = g.input(g.random(2, 3, 40))
    operands = draw(g, np.uint8, 30, 3, 8), g.random(90)
    options = {"K": 40, "N": 30, "block_size": 16, **MS}
    groups = np.int32(g.rng.permutation(48) // 16)
    g.output(
        g.MatMulNBits(x, *operands, 8 + g.random(90), **options),
        # With these, ONNX Runtime ignores packed zero points.
        g.MatMulNBits(x, *operands, None, groups, **options),
        g.MatMulNBits(x, *operands, None, None, g.random(30), **options),
    )
    check_graph(target, g)


def test_tables_in_blocks(target):
    g = GraphBuilder()
    ids = g.input(np.int64([[0, 49], [-3, 17]]))
    scales, options = g.random(50, 3), {"block_size": 32, **MS}
    signed, unsigned = (
        [g.rng.integers(low, low + 16, shape).astype(dtype) for shape in ((50, 80), (50, 3))]
        for low, dtype in ((-8, ml_dtypes.int4), (0, ml_dtypes.uint4))
    )
    g.output(
        g.GatherBlockQuantized(signed[0], ids, scales, **options),
        g.GatherBlockQuantized(signed[0], ids, scales, signed[1], **options),
        g.GatherBlockQuantized(unsigned[0], ids, scales, unsigned[1], **options),
        g.GatherBlockQuantized(draw(g, np.uint8, 50, 48), ids, scales, **options),
        g.GatherBlockQuantized(
            draw(g, np.uint8, 50, 96), ids, scales, draw(g, np.uint8, 50, 3), bits=8, **options
        ),
    )
    check_graph(target, g)


NARROW = ["int4", "uint4", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


@pytest.mark.parametrize("name", NARROW)
def test_storage_types(target, name):
    dtype = getattr(ml_dtypes, name)
    codes = np.arange(15 if "int" in name else 256, dtype=np.uint8).view(dtype)
    stored = codes[np.isfinite(np.float32(codes))]
    # Every number, every tie between two, and numbers beyond the last.
    exact = np.unique(np.float32(stored))
    x = np.concatenate([exact, (exact[1:] + exact[:-1]) / 2, exact * 1.01, [1e6, -1e6]]) / 4
    g = GraphBuilder()
    zero = np.array(1 if "int" in name else 0).astype(dtype)
    rounded = g.QuantizeLinear(g.input(np.float32(x)), 0.25, zero)
    g.output(
        g.DequantizeLinear(g.Transpose(stored), 0.5, zero),
        g.Cast(stored, to=onnx.TensorProto.FLOAT),
        g.DequantizeLinear(g.Reshape(rounded, [1, -1]), 0.25, zero),
    )
    expected = ReferenceEvaluator(g.model()).run(None, g.feeds)
    for got, wanted in zip(target.compile(g.model()).run(g.feeds), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_a_storage_type_goes_nowhere_else():
    for build in (lambda g, q: q, lambda g, q: g.Concat(q, q, axis=0)):
        g = GraphBuilder()
        zero = np.array(0).astype(ml_dtypes.int4)
        g.output(build(g, g.QuantizeLinear(g.input(g.random(4)), 0.25, zero)))
        with pytest.raises(nn_mlir.Error, match="int4 is not supported, except"):
            nn_mlir.compile(g.model())


def small_network():
    g = GraphBuilder(17)
    x = g.input(g.random(1, 3, 40, 40), name="x")

    def conv(x, features, channels, kernel, **options):
        weights = g.weight(features, channels, kernel, kernel, scale=(channels * kernel**2) ** -0.5)
        return g.Conv(x, weights, g.weight(features, scale=0.1), pads=[kernel // 2] * 4, **options)

    x = g.MaxPool(g.Relu(conv(x, 32, 3, 3)), kernel_shape=[2, 2], strides=[2, 2])
    y = g.Clip(conv(g.Relu(conv(x, 32, 32, 3)), 32, 1, 3, group=32), 0.0, 6.0)
    x = g.Concat(g.Relu(g.Add(x, y)), g.Relu(conv(x, 480, 32, 1)), axis=1)
    x = g.Flatten(g.GlobalAveragePool(conv(x, 512, 512, 3, strides=[2, 2])))
    g.output(g.Gemm(x, g.weight(100, 512, scale=0.1), g.weight(100), transB=1))
    return g


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_network_from_the_quantizer(form, per_channel, tmp_path):
    g, path = small_network(), tmp_path / "quantized.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(g.model()), tmp_path / "float.onnx")
    quantized_models.quantize_static(
        tmp_path / "float.onnx", path, [g.feeds], form, per_channel=per_channel
    )
    model = nn_mlir.compile(path)
    [actual], [expected] = model.run(g.feeds), run_onnxruntime(path, g.feeds)
    assert np.abs(actual - expected).max() <= 1.01 * np.diff(np.unique(expected)).min()
    model.save(tmp_path / "m.so")
    assert (tmp_path / "m.so").stat().st_size < 1.2 * path.stat().st_size + 200_000

    g.model = lambda: onnx.load(path)
    kernels = to_kernels(g, TARGETS["x86-64-v3"], tmp_path)
    # No image between two layers is stored as floats.
    assert "x20x20x32xi8>" in kernels
    assert (
        "-> tensor<1x20x20x32xf32>" not in kernels and "-> tensor<1x20x20x512xf32>" not in kernels
    )


@pytest.mark.full
@pytest.mark.parametrize("name", quantized_models.MODELS)
def test_pretrained_models(name, tmp_path):
    case = quantized_models.get(name)
    model = nn_mlir.compile(case.path)
    [actual], [expected] = model.run(case.inputs), run_onnxruntime(case.path, case.inputs)
    assert (
        np.abs(actual - expected).max()
        <= quantized_models.get_tolerance(name) * np.abs(expected).max()
    )
    model.save(tmp_path / "m.so")
    assert (tmp_path / "m.so").stat().st_size <= 1.2 * case.path.stat().st_size + 500_000


@pytest.mark.cpu_only("a GPU need not propagate NaN")
def test_a_window_with_nan_quantizes_to_the_lowest_byte(target):
    g = GraphBuilder()
    x = g.input(np.float32([[[1, np.nan, 2, 3, np.nan, 4]]]))
    g.output(g.QuantizeLinear(g.MaxPool(x, kernel_shape=[2], strides=[2]), 0.5, np.int8(0)))
    [actual] = target.compile(g.model()).run(g.feeds)
    assert actual.tolist() == [[[-128, 6, -128]]]
