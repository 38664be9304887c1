"""Exports or fetches real models. Each function writes `path` and returns sample inputs.

The frameworks are imported on use, since the default tests run without them.
"""

import importlib.util
import shutil
import warnings
import wave
from pathlib import Path

import numpy as np


def _random(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def tokens(batch, length, vocabulary=30000):
    """Returns token ids and their attention mask; the last row ends in padding."""
    ids = np.random.default_rng(length).integers(1, vocabulary, (batch, length))
    mask = np.ones_like(ids)
    if batch > 1:
        mask[-1, (length + 1) // 2 :] = 0
    return {"input_ids": ids, "attention_mask": mask}


def export(module, path, inputs, *, dynamo, axes=None, **options):
    """Exports with one of PyTorch's two exporters. `axes` maps input to {axis: name}."""
    import torch

    if axes and dynamo:
        options["dynamic_shapes"] = [axes.get(name) for name in inputs]
    elif axes:
        options["dynamic_axes"] = axes
    if dynamo:
        options |= {"external_data": False, "verbose": False}
    else:
        options.setdefault("opset_version", 17)
    arguments = tuple(torch.from_numpy(value) for value in inputs.values())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            arguments,
            str(path),
            input_names=list(inputs),
            dynamo=dynamo,
            **options,
        )
    return inputs


def timm_model(path, name, *, dynamo=False, dynamic_batch=False):
    import timm

    axes = {"x": {0: "batch"}} if dynamic_batch else None
    inputs = {"x": _random(2 if dynamic_batch else 1, 3, 224, 224)}
    module = timm.create_model(name, pretrained=True)
    return export(module, path, inputs, dynamo=dynamo, axes=axes, output_names=["y"])


def seeded_torchvision(name, size=224, **arguments):
    """A torchvision architecture with seeded weights."""
    import torch
    import torchvision

    torch.manual_seed(0)
    module = torchvision.models.get_model(name, weights=None, **arguments)
    # Untrained batch norms let the signal die out; give them real statistics.
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(4, 3, size, size))
    return module


def torchvision_model(path, name, *, dynamo=False, size=224, axes=None, **arguments):
    module = seeded_torchvision(name, size, **arguments)
    return export(module, path, {"x": _random(1, 3, size, size)}, dynamo=dynamo, axes=axes)


def torch_lstm(path, *, dynamo=False):
    """torch.nn.LSTM with the shape arithmetic that its zero states export as."""
    import torch

    torch.manual_seed(0)
    axes = {"x": {0: "T", 1: "N"}}
    inputs = {"x": _random(7, 3, 256)}
    return export(torch.nn.LSTM(256, 256), path, inputs, dynamo=dynamo, axes=axes)


def transformers_model(path, auto_class, name, inputs, *, dynamo, axes=None, part=None, **call):
    """A pretrained model (or its attribute `part`), returning its first output."""
    import torch
    import transformers

    model = getattr(transformers, auto_class).from_pretrained(name)
    names = list(inputs)

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = getattr(model, part) if part else model

        def forward(self, first, second=None):
            return self.model(**dict(zip(names, (first, second), strict=False)), **call)[0]

    return export(FirstOutput(), path, inputs, dynamo=dynamo, axes=axes)


def text_model(path, auto_class, name, *, dynamo, **options):
    inputs = tokens(2, 9)
    axes = {key: {0: "batch", 1: "length"} for key in inputs}
    return transformers_model(path, auto_class, name, inputs, dynamo=dynamo, axes=axes, **options)


def whisper_encoder(path, *, dynamo):
    inputs = {"input_features": _random(1, 80, 3000)}
    name = "openai/whisper-tiny"
    return transformers_model(path, "AutoModel", name, inputs, dynamo=dynamo, part="encoder")


def dinov2(path):
    inputs = {"pixel_values": _random(1, 3, 112, 140)}
    return transformers_model(path, "AutoModel", "facebook/dinov2-small", inputs, dynamo=True)


def minilm_inputs(batch, length):
    inputs = tokens(batch, length)
    return inputs | {"token_type_ids": np.zeros_like(inputs["input_ids"])}


def minilm(path, file="model.onnx"):
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), path)
    return minilm_inputs(1, 128)


#: Three seconds of a LibriVox reading at 16 kHz, from Debian's pocketsphinx-testdata.
SPEECH = Path(
    "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0880.wav"
)


def speech():
    with wave.open(str(SPEECH)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)


def silero_vad(path, file="silero_vad.onnx"):
    # Importing the package would import torch; only its data is needed.
    package = importlib.util.find_spec("silero_vad")
    if package is None:
        raise ModuleNotFoundError("No module named 'silero_vad'")
    shutil.copyfile(Path(package.origin).parent / "data" / file, path)
    return {
        "input": 0.1 * _random(1, 576),
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(16000),
    }
