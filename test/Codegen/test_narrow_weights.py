"""Weights of 16-bit floats stay that narrow in the artifact, and are widened in the tile."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from nn_testing.tools import run_tool

FLOAT = onnx.TensorProto.FLOAT


def build(kind, is_all_half):
    """A model in f16, or one in f32 that casts its f16 weights."""
    g = GraphBuilder()
    dtype = np.float16 if is_all_half else np.float32

    def weight(*shape):
        stored = g.constant(g.random(*shape, scale=0.04).astype(np.float16))
        return stored if is_all_half else g.Cast(stored, to=FLOAT)

    def data(*shape):
        return g.input(g.random(*shape).astype(dtype))

    if kind == "text":
        x = g.Gather(weight(2000, 320), g.input(np.int64([3, 1999, 7])))
        x = g.Relu(g.Gemm(x, weight(1280, 320), weight(1280), transB=1))
        g.output(g.MatMul(x, g.Transpose(weight(640, 1280))))
    elif kind == "image":
        x = g.Conv(data(1, 256, 5, 5), weight(512, 256, 3, 3), strides=[2, 2], pads=[1] * 4)
        statistics = [np.abs(g.random(512)).astype(dtype) + 1 for _ in range(4)]
        x = g.Conv(g.BatchNormalization(x, *statistics), weight(512, 1, 3, 3), group=512)
        g.output(g.ConvTranspose(x, weight(512, 128, 3, 3)))
    else:
        weights = weight(1, 1536, 320), weight(1, 1536, 384)
        g.output(g.LSTM(data(3, 2, 320), *weights, hidden_size=384))
    return g


@pytest.mark.parametrize("is_all_half", [True, False], ids=["f16", "cast"])
@pytest.mark.parametrize("kind", ["text", "image", "recurrent"])
def test_the_artifact_is_as_small_as_the_file(target, kind, is_all_half, tmp_path):
    g, source, artifact = build(kind, is_all_half), tmp_path / "m.onnx", tmp_path / "m.so"
    onnx.save(g.model(), source)
    run_tool("nn-compile", source, *target.flags, "-o", artifact)
    if target.in_browser:
        artifact = artifact.with_suffix(".weights")
    assert 2e6 < artifact.stat().st_size <= 1.1 * source.stat().st_size + 300_000
    check_graph(target, g)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_finite_weight_is_widened_exactly(target, dtype):
    weights = np.arange(1 << 16, dtype=np.uint16).view(dtype).reshape(4, -1)
    wide = weights.astype(np.float32)
    # An f32 denormal counts as zero, and zero times infinity is NaN.
    weights = np.where(np.isfinite(wide) & (np.abs(wide) >= 2.0**-126), weights, dtype(0))
    g = GraphBuilder()
    g.output(g.MatMul(g.input(np.eye(4, dtype=np.float32)), g.Cast(weights, to=FLOAT)))
    (actual,) = target.compile(g.model()).run(g.feeds)
    np.testing.assert_array_equal(actual, weights.astype(np.float32))


def test_weights_that_are_not_finite(target):
    weights = np.tile(np.float16([np.inf, -np.inf, np.nan, 65504]), (1, 300))
    g = GraphBuilder()
    g.output(g.MatMul(g.input(np.float32([[2]])), g.Cast(weights, to=FLOAT)))
    (actual,) = target.compile(g.model()).run(g.feeds)
    np.testing.assert_array_equal(actual, 2 * weights.astype(np.float32))
