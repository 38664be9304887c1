"""Small models of the ops that ONNX's node tests lack, for the fuzzer to start from.

Each names its optional inputs and attributes, because a mutation seldom invents one.
"""

import numpy as np
from onnx import TensorProto

from . import node_cases
from .onnx_graphs import GraphBuilder

LARGEST_BYTES = 3000
SCALE, ZERO = np.float32(0.5), np.uint8(3)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def floats(g, *shape):
    """An input with a dynamic batch."""
    return g.input(ones(*shape), ["n", *shape[1:]])


def quantized(g, *shape):
    return g.input(ones(*shape, dtype=np.uint8), ["n", *shape[1:]]), SCALE, ZERO


def integers(g, *shape):
    return g.input(ones(*shape, dtype=np.int32))


def sequence(g):
    return g.SequenceConstruct(floats(g, 2, 3), floats(g, 2, 3))


def map_sequence(g):
    body = g.subgraph()
    body.output(body.Relu(floats(body, 2, 3)))
    return g.SequenceAt(g.SequenceMap(sequence(g), body=body.graph()), 0)


def edit_sequence(g):
    one = g.SequenceInsert(g.SequenceEmpty(dtype=TensorProto.FLOAT), floats(g, 2, 3))
    two = g.SequenceInsert(one, floats(g, 2, 3), 0)
    return [g.SequenceLength(two), g.SequenceAt(g.SequenceErase(two, -1), 0)]


def require(g):
    x = floats(g, 2)
    g.Require(g.Less(x, 1.0), message="too large", domain="nn_mlir", outputs=0)
    return g.Neg(x)


STANDARD = {
    "ConcatFromSequence": lambda g: g.ConcatFromSequence(sequence(g), axis=1, new_axis=1),
    "Expm1": lambda g: g.Expm1(floats(g, 2)),
    "GeGLU": lambda g: g.GeGLU(floats(g, 2, 4), floats(g, 2, 4)),
    "GlobalLpPool": lambda g: g.GlobalLpPool(floats(g, 2, 3, 4), p=3),
    "Log1p": lambda g: g.Log1p(floats(g, 2)),
    "Multinomial": lambda g: g.Multinomial(floats(g, 2, 4), sample_size=3, dtype=7, seed=1.0),
    "Optional": lambda g: g.OptionalGetElement(g.Optional(floats(g, 2))),
    "RandomNormal": lambda g: g.RandomNormal(shape=[2, 3], mean=1.0, scale=2.0, dtype=1),
    "RandomNormalLike": lambda g: g.RandomNormalLike(floats(g, 2), dtype=10, seed=1.0),
    "RandomUniform": lambda g: g.RandomUniform(shape=[2, 3], low=1.0, high=2.0, dtype=11),
    "Require": require,
    "SequenceInsert": edit_sequence,
    "SequenceMap": map_sequence,
    "SimplifiedLayerNormalization": lambda g: g.SimplifiedLayerNormalization(
        floats(g, 2, 4), ones(4), axis=-1, epsilon=0.1, stash_type=1, outputs=2
    ),
    "SplitToSequence": lambda g: g.SequenceAt(
        g.SplitToSequence(floats(g, 2, 4), [1, 3], axis=1, keepdims=1), 1
    ),
    "SwiGLU": lambda g: g.SwiGLU(floats(g, 2, 4), floats(g, 2, 4)),
}

WINDOW = {"kernel_shape": [2], "strides": [1], "pads": [0, 1], "channels_last": 1}
BYTES = ones(4, 3, dtype=np.int8)
TABLES = (ones(8, 1), ones(8, 1))

