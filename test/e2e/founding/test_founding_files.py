"""The cases that lit runs natively, on every target."""

from pathlib import Path

import pytest
from nn_testing.numpy_lines import compare

FILES = sorted(Path(__file__).parent.glob("*.mlir"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_founding_case(target, path, tmp_path):
    compare(path, tmp_path, target.flags, target.env)
