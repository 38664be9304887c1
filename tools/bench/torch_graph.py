"""Runs the suite's ONNX files on PyTorch's own kernels, eagerly.

Most rows have no PyTorch original, and this gives every peer the same weights.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

from .peers import Call
from .rows import Arrays


def _recurrent(op: str, weights: list[torch.Tensor], hidden_size: int) -> Callable[..., Any]:
    w, r, bias = weights
    order = [0, 2, 3, 1] if op == "LSTM" else [1, 0, 2]
    layer = getattr(torch.nn, op)(w.shape[2], hidden_size, bidirectional=len(w) == 2)
    for direction, suffix in enumerate(["l0", "l0_reverse"][: len(w)]):
        tensors = (w[direction], r[direction], *bias[direction].chunk(2))
        for name, tensor in zip(
            ("weight_ih", "weight_hh", "bias_ih", "bias_hh"), tensors, strict=True
        ):
            gates = tensor.chunk(len(order))
            getattr(layer, f"{name}_{suffix}").data = torch.cat([gates[i] for i in order])
    layer.requires_grad_(False).eval()

    def run(x: torch.Tensor, *rest: Any, **attributes: Any) -> tuple[torch.Tensor, ...]:
        states = rest[4:]
        y, final = layer(x, (states if op == "LSTM" else states[0]) if states else None)
        sequence = y.unflatten(2, (len(w), hidden_size)).transpose(1, 2)
        return (sequence, *final) if op == "LSTM" else (sequence, final)

    return run


def _to_torch(array: Any) -> torch.Tensor:
    tensor = torch.tensor(array)
    # PyTorch's fastest layout for convolutions.
    return tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def _reshape(x: torch.Tensor, shape: torch.Tensor, **_: Any) -> torch.Tensor:
    return x.reshape([n or x.shape[i] for i, n in enumerate(shape.tolist())])


_OPS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Attention": lambda q, k, v, is_causal=0: functional.scaled_dot_product_attention(
        q, k, v, is_causal=bool(is_causal)
    ),
    "Clip": lambda x, low, high: functional.hardtanh(x, float(low), float(high)),
    "Conv": lambda x, w, b, *, strides, pads, dilations, group, **_: functional.conv2d(
        x, w, b, strides, pads[:2], dilations, group
    ),
    "Div": torch.div,
    "Erf": torch.erf,
    "Flatten": lambda x, axis: x.flatten(axis),
    "Gather": lambda table, ids: functional.embedding(ids, table),
    "Gemm": lambda x, w, b, **_: functional.linear(x, w, b),
    "GlobalAveragePool": lambda x: functional.adaptive_avg_pool2d(x, 1),
    "Identity": lambda x: x,
    "LayerNormalization": lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, *, kernel_shape, strides, pads, **_: functional.max_pool2d(
        x, kernel_shape, strides, pads[:2]
    ),
    "Mul": torch.mul,
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Softmax": lambda x: x.softmax(-1),
    "Squeeze": lambda x, axes: x.squeeze(int(axes)),
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(int(axes)),
}


class _Graph:
    def __init__(self, graph: onnx.GraphProto, names: list[str]) -> None:
        self.names, self.results = names, [output.name for output in graph.output]
        self.constants = {t.name: _to_torch(numpy_helper.to_array(t)) for t in graph.initializer}
        self.steps = []
        for node in graph.node:
            attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            if node.op_type == "Constant":
                value = numpy_helper.to_array(attributes["value"])
                self.constants[node.output[0]] = torch.tensor(value)
            elif node.op_type in ("LSTM", "GRU"):
                weights = [self.constants[name] for name in node.input[1:4]]
                layer = _recurrent(node.op_type, weights, attributes["hidden_size"])
                self.steps.append((layer, node, attributes))
            else:
                self.steps.append((_OPS[node.op_type], node, attributes))

    def run(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        values = self.constants | dict(zip(self.names, inputs, strict=True))
        for function, node, attributes in self.steps:
            results = function(*(values.get(name) for name in node.input), **attributes)
            results = results if isinstance(results, tuple) else (results,)
            values.update(zip(node.output, results, strict=False))
        return tuple(values[name] for name in self.results)


def prepare(path: Path, inputs: Arrays, threads: int) -> Call:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    graph = _Graph(onnx.load(path).graph, list(inputs))
    convolves = any(node.op_type == "Conv" for _, node, _ in graph.steps)
    arguments = [_to_torch(x) if convolves else torch.tensor(x) for x in inputs.values()]
    return lambda: graph.run(*arguments)
