"""Every ONNX op that computes, alone, at a size that models use it at.

A case is a function of a `GraphBuilder` that returns its outputs. Its name starts with the op's.
"""

import numpy as np
import onnx

from .onnx_graphs import GraphBuilder

MAP, TOKENS = (1, 64, 56, 56), (1, 256, 768)
CASES = {}

#: Ops without a case: they move no data, or no second runtime gives the same numbers.
LEFT_OUT = """
    Bernoulli BitCast BlackmanWindow CastLike CausalConvWithState ConcatFromSequence Constant
    Dropout Expm1 EyeLike Flatten GeGLU HammingWindow HannWindow Identity If LinearAttention Log1p
    Loop MelWeightMatrix Multinomial Optional OptionalGetElement OptionalHasElement RandomNormal
    RandomNormalLike RandomUniform RandomUniformLike Reshape Scan Scatter SequenceAt
    SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap Shape
    SimplifiedLayerNormalization Size SplitToSequence Squeeze SwiGLU Unsqueeze Upsample
""".split()  # noqa: SIM905


def data(*shape, low=None, high=None, dtype=np.float32):
    """An input, normal unless it has bounds."""
    return lambda g: g.input(_draw(g, shape, low, high, dtype))


def weights(*shape, low=None, high=None, dtype=np.float32):
    return lambda g: g.constant(_draw(g, shape, low, high, dtype))


def indices(extent, *shape):
    return data(*shape, low=0, high=extent, dtype=np.int64)


def _draw(g, shape, low, high, dtype):
    if low is None:
        return g.random(*shape).astype(dtype)
    values = g.rng.uniform(low, high, shape)
    return (values if np.dtype(dtype).kind == "f" else np.floor(values)).astype(dtype)


def case(name, *operands, opset=21, **attributes):
    def build():
        g = GraphBuilder(opset)
        values = [operand(g) if callable(operand) else operand for operand in operands]
        results = g.node(name.split("_")[0], *values, **attributes)
        g.output(*([results] if isinstance(results, str) else results))
        return onnx.shape_inference.infer_shapes(g.model()), g.feeds

    CASES[name] = build


def each(names, *operands, **attributes):
    for name in names.split():
        case(name, *operands, **attributes)


image, tokens = data(*MAP), data(*TOKENS)
positive, unit = data(*MAP, low=1, high=9), data(*MAP, low=-0.9, high=0.9)
flags = data(*MAP, low=0, high=2, dtype=bool)
words = data(*MAP, low=0, high=999, dtype=np.int32)
pixels = data(*MAP, low=0, high=256, dtype=np.uint8)
channel = weights(64, low=0.5, high=2)
step, middle, zero = np.float32(0.02), np.uint8(128), np.int8(0)

# Elementwise
each("Abs Asinh Atan Ceil Celu Clip Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish", image)
each("IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh", image)
each("Softplus Softsign Tanh ThresholdedRelu", image)
case("Swish", image, opset=24)
each("Acosh Log Reciprocal Sqrt", positive)
each("Acos Asin Atanh Tan", unit)
each("Add Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum", image, image)
each("Div Pow", positive, positive)
each("And Or Xor", flags, flags)
each("BitwiseAnd BitwiseOr BitwiseXor", words, words)
case("Not", flags)
case("BitwiseNot", words)
case("BitShift", pixels, np.uint8(3), direction="RIGHT")
case("Mod", words, np.int32(7))
case("Mod_floats", positive, positive, fmod=1)
case("Pow_root", positive, 0.5)
case("Pow_fraction", positive, 0.3)
case("PRelu", image, weights(64, 1, 1))
case("Where", flags, image, image)
case("Cast", pixels, to=onnx.TensorProto.FLOAT)
case("Cast_to_integers", positive, to=onnx.TensorProto.INT32)
case("QuantizeLinear", image, step, middle)
case("DequantizeLinear", pixels, step, middle)
case("DynamicQuantizeLinear", tokens, outputs=3)

# Reductions and normalizations
for kind in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Sum", "SumSquare"):
    case(f"Reduce{kind}", positive, [-1])
