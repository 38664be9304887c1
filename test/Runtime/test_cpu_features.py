"""An artifact demands the CPU features that its code can use, and no others."""

import re

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.examples import DIGITS, held_out_digits
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import input_flags, run_artifact, run_command, run_tool

IMAGES = {"images": held_out_digits()[0][:8]}
INT8 = "--quantize=int8"
AVX2 = {"sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "fma", "bmi", "bmi2"}
AVX512 = AVX2 | {"f16c", "avx512f", "avx512dq", "avx512bw", "avx512vl"}


def demands(path):
    return {name.decode() for name in re.findall(rb"this CPU lacks ([\w.]+),", path.read_bytes())}


@pytest.mark.parametrize(
    ("flags", "emulator", "feature"),
    [
        (["--target=x86-64-v2"], "qemu-x86_64 -cpu core2duo", "sse4.1"),
        (["--target=x86-64-v3"], "qemu-x86_64 -cpu Nehalem", "avx"),
        (["--target=x86-64-v4"], "qemu-x86_64 -cpu max,-avx512f", "avx512f"),
        (["--target=x86-64-v3", "--cpu=alderlake"], "qemu-x86_64 -cpu Haswell", "avxvnni"),
        (["--target=aarch64", "--cpu=neoverse-n1"], "qemu-aarch64 -cpu cortex-a53", "dotprod"),
        (["--target=aarch64", "--cpu=generic+i8mm"], "qemu-aarch64 -cpu cortex-a76", "i8mm"),
    ],
)
def test_an_older_cpu_gets_an_error(tmp_path, flags, emulator, feature):
    run_tool("nn-compile", DIGITS, INT8, *flags, "-o", tmp_path / "m.so")
    inputs = input_flags(IMAGES, tmp_path)
    process = run_tool("nn-run", tmp_path / "m.so", *inputs, status=1, env={"NN_QEMU": emulator})
    assert f"this CPU lacks {feature}," in process.stderr


@pytest.mark.parametrize(
    ("name", "cpu", "quantize", "emulator"),
    [
        ("x86-64-v3", "znver3", None, "qemu-x86_64 -cpu Haswell"),
        ("x86-64-v3", "znver3", "int8", "qemu-x86_64 -cpu Haswell"),
        ("x86-64-v3", "bdver4", "int8", "qemu-x86_64 -cpu Haswell"),
        ("x86-64-v3", "arrowlake", None, "qemu-x86_64 -cpu Haswell"),
        ("aarch64", "neoverse-n1", None, "qemu-aarch64 -cpu cortex-a53"),
        ("aarch64", "cortex-a78", "int8", "qemu-aarch64 -cpu cortex-a76"),
    ],
)
def test_runs_on_a_cpu_that_has_what_it_uses(tmp_path, name, cpu, quantize, emulator):
    nn_mlir.compile(DIGITS, target=name, cpu=cpu, quantize=quantize).save(tmp_path / "m.so")
    [actual] = run_artifact(tmp_path / "m.so", IMAGES, tmp_path, env={"NN_QEMU": emulator})
    [expected] = nn_mlir.compile(DIGITS).run(IMAGES)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.05 if quantize else 1e-4)


@pytest.mark.parametrize(
    ("cpu", "flags", "expected"),
    [
        ("znver3", [], AVX2),
        ("znver5", [], AVX512),
        ("znver5", [INT8], AVX512 | {"avx512vnni"}),
        ("sapphirerapids", [], AVX512),
    ],
)
def test_demands(tmp_path, cpu, flags, expected):
    output = tmp_path / "m.so"
    run_tool("nn-compile", DIGITS, "--target=x86-64-v3", f"--cpu={cpu}", *flags, "-o", output)
    assert demands(output) == expected


@pytest.mark.parametrize(
    ("name", "cpu", "element", "feature", "instruction"),
    [
        ("x86-64-v3", "znver3", "FLOAT16", "f16c", "vcvtps2ph"),
        ("aarch64", "neoverse-v2", "INT32", "sve", r"sdivr?\s+z"),
    ],
)
def test_a_feature_serves_the_types_that_need_it(
    tmp_path, name, cpu, element, feature, instruction
):
    g = GraphBuilder()
    x = np.ones(256, onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, element)))
    g.output(g.Div(g.input(x), g.input(x)))
    nn_mlir.compile(g.model(), target=name, cpu=cpu).save(tmp_path / "m.so")
    assert feature in demands(tmp_path / "m.so")
    assert re.search(instruction, run_command("llvm-objdump-22", "-d", tmp_path / "m.so"))
