"""One artifact for a whole architecture: each variant's code, and the weights that they share."""

import functools
import platform
import re
from pathlib import Path

import nn_mlir
import numpy as np
import pytest
from nn_testing.examples import DIGITS, DIGITS_FOLDER, held_out_digits
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.targets import emulate
from nn_testing.tools import ROOT, input_flags, run_command, run_tool
from onnx.reference import ReferenceEvaluator

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86 code in process")
IMAGES = {"images": held_out_digits()[0][:8]}


def floats(g):
    image = g.input(g.random(1, 32, 28, 28))
    g.output(g.Conv(image, g.weight(44, 32, 3, 3), pads=[1] * 4))
    g.output(g.Conv(image, g.weight(32, 1, 3, 3), group=32))
    g.output(g.Conv(g.input(g.random(1, 48, 400)), g.weight(40, 48, 11)))
    g.output(g.MatMul(g.input(g.random(7, 70)), g.weight(70, 101)))
    g.output(
        g.LSTM(g.input(g.random(5, 2, 9)), g.weight(1, 44, 9), g.weight(1, 44, 11), hidden_size=11)
    )


def integers(g):
    # Mostly small, so that short sums take them and leave a few out.
    weights = g.rng.normal(0, 25, (301, 70)).clip(-128, 127).astype(np.int8)
    data = g.input(g.rng.integers(0, 256, (33, 301), np.uint8))
    g.output(g.MatMulInteger(data, weights))
    g.output(g.MatMulInteger(data, g.rng.integers(-128, 128, (301, 19), np.int8)))
    image = g.input(g.rng.integers(0, 256, (1, 32, 20, 20), np.uint8))
    g.output(g.ConvInteger(image, g.rng.integers(0, 128, (24, 32, 3, 3), np.uint8)))


