"""Tells the guards that matter from those that only served PyTorch's bookkeeping.

An attention layer is exported for "batch != 1", just as `if len(x) == 1` is. The first gives the
right answer for a batch of 1 and the second does not, so each such guard is put to the test.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.export.graph_signature import InputKind, OutputKind

from .eager import agree, answer, repeatable, resized
from .guards import Guards, Point, evaluate, holds, is_exception
from .snapshot import Snapshot

_MAX_CANDIDATES = 3000
#: How far from its example an extent is tried on its own.
_REACH = 128


class _AsExported(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs a program without its guards. ONNX has no strides, so any view is possible."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        aten = torch.ops.aten
        is_view = target in (aten.view.default, aten._unsafe_view.default)
        return super().call_function(aten.reshape.default if is_view else target, args, kwargs)


def _run_exported(program: Any, inputs: Sequence[Any]) -> list[Any]:
    signature, given = program.graph_signature, iter(inputs)
    weights = {**program.state_dict, **program.constants}
    arguments = [
        next(given) if spec.kind == InputKind.USER_INPUT else weights[spec.target]
        for spec in signature.input_specs
    ]
    outputs = zip(
        signature.output_specs, _AsExported(program.graph_module).run(*arguments), strict=True
    )
    return [value for spec, value in outputs if spec.kind == OutputKind.USER_OUTPUT]


def _candidates(symbols: list[Any], example: Point) -> Iterator[Point]:
    """Points near the example, those that change the fewest of `symbols` first."""
    small = (1, 2, 3, 4, 0)
    for symbol in symbols:
        near = range(max(0, example[symbol] - _REACH), example[symbol] + _REACH)
        by_distance = sorted(near, key=lambda value: abs(value - example[symbol]))
        for value in dict.fromkeys([*by_distance, *small, *example.values()]):
            yield {**example, symbol: value}
    for count in range(2, len(example) + 1):
        for changed in itertools.combinations(example, count):
            if not set(changed).isdisjoint(symbols):
                for values in itertools.product(small, repeat=count):
                    yield {**example, **dict(zip(changed, values, strict=True))}


def _find_violation(condition: Any, firm: list[Any], example: Point) -> Point | None:
    """A point that `condition` excludes but `firm` allows, without an extent of 0 if possible."""
    symbols = [symbol for symbol in example if symbol in condition.free_symbols]
    empty = None
    for point in itertools.islice(_candidates(symbols, example), _MAX_CANDIDATES):
        if not holds(condition, point) and all(holds(other, point) for other in firm):
            if all(point.values()):
                return point
            empty = empty or point
    return empty


def _inputs_at(point: Point, guards: Guards, examples: Sequence[Any]) -> list[Any]:
    inputs = list(examples)
    for (position, axis), expression in guards.extents.items():
        extent = int(evaluate(expression, point))
        if axis is None:
            inputs[position] = extent
        else:
            shape = inputs[position].shape
            inputs[position] = resized(
                inputs[position], (*shape[:axis], extent, *shape[axis + 1 :])
            )
    return inputs


def drop_needless_guards(
    guards: Guards, program: Any, flat: Any, examples: Sequence[Any], snapshot: Snapshot
) -> None:
    """Compares `program` with the module `flat`, at a point that each narrow guard excludes."""
    example = guards.point_of(examples)

    @functools.cache
    def is_right_at(*values: int) -> bool | None:
        """None if the module itself has no answer there."""
        point = dict(zip(example, values, strict=True))
        if (call := answer(flat, _inputs_at(point, guards, examples), snapshot)) is None:
            return None
        try:
            with repeatable():
                return agree(call.outputs, _run_exported(program, call.inputs))
        except Exception:
            return False

    firm = [condition for condition in guards.conditions if not is_exception(condition)]

    def verdict(condition: Any) -> bool | None:
        point = _find_violation(condition, firm, example)
        return None if point is None else is_right_at(*point.values())

    kept = [c for c in guards.conditions if c in firm or not verdict(c)]
    # Some ops, such as squeeze, treat 1 specially without leaving a guard.
    unguarded = (sympy.Ne(symbol, 1) for symbol, extent in example.items() if extent != 1)
    guards.conditions = kept + [c for c in unguarded if c not in kept and verdict(c) is False]
