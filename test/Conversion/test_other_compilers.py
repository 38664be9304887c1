"""What torch-mlir, the TFLite converter and JAX write, and what IREE makes of our linalg."""

import itertools
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from nn_testing import models, stock, torch_mlir_models
from nn_testing.onnx_graphs import assert_outputs_match, run_onnxruntime
from nn_testing.stages import import_file, nn_opt
from nn_testing.targets import TARGETS
from nn_testing.tools import run_command, run_tool

pytestmark = pytest.mark.full
TOOLS = Path(sys.executable).parent
NATIVE = TARGETS["native"]


@pytest.mark.parametrize("form", torch_mlir_models.FORMS)
@pytest.mark.parametrize("name", torch_mlir_models.MODULES)
def test_torch_mlir_models(name, form):
    case, twin = (torch_mlir_models.get(name, kind) for kind in (form, "onnx"))
    expected = run_onnxruntime(twin.path, case.inputs)
    assert_outputs_match(NATIVE.compile(case.path).run(case.inputs), expected)
    with warnings.catch_warnings():
        # One says that nothing was quantized.
        warnings.simplefilter("error")
        quantized = NATIVE.compile(case.path, quantize="int8").run(case.inputs)
    assert_outputs_match(quantized, expected, tolerance=5e-2)
    assert np.abs(quantized[0] - expected[0]).max() > 1e-4 * np.abs(expected[0]).max()


def small_modules():
    import torch
    from torch import nn

    class Text(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.lstm = nn.Embedding(30, 8), nn.LSTM(8, 12, batch_first=True)
            self.norm, self.last = nn.RMSNorm(12), nn.Linear(12, 5)

        def forward(self, ids):
            scores = self.last(self.norm(self.lstm(self.table(ids))[0])).log_softmax(-1)
            return scores, scores.argmax(-1)

    def image():
        return nn.Sequential(
            *[
                nn.Conv2d(3, 8, 3, padding=1),
                nn.BatchNorm2d(8),
                nn.Hardswish(),
                nn.MaxPool2d(3, 2, 1),
            ],
            *[nn.Conv2d(8, 8, 3, groups=2), nn.SiLU(), nn.AvgPool2d(2)],
            *[nn.ConvTranspose2d(8, 4, 3, 2), nn.LeakyReLU(), nn.GELU("tanh")],
        )

    def resampling():
        resizes = [nn.Upsample(scale_factor=2, mode=mode) for mode in ("nearest", "bilinear")]
        return nn.Sequential(nn.GroupNorm(2, 4), *resizes, nn.AdaptiveAvgPool2d(5))

    def encoder():
        return nn.TransformerEncoderLayer(16, 2, 24, batch_first=True)

    return {
        "text": (Text, torch.randint(30, (2, 4))),
        "image": (image, torch.randn(2, 3, 20, 20)),
        "resampling": (resampling, torch.randn(2, 4, 3, 6)),
        "encoder": (encoder, torch.randn(2, 7, 16)),
    }


@pytest.mark.parametrize(
    "name, form",
    [
        *itertools.product(["text", "image", "encoder"], ["linalg", "tosa"]),
        ("resampling", "linalg"),
    ],
)
def test_torch_mlir_modules(target, name, form):
    import torch

    torch.manual_seed(0)
    make, x = small_modules()[name]
    module = make().eval()
    expected = [y.detach().numpy() for y in torch.utils._pytree.tree_leaves(module(x))]
    model = target.compile(torch_mlir_models.export(module, form, x))
    assert_outputs_match(model.run({"arg0": x.numpy()}), expected)


@pytest.mark.parametrize("name", ["image", "encoder"])
def test_torch_mlir_with_a_dynamic_batch(name):
    import torch

    make, x = small_modules()[name]
    module = make().eval()
    shapes = [{0: torch.export.Dim("batch", min=2, max=64)}]
    model = NATIVE.compile(torch_mlir_models.export(module, "linalg", x, dynamic_shapes=shapes))
    x = torch.cat([x, -x, x[:1]])
    assert_outputs_match(model.run({"arg0": x.numpy()}), [module(x).detach().numpy()])


def check_tflite(target, folder, x):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    # The reference kernels round as TOSA does.
    oracle = Interpreter(
        str(folder / "model.tflite"), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    oracle.allocate_tensors()
    oracle.set_tensor(oracle.get_input_details()[0]["index"], x)
    oracle.invoke()
    expected = [oracle.get_tensor(output["index"]) for output in oracle.get_output_details()]
    stock.run_manual_command("tosa-converter-for-tflite", folder, TOOLS)
    actual = target.compile(folder / "model.tosa.mlirbc").run({"arg0": x})
    if x.dtype.kind == "f":
        return assert_outputs_match(actual, expected)
    for got, wanted in zip(actual, expected, strict=True):
        assert got.dtype == wanted.dtype and len(np.unique(wanted)) > 3
        np.testing.assert_allclose(got, wanted.astype(int), rtol=0, atol=1)


@pytest.fixture(scope="session")
def mediapipe():
    """An old wheel that still has the trained models. Only its data is needed."""
    pattern = "mediapipe-0.10.21-*.whl"
    if not any(models.CACHE.glob(pattern)):
        run_command(
            sys.executable, *"-m pip download --no-deps mediapipe==0.10.21 -d".split(), models.CACHE
        )
    return zipfile.ZipFile(next(models.CACHE.glob(pattern)))


@pytest.mark.parametrize(
    "name, size",
    [
        ("face_detection/face_detection_short_range", 128),
        ("palm_detection/palm_detection_lite", 192),
    ],
)
def test_trained_tflite_models(mediapipe, tmp_path, name, size):
    (tmp_path / "model.tflite").write_bytes(mediapipe.read(f"mediapipe/modules/{name}.tflite"))
    check_tflite(NATIVE, tmp_path, np.random.default_rng(0).random((1, size, size, 3), np.float32))


@pytest.fixture(scope="session", params=["int8", "uint8"])
def quantized(request, tmp_path_factory):
    """A process of its own, since the other tests give Keras another back end."""
    folder = tmp_path_factory.mktemp("tflite")
    env = stock.ENV | {"KERAS_BACKEND": "tensorflow"}
    run_command(
        sys.executable,
        Path(__file__).with_name("Inputs") / "quantized_tflite.py",
        request.param,
        folder / "model.tflite",
        env=env,
    )
    return folder, np.dtype(request.param)


def test_quantized_tflite_models(target, quantized):
    folder, dtype = quantized
    check_tflite(
        target, folder, np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3)).astype(dtype)
    )


