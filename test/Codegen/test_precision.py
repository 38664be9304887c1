"""--precision rounds the operands of products, where the target has units for it."""

import ml_dtypes
import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.instruction_sets import INSTRUCTION_SETS, get_target
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.targets import TARGETS
from nn_testing.tools import run_tool

TYPES = {"bf16": ml_dtypes.bfloat16, "f16": np.float16}


def layers(dtype=np.float32):
    """Single layers, whose operands are rounded to `dtype`."""
    g = GraphBuilder()

    def draw(*shape):
        return np.float32(g.random(*shape).astype(dtype))

    for m, k, n, rows in [(1, 67, 130, 1), (37, 96, 70, 37), (21, 64, 20, "m"), (3, 32, 9, "k")]:
        g.output(g.MatMul(g.input(draw(m, k), [rows, k]), draw(k, n), name=f"dense{m}"))
    g.output(g.MatMul(g.input(draw(2, 150, 400)), g.input(draw(2, 400, 400))))
    image = g.input(draw(2, 32, 37, 35))
    g.output(g.Conv(image, draw(40, 32, 3, 3), pads=[1] * 4, strides=[2, 2]))
    return g


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("armv8.6", "bf16"),
        ("armv8.6", "f16"),
        *((name, "bf16") for name in ("avx-512-bf16", "amx", "emulated-avx-512", "emulated-amx")),
    ],
)
def test_operands_are_rounded_and_sums_are_not(name, precision):
    g, rounded = layers(), layers(TYPES[precision])
    actual = get_target(name).compile(g.model(), precision=precision).run(g.feeds)
    assert_outputs_match(actual, run_onnxruntime(rounded.model(), rounded.feeds), tolerance=1e-5)


@pytest.mark.parametrize("name", ["armv8.6", "amx", "emulated-amx"])
def test_a_recurrent_layer(name):
    g = GraphBuilder()
    weights = g.weight(1, 128, 64, scale=0.1), g.weight(1, 128, 32, scale=0.1)
    g.output(g.LSTM(g.input(g.random(5, 18, 64)), *weights, hidden_size=32))
    actual = get_target(name).compile(g.model(), precision="bf16").run(g.feeds)
    assert_outputs_match(actual, run_onnxruntime(g.model(), g.feeds), tolerance=2e-2)


def test_a_layer_can_be_left_out():
    g = layers()
    compiled = get_target("armv8.6").compile(g.model(), precision="bf16", keep_float="dense1")
    assert_outputs_match(compiled.run(g.feeds)[:1], run_onnxruntime(g.model(), g.feeds)[:1])


@pytest.mark.parametrize("name", ["x86-64-v3", "cortex-a53", "wasm32"])
def test_without_such_units_nothing_changes(name, tmp_path):
    onnx.save(layers().model(), tmp_path / "m.onnx")
    # With no processor named, aarch64 has variants for these units.
    artifacts, cpu = [], [f"--cpu={name}"] * (TARGETS[name].name == "aarch64")
    for precision in ("f32", "bf16", "f16"):
        flags = [*TARGETS[name].flags, *cpu, f"--precision={precision}", "-o", tmp_path / "m.so"]
        run_tool("nn-compile", tmp_path / "m.onnx", *flags)
        artifacts.append((tmp_path / "m.so").read_bytes())
    assert artifacts[0] == artifacts[1] == artifacts[2]


def test_amx_is_demanded_and_encoded(tmp_path):
    onnx.save(layers().model(), tmp_path / "m.onnx")
    flags = [tmp_path / "m.onnx", *INSTRUCTION_SETS["amx"][0].flags, "--precision=bf16"]
    run_tool("nn-compile", *flags, "--emit=asm", "-o", tmp_path / "m.s")
    text = (tmp_path / "m.s").read_text()
    for part in ("ldtilecfg", "tdpbf16ps\t%tmm7, %tmm5, %tmm3", "tilerelease"):
        assert part in text
    assert "this system has not enabled amx-tile" in text and "this CPU lacks amx-bf16" in text


def test_an_unknown_precision():
    with pytest.raises(nn_mlir.Error, match="--precision takes f32, bf16 or f16, not 'int8'"):
        nn_mlir.compile(layers().model(), precision="int8")
