"""Keras's weights."""

from __future__ import annotations

from typing import Any

import keras
from numpy.typing import NDArray


def weight(variable: Any) -> NDArray[Any]:
    """A Keras variable or tensor as an array."""
    array: NDArray[Any] = keras.ops.convert_to_numpy(variable)
    return array
