"""Seeded keywords for `compile`."""

import numpy as np

#: A graph may magnify a rounding error some 70 times, and a step of a byte or a bf16 is 0.4%.
ROUNDED_TOLERANCE = 0.3

#: Keywords that change a model's numbers, and by how much a path may then differ from another.
LOSSY = [
    *(({"weights": stored}, None) for stored in ("f16", "bf16", "int8", "int4")),
    ({"quantize": "int8"}, ROUNDED_TOLERANCE),
    ({"quantize": "int8", "weights": "int4"}, ROUNDED_TOLERANCE),
    ({"precision": "bf16"}, ROUNDED_TOLERANCE),
    ({"precision": "f16"}, ROUNDED_TOLERANCE),
]


def draw_exact(seed, target, feeds):
    """Keywords that leave a model's results as they are."""
    rng = np.random.default_rng([seed, 1])
    options = {"winograd": [True, True, True, False, "compact"][rng.integers(5)]}
    threads, pins = int(rng.choice([1, 1, 2, 3])), rng.random() < 0.15
    if not target.is_gpu:
        options |= {"threads": threads, "wasm_threads": threads > 1 and target.name == "wasm32"}
    if pins:
        options["input_shapes"] = {name: array.shape for name, array in feeds.items()}
    return options


def draw_lossy(seed):
    """An entry of LOSSY."""
    return LOSSY[np.random.default_rng([seed, 2]).integers(len(LOSSY))]