#: For each op of ONNX Runtime, its inputs and its attributes.
CONTRIBUTED = {
    "Attention": lambda g: (
        [
            floats(g, 1, 2, 4),
            ones(4, 12),
            ones(12),
            integers(g, 1, 5),
            g.input(ones(2, 1, 2, 3, 2)),
        ],
        {"num_heads": 2, "unidirectional": 1, "qkv_hidden_sizes": [4, 4, 4], "outputs": 2},
    ),
    "BiasGelu": lambda g: ([floats(g, 2, 4), ones(4)], {}),
    "DequantizeLinear": lambda g: (quantized(g, 2, 3), {"axis": 1}),
    "DynamicQuantizeLSTM": lambda g: (
        [floats(g, 2, 1, 3), ones(1, 3, 8, dtype=np.int8), ones(1, 2, 8, dtype=np.int8)]
        + [ones(1, 16), integers(g, 1), ones(1, 1, 2), ones(1, 1, 2), None]
        + [ones(1), np.int8([0])] * 2,
        {"hidden_size": 2, "input_forget": 0, "outputs": 3},
    ),
    "DynamicQuantizeMatMul": lambda g: ([floats(g, 2, 4), BYTES, ones(3), np.int8(1), ones(3)], {}),
    "EmbedLayerNormalization": lambda g: (
        [integers(g, 1, 2), integers(g, 1, 2), ones(3, 4), ones(3, 4), ones(2, 4), ones(4), ones(4)]
        + [integers(g, 1, 2), integers(g, 1, 2)],
        {"epsilon": 0.1, "outputs": 3},
    ),
    "FastGelu": lambda g: ([floats(g, 2, 4), ones(4)], {}),
    "FusedMatMul": lambda g: (
        [floats(g, 2, 4, 3), ones(2, 5, 4)],
        {"alpha": 2.0, "transA": 1, "transB": 1, "transBatchA": 0, "transBatchB": 0},
    ),
    "GatherBlockQuantized": lambda g: (
        [ones(3, 16, dtype=np.uint8), integers(g, 2), ones(3, 2), ones(3, 1, dtype=np.uint8)],
        {"bits": 4, "block_size": 16, "gather_axis": 0, "quantize_axis": 1},
    ),
    "Gelu": lambda g: ([floats(g, 2)], {}),
    "GroupQueryAttention": lambda g: (
        [floats(g, 1, 2, 4), floats(g, 1, 2, 2), floats(g, 1, 2, 2)]
        + [g.input(ones(1, 1, 3, 2), ["n", 1, "past", 2]) for _ in "kv"]
        + [integers(g, 1), integers(g), *TABLES],
        {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1, "rotary_interleaved": 0}
        | {"local_window_size": 2, "softcap": 9.0, "scale": 0.5, "outputs": 3},
    ),
    "MatMulIntegerToFloat": lambda g: (
        [quantized(g, 2, 4)[0], BYTES, SCALE, ones(3), ZERO, np.int8(1), ones(3)],
        {},
    ),
    "MatMulNBits": lambda g: (
        [floats(g, 2, 32), ones(3, 2, 8, dtype=np.uint8), ones(6), ones(3, dtype=np.uint8)]
        + [None, ones(3)],
        {"K": 32, "N": 3, "bits": 4, "block_size": 16, "accuracy_level": 4},
    ),
    "MultiHeadAttention": lambda g: (
        [*(floats(g, 1, 2, 4) for _ in "qkv"), ones(12), integers(g, 1, 5), ones(1, 2, 2, 5)]
        + [floats(g, 1, 2, 3, 2) for _ in "kv"],
        {"num_heads": 2, "unidirectional": 1, "mask_filter_value": -9.0, "outputs": 3},
    ),
    "QGemm": lambda g: (
        [*quantized(g, 2, 4), BYTES, SCALE, np.int8(1), ones(3, dtype=np.int32), SCALE, ZERO],
        {"alpha": 2.0, "transA": 0, "transB": 0},
    ),
    "QLinearAdd": lambda g: ([*quantized(g, 2, 3), *quantized(g, 2, 1), SCALE, ZERO], {}),
    "QLinearAveragePool": lambda g: ([*quantized(g, 1, 4, 2), SCALE, ZERO], WINDOW),
    "QLinearConcat": lambda g: ([SCALE, ZERO, *quantized(g, 2), *quantized(g, 2)], {"axis": 0}),
    "QLinearConv": lambda g: (
        [*quantized(g, 1, 4, 2), ones(3, 2, 2, dtype=np.uint8), SCALE, ZERO, SCALE, ZERO],
        WINDOW,
    ),
    "QLinearGlobalAveragePool": lambda g: (
        [*quantized(g, 1, 4, 2), SCALE, ZERO],
        {"channels_last": 1},
    ),
    "QLinearLeakyRelu": lambda g: ([*quantized(g, 2), SCALE, ZERO], {"alpha": 0.1}),
    "QLinearMul": lambda g: ([*quantized(g, 2, 3), *quantized(g, 2, 1), SCALE, ZERO], {}),
    "QLinearReduceMean": lambda g: (
        [*quantized(g, 2, 3), SCALE, ZERO],
        {"axes": [1], "keepdims": 0},
    ),
    "QLinearSigmoid": lambda g: ([*quantized(g, 2), SCALE, ZERO], {}),
    "QLinearSoftmax": lambda g: ([*quantized(g, 2, 3), SCALE, ZERO], {"axis": 1, "opset": 11}),
    "QLinearWhere": lambda g: (
        [g.input([True]), *quantized(g, 2), *quantized(g, 2), SCALE, ZERO],
        {},
    ),
    "QuantizeLinear": lambda g: ([floats(g, 2, 3), SCALE, ZERO], {"axis": 1}),
    "QuickGelu": lambda g: ([floats(g, 2)], {"alpha": 2.0}),
    "RotaryEmbedding": lambda g: (
        [floats(g, 1, 2, 8), g.input([[0, 1]]), *TABLES],
        {"interleaved": 1, "num_heads": 2, "rotary_embedding_dim": 2},
    ),
    "SkipLayerNormalization": lambda g: (
        [floats(g, 1, 2, 4), floats(g, 1, 2, 4), ones(4), ones(4), ones(4)],
        {"epsilon": 0.1},
    ),
    "SkipSimplifiedLayerNormalization": lambda g: (
        [floats(g, 1, 2, 4), floats(g, 1, 2, 4), ones(4), ones(4)],
        {"epsilon": 0.1},
    ),
}

NAMES = [*STANDARD, *CONTRIBUTED]


def build(name):
    g = GraphBuilder()
    if name in STANDARD:
        results = STANDARD[name](g)
    else:
        inputs, attributes = CONTRIBUTED[name](g)
        results = g.node(name, *inputs, domain="com.microsoft", **attributes)
    g.output(*([results] if isinstance(results, str) else results))
    return g


def list_models():
    """These, and the small node tests, by name."""
    tests = {path.name: node_cases.load_model(path.name) for path in node_cases.FOLDER.iterdir()}
    small = {name: model for name, model in tests.items() if model.ByteSize() <= LARGEST_BYTES}
    return small | {name: build(name).model() for name in NAMES}
