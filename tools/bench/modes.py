"""Size, speed and error of each mode of low precision, on pretrained models."""

import re
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import nn_mlir
import numpy as np
from nn_testing import models, quantized_models

from . import measure
from .peers import Call
from .rows import Arrays


def _report(name: str, path: Path, samples: list[Arrays], rounds: int, folder: Path) -> None:
    """The first half of the samples calibrates, and the other is measured on."""
    known, unseen = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    modes: dict[str, dict[str, Any]] = {"f32": {}, **quantized_models.MODES}
    modes["calibrated"] = {"quantize": "int8", "calibration": known}
    calls: dict[str, Call] = {}
    cells, exact = {}, None
    for mode, options in modes.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = nn_mlir.compile(path, **options)
        model.save(folder / "model.so")
        calls[mode] = partial(model.run, unseen[0])
        results = np.concatenate([model.run(sample)[0] for sample in unseen])
        exact = results if exact is None else exact
        error = np.linalg.norm(results - exact) / np.linalg.norm(exact)
        cells[mode] = ((folder / "model.so").stat().st_size / 1e6, error)
    for mode, seconds in measure.alternate(calls, rounds, pause=0).items():
        size, error = cells[mode]
        print(f"| {name} | {mode} | {size:.1f} | {seconds * 1e3:.3g} | {error:.2%} |", flush=True)


def report(pattern: str, rounds: int, folder: Path) -> None:
    print("| model | mode | artifact, MB | ms | error |\n|---|---|---|---|---|")
    for name in ("resnet50", "mobilenet_v2"):
        if re.search(pattern, name):
            path = quantized_models.image_model(name).path
            _report(name, path, list(quantized_models.photos(32)), rounds, folder)
    if re.search(pattern, "minilm"):
        samples = list(quantized_models.passages(16))
        _report("minilm", models.get("minilm").path, samples, rounds, folder)
