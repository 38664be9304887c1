"""nn-compile's handling of files and flags."""

import os
import pty
import subprocess

import numpy as np
import onnx
import pytest
from nn_testing import suite_models
from nn_testing.examples import DIGITS, SCALE
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import BUILD, run_artifact, run_command, run_tool

TWO_FUNCTIONS = """
func.func @add(%x: tensor<?x2xf32>, %y: tensor<2xf32>, %z: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %0 = "nn.add"(%x, %y) : (tensor<?x2xf32>, tensor<2xf32>) -> tensor<?x2xf32>
  %1 = "nn.mul"(%0, %z) : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>
  return %1 : tensor<?x2xf32>
}
func.func @same(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
"""


def refusal(tmp_path, model, *flags, output="out.so"):
    """Compiles over an existing output, which must survive with nothing beside it."""
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "out.so").write_text("old")
    process = run_tool("nn-compile", model, "-o", folder / output, *flags, status=1)
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("out.so", "old")]
    return process.stderr


def unsupported_op():
    g = GraphBuilder()
    g.output(g.ImageDecoder(g.input(g.random(2, 2)), name="volume"))
    return g.model().SerializeToString()


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("m.onnx", None, "m.onnx': No such file"),
        ("m.onnx", b"", "the file is empty"),
        ("m.onnx", DIGITS.read_bytes()[:40000], "truncated"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        ("m.onnx", unsupported_op(), "volume"),
        ("m.pt", b"PK\3\4...", "export the model to ONNX"),
        ("m.mlir", b"func.func @f( {", "m.mlir:1:14: error"),
        ("m.mlir", TWO_FUNCTIONS.encode(), "entry"),
    ],
    ids=["missing", "empty", "truncated", "lfs", "op", "checkpoint", "syntax", "ambiguous"],
)
def test_bad_model(tmp_path, name, contents, cause):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    assert cause in refusal(tmp_path, tmp_path / name)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--target=riscv", "unknown target 'riscv'"),
        ("--cpu=z80", "unknown cpu 'z80'"),
        ("--emit=spirv", "needs --target=vulkan"),
        ("--name=my-model", "--name takes a letter"),
        ("--input-shape=images=1x8", "images"),
        ("--input-shape=pictures=1x8x8", "pictures"),
        ("--input-shape=1x8x8", "NAME=1x3x224x224"),
        ("--fast", "Unknown command line argument"),
    ],
)
def test_bad_flag(tmp_path, flag, cause):
    assert cause in refusal(tmp_path, DIGITS, flag)


@pytest.mark.parametrize(
    ("output", "cause"),
    [("nowhere/out.so", "No such file"), (".", "not a regular file"), ("out.h", "extension")],
)
def test_bad_output(tmp_path, output, cause):
    assert cause in refusal(tmp_path, SCALE, output=output)


def test_model_is_not_overwritten(tmp_path):
    (model := tmp_path / "m.mlir").write_text(TWO_FUNCTIONS)
    assert "overwrite" in run_tool("nn-compile", model, "-o", model, status=1).stderr
    assert model.read_text() == TWO_FUNCTIONS


@pytest.mark.parametrize("form", ["windows text", "bytecode"])
def test_mlir_with_pinned_inputs(tmp_path, form):
    folder = tmp_path / "mes modèles 100%"
    folder.mkdir()
    model, output = folder / "2 façons.mlir", folder / "2 façons.so"
    model.write_bytes(
        b"\xef\xbb\xbf" * (form != "bytecode") + TWO_FUNCTIONS.encode().replace(b"\n", b"\r\n")
    )
    if form == "bytecode":
        run_tool("nn-opt", model, "--emit-bytecode", "-o", model := folder / "m.mlirbc")
    pins = ["--input-shape", "arg0=3,2", "--input-shape", "arg2=3x?", "--input-value", "arg1=1,2.5"]
    run_tool("nn-compile", model, "--entry=add", *pins, "-o", output)
    described = run_tool("nn-run", output, "--describe").stdout
    assert (
        "arg0: float32[3,2]\ninput  arg2: float32[3,2]\noutput result0: float32[3,2]" in described
    )
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    [y] = run_artifact(output, {"arg0": x, "arg2": x}, folder)
    np.testing.assert_array_equal(y, (x + [1, 2.5]) * x)


def test_hostile_names_stay_text(tmp_path):
    name = 'a*/"\\\n#error é=/*??/'
    g = GraphBuilder()
    g.output(g.Neg(g.input(g.random(2), [name], name=name)))
    onnx.save(g.model(), tmp_path / "m.onnx")
    run_tool("nn-compile", tmp_path / "m.onnx", "--target=wasm32", "-o", tmp_path / 'm"#1.wasm')
    run_command("cc", "-Wall", "-Werror", "-fsyntax-only", "-xc", tmp_path / 'm"#1.h')
    [y] = run_artifact(tmp_path / 'm"#1.wasm', g.feeds, tmp_path)
    np.testing.assert_array_equal(y, -g.feeds[name])
    script = """const { load } = await import("./m%22%231.mjs");
                process.stdout.write((await load()).inputs[0].name)"""
    assert run_command("node", "--input-type=module", "-e", script, cwd=tmp_path) == name
    assert '\n  "a*/\\"\\\\\\n#error é=/*??/": Tensor<' in (tmp_path / 'm"#1.d.mts').read_text()


def test_a_terminal_shows_progress_and_an_interruption_loses_nothing(tmp_path):
    onnx.save(suite_models.transformer_encoder(1, 96, 70, 3).model(), tmp_path / "m.onnx")
    (output := tmp_path / "m.so").write_text("old")
    screen, terminal = pty.openpty()
    command = [BUILD / "bin/nn-compile", tmp_path / "m.onnx", "-o", output]
    with subprocess.Popen(command, stderr=terminal) as process, open(screen, "rb", 0) as shown:
        os.close(terminal)
        text = b""
        while b"optimizing..." not in text:
            text += shown.read(100)
        process.terminate()
    assert process.returncode != 0 and b"reading..." in text
    assert output.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m.so"]
