"""Shows what quantization costs on the user's own inputs."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._compile import compile
from ._error import Error, guarded
from ._model import Model

_MODES = ("quantize", "calibration", "weights", "precision", "keep_float")
_SWITCH = "layer:"
#: Each layer costs a call for each sample, so only this many are used.
_SAMPLES_PER_LAYER = 4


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
    #: The layers that cost most, the worst first: each name, which `keep_float` takes, with
    #: the `rms_error` that the layer causes alone.
    layers: tuple[tuple[str, float], ...] = ()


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


def _compare(model: Model, exact: list[Any], quantized: list[Any]) -> list[Deviation]:
    return [
        _deviation(info.name, [(a[i], b[i]) for a, b in zip(exact, quantized, strict=True)])
        for i, info in enumerate(model.outputs)
    ]


def _try_each_layer(model: Model, samples: list[Mapping[str, Any]]) -> dict[str, list[Deviation]]:
    """`model` has a switch for each layer."""
    switches = [
        info.name
        for info in model.inputs
        if info.name.startswith(_SWITCH) and info.name not in samples[0]
    ]

    def run(chosen: str | None) -> list[Any]:
        settings = {name: np.array(name == chosen) for name in switches}
        return [model.run({**sample, **settings}, seed=0) for sample in samples]

    exact = run(None)
    return {name.removeprefix(_SWITCH): _compare(model, exact, run(name)) for name in switches}


@guarded
def quantization_error(
    model: Any,
    inputs: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    *,
    layers: int = 5,
    **options: Any,
) -> list[Deviation]:
    """Compiles `model` with and without low precision, and compares each output on `inputs`.

    `inputs` is one mapping from names to arrays, or several. `options` go to `compile`; without
    `weights` or `precision`, `quantize` is "int8". Each output names up to `layers` layers.
    """
    samples = [inputs] if isinstance(inputs, Mapping) else list(inputs)
    if not samples:
        raise Error("there are no inputs to compare on")
    if not (options.get("weights") or options.get("precision")):
        options.setdefault("quantize", "int8")
    mode = {name: options.pop(name) for name in _MODES if name in options}
    # Two compiles read them.
    mode |= {name: list(value) for name, value in mode.items() if isinstance(value, Iterator)}
    exact, quantized = compile(model, **options), compile(model, **mode, **options)
    results = ([compiled.run(sample) for sample in samples] for compiled in (exact, quantized))
    deviations = _compare(exact, *results)
    if layers <= 0:
        return deviations

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        switched = compile(model, switch_layers=True, **mode, **options)
    costs = _try_each_layer(switched, samples[:_SAMPLES_PER_LAYER])

    def find_worst(position: int) -> tuple[tuple[str, float], ...]:
        errors = [(name, each[position].rms_error) for name, each in costs.items()]
        errors.sort(key=lambda entry: -entry[1])
        return tuple(entry for entry in errors[:layers] if entry[1] != 0)

    return [replace(deviation, layers=find_worst(i)) for i, deviation in enumerate(deviations)]
