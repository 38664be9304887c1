"""Which layers compute something else when they are called with training=True."""

from __future__ import annotations

from typing import Any

import keras

_NOISE_LEVELS = ("rate", "stddev", "dropout", "recurrent_dropout")


def _differs(layer: Any) -> bool:
    if isinstance(layer, keras.layers.BatchNormalization):
        return bool(layer.trainable)
    is_augmentation = type(layer).__name__.startswith("Random")
    return is_augmentation or any(getattr(layer, name, 0) for name in _NOISE_LEVELS)


def differs_in_training(layer: Any) -> bool:
    """For one of Keras's own layers, with those inside it."""
    return any(map(_differs, layer._flatten_layers()))
