"""Exports a module with the TorchScript tracer, and checks what the trace froze."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

import onnx
import torch
from torch.jit._trace import trace

from .arguments import Axes, Flattened
from .checks import or_extent_is_one, require
from .eager import agree, answer, copied, repeatable, resized
from .frozen import FrozenValues
from .repairs import TRACER_OPSET, tracer_translations
from .snapshot import Snapshot


class _WithTests(torch.nn.Module):  # type: ignore[misc]
    """Returns the tests after the outputs, so that the exporter keeps them."""

    def __init__(self, flat: Flattened) -> None:
        super().__init__()
        self.flat = flat
        self.messages: list[str] = []

    def forward(self, *tensors: torch.Tensor) -> tuple[Any, ...]:
        with FrozenValues() as frozen:
            outputs = self.flat(*tensors)
        tests = frozen.tests()
        self.messages[:] = [message for _, message in tests]
        return (*outputs, *(test for test, _ in tests))


def _dependents(graph: Any, through_shapes: bool) -> set[str]:
    """The values that are computed from the inputs' data, or also from their shapes."""
    values = {value.name for value in graph.input}
    for node in graph.node:
        has_body = any(attribute.HasField("g") for attribute in node.attribute)
        is_followed = through_shapes or node.op_type not in ("Shape", "Size")
        if has_body or (is_followed and not values.isdisjoint(node.input)):
            values.update(node.output)
    return values


def _trace(tested: _WithTests, snapshot: Snapshot) -> Any:
    try:
        examples = tuple(copied(list(tested.flat.tensors.values())))
        return trace(tested, examples, check_trace=False, strict=False)
    finally:
        snapshot.restore()


def _excuses(flat: Flattened, axes: Axes, snapshot: Snapshot) -> dict[int, list[tuple[str, int]]]:
    """For each test, the axes on which an extent of 1 fails it and still gives the right answer.

    Many models take a short cut for one row or one token.
    """
    tested = _WithTests(flat)
    traced = _trace(tested, snapshot)
    places = defaultdict(list)
    for name, labels in axes.items():
        for axis, label in labels.items():
            places[label].append((name, axis))

    excuses = defaultdict(list)
    for group in places.values():
        inputs = [
            resized(x, [1 if (name, axis) in group else n for axis, n in enumerate(x.shape)])
            for name, x in flat.tensors.items()
        ]
        if (call := answer(flat, inputs, snapshot)) is None:
            continue
        try:
            with repeatable():
                results = traced(*call.inputs)
        except RuntimeError:
            continue
        finally:
            snapshot.restore()
        count = len(results) - len(tested.messages)
        if agree(call.outputs, results[:count]):
            for position, test in enumerate(results[count:]):
                if not test.all():
                    excuses[position].append(group[0])
    return excuses


def export(flat: Flattened, axes: Axes, snapshot: Snapshot, scratch: Path) -> Path:
    path, tested = scratch / "exported.onnx", _WithTests(flat).eval()
    # The exporter's own trace cannot call a scripted module.
    has_script = any(isinstance(child, torch.jit.ScriptModule) for child in flat.modules())
    with tracer_translations():
        torch.onnx.export(
            _trace(tested, snapshot) if has_script else tested,
            tuple(copied(list(flat.tensors.values()))),
            path,
            dynamo=False,
            input_names=list(flat.tensors),
            dynamic_axes=axes,
            opset_version=TRACER_OPSET,
            verbose=False,
        )
    snapshot.restore()
    if not tested.messages:
        return path

    model = onnx.load(path, load_external_data=False)
    tests = [value.name for value in model.graph.output[-len(tested.messages) :]]
    del model.graph.output[-len(tests) :]
    on_data = _dependents(model.graph, through_shapes=False)
    on_extents = _dependents(model.graph, through_shapes=any(axes.values())) - on_data
    excuses = {} if on_extents.isdisjoint(tests) else _excuses(flat, axes, snapshot)
    for position, (test, message) in enumerate(zip(tests, tested.messages, strict=True)):
        if test in on_data:
            require(model, test, message)
        elif test in on_extents:
            require(model, or_extent_is_one(model, test, excuses.get(position, [])), message)
    path.write_bytes(model.SerializeToString())
    return path
