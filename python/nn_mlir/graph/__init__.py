"""Builds a model from Python, out of tensors whose axes have names.

from nn_mlir import graph as nn

g = nn.Graph()
x = g.input("x", ["batch", 3], "NC")
g.output(nn.relu(x * 4 + 5), "y")
model = nn_mlir.compile(g)
"""

# isort: off
# fmt: off
from ._elementwise import (
    acos, acosh, add, asin, asinh, atan, atanh, axiswise_bias, axiswise_scale, ceil,
    clipped_relu, cos, cosh, divide, elu, equal, erf, exp, floor, gelu, greater, greater_equal,
    hard_sigmoid, leaky_relu, less, less_equal, log, logical_and, logical_or, logical_xor,
    maximum, minimum, mod, multiply, not_equal, power, relu, relu_grad, round, rsqrt,
    scalar_affine, select, sigmoid, sign, sin, sinh, softplus, softsign, sqrt, subtract, tan,
    tanh, threshold_relu,
)
from ._extent import Extent
from ._graph import Graph
from ._layers import (
    average_pool, col2im, convolution, deconvolution, im2col, linear, matmul, max_pool,
    tensordot, unpool,
)
from ._movement import (
    arange, broadcast, concat, depth2space, embedding, gather, pad, space2depth, split, tile,
)
from ._recurrent import (
    gru, lstm, quantize_lstm_weights, quantized_lstm, rnn,
)
from ._reduction import (
    argmax, argmin, cumsum, layer_norm, local_response_normalization, log_softmax, max, mean,
    min, normalize, prod, softmax, sum, top_k,
)
from ._variable import Variable

__all__ = [
    "Extent", "Graph", "Variable", "acos", "acosh", "add", "arange", "argmax", "argmin", "asin",
    "asinh", "atan", "atanh", "average_pool", "axiswise_bias", "axiswise_scale", "broadcast",
    "ceil", "clipped_relu", "col2im", "concat", "convolution", "cos", "cosh", "cumsum",
    "deconvolution", "depth2space", "divide", "elu", "embedding", "equal", "erf", "exp",
    "floor", "gather", "gelu", "greater", "greater_equal", "gru", "hard_sigmoid", "im2col",
    "layer_norm", "leaky_relu", "less", "less_equal", "linear", "local_response_normalization",
    "log", "log_softmax", "logical_and", "logical_or", "logical_xor", "lstm", "matmul", "max",
    "max_pool", "maximum", "mean", "min", "minimum", "mod", "multiply", "normalize",
    "not_equal", "pad", "power", "prod", "quantize_lstm_weights", "quantized_lstm", "relu",
    "relu_grad", "rnn", "round", "rsqrt", "scalar_affine", "select", "sigmoid", "sign", "sin",
    "sinh", "softmax", "softplus", "softsign", "space2depth", "split", "sqrt", "subtract",
    "sum", "tan", "tanh", "tensordot", "threshold_relu", "tile", "top_k", "unpool",
]
