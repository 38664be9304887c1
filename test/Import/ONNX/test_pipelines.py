"""Published pipelines, unedited, against ONNX Runtime."""

import wave

import nn_mlir
import numpy as np
import pytest
from nn_testing import models, pipelines
from nn_testing.onnx_graphs import assert_outputs_match, onnxruntime_session, run_onnxruntime
from nn_testing.targets import TARGETS
from nn_testing.tools import BUILD, ROOT, run_command

pytestmark = pytest.mark.full
native = TARGETS["native"]


def check(model, inputs, *others, tolerance=None, target=native, arrange=list):
    compiled, session = target.compile(model), onnxruntime_session(model)
    for feeds in (inputs, *others):
        expected = arrange(session.run(None, inputs | feeds))
        assert expected[0].size
        assert_outputs_match(arrange(compiled.run(inputs | feeds)), expected, tolerance=tolerance)
    return compiled


@pytest.mark.parametrize("name", ["native", "wasm32", "vulkan"])
def test_piper(name):
    case, ids = models.get("piper"), pipelines.piper_ids("hi.")
    short = {"input": np.int64([ids]), "input_lengths": np.int64([len(ids)])}
    others = [case.inputs] if name == "native" else []
    tolerance = pipelines.TOLERANCES["piper"]
    model = check(
        case.path, case.inputs | short, *others, tolerance=tolerance, target=TARGETS[name]
    )
    noisy = case.inputs | short | {"scales": np.float32([0.667, 1, 0])}
    first, again, other = (model.run(noisy, seed=seed)[0] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


def test_kokoro():
    case = models.get("kokoro")
    [wave], [expected] = (
        native.compile(case.path).run(case.inputs),
        run_onnxruntime(case.path, case.inputs),
    )
    assert wave.shape == expected.shape and np.isfinite(wave).all()
    steady = pipelines.with_fixed_phase(case.path, case.inputs)
    check(steady, case.inputs, tolerance=pipelines.TOLERANCES["kokoro"])


@pytest.mark.parametrize("name", ["ssdlite", "faster_rcnn"])
def test_detector(name):
    case = models.get(name)
    model = check(case.path, case.inputs, arrange=pipelines.by_place)
    assert all(-1 not in shape for shape in model.query(case.inputs)[0])


def test_detector_for_images_of_any_size(tmp_path):
    path, axes = tmp_path / "model.onnx", {"image": {2: "height", 3: "width"}}
    inputs = pipelines.detector(path, "fasterrcnn_mobilenet_v3_large_320_fpn", 160, axes)
    check(path, inputs, {"image": inputs["image"][:, :, :131]}, arrange=pipelines.by_place)


def test_whisper_decoder_with_and_without_its_cache():
    case = models.get("whisper_decoder")
    check(case.path, case.inputs, pipelines.whisper_first_step())


def test_the_manual_speaks_from_c(tmp_path):
    case = models.get("piper")
    run_command(
        BUILD / "bin" / "nn-compile", case.path, "--name=voice", "-o", tmp_path / "voice.so"
    )
    source, program = ROOT / "docs" / "examples" / "speech" / "speak.c", tmp_path / "speak"
    run_command(
        "cc", "-Wall", "-Werror", source, f"-I{tmp_path}", tmp_path / "voice.so", "-o", program
    )
    run_command(program, tmp_path / "out.wav", *map(str, pipelines.piper_ids()))
    with wave.open(str(tmp_path / "out.wav")) as file:
        assert file.getparams()[:3] == (1, 2, 22050)
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    feeds = case.inputs | {"scales": np.float32([0.667, 1, 0.8])}
    [expected] = nn_mlir.load(tmp_path / "voice.so").run(feeds)
    np.testing.assert_allclose(samples, expected.ravel() * 32767, rtol=0, atol=1)
