"""Undoes what running a module does to it."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np
import torch

from .structure import attributes, walk


def storage_of(value: Any) -> Any:
    """The memory that a dense tensor shares with its views, or None."""
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided or value.is_nested:
        return None
    return value.untyped_storage()


def _place(tensor: torch.Tensor) -> tuple[Any, ...]:
    layout = tensor.shape, tensor.stride(), tensor.storage_offset()
    return storage_of(tensor), layout, tensor.is_neg(), tensor.is_conj()


def _members(container: Any) -> list[Any]:
    is_dict = isinstance(container, dict)
    return [part for item in container.items() for part in item] if is_dict else list(container)


def _are_identical(first: list[Any], second: list[Any]) -> bool:
    return list(map(id, first)) == list(map(id, second))


class Snapshot:
    """The attributes and containers of a module, and the memory that it is told to `keep`."""

    def __init__(self, module: Any) -> None:
        self._containers: list[tuple[Any, list[Any]]] = []
        self._objects: list[tuple[Any, dict[str, Any]]] = []
        self._tensors: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._arrays: list[tuple[Any, Any]] = []
        self._memory: dict[Any, Any] = {}
        for _, value in walk(module):
            if isinstance(value, dict | list | deque | set):
                self._containers.append((value, _members(value)))
            elif isinstance(value, np.ndarray) and value.flags.writeable:
                self._arrays.append((value, value.copy()))
            elif (storage := storage_of(value)) is not None:
                self._tensors.append((value, value.detach()))
                # Weights are large, so they are copied only ahead of a write.
                if not isinstance(value, torch.nn.Parameter):
                    self.keep(storage)
            if stored := attributes(value):
                self._objects.append((value, stored))

    def keep(self, storage: Any) -> None:
        if storage not in self._memory:
            self._memory[storage] = storage.clone()

    def restore(self) -> None:
        for container, members in self._containers:
            if not _are_identical(_members(container), members):
                container.clear()
                if isinstance(container, dict):
                    container.update(zip(members[::2], members[1::2], strict=True))
                else:
                    (container.update if isinstance(container, set) else container.extend)(members)
        for value, stored in self._objects:
            current = attributes(value)
            for name in current.keys() - stored.keys():
                object.__delattr__(value, name)
            for name, part in stored.items():
                if name not in current or current[name] is not part:
                    object.__setattr__(value, name, part)
        for array, saved in self._arrays:
            array[...] = saved
        for storage, saved in self._memory.items():
            # Memory that did not change may be read-only.
            if not torch.equal(as_bytes(storage), as_bytes(saved)):
                if storage.nbytes() != saved.nbytes():
                    storage.resize_(saved.nbytes())
                storage.copy_(saved)
        for tensor, original in self._tensors:
            if _place(tensor) != _place(original):
                tensor.data = original


def as_bytes(storage: Any) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
