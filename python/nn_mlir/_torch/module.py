"""The front end for a `torch.nn.Module`, whether eager, traced or scripted."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from .._error import Error
from . import dynamo, tracer
from .arguments import Flattened, name_axes
from .effects import check_effects, refuse_state
from .export import exporting, plain_weights
from .snapshot import Snapshot
from .structure import walk

_SCRIPTED = torch.jit.ScriptModule | torch.ScriptFunction


@contextmanager
def _evaluating(flat: Flattened) -> Iterator[Snapshot]:
    """Lends out the module in evaluation mode, and returns it as it was."""
    modes = {child: child.training for child in flat.modules() if hasattr(child, "training")}
    try:
        flat.eval()
        with plain_weights(value for _, value in walk(flat)):
            snapshot = Snapshot(flat)
            try:
                yield snapshot
            finally:
                snapshot.restore()
    finally:
        for child, training in modes.items():
            child.training = training


def _traced_examples(module: Any) -> tuple[torch.Tensor, ...] | None:
    """A trace remembers the shapes and types of its inputs, until it is saved."""
    types = [value.type() for value in module.graph.inputs()]
    types = types[isinstance(module, torch.nn.Module) :]
    if not all(isinstance(t, torch.TensorType) and t.sizes() is not None for t in types):
        return None
    return tuple(torch.zeros(t.sizes(), dtype=t.dtype()) for t in types)


def _default_exporter(module: Any) -> str:
    # The newer exporter takes no TorchScript, and unrolls torch.nn.RNN.
    if isinstance(module, _SCRIPTED) or any(isinstance(m, torch.nn.RNN) for m in module.modules()):
        return "torchscript"
    return "dynamo"


def to_source(
    module: Any,
    scratch: Path,
    example_inputs: Any = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    exporter: str | None = None,
) -> Path:
    with exporting(module):
        if example_inputs is None and isinstance(module, _SCRIPTED):
            example_inputs = _traced_examples(module)
        if example_inputs is None:
            raise Error("compiling a PyTorch module needs example_inputs")
        if exporter is None:
            exporter = _default_exporter(module)
        if exporter not in ("dynamo", "torchscript"):
            raise Error(f"exporter must be 'dynamo' or 'torchscript', not {exporter!r}")
        if isinstance(module, torch.jit.ScriptModule):
            # Its attributes lie outside Python, where they cannot be put back.
            module = copy.deepcopy(module)

        flat = Flattened(module, example_inputs)
        if any(map(torch.nn.parameter.is_lazy, flat.parameters())):
            raise Error("the module has lazy parameters; call it once before compiling it")
        axes = name_axes(dynamic_axes or {}, flat.tensors)
        with _evaluating(flat) as snapshot:
            is_checked = check_effects(flat, flat.tensors, snapshot)
            if exporter == "torchscript":
                return tracer.export(flat, axes, snapshot, scratch)
            exported = dynamo.export(flat, axes, snapshot, scratch)
            if not is_checked and (names := exported.mutated()):
                raise refuse_state(name.removeprefix("module.") for name in names)
            return exported.finish()
