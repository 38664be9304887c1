"""Carries the state of a model from one chunk of a sequence to the next."""

from __future__ import annotations

import copy
import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import bind_arguments, numpy_type, to_dense
from ._error import Error, explained

if TYPE_CHECKING:
    from ._model import Model

_SEED_STEP = 0x9E3779B97F4A7C15
# The NN_ROLEs of the C interface.
_CACHE, _LENGTH, _ONCE = 1, 2, 3
_CACHE_LINE = 64


def _zeros(shape: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Aligned to a cache line, which NumPy's own are not."""
    size = int(np.prod(shape)) * dtype.itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class Stream:
    """A model's inputs and outputs without its states. Use each stream from one thread."""

    #: By input name. Read it to suspend a stream, and assign it to resume one. With a context,
    #: calls change its arrays in place, and it also has the inputs that are passed once. On
    #: Vulkan those and the caches become DeviceArrays.
    state: dict[str, Any]
    # For a stream that was pickled without them.
    _seed: int | None = None
    _calls = 0
    _length: str | None = None
    _once: tuple[str, ...] = ()

    def __init__(self, model: Model, batch: int = 1, seed: int | None = None) -> None:
        self._seed = seed
        self._model = model
        self._batch = batch
        self._states = [(info.name, info.state) for info in model.inputs if info.state is not None]
        self._names = tuple(info.name for info in model.inputs if info.state is None)
        self._results = [i for i, info in enumerate(model.outputs) if info.state is None]
        if not self._states:
            raise Error("the model has no state; compile a recurrent one with streaming=True")
        self._length = next(iter(self._having(_LENGTH)), None)
        self._once = self._having(_ONCE)
        self.reset()

    def _having(self, role: int) -> tuple[str, ...]:
        model = self._model
        return tuple(info.name for i, info in enumerate(model.inputs) if model._role(i) == role)

    def _new_state(self, extents: Mapping[Any, int]) -> dict[str, NDArray[Any]]:
        """A dynamic extent that `extents` lacks is the batch."""
        return {
            info.name: _zeros(
                [n if isinstance(n, int) else extents.get(n, self._batch) for n in info.shape],
                numpy_type(info.dtype),
            )
            for info in self._model.inputs
            if info.state is not None
        }

    def reset(self) -> None:
        """Starts a new sequence, which with a seed draws the same random numbers again."""
        self._calls = 0
        self.state = self._new_state({})

    @property
    def length(self) -> int:
        """How many tokens a stream with a context has taken."""
        if self._length is None:
            raise Error("only a stream with a context has a length")
        return int(self.state[self._length])

    def rewind(self, length: int) -> None:
        """Has a stream with a context forget all but its first `length` tokens."""
        with explained(f"a stream of {self.length} tokens can be rewound to at most that many"):
            if not 0 <= operator.index(length) <= self.length:
                raise ValueError(f"not {length}")
        if len(self._having(_CACHE)) + 1 != len(self._states):
            raise Error("a recurrent state cannot be rewound; go back to a copy of the stream")
        self.state = {**self.state, str(self._length): np.array(length, np.int64)}

    def copy(self) -> Stream:
        """A stream that goes on from here, apart from this one."""
        return copy.copy(self)

    def __copy__(self) -> Stream:
        other = object.__new__(type(self))
        vars(other).update(vars(self), state=copy.deepcopy(self.state))
        return other

    def _take_once(self, inputs: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        """Returns the state for a call. An encoder's output sizes it at the first."""
        given = [
            info for info in self._model.inputs if info.name in self._once and info.name in inputs
        ]
        arrays = {i.name: to_dense(i.name, inputs[i.name], numpy_type(i.dtype)) for i in given}
        if given and self.length == 0:
            extents = {
                label: extent
                for info in given
                for label, extent in zip(info.shape, arrays[info.name].shape, strict=False)
                if label is not None
            }
            return self.state | self._new_state(extents) | copy.deepcopy(arrays)
        for name, array in arrays.items():
            if name in self.state and not np.array_equal(array, self.state[name], equal_nan=True):
                raise Error(f"input '{name}' cannot change within a stream; reset it first")
        return self.state

    def run(self, inputs: Mapping[str, Any]) -> list[NDArray[Any]]:
        """Runs the next chunk. A call that fails leaves the state as it was."""
        # A large step, so that streams with nearby seeds do not share their calls' seeds.
        seed = None if self._seed is None else (self._seed + self._calls * _SEED_STEP) % (1 << 64)
        state = self._take_once(inputs) if self._once else self.state
        if self._length and self._model.target == "vulkan":
            state = state | {
                name: self._model.to_device(state[name])
                for name in (*self._having(_CACHE), *self._once)
                if isinstance(state.get(name), np.ndarray)
            }
        run = self._model._run_in_place if self._length else self._model.run
        outputs = run({**state, **inputs}, seed=seed)
        self._calls += 1
        self.state = {name: outputs[position] for name, position in self._states}
        if self._once:
            self.state |= {name: state[name] for name in self._once if name in state}
        return [outputs[position] for position in self._results]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes inputs by position or name. Returns the one output, or a tuple of several."""
        outputs = self.run(bind_arguments(self._names, args, kwargs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)