case("ReduceProd", unit, [-1])
case("ReduceSum_channels", image, [1])
case("ReduceMax_of_4", data(100_000, 4), [1])
case("ReduceMean_batch", data(2048, 768), [0])
each("ArgMax ArgMin Hardmax", data(4, 32_000), axis=1)
case("ArgMax_channels", image, axis=1)
each("Softmax LogSoftmax LpNormalization", tokens)
case("Softmax_channels", image, axis=1)
case("Softmax_of_4", data(100_000, 4))
each("GlobalAveragePool GlobalLpPool GlobalMaxPool MeanVarianceNormalization", image)
case("CumSum", data(32, 16_000), 1)
case("CumSum_rows", tokens, 1)
case("CumProd", data(32, 16_000, low=0.99, high=1.01), 1, opset=26)
case("LayerNormalization", tokens, weights(768), weights(768))
case("RMSNormalization", tokens, weights(768), opset=23)
case("BatchNormalization", image, channel, channel, channel, channel)
case("InstanceNormalization", image, channel, channel)
case("GroupNormalization", image, channel, channel, num_groups=8)
case("LRN", image, size=5)
each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", data(256, 1000), indices(1000, 256))

# Products
case("MatMul", tokens, weights(768, 768))
case("MatMul_inputs", data(12, 256, 64), data(12, 64, 256))
case("MatMul_row", data(1, 1536), data(1536, 1536))
case("MatMul_column", data(2048, 768), data(768))
case("MatMul_tiny", data(10_000, 4, 4), data(10_000, 4, 4))
case("Gemm", data(256, 768), weights(1000, 768), weights(1000), transB=1)
case("Einsum", data(16, 96), weights(48, 96, 96), data(16, 96), equation="bi,oij,bj->bo")
case("Det", data(1000, 4, 4))
byte_rows = data(*TOKENS, low=0, high=256, dtype=np.uint8)
byte_matrix = weights(768, 768, low=-64, high=64, dtype=np.int8)
case("MatMulInteger", byte_rows, byte_matrix, middle)
case("QLinearMatMul", byte_rows, step, middle, byte_matrix, step, zero, 2.0, middle)
for cell, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
    matrix = weights(1, gates * 128, 128, low=-0.1, high=0.1)
    case(cell, data(50, 1, 128), matrix, matrix, hidden_size=128)
heads, cache = data(1, 8, 512, 64), data(1, 4, 1024, 64)
case("Attention", heads, heads, heads, is_causal=1, opset=23)
case("Attention_one_query", data(1, 16, 1, 64), cache, cache, opset=23)
case("RotaryEmbedding", heads, data(1, 512, 32), data(1, 512, 32), opset=23)
case("DFT", data(100, 512, 2))
case("DFT_long", data(4, 4096, 1), onesided=1)
case("STFT", data(1, 160_000, 1), 160, weights(400), 400)

