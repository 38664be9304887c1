"""The front end for a `torch.nn.Module`, through PyTorch's own ONNX exporter."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ._error import Error

_Axes = Mapping[int, str] | Sequence[int]


def _bind_inputs(module: Any, examples: Any) -> dict[str, Any]:
    """The arguments of `forward`, by name and in its order."""
    signature = inspect.signature(module.forward)
    try:
        if isinstance(examples, Mapping):
            bound = signature.bind(**examples)
        else:
            bound = signature.bind(
                *(examples if isinstance(examples, tuple | list) else [examples])
            )
    except TypeError as error:
        raise Error(f"example_inputs do not fit {type(module).__name__}.forward: {error}") from None
    arguments = {}
    for name, value in bound.arguments.items():
        kind = signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            arguments.update({f"{name}_{i}": item for i, item in enumerate(value)})
        else:
            arguments.update(value if kind is inspect.Parameter.VAR_KEYWORD else {name: value})
    return arguments


class _Flattened(torch.nn.Module):  # type: ignore[misc]
    """Takes one flat list of tensors, which both exporters name and trace alike."""

    def __init__(self, module: Any, examples: Any) -> None:
        super().__init__()
        self.module = module
        self._by_keyword = isinstance(examples, Mapping)
        self._arguments = _bind_inputs(module, examples)
        #: Each tensor among the arguments. One inside a tuple `hx` is named `hx_0`.
        self.tensors: dict[str, torch.Tensor] = {}
        self._map_tensors(lambda name, x: self.tensors.setdefault(name, torch.as_tensor(x).clone()))

    def _map_tensors(self, replace: Any) -> dict[str, Any]:
        def visit(name: str, value: Any) -> Any:
            if isinstance(value, torch.Tensor | np.ndarray):
                return replace(name, value)
            if type(value) in (tuple, list):
                return type(value)(visit(f"{name}_{i}", item) for i, item in enumerate(value))
            if type(value) is dict:
                return {key: visit(f"{name}_{key}", item) for key, item in value.items()}
            return value

        return {name: visit(name, value) for name, value in self._arguments.items()}

    def forward(self, *tensors: torch.Tensor) -> Any:
        given = dict(zip(self.tensors, tensors, strict=True))
        arguments = self._map_tensors(lambda name, _: given[name])
        return self.module(**arguments) if self._by_keyword else self.module(*arguments.values())


def _name_axes(
    dynamic_axes: Mapping[str, _Axes], tensors: Mapping[str, torch.Tensor]
) -> dict[str, dict[int, str]]:
    named = {}
    for name, axes in dynamic_axes.items():
        if name not in tensors:
            raise Error(f"dynamic_axes names '{name}', but the inputs are {list(tensors)}")
        labels = axes if isinstance(axes, Mapping) else {axis: f"{name}_{axis}" for axis in axes}
        rank = tensors[name].dim()
        if not all(-rank <= axis < rank for axis in labels):
            raise Error(f"dynamic_axes has an axis that '{name}', of rank {rank}, lacks")
        named[name] = {axis % rank: label for axis, label in labels.items()}
    return named


def _check_still_dynamic(path: Path, axes: Mapping[str, Mapping[int, str]]) -> None:
    import onnx

    for value in onnx.load(path, load_external_data=False).graph.input:
        for axis in axes.get(value.name, ()):
            if value.type.tensor_type.shape.dim[axis].HasField("dim_value"):
                raise Error(
                    f"PyTorch's exporter fixed axis {axis} of '{value.name}' at its example's "
                    "extent; give an example in which that is 2 or more, or exporter='torchscript'"
                )


def _forget_recurrent_kernels() -> None:
    """After a static export, PyTorch keeps kernels that fix the length of a later, dynamic one."""
    for op in (torch.ops.aten.gru.input, torch.ops.aten.lstm.input):
        getattr(op, "_dispatch_cache", {}).clear()


def to_source(
    module: Any,
    scratch: Path,
    example_inputs: Any = None,
    dynamic_axes: Mapping[str, _Axes] | None = None,
    exporter: str | None = None,
) -> Path:
    if example_inputs is None:
        raise Error("compiling a PyTorch module needs example_inputs")
    if exporter is None:
        # The newer exporter unrolls torch.nn.RNN.
        has_rnn = any(isinstance(child, torch.nn.RNN) for child in module.modules())
        exporter = "torchscript" if has_rnn else "dynamo"
    if exporter not in ("dynamo", "torchscript"):
        raise Error(f"exporter must be 'dynamo' or 'torchscript', not {exporter!r}")

    flat = _Flattened(module, example_inputs)
    axes = _name_axes(dynamic_axes or {}, flat.tensors)
    options: dict[str, Any] = {"dynamo": exporter == "dynamo", "verbose": False}
    if exporter == "torchscript":
        options |= {"dynamic_axes": axes, "opset_version": 20}
    elif axes:
        options["dynamic_shapes"] = (tuple(axes.get(name) for name in flat.tensors),)
        _forget_recurrent_kernels()

    path = scratch / "exported.onnx"
    modes = {child: child.training for child in module.modules()}
    try:
        examples = tuple(flat.tensors.values())
        torch.onnx.export(flat.eval(), examples, path, input_names=list(flat.tensors), **options)
    except Exception as error:
        raise Error(f"PyTorch cannot export {type(module).__name__}: {error}") from error
    finally:
        for child, training in modes.items():
            child.training = training
    _check_still_dynamic(path, axes)
    return path
