"""Elementwise ops, which broadcast by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ._errors import error
from ._variable import Axis, Variable, as_variable


def _merge_by_position(operands: Sequence[Variable]) -> str:
    """NumPy's rule, for operands with anonymous axes. Names that meet must agree."""
    rank = max(x.ndim for x in operands)
    order = ""
    for column in zip(*(x.order.rjust(rank, "_") for x in operands), strict=True):
        names = set(column) - {"_"}
        if len(names) > 1 or names & set(order):
            listed = " and ".join(map(str, operands))
            raise error(f"anonymous axes broadcast by position, but the names in {listed} clash")
        order += names.pop() if names else "_"
    return order


def align(operands: Sequence[Variable]) -> tuple[list[Variable], str]:
    """Arranges operands for an op that broadcasts by position, and gives its result's order."""
    by_rank = sorted(operands, key=lambda x: -x.ndim)
    named = [x for x in by_rank if "_" not in x.order]
    anonymous = [x for x in by_rank if "_" in x.order]
    order = "".join(dict.fromkeys("".join(x.order for x in named)))

    def arrange(x: Variable) -> Variable:
        if "_" in x.order or not x.order:
            return x
        return x.change_order(order[min(order.index(name) for name in x.order) :])

    aligned = [arrange(x) for x in operands]
    return aligned, _merge_by_position(aligned) if anonymous else order


def _promote(*values: Any) -> list[Variable]:
    like = next((x for x in values if isinstance(x, Variable)), None)
    if like is None:
        raise error("at least one operand must be a Variable")
    variables = [as_variable(x, like) for x in values]
    if any(x.dtype != like.dtype for x in variables):
        raise error(f"the element types of {' and '.join(map(str, variables))} differ")
    return variables


def _binary(op: str, has_sign: bool = False) -> Callable[[Any, Any], Variable]:
    def apply(a: Any, b: Any) -> Variable:
        (x, y), order = align(_promote(a, b))
        return x._apply(op, order, y, is_unsigned=x.is_unsigned if has_sign else None)

    apply.__doc__ = f"nn.{op}. One operand may be a number or an array."
    return apply


def _unary(op: str) -> Callable[[Variable], Variable]:
    def apply(x: Variable) -> Variable:
        if x.is_unsigned:
            raise error(f"{op} does not take the unsigned {x}")
        return x._apply(op, x.order)

    apply.__doc__ = f"nn.{op}."
    return apply


add, subtract, multiply = _binary("add"), _binary("sub"), _binary("mul")
divide, mod, power = _binary("div", True), _binary("mod", True), _binary("pow")
maximum, minimum = _binary("maximum", True), _binary("minimum", True)
equal, not_equal = _binary("equal"), _binary("not_equal")
greater, greater_equal = _binary("greater", True), _binary("greater_equal", True)
less, less_equal = _binary("less", True), _binary("less_equal", True)
logical_and, logical_or, logical_xor = _binary("and"), _binary("or"), _binary("xor")
#: relu_grad(dy, x) is dy where x > 0, and 0 elsewhere.
relu_grad = _binary("relu_grad")

exp, log, sqrt, rsqrt, erf = map(_unary, ["exp", "log", "sqrt", "rsqrt", "erf"])
sign, floor, ceil, round = map(_unary, ["sign", "floor", "ceil", "round"])
sin, cos, tan, asin, acos, atan = map(_unary, ["sin", "cos", "tan", "asin", "acos", "atan"])
sinh, cosh, tanh = map(_unary, ["sinh", "cosh", "tanh"])
asinh, acosh, atanh = map(_unary, ["asinh", "acosh", "atanh"])
relu, sigmoid, softsign = map(_unary, ["relu", "sigmoid", "softsign"])


def select(condition: Variable, if_true: Any, if_false: Any) -> Variable:
    if not isinstance(if_true, Variable) and not isinstance(if_false, Variable):
        if_true = condition.graph.constant(if_true, dtype="float32")
    (mask, a, b), order = align([condition, *_promote(if_true, if_false)])
    return mask.graph.op("select", [mask, a, b], [order], unsigned=a.is_unsigned)[0]


def scalar_affine(x: Variable, scale: float = 1, bias: float = 0) -> Variable:
    return x._apply("scalar_affine", x.order, scale=float(scale), bias=float(bias))


def _axiswise(op: str, x: Variable, values: Any, axis: Axis) -> Variable:
    order = "".join("C" if a == x.position(axis) else "_" for a in range(x.ndim))
    named = x.order if isinstance(axis, str) else order
    name = axis if isinstance(axis, str) else "C"
    return x._apply(op, x.order, as_variable(values, x), order=named, axis=name)


def axiswise_scale(x: Variable, scale: Any, axis: Axis = "C") -> Variable:
    """Multiplies by a vector along one axis."""
    return _axiswise("axiswise_scale", x, scale, axis)


def axiswise_bias(x: Variable, bias: Any, axis: Axis = "C") -> Variable:
    """Adds a vector along one axis."""
    return _axiswise("axiswise_bias", x, bias, axis)


def leaky_relu(x: Variable, slope: float) -> Variable:
    return x._apply("leaky_relu", x.order, slope=float(slope))


def clipped_relu(x: Variable, cap: float) -> Variable:
    return x._apply("clipped_relu", x.order, cap=float(cap))


def threshold_relu(x: Variable, threshold: float) -> Variable:
    return x._apply("threshold_relu", x.order, threshold=float(threshold))


def elu(x: Variable, alpha: float = 1) -> Variable:
    return x._apply("elu", x.order, alpha=float(alpha))


def hard_sigmoid(x: Variable, slope: float = 0.2, offset: float = 0.5) -> Variable:
    return x._apply("hard_sigmoid", x.order, slope=float(slope), offset=float(offset))


def softplus(x: Variable, beta: float = 1) -> Variable:
    return x._apply("softplus", x.order, beta=float(beta))


def gelu(x: Variable, approximate: bool = False) -> Variable:
    return x._apply("gelu", x.order, approximate=bool(approximate))
