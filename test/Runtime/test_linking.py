"""Linking an artifact into the user's program."""

import shutil

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.examples import DIGITS, DIGITS_FOLDER
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import ROOT, run_command, run_tool

CLASSIFY = DIGITS_FOLDER / "classify.c"
LLVM = "/usr/lib/llvm-22/bin"


def best_digit(printed):
    return np.argmax([float(line[3:]) for line in printed.splitlines()])


def test_without_a_soname_a_program_uses_the_path_it_was_linked_with(tmp_path):
    run_tool("nn-compile", DIGITS, "-o", tmp_path / "digits.so")
    run_command("cc", "-I.", CLASSIFY, "./digits.so", "-o", "classify", cwd=tmp_path)
    assert best_digit(run_command("./classify", cwd=tmp_path)) == 1


@pytest.mark.parametrize("tool", ["nn-compile", "python"])
def test_with_a_soname_a_program_runs_from_anywhere(tmp_path, tool):
    (folder := tmp_path / "built").mkdir()
    if tool == "python":
        nn_mlir.compile(DIGITS, name="digits", soname="digits.so").save(folder / "digits.so")
    else:
        run_tool("nn-compile", DIGITS, "--soname=digits.so", "-o", folder / "digits.so")
    flags = ["digits.so", "-Wl,-rpath,$ORIGIN", "-o", "classify"]
    run_command("cc", "-I.", CLASSIFY, *flags, cwd=folder)
    folder.rename(tmp_path / "moved")
    assert best_digit(run_command(tmp_path / "moved/classify", cwd="/")) == 1


@pytest.mark.parametrize("flag", ["--emit=object", "--emit=asm", "--target=wasm32"])
def test_only_a_shared_library_has_a_soname(tmp_path, flag):
    process = run_tool("nn-compile", DIGITS, "--soname=m.so", flag, "-o", tmp_path / "m", status=1)
    assert "--soname needs" in process.stderr and not any(tmp_path.iterdir())


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A folder with a model that looks up a table of 2.2 GB, in which few entries are not 0."""
    folder = tmp_path_factory.mktemp("large")
    table = np.memmap(folder / "table.bin", np.float32, "w+", shape=(550_000, 1000))
    table[0, 0], table[-1, 0] = 3, 7
    table.flush()
    g = GraphBuilder()
    g.output(g.Gather("table", g.input(np.int64([0, 1]))))
    tensor = onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=table.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="table.bin")
    g.initializers.append(tensor)
    onnx.save(g.model(), folder / "m.onnx")
    yield folder
    shutil.rmtree(folder)


@pytest.mark.full
@pytest.mark.parametrize("emit", ["object", "asm"])
def test_weights_of_over_2_gb(large, emit):
    output = "table.o" if emit == "object" else "table.s"
    run_tool("nn-compile", large / "m.onnx", f"--emit={emit}", "-o", large / output)
    if emit == "asm":
        run_command("cc", "-c", output, cwd=large)
    linkers = [["cc"], ["cc", "-no-pie"], [f"{LLVM}/clang", f"--ld-path={LLVM}/ld.lld"]]
    for linker in linkers if emit == "object" else linkers[:1]:
        source = ROOT / "test/Runtime/Inputs/table.c"
        run_command(*linker, "-I.", source, "table.o", "-lm", cwd=large)
        assert run_command(large / "a.out") == "3 7\n"


@pytest.mark.full
def test_weights_of_over_2_gb_on_aarch64(large):
    flags = ["--target=aarch64", "--emit=object"]
    run_tool("nn-compile", large / "m.onnx", *flags, "-o", large / "table.o")
    # Without a C library for AArch64 at hand, a library stands in for a program.
    source = ROOT / "test/Runtime/Inputs/table.c"
    clang = [f"{LLVM}/clang", "--target=aarch64-linux-gnu", "-nostdlib", "-ffreestanding", "-fPIC"]
    run_command(*clang, "-fuse-ld=lld", "-shared", "-I.", source, "table.o", cwd=large)
