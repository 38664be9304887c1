"""Refuses a module whose answers depend on its earlier calls.

A write alone proves nothing: modules fill caches, reuse scratch buffers and keep attention maps.
So the module runs twice, while each tensor is followed from the op that writes it to those that
read it.
"""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from .._error import Error
from .eager import agree, copied, repeatable, varied
from .snapshot import Snapshot, as_bytes, storage_of
from .structure import walk

_UNNAMED = "a tensor outside the module"
_OVERWRITING_OPS = ("copy_", "fill_", "zero_")


@dataclass(frozen=True)
class _Origin:
    """What went into the contents of a storage."""

    inputs: frozenset[str] = frozenset()
    #: The storages that the previous call left behind.
    leftovers: frozenset[Any] = frozenset()

    def __or__(self, other: _Origin) -> _Origin:
        return _Origin(self.inputs | other.inputs, self.leftovers | other.leftovers)


def _storages(values: Any) -> list[Any]:
    return [s for leaf in pytree.tree_leaves(values) if (s := storage_of(leaf)) is not None]


class _Call(TorchDispatchMode):  # type: ignore[misc]
    """Runs a module once, and follows its data."""

    def __init__(self, snapshot: Snapshot, leftovers: Collection[Any]) -> None:
        super().__init__()
        self._snapshot = snapshot
        self._leftovers = leftovers
        #: Of each storage that this call made or wrote to.
        self.origins: weakref.WeakKeyDictionary[Any, _Origin] = weakref.WeakKeyDictionary()
        self.written: weakref.WeakSet[Any] = weakref.WeakSet()
        #: Of the outputs, and of the values that Python code looked at.
        self.observed = _Origin()

    def run(self, module: Any, names: Sequence[str], examples: Sequence[Any]) -> _Call:
        self.inputs = dict(zip(names, copied(examples), strict=True))
        for name, value in self.inputs.items():
            self.origins.update(dict.fromkeys(_storages(value), _Origin(frozenset([name]))))
        with repeatable(), self:
            outputs = module(*self.inputs.values())
        self.returned = _storages(outputs)
        self.observed |= self.origin_of(self.returned)
        self.outputs = copied(outputs)
        return self

    def origin_of(self, storages: Iterable[Any]) -> _Origin:
        origin = _Origin()
        for storage in storages:
            if storage in self.origins:
                origin |= self.origins[storage]
            elif storage in self._leftovers:
                origin |= _Origin(leftovers=frozenset([storage]))
        return origin

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = op.overloadpacket.__name__
        given = dict(zip((a.name for a in op._schema.arguments), args, strict=False)) | kwargs
        written, read = [], []
        for argument in op._schema.arguments:
            value = given.get(argument.name)
            if argument.alias_info and argument.alias_info.is_write:
                written += _storages(value)
                if argument.is_out or (name in _OVERWRITING_OPS and _fills_its_storage(value)):
                    continue
            if not name.startswith("new_") and not name.endswith("_like"):
                read += _storages(value)
        if torch.Tag.inplace_view in op.tags:
            written = []
        origin = self.origin_of(read)
        for storage in written:
            if storage not in self.origins:
                self._snapshot.keep(storage)
            self.origins[storage] = origin
            self.written.add(storage)

        result = op(*args, **kwargs)
        if isinstance(result, bool | int | float):
            self.observed |= origin
        for storage in _storages(result):
            # `lift_fresh` announces a tensor that was made from Python's numbers.
            if name == "lift_fresh" or storage not in read:
                self.origins[storage] = origin
        return result


def _fills_its_storage(value: Any) -> bool:
    storage = storage_of(value)
    return storage is not None and value.nbytes == storage.nbytes()


def _holdings(module: Any) -> dict[str, Any]:
    """The tensors and plain values in a module, by path. A NumPy array counts as one number."""
    return {
        path: hash(value.tobytes()) if isinstance(value, np.ndarray | np.generic) else value
        for path, value in walk(module)
        if isinstance(value, torch.Tensor | np.ndarray | np.generic | int | float | str | None)
    }


def _is_rebound(before: Any, after: Any) -> bool:
    if isinstance(before, torch.Tensor) or isinstance(after, torch.Tensor):
        return storage_of(before) is not storage_of(after)
    return repr(before) != repr(after)


def _rebound(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return [path for path, value in after.items() if _is_rebound(before.get(path), value)]


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(name if name == _UNNAMED else f"'{name}'" for name in sorted(names))


def refuse_state(names: Iterable[str]) -> Error:
    return Error(
        f"forward changes {_quoted(names) or 'something outside the module'}, so its answer "
        "depends on earlier calls; pass that state in as an input, and return its new value"
    )


def _check_inputs(call: _Call) -> None:
    for name, value in call.inputs.items():
        storage = storage_of(value)
        if storage is None or storage not in call.written or storage in call.returned:
            continue
        if others := call.origins[storage].inputs - {name}:
            raise Error(
                f"forward updates its input '{name}' in place from {_quoted(others)}, but a "
                "compiled model never writes to an input; return the new value"
            )
        warnings.warn(
            f"forward changes its input '{name}' in place; the compiled model gives the same "
            "outputs, but leaves the caller's array as it was",
            stacklevel=2,
        )


def _check_second_call(
    first: _Call, flat: Any, examples: Sequence[Any], snapshot: Snapshot, start: dict[str, Any]
) -> None:
    middle = _holdings(flat.module)
    rebound = _rebound(start, middle)
    paths = {storage_of(value): path for path, value in reversed(middle.items())}
    paths.pop(None, None)
    leftovers = {*first.origins, *_storages([middle[path] for path in rebound])}
    contents = {storage: as_bytes(storage).clone() for storage in leftovers}
    try:
        second = _Call(snapshot, leftovers).run(flat, list(first.inputs), examples)
    except Exception as error:
        raise refuse_state({*rebound, *(paths[s] for s in leftovers if s in paths)}) from error
    end = _holdings(flat.module)

    def is_settled(storage: Any) -> bool:
        """Whether every later call will find the same as the second did, as in a cache."""
        successor = storage_of(end.get(paths[storage])) if storage in paths else storage
        if successor is None or (successor is not storage and successor not in second.origins):
            return False
        if first.origin_of([storage]).inputs or second.origin_of([successor]).inputs:
            return False
        return bool(torch.equal(contents[storage], as_bytes(successor)))

    read = {storage: paths.get(storage, _UNNAMED) for storage in second.observed.leftovers}
    if state := {name for storage, name in read.items() if not is_settled(storage)}:
        raise refuse_state(state)
    if not agree(first.outputs, second.outputs):
        raise refuse_state(set(read.values()) or rebound)
    if counters := [path for path in _rebound(middle, end) if isinstance(end[path], int | float)]:
        warnings.warn(
            f"each call of forward changes {_quoted(counters)}; the compiled model always "
            "answers as the next call would",
            stacklevel=2,
        )


def check_effects(flat: Any, examples: Mapping[str, Any], snapshot: Snapshot) -> bool:
    """Returns False if the module does not run on its examples, which an export may not need.

    `flat` takes and returns flat lists, and holds the user's module as `flat.module`.
    """
    for values in (varied(list(examples.values())), list(examples.values())):
        start = _holdings(flat.module)
        try:
            try:
                first = _Call(snapshot, ()).run(flat, list(examples), values)
            except Exception:
                continue
            _check_second_call(first, flat, values, snapshot, start)
            _check_inputs(first)
            return True
        finally:
            snapshot.restore()
    return False
