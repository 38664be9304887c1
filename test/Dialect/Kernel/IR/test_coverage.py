"""The lit files beside this one cover all of the internal dialect."""

import re
from pathlib import Path

from nn_testing.tools import ROOT


def test_every_op_and_attribute_has_an_invalid_case():
    reference = (ROOT / "docs" / "reference" / "nnk.md").read_text()
    names = set(re.findall(r"^### `(#?nnk\.\w+)`", reference, re.M))
    assert len(names) > 25
    text = "".join(path.read_text() for path in Path(__file__).parent.glob("invalid-*.mlir"))
    assert names - set(re.findall(r"expected-error.*\n.*?(#?nnk\.\w+)", text)) == set()