def test_jax(target, tmp_path):
    import jax
    from jax import lax

    rng = np.random.default_rng(0)
    shapes = [(2, 8, 8, 3), (3, 3, 3, 8), (8, 10), (20, 10)]
    x, filters, w, table = (rng.standard_normal(shape, np.float32) for shape in shapes)

    def function(x, ids):
        y = lax.conv_general_dilated(
            x, filters, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        y = lax.reduce_window(jax.nn.relu(y), -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        y = jax.nn.gelu(y.mean((1, 2)) @ w) + jax.numpy.asarray(table)[ids]
        last, _ = lax.scan(lambda state, row: (jax.numpy.tanh(state + row), None), y[0], y)
        return jax.nn.softmax(y), last.argmax()

    inputs = {"arg0": x, "arg1": np.int32([3, -1])}
    exported = jax.export.export(jax.jit(function))(*inputs.values())
    (tmp_path / "model.stablehlo.mlir").write_text(exported.mlir_module())
    (tmp_path / "portable").write_bytes(exported.mlir_module_serialized)
    (tmp_path / "serialized").write_bytes(exported.serialize())
    for name in ("model.stablehlo.mlir", "portable", "serialized"):
        refusal = run_tool("nn-compile", tmp_path / name, "-o", tmp_path / "model.so", status=1)
        assert "--iree-stablehlo-input-transformation-pipeline" in refusal.stderr

    stock.run_manual_command("iree-opt", tmp_path, TOOLS)
    expected = [np.asarray(y) for y in function(*inputs.values())]
    assert_outputs_match(target.compile(tmp_path / "model.mlir").run(inputs), expected)


def run_in_iree(text, inputs):
    import iree.compiler
    import iree.runtime

    binary = iree.compiler.compile_str(
        text, target_backends=["llvm-cpu"], extra_args=["--iree-llvmcpu-target-cpu=host"]
    )
    module = iree.runtime.load_vm_flatbuffer(binary, driver="local-sync")
    return [module.main(*inputs.values()).to_host().copy()]


@pytest.mark.parametrize("back_end", ["iree", "stock"])
@pytest.mark.parametrize("name", ["resnet18", "transformer", "lstm_256", "lstm_256_dynamic"])
def test_our_linalg_elsewhere(name, back_end):
    case = models.get(name)
    text = nn_opt(import_file(case.path), "--nn-to-linalg")
    outputs = (
        run_in_iree(text, case.inputs)
        if back_end == "iree"
        else stock.StockModel(text).run(case.inputs)
    )
    assert_outputs_match(outputs, run_onnxruntime(case.path, case.inputs))


@pytest.mark.parametrize("name", ["mlp", "mobilenet_v2", "resnet18", "transformer"])
def test_our_tosa_obeys_the_specification(name):
    case = models.get(name)
    text = nn_opt(import_file(case.path), "--nn-to-tosa")
    stock.mlir_opt(
        text, "--tosa-attach-target=profiles=pro_fp", "--tosa-validate=strict-op-spec-alignment"
    )
    assert_outputs_match(
        NATIVE.compile(text).run(case.inputs), run_onnxruntime(case.path, case.inputs)
    )
