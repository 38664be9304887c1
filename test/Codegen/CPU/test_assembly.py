"""Reads the inner loops: the right instructions, no spills, and llvm-mca's estimate."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from nn_testing import suite_models
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import run_tool


def assemble(g, folder, flags):
    onnx.save(g.model(), folder / "model.onnx")
    run_tool("nn-compile", folder / "model.onnx", "--emit=asm", *flags, "-o", folder / "model.s")
    functions = re.split(r"(?=^\.Lfunc_end)", (folder / "model.s").read_text(), flags=re.M)
    return "".join(map(address_frame_by_stack_pointer, functions))


def address_frame_by_stack_pointer(function):
    """x29 and rbp point at spills only in a function that makes them its frame pointer."""
    if re.search(r"(mov|add)\s+x29, sp|movq\s+%rsp, %rbp", function):
        return function.replace("[x29", "[sp").replace("(%rbp", "(%rsp")
    return function


def inner_loop(assembly, instruction):
    """Of the blocks that jump to themselves, the one with the most of `instruction`."""
    loops = []
    for label, block in re.findall(r"^(\.LBB\w+):(.*?)(?=^\.L|\Z)", assembly, re.M | re.S):
        lines = re.findall(r"^\t([a-z{].*?)\s*(?:(?:#\s|//).*)?$", block, re.M)
        jumps = [i for i, line in enumerate(lines) if line.endswith(label)]
        if jumps:
            loops.append(lines[: jumps[0]])
    loop = max(loops, key=lambda lines: count(lines, instruction))
    assert count(loop, instruction), f"no loop has {instruction}"
    return loop


def count(lines, pattern):
    return sum(bool(re.search(pattern, line)) for line in lines)


def assert_no_spills(loop):
    assert not count(loop, r"\(%rsp|\[sp"), "\n".join(loop)
    stores = r"^vmov\w+\s+%[xyz]mm\d+, .*\(|^st[rp1u]"
    assert not count(loop, stores), "\n".join(loop)


def product():
    g = GraphBuilder()
    g.output(g.Relu(g.MatMul(g.input(g.random(120, 512)), g.weight(512, 256))))
    return g


def convolution():
    g = GraphBuilder()
    x = g.Relu(g.input(g.random(1, 64, 20, 30)))
    g.output(g.Conv(x, g.weight(128, 64, 3, 3), pads=[1, 1, 1, 1], strides=[2, 2]))
    return g


# The multiply-add, and how many of them make one step of the tile.
TILES = {
    "x86-64-v3": (r"^vfmadd\d+ps.*%ymm", 12),
    "x86-64-v4": (r"^vfmadd\d+ps.*%zmm", 24),
    "aarch64": (r"^fmla\s+v\d+\.4s, v\d+\.4s, v\d+\.s\[\d\]", 20),
}


@pytest.mark.parametrize("model", [product, convolution])
@pytest.mark.parametrize("name", TILES)
def test_the_f32_tile(tmp_path, name, model):
    instruction, tile = TILES[name]
    loop = inner_loop(assemble(model(), tmp_path, [f"--target={name}"]), instruction)
    assert count(loop, instruction) == 4 * tile
    assert len(loop) <= 2 * 4 * tile
    assert_no_spills(loop)


@pytest.mark.parametrize("name", TILES)
@pytest.mark.parametrize(("image", "kernel"), [((9, 90, 90), (5, 5)), ((1, 4863), (64,))])
def test_overlapping_windows_cause_no_spills(tmp_path, name, image, kernel):
    g = GraphBuilder()
    pads = [2] * 2 * len(kernel)
    y = g.Conv(g.input(g.random(1, *image)), g.weight(64, image[0], *kernel), pads=pads)
    g.output(g.MaxPool(y, kernel_shape=[2] * len(kernel)))
    assembly = assemble(g, tmp_path, [f"--target={name}", "--winograd=false"])
    assert_no_spills(inner_loop(assembly, TILES[name][0]))


def test_a_batched_int8_step_has_no_spills(tmp_path):
    g = suite_models.sequence("LSTM", 128, 128, steps=5, batch=12)
    assembly = assemble(g, tmp_path, ["--target=x86-64-v3", "--quantize=int8"])
    # A step's tile widens the weights of four gates.
    assert_no_spills(inner_loop(assembly, r"^vpmovsxbw"))


@pytest.mark.parametrize(
    ("name", "cpu", "triple"),
    [("aarch64", "neoverse-n1", "aarch64"), ("x86-64-v4", "skylake-avx512", "x86_64")],
)
def test_the_modelled_share_of_peak(tmp_path, name, cpu, triple):
    instruction, _ = TILES[name]
    assembly = assemble(product(), tmp_path, [f"--target={name}", f"--cpu={cpu}"])
    loop, iterations = inner_loop(assembly, instruction), 200
    report = subprocess.run(
        ["llvm-mca-22", f"-mtriple={triple}", f"-mcpu={cpu}", f"-iterations={iterations}"],
        input="\n".join(loop),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    cycles = int(re.search(r"Total Cycles:\s+(\d+)", report)[1]) / iterations
    # Both cores start two multiply-adds a cycle.
    share = count(loop, instruction) / 2 / cycles
    print(f"{cpu}: {share:.1%} of peak")
    assert 0.9 <= share <= 1


@pytest.mark.parametrize(
    ("name", "cpu", "instruction"),
    [
        ("x86-64-v3", "haswell", r"^vpmaddwd.*%ymm"),
        ("x86-64-v3", "alderlake", r"vpdpbusd.*%ymm"),
        ("x86-64-v4", "cascadelake", r"^vpdpbusd.*%zmm"),
        ("aarch64", "cortex-a53", r"^smlal"),
        ("aarch64", "neoverse-n1", r"^sdot"),
        ("aarch64", "neoverse-n2", r"^smmla"),
    ],
)
def test_the_int8_tile(tmp_path, name, cpu, instruction):
    g = GraphBuilder()
    weights = g.rng.integers(-128, 128, (512, 256), np.int8)
    g.output(g.MatMulInteger(g.input(np.zeros((120, 512), np.uint8)), weights))
    assembly = assemble(g, tmp_path, [f"--target={name}", f"--cpu={cpu}"])
    assert_no_spills(inner_loop(assembly, instruction))
    assert "pmaddubsw" not in assembly, "it saturates"
