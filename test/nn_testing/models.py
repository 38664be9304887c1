"""The models that tests and benchmarks share, built once and kept in a cache.

    case = models.get("resnet18")
    model = nn_mlir.compile(case.path)
    model.run(case.inputs)

`python -m nn_testing.models NAME...` builds them ahead of time and prints their paths.
"""

import os
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from . import pipelines
from . import real_models as real
from . import suite_models as suite

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nn-mlir" / "models"


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    #: Sample inputs, by name.
    inputs: dict


def _graph(build, *arguments, **options):
    def write(path):
        g = build(*arguments, **options)
        # Some peers need the outputs' types.
        onnx.save(onnx.shape_inference.infer_shapes(g.model()), path)
        return g.feeds

    return write


#: The benchmark's rows. All have static shapes.
SUITE = {
    "lstm_small": _graph(suite.sequence, "LSTM", 128, 64, 10),
    "lstm_256": _graph(suite.sequence, "LSTM", 256, 256, 100),
    "bilstm": _graph(suite.bidirectional_lstm),
    "gru_step": _graph(suite.step, "GRU", 64, 128),
    "gru_200": _graph(suite.sequence, "GRU", 64, 128, 200),
    "caption": _graph(suite.caption_step),
    "mlp": _graph(suite.mlp),
    "resnet18": partial(real.timm_model, name="resnet18.a1_in1k"),
    "resnet50": partial(real.timm_model, name="resnet50.a1_in1k"),
    "mobilenet_v2": partial(real.torchvision_model, name="mobilenet_v2"),
    "transformer": _graph(suite.transformer_encoder),
}

_gpt2 = partial(
    real.text_model,
    auto_class="AutoModelForCausalLM",
    name="distilbert/distilgpt2",
    use_cache=False,
)

#: Other models. A name that ends in "_dynamo" comes from PyTorch's newer exporter.
OTHERS = {
    "lstm_16_step": _graph(suite.step, "LSTM", 16, 16),
    "lstm_256_dynamic": _graph(suite.sequence, "LSTM", 256, 256, 100, dynamic=True),
    "torch_lstm": real.torch_lstm,
    "minilm": real.minilm,
    "silero_vad": real.silero_vad,
    "resnet18_dynamo": partial(real.timm_model, name="resnet18.a1_in1k", dynamo=True),
    "resnet50_batch_dynamo": partial(
        real.timm_model, name="resnet50.a1_in1k", dynamo=True, dynamic_batch=True
    ),
    "distilgpt2_dynamo": partial(_gpt2, dynamo=True),
    "whisper_encoder": partial(real.whisper_encoder, dynamo=False),
    "minilm_int8": partial(real.minilm, file="model_quantized.onnx"),
    "silero_vad_opset15": partial(real.silero_vad, file="silero_vad_16k_op15.onnx"),
    "distilbert": partial(
        real.text_model,
        auto_class="AutoModel",
        name="distilbert/distilbert-base-uncased",
        dynamo=False,
    ),
    "bert_base": partial(
        real.text_model, auto_class="AutoModel", name="google-bert/bert-base-uncased", dynamo=False
    ),
    "t5_encoder": partial(
        real.text_model, auto_class="T5EncoderModel", name="google-t5/t5-small", dynamo=False
    ),
    "dinov2_dynamo": real.dinov2,
    "swin": partial(real.torchvision_model, name="swin_t", size=112),
    "shufflenet_dynamo": partial(real.torchvision_model, name="shufflenet_v2_x0_5", dynamo=True),
    "segmentation": partial(
        real.torchvision_model,
        name="lraspp_mobilenet_v3_large",
        size=96,
        axes={"x": {0: "batch", 2: "height", 3: "width"}},
        weights_backbone=None,
    ),
}

#: Models whose extents depend on data.
PIPELINES = {
    "piper": pipelines.piper,
    "kokoro": pipelines.kokoro,
    "ssdlite": partial(pipelines.detector, name="ssdlite320_mobilenet_v3_large", size=320),
    "faster_rcnn": partial(pipelines.detector, name="fasterrcnn_resnet50_fpn", size=480),
    "whisper_decoder": pipelines.whisper_decoder,
}


def get(name):
    """Returns the model `name`, building or downloading it on first use."""
    return get_cached(name, ".onnx", (SUITE | OTHERS | PIPELINES)[name])


def get_cached(name, suffix, write):
    """`write` takes the model's path, and returns sample inputs."""
    path, samples = CACHE / f"{name}{suffix}", CACHE / f"{name}.npz"
    if not (path.exists() and samples.exists()):
        CACHE.mkdir(parents=True, exist_ok=True)
        # Renaming keeps an interrupted or concurrent build from leaving half a file.
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            np.savez(Path(folder) / samples.name, **write(Path(folder) / path.name))
            for file in (path, samples):
                (Path(folder) / file.name).replace(file)
    with np.load(samples) as arrays:
        return Case(name, path, dict(arrays))


if __name__ == "__main__":
    for argument in sys.argv[1:] or SUITE:
        print(get(argument).path, flush=True)
