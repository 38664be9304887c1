"""The generated reference is current, and it and the tests cover every op."""

import re
import runpy
from pathlib import Path

import pytest
from nn_testing.op_examples import REFERENCE, as_function, examples
from nn_testing.tools import ROOT, run_tool

OPS = set(re.findall(r"^### `nn\.(\w+)`", REFERENCE.read_text(), re.M))


def test_the_reference_is_current():
    for path, text in runpy.run_path(ROOT / "tools" / "update_reference.py")["generate"]().items():
        assert path.read_text() == text, "run tools/update_reference.py"


def test_every_example_round_trips_and_lowers(tmp_path):
    found = dict(examples(REFERENCE.read_text()))
    assert set(found) == OPS
    path = tmp_path / "examples.mlir"
    path.write_text("".join(as_function(*example) for example in found.items()))
    assert " nn." not in run_tool("nn-opt", path, "--verify-roundtrip", "--nn-to-linalg").stdout


@pytest.mark.parametrize("folder", ["frozen", "invalid"])
def test_lit_covers_every_op(folder):
    text = "".join(p.read_text() for p in (Path(__file__).parent / folder).glob("*.mlir"))
    assert OPS - set(re.findall(r" nn\.(\w+) ", text)) == set()


def test_bytecode_from_a_later_version_is_refused(tmp_path):
    source, path = tmp_path / "model.mlir", tmp_path / "model.mlirbc"
    source.write_text("%0 = nn.iota shape = [2] axis = 0 : tensor<2xi32>")
    run_tool("nn-opt", source, "--emit-bytecode", "-o", path)
    # A section of kind 7 and size 1 holds the version, as the varint 1.
    data = path.read_bytes()
    assert data.count(b"\x07\x03\x03") == 1
    path.write_bytes(data.replace(b"\x07\x03\x03", b"\x07\x03\xc7"))
    assert "version 99 of the nn dialect" in run_tool("nn-opt", path, status=1).stderr
