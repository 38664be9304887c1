"""Finds the values that a trace takes for constants, though they come from tensors."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from .repairs import call_for_tracer

_Tensor = torch.Tensor
# These take a value out of the trace, which goes on as if it were a constant.
_CONVERSIONS = (
    _Tensor.__array__,
    _Tensor.__float__,
    _Tensor.__index__,
    _Tensor.__int__,
    _Tensor.item,
    _Tensor.numpy,
    _Tensor.tolist,
)
_CONSTRUCTORS = (torch.as_tensor, torch.tensor, _Tensor.new_tensor)


def _are_equal(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a == b).all() if a.shape == b.shape else torch.tensor(False)


def _are_close(
    a: torch.Tensor,
    b: torch.Tensor,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> torch.Tensor:
    """As `torch.isclose`, which the exporter lacks."""
    close = (a == b) | ((a - b).abs() <= atol + rtol * b.abs())
    return (close | (a.isnan() & b.isnan()) if equal_nan else close).all()


# These give Python's bool. Each has a counterpart that gives it as a tensor.
_PREDICATES: dict[Any, Callable[..., torch.Tensor]] = {
    _Tensor.__contains__: lambda x, element: (x == element).any(),
    **dict.fromkeys([_Tensor.__bool__, _Tensor.is_nonzero, torch.is_nonzero], _Tensor.bool),
    **dict.fromkeys([_Tensor.equal, torch.equal], _are_equal),
    **dict.fromkeys([_Tensor.allclose, torch.allclose], _are_close),
}


def _calling_line() -> str:
    frame = inspect.currentframe()
    passed = __name__, "torch._tensor", "torch.overrides"
    while frame and frame.f_globals.get("__name__") in passed:
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else "forward"


#: A traced tensor that must be true, and what the example gave there.
_Test = tuple[torch.Tensor, str]


def _pin(tensor: torch.Tensor) -> _Test:
    value = torch.tensor(tensor.tolist(), dtype=tensor.dtype, device=tensor.device)
    text = "the example's values" if tensor.dim() else str(tensor.item())
    if tensor.is_floating_point():
        return (tensor == value) | ((tensor - value).abs() <= value.abs() * 1e-6), text
    return tensor == value, text


def _tests_of(func: Any, args: Any, kwargs: Any, result: Any) -> Iterator[_Test]:
    if func in _PREDICATES:
        truth = _PREDICATES[func](*args, **kwargs)
        yield truth if result else truth.logical_not(), str(result)
    elif func is _Tensor.__len__:
        yield args[0].size(0) == int(result), f"a length of {int(result)}"
    elif func in _CONVERSIONS:
        yield _pin(args[0])
    elif func in _CONSTRUCTORS and args:
        if func is not torch.as_tensor or not isinstance(args[-1], _Tensor):
            leaves = pytree.tree_leaves(args[-1])
            yield from (_pin(leaf) for leaf in leaves if isinstance(leaf, _Tensor))


class FrozenValues(TorchFunctionMode):  # type: ignore[misc]
    """Traces, for each value that Python takes from a tensor, the test that it is still so."""

    def __init__(self) -> None:
        super().__init__()
        self._tests: list[tuple[Iterable[_Test], str]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.squeeze, _Tensor.squeeze) and len(args) == 1 and not kwargs:
            return self._squeeze(args[0])
        result = call_for_tracer(func, args, kwargs or {})
        tests: Iterable[_Test] = _tests_of(func, args, kwargs or {}, result)
        # Some constructors suspend the trace, so their tests have to wait.
        if torch._C._dispatch_tls_is_dispatch_key_excluded("Tracer") or (tests := list(tests)):
            self._tests.append((tests, _calling_line()))
        return result

    def _squeeze(self, x: torch.Tensor) -> torch.Tensor:
        """The exporter would give the result the extents of the example."""
        for axis in reversed(range(x.dim())):
            extent = x.size(axis)
            if extent == 1:
                self._tests.append(([(extent == 1, "an extent of 1")], _calling_line()))
                x = x.select(axis, 0)
            else:
                self._tests.append(([(extent != 1, "an extent other than 1")], _calling_line()))
        return x

    def tests(self) -> list[tuple[torch.Tensor, str]]:
        """Each with the message for a call that fails it."""
        return [
            (test, f"PyTorch traced this model for inputs that give {value} at {line}")
            for tests, line in self._tests
            for test, value in tests
        ]
