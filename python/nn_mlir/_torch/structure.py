"""Finds and replaces the tensors within Python objects."""

from __future__ import annotations

import copy
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from .._error import Error


def is_tensor(value: Any) -> bool:
    is_numeric_array = isinstance(value, np.ndarray) and value.dtype.kind not in "OSUMm"
    return is_numeric_array or isinstance(value, torch.Tensor)


def attributes(value: Any) -> dict[str, Any]:
    """What an object stores in itself. Code, loggers, locks and the like store nothing."""
    kind = type(value)
    if isinstance(value, type | FunctionType | ModuleType | torch.Tensor):
        return {}
    is_standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    if is_standard and not isinstance(value, SimpleNamespace | Mapping):
        # The standard library also makes classes for its users.
        if not hasattr(kind, "__dataclass_fields__"):
            return {}
    slots = {
        name: getattr(value, name)
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType) and hasattr(value, name)
    }
    return slots | dict(getattr(value, "__dict__", {}))


def _items(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(zip(value._fields, value, strict=True))
    return list(enumerate(value)) if isinstance(value, tuple | list | deque | Set) else []


def _flatten_once(value: Any) -> tuple[list[Any], Any]:
    parts, spec = pytree.tree_flatten(value, is_leaf=lambda part: part is not value)
    return [] if spec.is_leaf() else parts, spec


def _parts(value: Any) -> list[tuple[Any, Any]]:
    """The items and attributes of `value`, and what else it has registered with PyTorch."""
    if isinstance(value, torch.jit.ScriptModule):
        return list(value.state_dict(keep_vars=True).items())
    named = {(key, id(part)): part for key, part in [*_items(value), *attributes(value).items()]}
    known = {identity for _, identity in named}
    others = [item for item in enumerate(_flatten_once(value)[0]) if id(item[1]) not in known]
    return [(key, part) for (key, _), part in named.items()] + others


def walk(root: Any, is_opaque: Callable[[Any], bool] = is_tensor) -> Iterator[tuple[str, Any]]:
    """Everything that `root` holds, in order, each with a dotted path. Containers come once."""
    seen: dict[int, Any] = {}

    def visit(path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if id(value) in seen:
            return
        yield path, value
        if isinstance(value, str | int | float | None) or is_opaque(value):
            return
        seen[id(value)] = value
        for key, part in _parts(value):
            is_implied = key in ("_modules", "_parameters", "_buffers")
            yield from visit(path if is_implied else f"{path}.{key}".lstrip("."), part)

    return visit("", root)


def _is_constant(value: Any) -> bool:
    """A module that is passed as an argument is part of the model, weights and all."""
    return isinstance(value, torch.nn.Module)


def tensors_in(value: Any) -> list[Any]:
    parts = walk(value, lambda part: is_tensor(part) or _is_constant(part))
    return [part for _, part in parts if is_tensor(part)]


def _pytree_keys(value: Any, parts: list[Any]) -> list[Any]:
    """The field or key under which `value` has each of `parts`, or else its position."""
    named = _items(value) or list(attributes(value).items())
    keys = []
    for position, part in enumerate(parts):
        found = next((i for i, (_, item) in enumerate(named) if item is part), None)
        keys.append(position if found is None else named.pop(found)[0])
    return keys


def replace_tensors(name: str, value: Any, replace: Callable[[str, Any], Any]) -> Any:
    """A copy of `value` with `replace(path, tensor)` for each tensor in it."""
    if is_tensor(value):
        return replace(name, value)
    if not tensors_in(value):
        return value

    def visit(key: Any, part: Any) -> Any:
        return replace_tensors(f"{name}_{key}", part, replace)

    parts, spec = _flatten_once(value)
    is_plain = not isinstance(value, tuple | list | dict) or not attributes(value)
    if not spec.is_leaf() and is_plain:
        return pytree.tree_unflatten(list(map(visit, _pytree_keys(value, parts), parts)), spec)

    items = _items(value)
    result: Any
    if isinstance(value, tuple):
        result = tuple.__new__(type(value), [visit(key, item) for key, item in items])
    elif isinstance(value, Mapping) and not isinstance(value, dict) and not attributes(value):
        return {key: visit(key, item) for key, item in items}
    else:
        result = copy.copy(value)
    # Some dictionaries offer each item as an attribute too.
    twins = {}
    if isinstance(value, dict | list):
        for key, item in items:
            result[key] = twins[key, id(item)] = visit(key, item)
    for key, part in attributes(value).items():
        if (key, id(part)) in twins:
            part = twins[key, id(part)]
        elif isinstance(value, Mapping) and isinstance(part, Mapping):
            # Where a mapping keeps its items is no part of their names.
            part = replace_tensors(name, part, replace)
        else:
            part = visit(key, part)
        object.__setattr__(result, key, part)
    return result


def check_replaced(name: str, original: Any, replaced: Any) -> None:
    """Refuses an argument in which an example is left, which would become a constant."""
    examples = {id(tensor) for tensor in tensors_in(original)}
    if any(id(tensor) in examples for tensor in tensors_in(replaced)):
        raise Error(
            f"a tensor in '{name}', a {type(original).__name__}, cannot be made an input; "
            "pass it in a tuple, a dict or a dataclass"
        )
