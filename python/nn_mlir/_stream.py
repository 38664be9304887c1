"""Carries the state of a recurrent model from one chunk of a sequence to the next."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import bind_arguments, numpy_type
from ._error import Error

if TYPE_CHECKING:
    from ._model import Model

_SEED_STEP = 0x9E3779B97F4A7C15


class Stream:
    """A model's inputs and outputs without its states. Use each stream from one thread."""

    #: By input name. Read it to suspend a stream, and assign it to resume one.
    state: dict[str, NDArray[Any]]
    # For a stream that was pickled without them.
    _seed: int | None = None
    _calls = 0

    def __init__(self, model: Model, batch: int = 1, seed: int | None = None) -> None:
        self._seed = seed
        self._model = model
        self._batch = batch
        self._states = [(info.name, info.state) for info in model.inputs if info.state is not None]
        self._names = tuple(info.name for info in model.inputs if info.state is None)
        self._results = [i for i, info in enumerate(model.outputs) if info.state is None]
        if not self._states:
            raise Error("the model has no state; compile a recurrent one with streaming=True")
        self.reset()

    def reset(self) -> None:
        """Starts a new sequence, which with a seed draws the same random numbers again."""
        self._calls = 0
        self.state = {
            info.name: np.zeros(
                [extent if isinstance(extent, int) else self._batch for extent in info.shape],
                numpy_type(info.dtype),
            )
            for info in self._model.inputs
            if info.state is not None
        }

    def run(self, inputs: Mapping[str, Any]) -> list[NDArray[Any]]:
        """Runs the next chunk. A call that fails leaves the state as it was."""
        # A large step, so that streams with nearby seeds do not share their calls' seeds.
        seed = None if self._seed is None else (self._seed + self._calls * _SEED_STEP) % (1 << 64)
        outputs = self._model.run({**self.state, **inputs}, seed=seed)
        self._calls += 1
        self.state = {name: outputs[position] for name, position in self._states}
        return [outputs[position] for position in self._results]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes inputs by position or name. Returns the one output, or a tuple of several."""
        outputs = self.run(bind_arguments(self._names, args, kwargs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)
