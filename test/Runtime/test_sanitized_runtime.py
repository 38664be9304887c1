"""The embedded runtime, compiled again under the sanitizers."""

import platform
import re

import pytest
from nn_testing.examples import DIGITS, DIGITS_FOLDER, SCALE
from nn_testing.tools import ROOT, run_command, run_tool

pytestmark = pytest.mark.full

EMBEDDED = ROOT / "lib/Runtime/Embedded"
INPUTS = ROOT / "test/Runtime/Inputs"


def run_sanitized(sanitizers, folder, *arguments):
    flags = ["-O1", "-g", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    includes = [f"-I{path}" for path in (EMBEDDED, ROOT / "include", folder)]
    run_command("clang-22", *flags, *includes, *arguments, "-o", "program", cwd=folder)
    run_command(folder / "program")


def test_the_pool_has_no_races(tmp_path):
    run_sanitized("thread", tmp_path, INPUTS / "pool.c", EMBEDDED / "Pool.c")


def run_with_runtime(folder, program, model, name, *flags):
    # Made weak, the artifact's own copy of the runtime gives way to the sanitized one.
    run_tool("nn-compile", model, *flags, "--emit=asm", "-o", assembly := folder / f"{name}.s")
    text = re.sub(rf"\t\.globl\t{name}_(?!weights).*", "", assembly.read_text())
    names = re.findall(rf"^(nnrt_\w+|{name}_(?!weights)\w+):", text, re.MULTILINE)
    assembly.write_text(text + "".join(f".weak {symbol}\n" for symbol in names))
    exports = [f"-D{n.replace(name, 'nnrt_export')}={n}" for n in names if n.startswith(name)]
    assert f"-Dnnrt_export_run={name}_run" in exports
    parts = ["Cpu", "CpuCheck", "Heap", "Interface", "PackedWeights", "Pool", "Run"]
    runtime = ["-DNN_VARIANTS", *(EMBEDDED / f"{part}.c" for part in parts)]
    run_sanitized("address,undefined", folder, program, assembly, *runtime, *exports)


@pytest.mark.parametrize("program", ["arguments.c", "threads.c"])
def test_the_interface_stays_within_bounds(tmp_path, program):
    run_with_runtime(tmp_path, INPUTS / program, SCALE, "scale")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86 code")
@pytest.mark.parametrize("flags", [[], ["--quantize=int8"], ["--weights=int4"]])
def test_packing_stays_within_bounds(tmp_path, flags):
    program = DIGITS_FOLDER / "classify.c"
    run_with_runtime(tmp_path, program, DIGITS, "digits", "--target=x86-64", *flags)
