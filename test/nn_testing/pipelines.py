"""Models whose extents depend on data. Each writer fills `path` and returns sample inputs."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx

from .onnx_graphs import run_onnxruntime
from .real_models import export

PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
#: "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001
#: Where 1e-4 is too little. Piper magnifies rounding errors: ONNX Runtime's own wave is 9e-5 from
#: the one in float64. Kokoro takes sines of thousands, which float32 holds to 1e-3.
TOLERANCES = {"piper": 1e-3, "kokoro": 2e-2}


def _download(repository, file):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def piper_ids(phonemes=PHONEMES):
    """A start mark, the phonemes with a pad after each, and an end mark."""
    config = _download("rhasspy/piper-voices", f"{PIPER_VOICE}.json")
    ids = json.loads(config.read_text(encoding="utf-8"))["phoneme_id_map"]
    return [number for symbol in "_".join(f"^{phonemes}$") for number in ids[symbol]]


def piper(path):
    shutil.copyfile(_download("rhasspy/piper-voices", PIPER_VOICE), path)
    ids = np.int64([piper_ids()])
    # Without noise, two runtimes can agree.
    return {"input": ids, "input_lengths": np.int64([ids.size]), "scales": np.float32([0, 1, 0])}


def kokoro(path):
    shutil.copyfile(_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"), path)
    # The ids of "Hello world." A style of zeros stands in for a voice.
    ids = [0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 4, 0]
    return {
        "input_ids": np.int64([ids]),
        "style": np.zeros((1, 256), np.float32),
        "speed": np.float32([1]),
    }


def with_fixed_phase(path, inputs):
    """Kokoro, with the angles of its source's spectrum as ONNX Runtime computes them.

    Many of those lie at the jump from -pi to pi, or belong to bins that hold only rounding
    errors. So a last bit changes the whole wave, as ONNX Runtime's own optimizer does.
    """
    model = onnx.load(path)
    [angle] = [node for node in model.graph.node if node.op_type == "Atan"]
    [parts] = [node.input for node in model.graph.node if angle.input[0] in node.output]
    deciders = [angle] + [
        node
        for node in model.graph.node
        if node.op_type in ("Greater", "Less") and node.input[0] in parts
    ]
    for node in deciders:
        model.graph.output.add().name = node.output[0]
    for node, value in zip(deciders, run_onnxruntime(model, inputs)[1:], strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, node.output[0]))
        model.graph.node.remove(node)
    del model.graph.output[1:]
    return model


def detector(path, name, size, axes=None):
    """One of torchvision's detectors with its post-processing, and seeded weights."""
    import torch
    import torchvision

    torch.manual_seed(0)
    module = torchvision.models.get_model(name, weights=None, weights_backbone=None).eval()
    # Untrained batch norms let the signal die out, and then all scores tie.
    norms = [layer for layer in module.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for layer in norms:
        layer.train().momentum = 1.0
    # Smooth, as a photograph is.
    images = torch.nn.functional.interpolate(torch.rand(3, 3, 24, 24), size, mode="bicubic")
    with torch.no_grad():
        # At full strength, untrained residual branches multiply each rounding error by 150.
        for block in module.modules():
            if isinstance(block, torchvision.models.resnet.Bottleneck):
                block.bn3.weight.fill_(0.2)
        module(images[1:])
        # Nor would any class stand out enough to be detected.
        if hasattr(module, "roi_heads"):
            module.roi_heads.box_predictor.cls_score.weight *= 5
    return export(module, path, {"image": images[:1].numpy()}, dynamo=False, axes=axes)


def by_place(detections):
    """Boxes, scores and labels, in an order that two nearly equal scores cannot change."""
    boxes, scores, labels = sorted(detections, key=lambda x: (-x.ndim, x.dtype.kind))
    order = np.lexsort([boxes @ np.sqrt([2, 3, 5, 7]), labels])
    return [boxes[order], scores[order], labels[order]]


def whisper_first_step(ids=(50258, 50259, 50359, 50363)):
    rng = np.random.default_rng(0)
    inputs = {
        "input_ids": np.int64([ids]),
        "encoder_hidden_states": rng.standard_normal((1, 1500, 384), np.float32),
        "use_cache_branch": np.array([False]),
    }
    for name in _cache_names():
        inputs[f"past_key_values.{name}"] = np.zeros((1, 6, 0, 64), np.float32)
    return inputs


def _cache_names():
    sides, kinds = ("decoder", "encoder"), ("key", "value")
    return [f"{layer}.{side}.{kind}" for layer in range(4) for side in sides for kind in kinds]


def whisper_decoder(path):
    """Returns the inputs of a step with 32 tokens in its cache."""
    shutil.copyfile(_download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx"), path)
    inputs = whisper_first_step(range(1000, 1032))
    _, *present = run_onnxruntime(path, inputs)
    cache = {f"past_key_values.{name}": x for name, x in zip(_cache_names(), present, strict=False)}
    return inputs | cache | {"input_ids": np.int64([[264]]), "use_cache_branch": np.array([True])}
