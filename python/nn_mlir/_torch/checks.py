"""Adds run-time checks to an exported ONNX model."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy
from onnx import TensorProto, helper, numpy_helper
from torch.utils._sympy.printers import PythonPrinter

from .._error import Error

_DOMAIN = "nn_mlir"

# By the name of a class in SymPy, or of one that PyTorch adds to it.
_COMPARISONS = {
    "Equality": "Equal",
    "GreaterThan": "GreaterOrEqual",
    "LessThan": "LessOrEqual",
    "StrictGreaterThan": "Greater",
    "StrictLessThan": "Less",
}
_LOGIC = {"And": "And", "Or": "Or"}
_ARITHMETIC = {
    "Add": "Add",
    "FloatPow": "Pow",
    "FloatTrueDiv": "Div",
    "IntTrueDiv": "Div",
    "Max": "Max",
    "Min": "Min",
    "Mod": "Mod",
    "Mul": "Mul",
    "Pow": "Pow",
    "PowByNatural": "Pow",
    "PythonMod": "Mod",
}
_ROUNDINGS = {
    "CeilToInt": "Ceil",
    "FloorToInt": "Floor",
    "RoundToInt": "Round",
    "ceiling": "Ceil",
    "floor": "Floor",
}


def require(model: Any, condition: str, message: str) -> None:
    """Makes a call fail with `message` unless the tensor `condition` is all true."""
    if all(opset.domain != _DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    node = helper.make_node("Require", [condition], [], "guard", domain=_DOMAIN, message=message)
    model.graph.node.append(node)


class _Emitter:
    """Turns SymPy's expressions over extents into ONNX nodes."""

    def __init__(self, graph: Any, sources: Mapping[Any, tuple[str, int | None]]) -> None:
        self._graph = graph
        self._sources = sources

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"{_DOMAIN}.check.{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def _chain(self, op: str, operands: list[str]) -> str:
        return functools.reduce(functools.partial(self.node, op), operands)

    def _numbers(self, expressions: Any, as_integers: bool) -> list[str]:
        values = [(self._number(e), e.is_integer) for e in expressions]
        return [
            self.node("Cast", value, to=TensorProto.DOUBLE)
            if is_integer and not as_integers
            else value
            for value, is_integer in values
        ]

    def _number(self, expression: Any) -> str:
        """As int64 if SymPy knows it to be an integer, and otherwise as float64."""
        kind, args = type(expression).__name__, expression.args
        if expression in self._sources:
            name, axis = self._sources[expression]
            if axis is None:
                return name
            return self.node("Gather", self.node("Shape", name), self._constant(np.int64(axis)))
        if expression.is_Number:
            return self._constant((int if expression.is_integer else float)(expression))
        if kind == "Pow" and expression.is_integer and args[1].is_Integer:
            return self._chain("Mul", [self._number(args[0])] * int(args[1]))
        if kind in _ARITHMETIC:
            return self._chain(_ARITHMETIC[kind], self._numbers(args, expression.is_integer))
        if kind in ("FloorDiv", "CleanDiv"):
            # ONNX's Div rounds towards zero, and its Mod as Python does.
            a, b = self._numbers(args, True)
            return self.node("Div", self.node("Sub", a, self.node("Mod", a, b)), b)
        if kind == "Abs":
            return self.node("Abs", self._number(args[0]))
        if kind == "Piecewise":
            *cases, result = self._numbers([case.expr for case in args], expression.is_integer)
            for case, value in reversed(list(zip(args, cases, strict=False))):
                result = self.node("Where", self.condition(case.cond), value, result)
            return result
        if kind in ("ToFloat", "OpaqueUnaryFn_sqrt", "TruncToInt", *_ROUNDINGS):
            [value] = self._numbers(args, False)
            if not expression.is_integer:
                return value if kind == "ToFloat" else self.node("Sqrt", value)
            rounded = self.node(_ROUNDINGS[kind], value) if kind in _ROUNDINGS else value
            return self.node("Cast", rounded, to=TensorProto.INT64)
        raise NotImplementedError(expression)

    def condition(self, expression: Any) -> str:
        kind, args = type(expression).__name__, expression.args
        if kind in _COMPARISONS:
            operands = self._numbers(args, all(side.is_integer for side in args))
            return self.node(_COMPARISONS[kind], *operands)
        if kind == "Unequality":
            return self.node("Not", self.condition(sympy.Eq(*args, evaluate=False)))
        if kind == "Not":
            return self.node("Not", self.condition(args[0]))
        if kind in _LOGIC:
            return self._chain(_LOGIC[kind], [self.condition(part) for part in args])
        raise NotImplementedError(expression)


def or_extent_is_one(model: Any, condition: str, axes: list[tuple[str, int]]) -> str:
    """A tensor that is true if `condition` is, or if one of these axes of inputs has extent 1."""
    sources = {sympy.Dummy(integer=True): axis for axis in axes}
    emitter = _Emitter(model.graph, sources)
    for extent in sources:
        condition = emitter.node("Or", condition, emitter.condition(sympy.Eq(extent, 1)))
    return condition


def describe(condition: Any) -> str:
    return str(PythonPrinter().doprint(condition))


def require_extents(
    model: Any, conditions: list[Any], sources: Mapping[Any, tuple[str, int | None]]
) -> None:
    """`sources` gives the input and axis of each symbol in `conditions`."""
    emitter, first_check = _Emitter(model.graph, sources), len(model.graph.node)
    for condition in conditions:
        text = describe(condition)
        try:
            require(model, emitter.condition(condition), f"PyTorch exported this model for {text}")
        except NotImplementedError:
            raise Error(
                f"PyTorch exported this model for {text}, which a call cannot check; "
                "leave those axes out of dynamic_axes"
            ) from None

    # The checks go first, so that a call fails with their message and not with a consequence.
    checks = {id(node): node for node in model.graph.node[first_check:]}
    model.graph.node.sort(key=lambda node: id(node) not in checks)
