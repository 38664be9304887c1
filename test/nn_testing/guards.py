"""Runs a model on junk-filled buffers that touch inaccessible pages."""

import ctypes
import math
import mmap

import numpy as np
from nn_mlir._arrays import numpy_type

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

# As floats NaN, and as floats about 1e38: max() and select() hide only one of the two.
_JUNK = {"end": 0xFF, "start": 0x7E, "unaligned": 0xFF}


def guarded_array(shape, dtype, placement):
    """Junk whose "start" or "end" touches a guard page, or that is "unaligned"."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    page = mmap.PAGESIZE
    span = (size // page + 1) * page
    memory = np.frombuffer(mmap.mmap(-1, span + 2 * page), np.uint8)
    memory[page:-page] = _JUNK[placement]
    for guard in (0, page + span):
        assert _libc.mprotect(memory.ctypes.data + guard, page, 0) == 0
    start = page + {"start": 0, "unaligned": 1, "end": span - size}[placement]
    return np.ndarray(shape, dtype, memory, start)


class GuardedModel:
    """A Model whose `run` also checks that it stays inside its buffers, leaves its inputs
    alone, and gives the same bytes whatever its outputs and workspace held before."""

    def __init__(self, model):
        self.model = model

    def __getattr__(self, name):
        return getattr(self.model, name)

    def __call__(self, *args, **kwargs):
        return type(self.model).__call__(self, *args, **kwargs)

    def run(self, inputs, seed=0):
        inputs = self.model._convert(inputs)
        # A device works on copies, so placement means nothing to it.
        placements = ["end"] if self.model.target == "vulkan" else list(_JUNK)
        first, *others = (self._run_placed(inputs, placement, seed) for placement in placements)
        for outputs in others:
            for info, a, b in zip(self.model.outputs, first, outputs, strict=True):
                assert a.tobytes() == b.tobytes(), f"{info} depends on its buffers"
        return [output.copy() for output in first]

    def _run_placed(self, inputs, placement, seed):
        copies = {name: guarded_array(x.shape, x.dtype, placement) for name, x in inputs.items()}
        for name, copy in copies.items():
            copy[...] = inputs[name]
        shapes, workspace_bytes = self.model.query(copies)
        outputs = [
            None if -1 in shape else guarded_array(shape, numpy_type(info.dtype), placement)
            for shape, info in zip(shapes, self.model.outputs, strict=True)
        ]
        workspace = guarded_array([workspace_bytes], np.uint8, placement)
        outputs = self.model.run_into(copies, outputs, workspace, seed=seed)
        for name, copy in copies.items():
            assert copy.tobytes() == inputs[name].tobytes(), f"input {name} was changed"
        return outputs
