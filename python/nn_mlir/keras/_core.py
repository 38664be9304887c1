"""Dense layers, embeddings, and the layers that do nothing in inference."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np

from .. import graph as nn
from ..graph import Variable
from ._activations import activate, finish
from ._converter import Handler
from ._elementwise import compare
from ._masks import set_mask
from ._products import einsum, matmul
from ._types import canonical, where
from ._weights import weight


def _dense(layer: Any, x: Variable) -> Variable:
    return finish(layer, matmul(x, weight(layer.kernel)))


def einsum_dense(layer: Any, x: Variable) -> Variable:
    y = einsum(layer.equation, x, weight(layer.kernel))
    if layer.bias is not None:
        y = y + weight(layer.bias)
    return activate(layer.activation, y)


def _embedding(layer: Any, ids: Variable) -> Variable:
    rows = ids if ids.dtype in ("int32", "int64") else ids.astype("int32")
    y = nn.embedding(rows, weight(layer.embeddings))
    return set_mask(y, ids.astype("bool") if layer.mask_zero else None)


def _masking(layer: Any, x: Variable) -> Variable:
    mask = nn.max(compare(nn.not_equal, x, layer.mask_value), -1)
    return set_mask(where(mask[..., None], x, 0), mask)


def _rescaling(layer: Any, x: Variable) -> Variable:
    scale = np.asarray(layer.scale, np.float32)
    if scale.ndim and keras.config.image_data_format() == "channels_first":
        scale = scale.reshape(scale.shape + (1,) * (3 - scale.ndim))
    return nn.add(x.astype("float32") * scale, layer.offset)


_INACTIVE = """ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise Identity
SpatialDropout1D SpatialDropout2D SpatialDropout3D""".split()
_INACTIVE_BUT_CONVERTING = "RandomFlip RandomRotation RandomTranslation RandomZoom".split()

HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_INACTIVE, lambda layer, x: x),
    **dict.fromkeys(["RandomBrightness", "RandomContrast"], lambda layer, x: canonical(x)),
    **dict.fromkeys(_INACTIVE_BUT_CONVERTING, lambda layer, x: x.astype("float32")),
    "Dense": _dense,
    "EinsumDense": einsum_dense,
    "Embedding": _embedding,
    "Masking": _masking,
    "Rescaling": _rescaling,
    # ConvNeXt and InceptionResNetV2 of keras.applications bring these.
    "LayerScale": lambda layer, x: x * weight(layer.gamma),
    "CustomScaleLayer": lambda layer, inputs: inputs[0] + inputs[1] * layer.scale,
}
