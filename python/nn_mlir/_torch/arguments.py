"""Gives a module's arguments the form of a flat list of named tensors."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from .._error import Error
from .structure import check_replaced, replace_tensors, tensors_in

Axes = dict[str, dict[int, str]]


def _signature(module: Any) -> inspect.Signature:
    forward = getattr(module, "forward", module)
    if not isinstance(forward, torch.ScriptMethod | torch.ScriptFunction):
        return inspect.signature(forward)
    Parameter = inspect.Parameter
    return inspect.Signature(
        [
            Parameter(
                argument.name,
                Parameter.POSITIONAL_OR_KEYWORD,
                default=argument.default_value if argument.has_default_value() else Parameter.empty,
            )
            for argument in forward.schema.arguments[isinstance(forward, torch.ScriptMethod) :]
        ]
    )


def _bind(module: Any, examples: Any) -> dict[str, Any]:
    """The arguments of `forward`, by name and in its order."""
    signature = _signature(module)
    try:
        if isinstance(examples, Mapping):
            bound = signature.bind(**examples)
        elif isinstance(examples, tuple | list):
            bound = signature.bind(*examples)
        else:
            bound = signature.bind(examples)
    except TypeError as error:
        if hasattr(examples, "_fields"):
            return _bind(module, (examples,))
        raise Error(f"example_inputs do not fit {type(module).__name__}.forward: {error}") from None
    arguments = {}
    for name, value in bound.arguments.items():
        kind = signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            arguments.update({f"{name}_{i}": item for i, item in enumerate(value)})
        else:
            arguments.update(value if kind is inspect.Parameter.VAR_KEYWORD else {name: value})
    return arguments


def copy_as_tensor(example: Any) -> torch.Tensor:
    if isinstance(example, torch.Tensor):
        return example.detach().clone()
    array = np.array(example, example.dtype.newbyteorder("="), order="C")
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class Flattened(torch.nn.Module):  # type: ignore[misc]
    """Takes and returns flat lists of tensors, which both exporters name and trace alike."""

    def __init__(self, module: Any, examples: Any) -> None:
        super().__init__()
        self.module = module
        self._by_keyword = isinstance(examples, Mapping)
        self._arguments = _bind(module, examples)
        #: Each tensor among the arguments. One inside a tuple `hx` is named `hx_0`.
        self.tensors: dict[str, torch.Tensor] = {}
        for name, value in self._arguments.items():
            try:
                replaced = replace_tensors(name, value, self._add_input)
            except RecursionError:
                raise Error(f"the argument '{name}' holds both tensors and itself") from None
            check_replaced(name, value, replaced)

    def _add_input(self, name: str, example: Any) -> torch.Tensor:
        while name in self.tensors:
            name += "_"
        self.tensors[name] = copy_as_tensor(example)
        return self.tensors[name]

    def arrange(self, tensors: Sequence[torch.Tensor]) -> dict[str, Any]:
        """The arguments of the module, with `tensors` in place of the examples."""
        remaining = iter(tensors)
        return {
            name: replace_tensors(name, value, lambda *_: next(remaining))
            for name, value in self._arguments.items()
        }

    def call(self, arguments: Mapping[str, Any]) -> tuple[Any, ...]:
        result = self.module(**arguments) if self._by_keyword else self.module(*arguments.values())
        return tuple(
            part
            for leaf in pytree.tree_leaves(result)
            if leaf is not None
            for part in tensors_in(leaf) or [leaf]
        )

    def forward(self, *tensors: torch.Tensor) -> tuple[Any, ...]:
        return self.call(self.arrange(tensors))


def name_axes(dynamic_axes: Any, tensors: Mapping[str, torch.Tensor]) -> Axes:
    """Checks `dynamic_axes`, and gives each axis a name."""
    rule = "dynamic_axes must give each input a list of axes or {axis: name}"
    if not isinstance(dynamic_axes, Mapping):
        raise Error(rule)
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
