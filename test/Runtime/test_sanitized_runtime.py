"""The embedded runtime, compiled again under the sanitizers."""

import re

import pytest
from nn_testing.examples import SCALE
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


@pytest.mark.parametrize("program", ["arguments.c", "threads.c"])
def test_the_interface_stays_within_bounds(tmp_path, program):
    # Made weak, the artifact's own copy of the runtime gives way to the sanitized one.
    run_tool("nn-compile", SCALE, "--emit=asm", "-o", assembly := tmp_path / "scale.s")
    text = re.sub(r"\t\.globl\tscale_(?!weights).*", "", assembly.read_text())
    names = re.findall(r"^(nnrt_\w+|scale_(?!weights)\w+):", text, re.MULTILINE)
    assembly.write_text(text + "".join(f".weak {name}\n" for name in names))
    exports = [f"-D{n.replace('scale', 'nnrt_export')}={n}" for n in names if "scale_" in n]
    assert "-Dnnrt_export_run=scale_run" in exports
    runtime = [file for file in EMBEDDED.glob("*.c") if file.name != "Builtins.c"]
    run_sanitized("address,undefined", tmp_path, INPUTS / program, assembly, *runtime, *exports)
