"""PyTorch modules, saved with the same weights as ONNX and as torch-mlir's linalg and TOSA."""

from functools import partial

import numpy as np

from . import models, real_models

#: torch-mlir's name for each form.
FORMS = {"linalg": "linalg-on-tensors", "tosa": "tosa"}


def _mlp():
    from torch import nn

    layers = [layer for _ in range(3) for layer in (nn.Linear(1024, 1024), nn.ReLU())]
    return nn.Sequential(*layers), (256, 1024)


def _encoder():
    from torch import nn

    layer = nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu", batch_first=True)
    # They start as zeros, which would fold away.
    for bias in (layer.self_attn.in_proj_bias, layer.self_attn.out_proj.bias):
        nn.init.normal_(bias, std=0.1)
    for norm in (layer.norm1, layer.norm2):
        nn.init.normal_(norm.weight, mean=1, std=0.1)
        nn.init.normal_(norm.bias, std=0.1)
    return layer, (1, 128, 384)


def _image_model(name):
    return real_models.seeded_torchvision(name), (1, 3, 224, 224)


MODULES = {
    "mlp": _mlp,
    "encoder": _encoder,
    "resnet18": partial(_image_model, "resnet18"),
    "mobilenet_v2": partial(_image_model, "mobilenet_v2"),
}


def export(module, form, *arguments, **options):
    """torch-mlir's module for a PyTorch one."""
    from torch_mlir import fx

    return fx.export_and_import(module.eval(), *arguments, output_type=FORMS[form], **options)


def _write(path, name):
    import torch

    torch.manual_seed(0)
    module, shape = MODULES[name]()
    x = np.random.default_rng(0).standard_normal(shape).astype(np.float32)
    if path.suffix == ".onnx":
        # With the name that an MLIR function's first argument gets.
        return real_models.export(module, path, {"arg0": x}, dynamo=True)
    path.write_text(str(export(module, path.suffixes[0][1:], torch.from_numpy(x))))
    return {"arg0": x}


def get(name, form):
    """The model `name` as "onnx", "linalg" or "tosa"."""
    suffix = ".onnx" if form == "onnx" else f".{form}.mlir"
    return models.get_cached(f"torch_{name}", suffix, partial(_write, name=name))
