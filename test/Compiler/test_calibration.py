"""Static scales from sample inputs, and the choice of layers."""

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.tools import run_tool


def network(batch=1):
    g = GraphBuilder()
    x = g.input(g.random(1, 16, 9, 9), [batch, 16, 9, 9], "an image/0")
    y = g.Relu(g.Conv(x, g.weight(16, 16, 3, 3, scale=0.1), pads=[1] * 4, name="first"))
    y = g.Conv(y, g.weight(16, 1, 3, 3, scale=0.3), pads=[1] * 4, group=16, name="depthwise")
    y = g.Flatten(g.MaxPool(g.Add(x, y), kernel_shape=[3, 3], strides=[3, 3]))
    g.output(
        g.Mul(
            g.Gemm(y, g.weight(144, 10, scale=0.1), name="last"),
            g.input(np.float32(1), name="gain"),
        )
    )
    return g


def one_image(batch=1):
    g = GraphBuilder()
    x = g.input(g.random(1, 16, 9, 9), [batch, 16, 9, 9], "an image/0")
    g.output(g.Conv(x, g.weight(24, 16, 3, 3), name="only"))
    return g


IMAGES = np.random.default_rng(1).standard_normal((6, 1, 16, 9, 9)).astype(np.float32)
SAMPLES = [{"an image/0": image, "gain": np.ones((), np.float32)} for image in IMAGES]


def test_a_layer_is_what_the_scheme_says(target):
    g = one_image()
    compiled = target.compile(g.model(), quantize="int8", calibration=iter(SAMPLES))
    # Some of it lies outside the range.
    x = 1.5 * IMAGES[2]
    scale = np.float32((float(IMAGES.max()) - float(IMAGES.min())) / 255)
    zero = np.round(-IMAGES.min() / scale)
    rounded = (np.clip(np.round(x / scale) + zero, 0, 255) - zero) * scale
    weights = onnx.numpy_helper.to_array(g.initializers[0])
    units = np.abs(weights).max((1, 2, 3), keepdims=True) / np.float32(127)
    g.initializers[0].raw_data = (np.round(weights / units) * units).tobytes()
    assert_outputs_match([compiled(x)], run_onnxruntime(g.model(), {"an image/0": rounded}))


@pytest.mark.parametrize("options", [{}, {"weights": "f16"}, {"weights": "int4"}])
def test_a_network_stays_close(options):
    g = network("n")
    compiled = nn_mlir.compile(g.model(), quantize="int8", calibration=SAMPLES, **options)
    [actual], [exact] = compiled.run(SAMPLES[0]), run_onnxruntime(g.model(), SAMPLES[0])
    error = np.abs(actual - exact).max() / np.abs(exact).max()
    assert 1e-4 < error < (0.2 if options.get("weights") == "int4" else 0.03)


def compile_with(tmp_path, calibration, *flags, status=0):
    onnx.save(one_image().model(), tmp_path / "m.onnx")
    flags = [f"--calibration={calibration}", *flags, "-o", tmp_path / "m.so"]
    process = run_tool("nn-compile", tmp_path / "m.onnx", *flags, status=status)
    return process.stderr if status else (tmp_path / "m.so").read_bytes()


def test_samples_as_people_save_them(tmp_path):
    folder = tmp_path / "my samples"
    folder.mkdir()
    for index, sample in enumerate(SAMPLES):
        np.savez(folder / f"{index}.npz", **sample)
    (folder / "._0.npz").write_text("a companion from macOS")
    (folder / "notes.txt").write_text("no sample")
    np.savez_compressed(tmp_path / "stacked.npz", IMAGES)
    np.savez(tmp_path / "batched.npz", x=np.asfortranarray(np.float64(IMAGES[:, 0])))
    paths = [folder, tmp_path / "stacked.npz", tmp_path / "batched.npz"]
    assert len({compile_with(tmp_path, path, "--quantize=int8") for path in paths}) == 1


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": IMAGES, "b": IMAGES}, "has no array for the input 'an image/0'"),
        ({"x": IMAGES[..., :5]}, r"float32[1,16,9,9]"),
        ({"x": np.uint8(IMAGES)}, "'an image/0': "),
        ({"x": IMAGES * np.inf}, "nn.conv 'only' is empty or not finite"),
        (b"PK\x03\x04 cut short", "Not a zip archive"),
        (None, "No such file"),
    ],
)
def test_bad_samples(tmp_path, arrays, message):
    path = tmp_path / "samples.npz"
    if isinstance(arrays, bytes):
        path.write_bytes(arrays)
    elif arrays:
        np.savez(path, **arrays)
    assert message in compile_with(tmp_path, path, "--quantize=int8", status=1)
    assert not (tmp_path / "m.so").exists()


def test_misuse(tmp_path):
    assert "--calibration needs --quantize" in compile_with(tmp_path, tmp_path, status=1)
    assert "it has no .npz file" in compile_with(tmp_path, tmp_path, "--quantize=int8", status=1)
    with pytest.raises(nn_mlir.Error, match="no inputs to calibrate on"):
        nn_mlir.compile(one_image().model(), quantize="int8", calibration=[])
    with pytest.raises(nn_mlir.Error, match="table is named 'absent'"):
        nn_mlir.compile(one_image().model(), weights="int8", keep_float=["only", "absent"])


@pytest.mark.parametrize(
    "options",
    [{"quantize": "int8", "calibration": SAMPLES}, {"weights": "int4"}, {"weights": "bf16"}],
)
def test_the_layers_that_cost_most(options):
    model = network().model()
    [deviation] = nn_mlir.quantization_error(model, SAMPLES[:4], **options)
    names, errors = zip(*deviation.layers, strict=True)
    assert {"first", "last"} <= set(names) and list(errors) == sorted(errors, reverse=True)
    # The worst layer causes alone what it causes with the others left out.
    others = {"first", "depthwise", "last"} - {names[0]}
    [alone] = nn_mlir.quantization_error(model, SAMPLES[:4], keep_float=others, **options)
    assert alone.rms_error == pytest.approx(errors[0], rel=0.05)
    assert [name for name, _ in alone.layers] == [names[0]]
