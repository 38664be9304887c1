"""Writes small functions in upstream's dialects, and checks them against upstream's lowering."""

import re

import numpy as np

from . import stock
from .onnx_graphs import assert_outputs_match
from .op_cases import Random, constant, tensor_type


class Value(str):
    """An SSA name that knows its type."""

    type: str

    @property
    def element(self):
        return re.search(r"([a-wyz]+\d+)>?$", self.type)[1]


def _to_type(short):
    """Takes "3x4" for a tensor of f32, "3x4xi8", or a whole type."""
    if short.startswith(("tensor", "!")) or short in ("f32", "i32"):
        return short
    return (
        f"tensor<{short}>" if re.search("[if]", short) else f"tensor<{f'{short}x'.lstrip('x')}f32>"
    )


class Module:
    def __init__(self, dynamic=False):
        #: Whether the inputs' extents, other than 1, are `?`.
        self.dynamic = dynamic
        self.feeds, self.arguments, self.lines, self.results = {}, [], [], []
        self.random = Random(1)

    def given(self, array):
        value = Value(f"%arg{len(self.feeds)}")
        value.type = tensor_type(array, self.dynamic)
        self.feeds[value[1:]] = array
        self.arguments.append(f"{value}: {value.type}")
        return value

    def sample(self, short, **limits):
        *shape, element = _to_type(short)[7:-1].split("x")
        dtype = np.dtype(bool if element == "i1" else f"{element[0]}{int(element[1:]) // 8}")
        limits = limits or ({"low": -128, "high": 127} if dtype.kind == "i" else {})
        return self.random(*map(int, shape), dtype=dtype, **limits)

    def input(self, short, **limits):
        return self.given(self.sample(short, **limits))

    def op(self, text, result):
        value = Value(f"%v{len(self.lines)}")
        value.type = _to_type(result)
        self.lines.append(f"{value} = {text}")
        return value

    def constant(self, array):
        return self.op(constant(array), tensor_type(array))

    def scalar(self, number):
        return self.op(f"arith.constant {number} : i32", "i32")

    def empty(self, short):
        return self.op(f"tensor.empty() : {_to_type(short)}", short)

    def structured(self, head, inputs, init, body=""):
        ins = f"ins({', '.join(inputs)} : {', '.join(x.type for x in inputs)})"
        return self.op(f"{head} {ins} outs({init} : {init.type}) {body} -> {init.type}", init.type)

    def output(self, *values):
        self.results += values

    @property
    def text(self):
        types = ", ".join(x.type for x in self.results)
        body = "\n".join([*self.lines, f"return {', '.join(self.results)} : {types}"])
        return f"func.func @main({', '.join(self.arguments)}) -> ({types}) {{\n{body}\n}}\n"


def generic(m, subscripts, inputs, init, body):
    """`subscripts` are einsum's, where an index may be 0 or in brackets.

    `body` computes %y from %a, %b, %c and %old.
    """
    indices = [re.findall(r"\(.*?\)|\w", part) for part in re.split(r",|->", subscripts)]
    loops = sorted(set(re.findall(r"[a-z]", subscripts.replace("floordiv", ""))))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(each)})>" for each in indices)
    kinds = ", ".join('"parallel"' if loop in indices[-1] else '"reduction"' for loop in loops)
    names = [*"abc"[: len(inputs)], "old"]
    arguments = ", ".join(
        f"%{name}: {x.element}" for name, x in zip(names, [*inputs, init], strict=True)
    )
    head = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
    return m.structured(
        head, inputs, init, f"{{\n^bb0({arguments}):\n{body}\nlinalg.yield %y : {init.element}\n}}"
    )


def check_module(target, m, expected=None):
    if expected is None:
        text = stock.lower_tosa(m.text) if "tosa." in m.text else m.text
        expected = stock.StockModel(text).run(m.feeds)
    model = target.compile(m.text)
    labels = [next(line for line in m.lines if line.startswith(f"{x} =")) for x in m.results]
    assert_outputs_match(model.run(m.feeds), expected, labels)
    return model
