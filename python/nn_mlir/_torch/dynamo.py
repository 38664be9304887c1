"""Exports a module through `torch.export`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch

from .._error import Error
from .arguments import Axes, Flattened
from .eager import resized
from .export import Exported, forget_recurrent_kernels
from .probes import drop_needless_guards
from .repairs import OpenPooling
from .snapshot import Snapshot


def _export_at(
    examples: Sequence[torch.Tensor], flat: Flattened, axes: Axes, snapshot: Snapshot, path: Path
) -> Exported:
    shapes = None
    if axes:
        shapes = (tuple(axes.get(name) for name in flat.tensors),)
        forget_recurrent_kernels()
    try:
        with OpenPooling():
            onnx_program = torch.onnx.export(
                flat,
                tuple(examples),
                dynamo=True,
                input_names=list(flat.tensors),
                dynamic_shapes=shapes,
                verbose=False,
            )
        exported = Exported(onnx_program, path)
    finally:
        snapshot.restore()
    drop_needless_guards(exported.guards, exported.program, flat, examples, snapshot)
    return exported


def _fixed_axes(exported: Exported, axes: Axes) -> list[tuple[str, int]]:
    return [
        (value.name, axis)
        for value in exported.model.graph.input
        for axis in axes.get(value.name, ())
        if value.type.tensor_type.shape.dim[axis].HasField("dim_value")
    ]


def _enlarged(flat: Flattened, exported: Exported, axes: Axes) -> list[torch.Tensor]:
    """The examples, tripled along each axis that the export held small for being small."""
    pinned, fixed = exported.guards.pinned_symbols(), _fixed_axes(exported, axes)
    examples = []
    for position, (name, example) in enumerate(flat.tensors.items()):
        shape = list(example.shape)
        for axis in axes.get(name, ()):
            is_pinned = exported.guards.extents.get((position, axis)) in pinned
            if is_pinned or ((name, axis) in fixed and shape[axis] == 1):
                shape[axis] *= 3
        examples.append(resized(example, shape))
    return examples


def export(flat: Flattened, axes: Axes, snapshot: Snapshot, scratch: Path) -> Exported:
    examples = list(flat.tensors.values())
    exported = _export_at(examples, flat, axes, snapshot, scratch / "exported.onnx")

    # An export from larger examples serves more calls, if it still serves the given ones.
    larger = _enlarged(flat, exported, axes)
    if any(a.shape != b.shape for a, b in zip(examples, larger, strict=True)):
        with suppress(Exception):
            wider = _export_at(larger, flat, axes, snapshot, scratch / "wider.onnx")
            if not _fixed_axes(wider, axes) and wider.guards.admits(examples):
                exported = wider

    for name, axis in _fixed_axes(exported, axes):
        raise Error(
            f"PyTorch's exporter fixed axis {axis} of '{name}' at its example's extent; give an "
            "example in which that is larger, or exporter='torchscript'"
        )
    return exported
