"""Checks and converts what users pass for types, orders and lists of extents."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._errors import error
from ._extent import Extent

#: In a list of numbers and extents, stands for the next extent.
_DYNAMIC = -(2**63)


def dtype_name(dtype: Any) -> str:
    return "bfloat16" if str(dtype) == "bfloat16" else str(np.dtype(dtype).name)


def check_order(order: str | None, rank: int) -> str:
    """Returns `order`, or anonymous axes for None."""
    if order is None:
        return "_" * rank
    names = order.replace("_", "")
    if len(set(names)) != len(names) or not all("A" <= name <= "Z" for name in names):
        raise error(f"the order '{order}' must consist of distinct capital letters, and '_'")
    if len(order) != rank:
        raise error(f"the order '{order}' does not name {rank} axes")
    return order


def split_mixed(entries: Sequence[int | Extent]) -> tuple[list[Extent], list[int]]:
    """The operand and the attribute in which an op stores a list of numbers and extents."""
    numbers = [
        _DYNAMIC if isinstance(n, Extent) else max(operator.index(n), _DYNAMIC + 1) for n in entries
    ]
    return [n for n in entries if isinstance(n, Extent)], numbers
