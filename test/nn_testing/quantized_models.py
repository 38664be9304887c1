"""Pretrained models as ONNX Runtime's quantizer writes them, and inputs that suit them."""

import logging
from functools import partial

import numpy as np
import onnx

from . import models, real_models

IMAGE_MODELS = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "mobilenet_v2": "mobilenetv2_100.ra_in1k",
}


#: The options of nn_mlir.compile that need no samples.
MODES = {kind: {"weights": kind} for kind in ("f16", "bf16", "int8", "int4")} | {
    "quantize": {"quantize": "int8"},
    "int4_quantize": {"weights": "int4", "quantize": "int8"},
}


def photos(count, seed=0):
    """Crops of scikit-image's sample photographs, normalized as for ImageNet."""
    from skimage import data, transform

    pictures = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    rng = np.random.default_rng(seed)
    for index in range(count):
        picture = pictures[index % len(pictures)]
        side = int(min(picture.shape[:2]) * rng.uniform(0.6, 1))
        top, left = (rng.integers(extent - side + 1) for extent in picture.shape[:2])
        crop = transform.resize(picture[top : top + side, left : left + side], (224, 224))
        normalized = (crop - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield {"x": np.ascontiguousarray(normalized.transpose(2, 0, 1)[None], np.float32)}


def passages(count, length=128):
    """MiniLM's inputs for pieces of Python's own reference manual."""
    from pydoc_data.topics import topics

    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    for text in [text for text in topics.values() if len(text) > 10 * length][:count]:
        yield dict(tokenizer([text], truncation=True, max_length=length, return_tensors="np"))


def image_model(name):
    """In f32."""
    write = partial(real_models.timm_model, name=IMAGE_MODELS[name])
    return models.get_cached(IMAGE_MODELS[name], ".onnx", write)


def quantize_static(source, path, samples, form="QDQ", **options):
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        get_next = partial(next, iter(samples), None)

    # It advises a pass that these models do not need.
    logging.disable(logging.WARNING)
    try:
        quantization.quantize_static(
            source, path, Reader(), quant_format=quantization.QuantFormat[form], **options
        )
    finally:
        logging.disable(logging.NOTSET)


def _static(path, name, form, per_channel=False):
    from onnxruntime.quantization import QuantType

    # On x86, ONNX Runtime's QOperator kernels are fast only for unsigned data.
    data = QuantType.QInt8 if form == "QDQ" else QuantType.QUInt8
    source = image_model(name).path
    quantize_static(source, path, photos(8), form, per_channel=per_channel, activation_type=data)
    return next(photos(1, seed=1))


def _dynamic(path, name):
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(models.get(name).path, path)
    return models.get(name).inputs


def _four_bits(path, name, accuracy_level=None):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        onnx.load(models.get(name).path),
        block_size=32,
        is_symmetric=True,
        accuracy_level=accuracy_level,
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)
    return models.get(name).inputs


_FORMS = {
    "qdq": partial(_static, form="QDQ"),
    "qoperator": partial(_static, form="QOperator"),
    "qdq_per_channel": partial(_static, form="QDQ", per_channel=True),
}

MODELS = {
    f"{name}_{form}": partial(write, name=name)
    for name in IMAGE_MODELS
    for form, write in _FORMS.items()
} | {
    **{
        f"{name}_dynamic_int8": partial(_dynamic, name=name)
        for name in ("minilm", "lstm_256", "bilstm")
    },
    "minilm_q4": partial(_four_bits, name="minilm"),
    "minilm_q4_level4": partial(_four_bits, name="minilm", accuracy_level=4),
}


def get(name):
    return models.get_cached(name, ".onnx", MODELS[name])


def get_tolerance(name):
    """Where data is rounded in every layer, one last bit can move a whole step in the next."""
    return 1e-4 if name == "minilm_q4" else 0.15
