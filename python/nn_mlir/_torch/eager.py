"""Runs a module in PyTorch itself, to learn what an export leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from .snapshot import Snapshot


@contextmanager
def repeatable() -> Iterator[None]:
    """Makes calls draw the same random numbers, and take the paths that an export takes."""
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.no_grad(), torch.random.fork_rng([]), torch.jit.optimized_execution(False):
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


def copied(values: Sequence[Any]) -> list[Any]:
    return [value.clone() if isinstance(value, torch.Tensor) else value for value in values]


def varied(examples: Sequence[Any]) -> list[Any]:
    """Random numbers in place of examples such as zeros, on which unlike computations agree."""

    def vary(example: Any) -> Any:
        if not isinstance(example, torch.Tensor) or not example.is_floating_point():
            return example
        is_uniform = bool((example.flatten() == example.flatten()[:1]).all())
        return torch.rand_like(example) if is_uniform else example

    with repeatable():
        return [vary(example) for example in examples]


def resized(example: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Cuts or repeats `example`, so that indices and masks stay valid."""
    if example.numel() == 0:
        return example.new_zeros(shape)
    for axis, extent in enumerate(shape):
        positions = torch.arange(extent, device=example.device) % example.shape[axis]
        example = example.index_select(axis, positions)
    return example


def _with_small_indices(inputs: Sequence[Any], limit: int) -> list[Any]:
    """Lengths and positions from an example may lie outside a smaller input."""
    index_types = torch.int32, torch.int64
    return [x.clamp(max=limit) if getattr(x, "dtype", None) in index_types else x for x in inputs]


class Answer(NamedTuple):
    inputs: list[Any]
    outputs: list[Any]


def answer(flat: Any, examples: Sequence[Any], snapshot: Snapshot) -> Answer | None:
    """What `flat` gives for some inputs of the examples' shapes, or None if it takes none."""
    values = varied(examples)
    for inputs in (values, _with_small_indices(values, 1), _with_small_indices(values, 0)):
        try:
            with repeatable():
                return Answer(inputs, copied(flat(*copied(inputs))))
        except Exception:
            continue
        finally:
            snapshot.restore()
    return None


def agree(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whether two lists of outputs differ by no more than rounding."""

    def is_close(a: Any, b: Any) -> bool:
        a, b = torch.as_tensor(a), torch.as_tensor(b)
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return False
        if not a.is_floating_point() or a.numel() == 0:
            return bool(torch.equal(a, b))
        share = max(1e-4, 4 * torch.finfo(a.dtype).eps)
        largest = float(a.nan_to_num(0, 0, 0).abs().max())
        return bool(torch.allclose(a, b, 0, share * largest, equal_nan=True))

    first, second = ([x for x in xs if not isinstance(x, str | None)] for xs in (first, second))
    return len(first) == len(second) and all(map(is_close, first, second))
