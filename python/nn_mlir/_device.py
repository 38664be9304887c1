"""Tensors that stay on a model's device between calls."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import to_dense
from ._error import Error, guard_methods

if TYPE_CHECKING:
    from ._model import Model


class _Memory:
    def __init__(self, model: Model, size: int) -> None:
        self.model = model
        self.address = 0
        self.address = model._allocate(size)

    def __del__(self) -> None:
        if self.address:
            self.model._release(self.address)


@guard_methods
class DeviceArray:
    """What `Model.to_device` returns. It is an input of that model, or an output of `run_into`.

    It pickles as a NumPy array.
    """

    def __init__(self, model: Model, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._shape, self._dtype = shape, dtype
        self._memory = _Memory(model, self.nbytes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def write(self, values: Any) -> None:
        """Replaces the contents by an array of the same shape and type."""
        array = to_dense("values", values, self.dtype)
        if array.shape != self.shape:
            raise Error(f"the values have the shape {array.shape}, and not {self.shape}")
        self._memory.model._copy(self._memory.address, array.ctypes.data, self.nbytes)

    def numpy(self) -> NDArray[Any]:
        """A copy in the host's memory."""
        array = np.empty(self.shape, self.dtype)
        self._memory.model._copy(array.ctypes.data, self._memory.address, self.nbytes)
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a device can only be copied")
        return np.asarray(self.numpy(), dtype)

    def __copy__(self) -> DeviceArray:
        view = object.__new__(DeviceArray)
        vars(view).update(vars(self))
        return view

    def __deepcopy__(self, memo: Any) -> DeviceArray:
        other = DeviceArray(self._memory.model, self.shape, self.dtype)
        self._memory.model._copy(other._memory.address, self._memory.address, self.nbytes)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.numpy(),)

    def __repr__(self) -> str:
        return f"<nn_mlir.DeviceArray {self.dtype}{list(self.shape)}>"

    # The model's base class calls the two methods below.

    def _locate(self, model: Model, name: str, dtype: np.dtype[Any]) -> int:
        if model is not self._memory.model:
            raise Error(f"'{name}' is on another model's device; pass its .numpy()")
        if dtype != self.dtype:
            raise Error(f"'{name}' is {self.dtype} where the model takes {dtype}")
        return self._memory.address

    def _trim(self, shape: tuple[int, ...]) -> DeviceArray:
        """An output's real extents, where `self` has their bounds."""
        if shape == self.shape:
            return self
        view = copy.copy(self)
        view._shape = shape
        return view
