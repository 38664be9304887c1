"""What the front ends for modules and for programs share."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import torch

from .._error import Error, as_error
from .checks import require_extents
from .guards import Guards
from .repairs import round_extents_down

# PyTorch's exporters patch global state while they run.
_EXPORTING = threading.RLock()


@contextmanager
def exporting(model: Any) -> Iterator[None]:
    with _EXPORTING:
        try:
            yield
        except Error:
            raise
        except Exception as error:
            name = f"'{model}'" if isinstance(model, Path) else type(model).__name__
            raise as_error(error, f"PyTorch cannot export {name}: {error}") from error


@contextmanager
def plain_weights(values: Iterable[Any]) -> Iterator[None]:
    """The exporters copy a weight's memory, even if it is to be read negated or conjugated."""
    tensors = {value for value in values if isinstance(value, torch.Tensor)}
    originals = {t: t.detach() for t in tensors if t.is_neg() or t.is_conj()}
    try:
        for tensor, original in originals.items():
            tensor.data = original.resolve_conj().resolve_neg()
        yield
    finally:
        for tensor, original in originals.items():
            tensor.data = original


def forget_recurrent_kernels() -> None:
    """After a static export, PyTorch keeps kernels that fix the length of a later, dynamic one."""
    for op in (torch.ops.aten.gru.input, torch.ops.aten.lstm.input):
        getattr(op, "_dispatch_cache", {}).clear()


class Exported:
    """An `ONNXProgram` in a file, and the guards that it will be given."""

    def __init__(self, onnx_program: Any, path: Path) -> None:
        onnx_program.save(path, external_data=True)
        self._path = path
        self.model = onnx.load(path, load_external_data=False)
        self.program = onnx_program.exported_program
        self.guards = Guards(self.program, self.model.graph)

    def mutated(self) -> list[str]:
        """The buffers, parameters and inputs whose new values the ONNX graph leaves out."""
        specs = self.program.graph_signature.output_specs
        return [spec.target for spec in specs if spec.kind.name.endswith("_MUTATION")]

    def finish(self) -> Path:
        round_extents_down(self.program, self.model.graph)
        require_extents(self.model, *self.guards.on_inputs())
        self._path.write_bytes(self.model.SerializeToString())
        return self._path
