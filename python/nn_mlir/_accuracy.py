"""Shows what quantization costs on the user's own inputs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._compile import compile
from ._error import Error, guarded


@dataclass(frozen=True)
class Deviation:
    """How far one output of a quantized model is from the unquantized one."""

    name: str
    max_error: float
    rms_error: float
    #: `max_error` over the largest magnitude of the unquantized output.
    relative_error: float
    #: The share of rows, along the last axis, whose largest element is the same one.
    argmax_agreement: float


def _deviation(name: str, pairs: list[tuple[NDArray[Any], NDArray[Any]]]) -> Deviation:
    pairs = [(np.atleast_1d(a), np.atleast_1d(b)) for a, b in pairs if a.size]
    if not pairs:
        return Deviation(name, 0.0, 0.0, 0.0, 1.0)
    exact, quantized = (
        np.concatenate([array.astype(np.float64).ravel() for array in arrays])
        for arrays in zip(*pairs, strict=True)
    )
    errors = np.abs(quantized - exact)
    agreeing = np.concatenate([np.ravel(a.argmax(-1) == b.argmax(-1)) for a, b in pairs])
    return Deviation(
        name,
        max_error=float(errors.max()),
        rms_error=float(np.sqrt(np.mean(errors**2))),
        relative_error=float(errors.max() / (np.abs(exact).max() or 1.0)),
        argmax_agreement=float(agreeing.mean()),
    )


@guarded
def quantization_error(
    model: Any,
    inputs: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    *,
    quantize: str = "int8",
    **options: Any,
) -> list[Deviation]:
    """Compiles `model` with and without `quantize`, and compares each output on `inputs`.

    `inputs` is one mapping from names to arrays, or several. `options` go to `compile`.
    """
    samples = [inputs] if isinstance(inputs, Mapping) else list(inputs)
    if not samples:
        raise Error("there are no inputs to compare on")
    exact = compile(model, **options)
    quantized = compile(model, quantize=quantize, **options)
    runs = [(exact.run(sample), quantized.run(sample)) for sample in samples]
    return [
        _deviation(info.name, [(a[position], b[position]) for a, b in runs])
        for position, info in enumerate(exact.outputs)
    ]
