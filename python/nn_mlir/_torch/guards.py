"""What `torch.export` assumed about the extents of a program's inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.export.graph_signature import InputKind
from torch.utils._sympy.functions import FloorDiv

#: A lower bound up to this is kept as the extents that it excludes.
_SMALL_BOUND = 4

#: A value for each symbol.
Point = Mapping[Any, int]
#: The position of an input and its axis, which is None for an integer.
Key = tuple[int, int | None]


def user_inputs(program: Any) -> dict[str, Any]:
    """The fake tensor, symbolic integer or constant of each input."""
    nodes = program.graph.find_nodes(op="placeholder")
    return {
        node.name: node.meta.get("val")
        for node, spec in zip(nodes, program.graph_signature.input_specs, strict=True)
        if spec.kind == InputKind.USER_INPUT
    }


def evaluate(expression: Any, point: Point) -> Any:
    return expression.xreplace({symbol: sympy.Integer(n) for symbol, n in point.items()})


def holds(condition: Any, point: Point) -> bool:
    try:
        return bool(evaluate(condition, point))
    except (ArithmeticError, AssertionError):
        # PyTorch's own functions assert their domains.
        return False


def _is_periodic(condition: Any) -> bool:
    remainders = (f for f in condition.atoms(sympy.Function) if type(f).__name__.endswith("Mod"))
    return any(remainder.args[0].free_symbols for remainder in remainders)


def excludes_small(condition: Any) -> bool:
    """Whether it only says that something is not 0 or 1."""
    if not condition.is_Relational or _is_periodic(condition):
        return False
    condition = condition.canonical
    bounds = {"!=": (0, 1), ">": (0, 1), ">=": (1, 2)}
    return condition.rhs in bounds.get(condition.rel_op, ())


def is_exception(condition: Any) -> bool:
    """Whether it excludes so little that one call can show if PyTorch had a reason."""
    if isinstance(condition, sympy.Or):
        return any(map(is_exception, condition.args))
    is_inequation = isinstance(condition, sympy.Ne) and not _is_periodic(condition)
    return is_inequation or excludes_small(condition)


class Guards:
    """Conditions on symbols, and the extents that those symbols stand for."""

    def __init__(self, program: Any, graph: Any) -> None:
        """`graph` is the ONNX graph of `program`."""
        self.extents: dict[Key, Any] = {}
        self.conditions: list[Any] = []
        self._declared: dict[Key, tuple[str, int | None]] = {}

        sizes: dict[Key, Any] = {}
        labels: dict[Key, str] = {}
        declarations = iter(graph.input)
        for position, value in enumerate(user_inputs(program).values()):
            if isinstance(value, torch.Tensor):
                declared = next(declarations)
                for axis, size in enumerate(value.shape):
                    sizes[position, axis] = size
                    labels[position, axis] = declared.type.tensor_type.shape.dim[axis].dim_param
                    self._declared[position, axis] = declared.name, axis
            elif isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
                sizes[position, None] = value
                self._declared[position, None] = next(declarations).name, None
        nodes = {key: size.node for key, size in sizes.items() if isinstance(size, torch.SymInt)}
        if not nodes:
            return

        # PyTorch's symbols may be known as positive, which would decide conditions on 0.
        environment = next(iter(nodes.values())).shape_env
        symbols: dict[Any, Any] = {}
        by_label: dict[str, Any] = {}
        for key, node in nodes.items():
            for symbol in node.expr.free_symbols - symbols.keys():
                ours = sympy.Symbol(symbol.name, integer=True, nonnegative=True)
                # A compiled model already demands that extents of one name are equal.
                if node.expr == symbol and (label := labels.get(key)):
                    ours = by_label.setdefault(label, ours)
                symbols[symbol] = ours
        self.extents = {key: node.expr.xreplace(symbols) for key, node in nodes.items()}

        def translate(expression: Any) -> Any:
            return environment.replace(expression).xreplace(symbols)

        found = [guard.expr for guard in environment.guards]
        found += [a.expr for group in environment.deferred_runtime_asserts.values() for a in group]
        found = [translate(guard) for guard in found]
        for expression, bounds in program.range_constraints.items():
            if expression.is_integer:
                found += _bounds(translate(sympy.sympify(expression)), bounds)
        # The other symbols stand for values within the graph, about which nothing is assumed.
        self.conditions = [
            condition
            for condition in dict.fromkeys(part for whole in found for part in _split(whole))
            if condition.free_symbols and condition.free_symbols <= set(symbols.values())
        ]

    def _solve(self, values: Mapping[Key, Any]) -> tuple[dict[Any, Any], list[Any]]:
        """Each symbol in terms of the extents' `values`, and the equations that those must obey."""
        solved: dict[Any, Any] = {}
        for key, expression in sorted(self.extents.items(), key=lambda item: not item[1].is_Symbol):
            if len(unknown := expression.free_symbols - solved.keys()) == 1:
                [symbol] = unknown
                offset, rest = expression.as_independent(symbol, as_Add=True)
                if (factor := rest / symbol).is_Integer:
                    solved[symbol] = FloorDiv(values[key] - offset.xreplace(solved), factor)
        return solved, [sympy.Eq(values[k], e.xreplace(solved)) for k, e in self.extents.items()]

    def _measure(self, inputs: Sequence[Any]) -> dict[Key, Any]:
        return {
            (i, axis): sympy.Integer(inputs[i] if axis is None else inputs[i].shape[axis])
            for i, axis in self.extents
        }

    def point_of(self, inputs: Sequence[Any]) -> Point:
        return {symbol: int(n) for symbol, n in self._solve(self._measure(inputs))[0].items()}

    def admits(self, inputs: Sequence[Any]) -> bool:
        point, equations = self._solve(self._measure(inputs))
        return all(holds(condition, point) for condition in equations + self.conditions)

    def pinned_symbols(self) -> set[Any]:
        """Those that the export holds small only because something was 1 in its example."""
        pins = (c for c in self.conditions if excludes_small(sympy.Not(c)))
        return {symbol for condition in pins for symbol in condition.free_symbols}

    def on_inputs(self) -> tuple[list[Any], dict[Any, tuple[str, int | None]]]:
        """The conditions over one symbol for each extent, and the input and axis of each."""
        extents, sources = {}, {}
        for key in self.extents:
            name, axis = self._declared[key]
            text = name if axis is None else f"{name}.shape[{axis}]"
            extents[key] = sympy.Symbol(text, integer=True)
            sources[extents[key]] = name, axis
        solved, equations = self._solve(extents)
        conditions = equations + [condition.xreplace(solved) for condition in self.conditions]
        return [c for c in dict.fromkeys(conditions) if c is not sympy.true], sources


def _bounds(expression: Any, bounds: Any) -> Iterator[Any]:
    if bounds.lower.is_Integer:
        yield expression >= bounds.lower
    if bounds.upper.is_Integer:
        yield expression <= bounds.upper


def _split(condition: Any) -> Iterator[Any]:
    """Conditions that together say the same, and can be judged one by one."""
    for part in sympy.And.make_args(condition):
        bound = part.canonical if part.is_Relational else None
        if bound is not None and bound.lhs.is_Symbol and bound.rel_op in (">", ">="):
            least = bound.rhs + int(bound.rel_op == ">")
            if least.is_Integer and least <= _SMALL_BOUND:
                yield from (sympy.Ne(bound.lhs, excluded) for excluded in range(least))
                continue
        yield part