def blocks(g, columns=50, depth=128, level=4):
    values = g.rng.integers(0, 256, (columns, depth // 32, 16), np.uint8)
    zeros = g.rng.integers(0, 256, (columns, depth // 64), np.uint8)
    options = {"K": depth, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": level}
    operands = [g.input(g.random(3, depth)), values, g.random(columns, depth // 32), zeros]
    g.output(g.MatMulNBits(*operands, domain="com.microsoft", **options))


def tied(g, words=90, width=64):
    table = g.weight(words, width)
    rows = g.Gather(table, g.input(g.rng.integers(0, words, 5)))
    g.output(g.MatMul(rows, g.Transpose(table)))


#: What builds each model, its options, and its tolerance.
MODELS = {
    "floats": (floats, {}, None),
    "integers": (integers, {}, None),
    "blocks": (blocks, {}, 2e-2),
    "tied": (tied, {"weights": "int4"}, 0.2),
    "bf16": (floats, {"precision": "bf16"}, 5e-2),
    "f16": (floats, {"precision": "f16"}, 1e-2),
}


def build(add, **options):
    g = GraphBuilder()
    add(g, **options)
    return g


@functools.cache
def compile_for(name, target, cpu=None):
    add, options, _ = MODELS[name]
    return nn_mlir.compile(build(add).model(), target=target, cpu=cpu, **options)


def run_logged(artifact, inputs, folder, env, *flags):
    """The outputs, and the variant that gave them."""
    outputs = folder / "outputs"
    flags = [*input_flags(inputs, folder), "--output-dir", outputs, *flags]
    process = run_tool("nn-run", artifact, *flags, env=env | {"NN_CPU_LOG": "1"})
    variant = re.search(r"runs its code for (\S+)", process.stderr)
    arrays = [np.load(outputs / f"{i}.npy") for i in range(len(list(outputs.iterdir())))]
    return arrays, variant and variant[1]


def run_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


NEHALEM, HASWELL = (emulate("x86_64", cpu) for cpu in ("Nehalem", "Haswell"))
A53, A76, MAX = (emulate("aarch64", cpu) for cpu in ("cortex-a53", "cortex-a76", "max"))


@pytest.mark.parametrize(
    ("name", "family", "env", "expected"),
    [
        *(
            (name, "x86-64", env, variant)
            for name in ("floats", "integers", "blocks", "tied")
            for env, variant in ((NEHALEM, "x86-64-v2"), (HASWELL, "x86-64-v3"))
        ),
        *(
            pytest.param(name, "x86-64", {}, None, marks=on_x86)
            for name in ("floats", "integers", "blocks", "tied")
        ),
        ("integers", "aarch64", A53, "generic"),
        ("integers", "aarch64", A76, "generic+dotprod"),
        ("integers", "aarch64", MAX, "generic+dotprod+i8mm"),
        ("integers", "aarch64", MAX | {"NN_CPU_DISABLE": "sve, i8mm"}, "generic+dotprod"),
        ("integers", "aarch64", MAX | {"NN_CPU_DISABLE": "dot,i8mm2"}, "generic+dotprod+i8mm"),
        ("blocks", "aarch64", A53, "generic"),
        ("blocks", "aarch64", MAX, None),
        ("bf16", "aarch64", A76, "generic"),
        ("bf16", "aarch64", MAX, "generic+dotprod+i8mm+bf16"),
        ("f16", "aarch64", MAX, "generic+dotprod+fp16fml"),
    ],
)
def test_a_processor_gets_what_its_own_artifact_gives(tmp_path, name, family, env, expected):
    add, _, tolerance = MODELS[name]
    g = build(add)
    compile_for(name, family).save(tmp_path / "all.so")
    actual, variant = run_logged(tmp_path / "all.so", g.feeds, tmp_path, env, "--threads=2")
    assert variant
    assert variant == expected or not expected
    # Without VNNI, ONNX Runtime's products of bytes saturate.
    oracle = run_reference if add is integers else run_onnxruntime
    assert_outputs_match(actual, oracle(g.model(), g.feeds), tolerance=tolerance)

    compile_for(name, family, variant).save(tmp_path / "one.so")
    alone, _ = run_logged(tmp_path / "one.so", g.feeds, tmp_path, env)
    assert [array.tobytes() for array in actual] == [array.tobytes() for array in alone]


@on_x86
def test_this_processor_gets_its_widest_vectors_and_its_dot_product(tmp_path):
    flags = set(Path("/proc/cpuinfo").read_text().split())
    compile_for("integers", "x86-64").save(tmp_path / "all.so")
    _, variant = run_logged(tmp_path / "all.so", build(integers).feeds, tmp_path, {})
    level = 4 if "avx512bw" in flags else 3 if "avx2" in flags else 2
    assert variant.startswith(f"x86-64-v{level}")
    assert ("vnni" in variant) == bool({"avx512_vnni", "avx_vnni"} & flags)


def test_a_model_has_only_the_variants_that_it_has_a_use_for(tmp_path):
    def list_variants(model):
        model.save(tmp_path / "m.so")
        found = re.findall(
            rb"\0((?:x86-64-v\d|generic)(?:\+[\w-]+)*)(?=\0)", (tmp_path / "m.so").read_bytes()
        )
        return {name.decode() for name in found}

    levels = {"x86-64-v2", "x86-64-v3", "x86-64-v4"}
    dots = {"x86-64-v3+avxvnni", "x86-64-v4+avx512vnni"}
    matrices = {"x86-64-v4+avx512vnni+avx512bf16+amx-int8+amx-bf16"}
    assert list_variants(compile_for("floats", "x86-64")) == levels
    assert list_variants(compile_for("integers", "x86-64")) == levels | dots | matrices
    assert list_variants(compile_for("blocks", "x86-64")) == levels | dots
    assert list_variants(compile_for("floats", "aarch64")) == {"generic"}


def test_a_processor_below_all_variants_gets_an_error(tmp_path):
    compile_for("tied", "x86-64").save(tmp_path / "m.so")
    inputs = input_flags(build(tied).feeds, tmp_path)
    env = emulate("x86_64", "core2duo")
    process = run_tool("nn-run", tmp_path / "m.so", *inputs, status=1, env=env)
    assert "this CPU lacks sse4.1," in process.stderr


def dense(g):
    g.output(g.MatMul(g.input(g.random(4, 1024)), g.weight(1024, 2048)))


@pytest.mark.parametrize(
    ("add", "options"),
    [
        (dense, {"quantize": "int8"}),
        (functools.partial(blocks, columns=2048, depth=2048, level=0), {}),
        (functools.partial(tied, words=2048, width=256), {}),
        (functools.partial(tied, words=4096, width=1024), {"weights": "int4"}),
    ],
)
def test_weights_are_stored_once(tmp_path, add, options):
    def count_weights(target):
        nn_mlir.compile(build(add).model(), target=target, **options).save(tmp_path / "m.so")
        sections = run_command("llvm-size-22", "-A", tmp_path / "m.so")
        return int(re.search(r"\.nn_weights +(\d+)", sections)[1])

    assert 2e6 < count_weights("x86-64") <= 1.01 * count_weights("x86-64-v3")


@on_x86
def test_models_share_their_packed_weights(tmp_path):
    nn_mlir.compile(build(dense).model(), target="x86-64", name="dense").save(tmp_path / "dense.so")
    source = ROOT / "test/Runtime/Inputs/shared_weights.c"
    run_command("cc", "-I.", source, tmp_path / "dense.so", "-o", "program", cwd=tmp_path)
    run_command(tmp_path / "program")


@on_x86
@pytest.mark.parametrize("emit", ["object", "asm"])
def test_links_into_a_program(tmp_path, emit):
    def classify(target):
        output = tmp_path / ("digits.o" if emit == "object" else "digits.s")
        run_tool("nn-compile", DIGITS, f"--target={target}", f"--emit={emit}", "-o", output)
        source = DIGITS_FOLDER / "classify.c"
        run_command("cc", "-I.", source, output, "-lm", "-o", "classify", cwd=tmp_path)
        return run_command(tmp_path / "classify")

    assert classify("x86-64") == classify("native")


@on_x86
def test_a_profile_and_a_report_are_of_the_variant_that_runs(tmp_path):
    artifact, profile, page = (tmp_path / name for name in ("m.so", "profile.txt", "m.html"))
    run_tool("nn-compile", DIGITS, "--target=x86-64", "-o", artifact)
    flags = [*input_flags(IMAGES, tmp_path), "--profile", "--seconds=0.01"]
    process = run_tool("nn-run", artifact, *flags, env={"NN_CPU_LOG": "1"})
    profile.write_text(process.stdout)
    flags = [f"--report={page}", f"--profile={profile}"]
    run_tool("nn-compile", DIGITS, "--target=x86-64", *flags, "-o", artifact)
    assert f"x86-64 ({process.stderr.split()[-1]})" in page.read_text()
    assert "did not run" not in page.read_text()


def test_tuning_needs_one_processor(tmp_path):
    flags = ["--target=x86-64", "--tune", "-o", tmp_path / "m.so"]
    error = run_tool("nn-compile", DIGITS, *flags, status=1).stderr
    assert "for one processor" in error and "choose one with --cpu" in error