# Windows
same = {"pads": [1] * 4}
case("Conv", image, weights(64, 64, 3, 3), **same)
case("Conv_pointwise", image, weights(128, 64, 1, 1))
case("Conv_5x5", image, weights(64, 64, 5, 5), pads=[2] * 4)
case("Conv_depthwise", image, weights(64, 1, 3, 3), group=64, **same)
case("Conv_groups_of_4", image, weights(64, 4, 3, 3), group=16, **same)
case("Conv_dilated", image, weights(64, 64, 3, 3), dilations=[2, 2], pads=[2] * 4)
case("Conv_to_rgb", image, weights(3, 64, 5, 5), pads=[2] * 4)
case("Conv_to_mask", image, weights(1, 64, 3, 3), **same)
case("Conv_1d", data(1, 192, 1000), weights(192, 192, 3), pads=[1, 1])
case("Conv_1d_of_7", data(1, 128, 2000), weights(128, 128, 7), dilations=[3], pads=[9, 9])
case("Conv_3d", data(1, 32, 8, 28, 28), weights(64, 32, 3, 3, 3), pads=[1] * 6)
case("ConvTranspose", image, weights(64, 32, 4, 4), strides=[2, 2], **same)
case("ConvTranspose_1d", data(1, 128, 400), weights(128, 64, 16), strides=[8], pads=[4, 4])
case("ConvTranspose_depthwise", image, weights(64, 1, 4, 4), strides=[2, 2], group=64, **same)
byte_kernels = weights(64, 64, 3, 3, low=-64, high=64, dtype=np.int8)
case("ConvInteger", pixels, byte_kernels, middle, **same)
case("QLinearConv", pixels, step, middle, byte_kernels, step, zero, 2.0, middle, **same)
case("DeformConv", image, weights(64, 64, 3, 3), data(1, 18, 56, 56), opset=22, **same)
each("AveragePool LpPool MaxPool", image, kernel_shape=[3, 3], strides=[2, 2], **same)
each("AveragePool_9 MaxPool_9", data(1, 256, 20, 20), kernel_shape=[9, 9], pads=[4] * 4)
case("MaxPool_heat_map", data(1, 1, 360, 640), kernel_shape=[5, 5], pads=[2] * 4)
case("MaxPool_indices", image, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
cells = np.arange(np.prod(MAP)).reshape(MAP) * 4
case("MaxUnpool", image, cells, kernel_shape=[2, 2], strides=[2, 2])
case("Col2Im", data(1, 16 * 9, 56 * 56), [56, 56], [3, 3], **same)

# Sampling
for mode in ("nearest", "linear", "cubic"):
    case(f"Resize_{mode}", image, None, [1.0, 1.0, 2.0, 2.0], mode=mode)
photo = data(1, 3, 720, 1280)
case("Resize_antialias", photo, None, None, [1, 3, 256, 256], mode="linear", antialias=1)
case("GridSample", image, data(1, 56, 56, 2, low=-1, high=1))
case("AffineGrid", data(4, 2, 3), [4, 3, 224, 224])
regions = np.sort(np.random.default_rng(0).uniform(0, 56, (100, 2, 2)), 1).astype(np.float32)
case("RoiAlign", image, regions.reshape(100, 4), [0] * 100, output_height=7, output_width=7)

# Movement and indexing
case("Transpose", image, perm=[0, 2, 3, 1])
case("Transpose_heads", data(1, 256, 12, 64), perm=[0, 2, 1, 3])
case("Transpose_photo", data(720, 1280, 3, low=0, high=256, dtype=np.uint8), perm=[2, 0, 1])
case("Concat", image, image, axis=1)
case("Split", tokens, axis=2, num_outputs=3, outputs=3)
case("Slice", image, [0, 0], [56, 56], [2, 3], [2, 2])
case("Expand", data(1, 64, 1, 1), MAP)
case("Tile", data(50, 100), [8, 8])
case("ConstantOfShape", MAP)
case("Range", 0.0, data(low=200_000, high=200_001), 1.0)
for mode in ("constant", "reflect", "edge"):
    case(f"Pad_{mode}", image, [0, 0, 2, 2] * 2, mode=mode)
case("CenterCropPad", photo, [512, 512], axes=[2, 3])
each("DepthToSpace SpaceToDepth", image, blocksize=2)
case("DepthToSpace_pixel_shuffle", image, blocksize=2, mode="CRD")
case("Trilu", data(512, 512))
case("ReverseSequence", data(100, 8, 256), [100, 90, 80, 70, 60, 50, 40, 30])
case("OneHot", indices(500, 500), 500, [0.0, 1.0])
case("Gather", weights(30_000, 384), indices(30_000, 512))
case("Gather_columns", tokens, indices(768, 500), axis=2)
case("GatherElements", tokens, indices(768, *TOKENS), axis=2)
case("GatherND", data(56, 56, 64), indices(56, 3000, 2))
case("ScatterND", data(3000, 64), indices(3000, 10_000, 1), data(10_000, 64), reduction="add")
case("ScatterElements", tokens, indices(768, *TOKENS), tokens, axis=2, reduction="add")
case("TensorScatter", cache, data(1, 4, 1, 64), [700], opset=24)

# Selection
case("TopK", data(1, 32_000), [40], outputs=2)
case("TopK_sort", data(1, 20_000), [20_000], outputs=2)
case("TopK_experts", data(2048, 32), [4], outputs=2)
case("NonZero", flags)
case("Compress", data(4096, 64), data(4096, low=0, high=2, dtype=bool), axis=0)
case("Unique", indices(5000, 20_000))
corners = np.random.default_rng(0).uniform(0, 600, (1, 4000, 2))
boxes = np.concatenate([corners, corners + 60], 2).astype(np.float32)
case("NonMaxSuppression", boxes, data(1, 1, 4000), [300], [0.5])
