"""The front end for an `ExportedProgram`, its `.pt2` file, and an `ONNXProgram`."""

from __future__ import annotations

import copy
import warnings
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._error import Error
from .checks import describe
from .effects import check_effects, refuse_state
from .export import Exported, exporting, forget_recurrent_kernels, plain_weights
from .guards import excludes_small, user_inputs
from .probes import drop_needless_guards
from .snapshot import Snapshot


class _FlatProgram(torch.nn.Module):  # type: ignore[misc]
    """Calls a program as PyTorch does, guards included, on a flat list of inputs."""

    def __init__(self, program: Any) -> None:
        super().__init__()
        self.module = program.module()
        self._in_spec = program.call_spec.in_spec

    def forward(self, *inputs: Any) -> list[Any]:
        args, kwargs = pytree.tree_unflatten(inputs, self._in_spec)
        return list(pytree.tree_leaves(self.module(*args, **kwargs)))


def _examples(program: Any) -> dict[str, Any]:
    """The program's own examples, or else zeros of their shapes."""
    inputs = user_inputs(program)
    if program.example_inputs is not None:
        args, kwargs = program.example_inputs
        keywords = pytree.tree_unflatten(list(inputs), program.call_spec.in_spec)[1]
        leaves = pytree.tree_leaves((args, {key: kwargs[key] for key in keywords}))
        return dict(zip(inputs, leaves, strict=True))

    def make_up(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return torch.zeros([make_up(size) for size in value.shape], dtype=value.dtype)
        return value.node.hint if isinstance(value, torch.SymInt) else value

    return {name: make_up(value) for name, value in inputs.items()}


def _check_mutations(exported: Exported) -> None:
    if names := exported.mutated():
        flat = _FlatProgram(exported.program)
        if not check_effects(flat, _examples(exported.program), Snapshot(flat)):
            raise refuse_state(names)


def _load(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return torch.export.load(file)
    except Exception as error:
        raise Error(f"PyTorch cannot load '{path}': {error}") from error


def _forget_derived_ranges(program: Any) -> None:
    """Loading files an extent such as `2 * n` among the symbols, where the exporter trips on it."""
    for value in user_inputs(program).values():
        if isinstance(value, torch.Tensor) and (environment := value.fake_mode.shape_env):
            for derived in [key for key in environment.var_to_range if not key.is_Symbol]:
                del environment.var_to_range[derived]


def _from_exported_program(program: Any, path: Path) -> Path:
    examples = list(_examples(program).values())
    if program.example_inputs is None:
        # Without examples, PyTorch forgets the guards of a program that was saved.
        program = copy.copy(program)
        program.example_inputs = pytree.tree_unflatten(examples, program.call_spec.in_spec)
    _forget_derived_ranges(program)
    forget_recurrent_kernels()
    with plain_weights([*program.state_dict.values(), *program.constants.values()]):
        exported = Exported(torch.onnx.export(program, dynamo=True, verbose=False), path)
    _check_mutations(exported)
    if exported.guards.extents:
        flat = _FlatProgram(program)
        drop_needless_guards(exported.guards, exported.program, flat, examples, Snapshot(flat))
    return exported.finish()


def _from_onnx_program(onnx_program: Any, path: Path) -> Path:
    program = onnx_program.exported_program
    if program is None:
        onnx_program.save(path, external_data=True)
        return path
    with plain_weights([*program.state_dict.values(), *program.constants.values()]):
        exported = Exported(onnx_program, path)
    _check_mutations(exported)

    # With the module gone, nothing can tell whether these matter. Most do not.
    guards = exported.guards
    assumed = [c for c in guards.on_inputs()[0] if excludes_small(c) and not c.has(0)]
    guards.conditions = [c for c in guards.conditions if not excludes_small(c)]
    if assumed:
        warnings.warn(
            f"PyTorch exported this model for {' and '.join(map(describe, assumed))}, which "
            "calls do not check; if forward branches on that, compile the module itself",
            stacklevel=2,
        )
    return exported.finish()


def to_source(model: Any, scratch: Path, **options: Any) -> Path:
    for keyword in options:
        raise Error(f"an exported program already has its inputs, and takes no '{keyword}'")
    path = scratch / "exported.onnx"
    with exporting(model):
        if isinstance(model, torch.onnx.ONNXProgram):
            return _from_onnx_program(model, path)
        return _from_exported_program(_load(model) if isinstance(model, Path) else model, path)
