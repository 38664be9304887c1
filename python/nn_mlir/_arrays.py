"""Turns what a caller passes as an input into the dense array that a model reads."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._error import Error

# By the element types of the C interface.
TYPE_NAMES = (
    "", "float32", "float64", "float16", "bfloat16", "int8", "int16", "int32", "int64",
    "uint8", "uint16", "uint32", "uint64", "bool",
)  # fmt: skip


def numpy_type(name: str) -> np.dtype[Any]:
    """NumPy's type of that name. It has no bfloat16 of its own."""
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Error("bfloat16 inputs and outputs need the ml_dtypes package") from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def _from_torch(tensor: Any, torch: Any) -> NDArray[Any]:
    # A view may only promise to negate or conjugate its memory, which DLPack cannot say.
    tensor = tensor.detach().resolve_conj().resolve_neg()
    is_bfloat16 = tensor.dtype == torch.bfloat16
    array: NDArray[Any] = (tensor.view(torch.int16) if is_bfloat16 else tensor).numpy()
    return array.view(numpy_type("bfloat16")) if is_bfloat16 else array


def as_array(value: Any) -> NDArray[Any]:
    """The values of any framework's array, in its own memory where that holds them."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("a model cannot honour a mask; fill the array first")
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return _from_torch(value, torch)
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    if getattr(value, "requires_grad", False):
        value = value.detach()
    return np.from_dlpack(value)


def to_dense(name: str, value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Copies only what is strided, byte-swapped or plain Python numbers."""
    try:
        array = as_array(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"input '{name}' is not an array in this machine's memory: {error}") from None
    if array.dtype.newbyteorder("=") == dtype:
        return np.asarray(array, dtype, order="C")

    # Python's numbers have no width, so they take the input's type if they fit it.
    if not hasattr(value, "dtype") and array.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype)
        if dtype.kind not in "biu" or np.array_equal(converted, array):
            return converted
        raise Error(f"input '{name}' has a value that does not fit in {dtype}")
    raise Error(
        f"input '{name}' is {array.dtype} where the model takes {dtype}; "
        f'convert it with .astype("{dtype}")'
    )


def bind_arguments(
    names: tuple[str, ...], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Adds the positional arguments of a call to `kwargs`, under their names."""
    if len(args) > len(names):
        raise Error(f"the model takes {len(names)} inputs, and {len(args)} were given")
    for position, value in enumerate(args):
        if names[position] in kwargs:
            raise Error(f"input '{names[position]}' is given twice")
        kwargs[names[position]] = value
    return kwargs
