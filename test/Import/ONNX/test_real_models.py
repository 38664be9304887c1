"""Exported and published models, unedited, against ONNX Runtime."""

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing import models, real_models
from nn_testing.onnx_graphs import assert_outputs_match, onnxruntime_session
from nn_testing.targets import TARGETS
from nn_testing.tools import run_artifact, run_tool

pytestmark = pytest.mark.full


def images(*shapes):
    rng = np.random.default_rng(1)
    return [{"x": rng.standard_normal(shape).astype(np.float32)} for shape in shapes]


TEXTS = [real_models.tokens(1, 1), real_models.tokens(3, 21)]

#: Besides its sample, each model's one artifact must take these inputs.
MODELS = {
    "resnet18": [],
    "resnet18_dynamo": [],
    "resnet50_batch_dynamo": images((1, 3, 224, 224), (3, 3, 224, 224)),
    "lstm_256_dynamic": images((1, 1, 256), (13, 5, 256)),
    "torch_lstm": images((1, 1, 256), (50, 17, 256)),
    "caption": [],
    "distilgpt2_dynamo": TEXTS,
    "whisper_encoder": [],
    "distilbert": TEXTS,
    "t5_encoder": TEXTS,
    "dinov2_dynamo": [],
    "swin": [],
    "shufflenet_dynamo": [],
    "segmentation": images((2, 3, 65, 130)),
}


def check(compiled, case, other_inputs):
    session = onnxruntime_session(case.path)
    for inputs in (case.inputs, *other_inputs):
        assert_outputs_match(compiled.run(inputs), session.run(None, inputs))


@pytest.mark.parametrize("name", MODELS)
def test_on_this_machine(name):
    case = models.get(name)
    check(TARGETS["native"].compile(case.path), case, MODELS[name])


def test_mobilenet(target):
    case = models.get("mobilenet_v2")
    check(target.compile(case.path), case, [])


def test_minilm(target):
    case = models.get("minilm")
    compiled, session = target.compile(case.path), onnxruntime_session(case.path)
    for batch, length in [(1, 1), (2, 7), (1, 19)] + [(3, 128)] * (target == TARGETS["native"]):
        inputs = real_models.minilm_inputs(batch, length)
        assert_outputs_match(compiled.run(inputs), session.run(None, inputs))
    with pytest.raises(nn_mlir.Error):
        compiled.run(real_models.minilm_inputs(1, 513))


@pytest.mark.parametrize("name", ["resnet18", "lstm_256_dynamic", "caption"])
def test_through_the_tools(name, tmp_path):
    case = models.get(name)
    run_tool("nn-compile", case.path, "-o", tmp_path / "model.so")
    actual = run_artifact(tmp_path / "model.so", case.inputs, tmp_path)
    assert_outputs_match(actual, onnxruntime_session(case.path).run(None, case.inputs))


@pytest.mark.parametrize(
    ("name", "pinned"), [("silero_vad", False), ("silero_vad", True), ("silero_vad_opset15", False)]
)
def test_silero_vad_streams_over_speech(name, pinned):
    case = models.get(name)
    compiled = TARGETS["native"].compile(case.path, input_values={"sr": 16000} if pinned else {})
    session = onnxruntime_session(case.path)
    chunk, context = 512, 64
    audio = np.pad(real_models.speech(), 8000)
    states, scores = [case.inputs["state"]] * 2, []
    for start in range(0, len(audio) - chunk - context, chunk):
        feeds = {"input": audio[None, start : start + context + chunk]}
        rate = {"sr": case.inputs["sr"]}
        ours, states[0] = compiled.run(feeds | {"state": states[0]} | ({} if pinned else rate))
        theirs, states[1] = session.run(None, feeds | {"state": states[1]} | rate)
        scores.append([ours.item(), theirs.item()])
    ours, theirs = np.float32(scores).T
    assert theirs.min() < 0.1 and theirs.max() > 0.9
    assert_outputs_match([ours, states[0]], [theirs, states[1]])


def test_quantized_minilm():
    """Rounding to 8 bits magnifies a last-bit difference, so this compares the embeddings."""
    case = models.get("minilm_int8")
    assert "MatMulInteger" in {node.op_type for node in onnx.load(case.path).graph.node}
    [ours] = TARGETS["native"].compile(case.path).run(case.inputs)
    [theirs] = onnxruntime_session(case.path).run(None, case.inputs)
    a, b = ours[0].mean(0), theirs[0].mean(0)
    assert a @ b / np.linalg.norm(a) / np.linalg.norm(b) > 0.99
