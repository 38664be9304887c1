"""Pretrained language models, as the manual's example exports them."""

import runpy
import warnings
from functools import partial
from pydoc_data.topics import topics

import numpy as np
import onnx

from . import models
from .tools import ROOT

EXAMPLE = ROOT / "docs" / "examples" / "generate"
NAMES = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"}


def _export(path, name, dynamo):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        runpy.run_path(str(EXAMPLE / "export.py"))["export"](NAMES[name], str(path), dynamo)
    return {}


def get(name, dynamo=True):
    label = name + "_step" + "_dynamo" * dynamo
    return models.get_cached(label, ".onnx", partial(_export, name=name, dynamo=dynamo)).path


def _quantize(path, name):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    # The older exporter gives the last layer weights of its own, which can be quantized.
    model = onnx.load(get(name, dynamo=False))
    for node in model.graph.node:
        # The quantizer takes no Gemm, which is how GPT-2's layers are exported.
        if node.op_type == "Gemm":
            bias, result = node.input.pop(), node.output[0]
            node.op_type, node.output[0] = "MatMul", f"{result}/product"
            del node.attribute[:]
            model.graph.node.append(onnx.helper.make_node("Add", [node.output[0], bias], [result]))
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))
    return {}


def get_four_bits(name):
    """What ONNX Runtime's quantizer makes of it, in blocks of 32."""
    return models.get_cached(f"{name}_step_q4", ".onnx", partial(_quantize, name=name)).path


def text_ids(name, count):
    """The first tokens of some chapters of Python's reference."""
    from tokenizers import Tokenizer

    text = "\n".join(
        " ".join(topics[key].split()) for key in ("objects", "naming", "exceptions", "execmodel")
    )
    ids = Tokenizer.from_pretrained(NAMES[name]).encode(text).ids[:count]
    assert len(ids) == count
    return np.int64([ids])
