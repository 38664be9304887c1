"""The manual's list of what --nn-to-tosa refuses is the real one."""

import re

from nn_testing import op_examples, stock
from nn_testing.detours import NotTosa, to_tosa
from nn_testing.tools import ROOT


def test_every_op_converts_or_is_listed():
    refused = set()
    for name, example in op_examples.examples(op_examples.REFERENCE.read_text()):
        if "%n" in example:
            continue
        # With static extents, and integers where the example's floats are refused.
        text = op_examples.as_function(name, example).replace("?", "2")
        try:
            text = to_tosa(text.replace("f32", "i32") if name in ("mod", "rem") else text)
        except NotTosa as refusal:
            assert f"'nn.{name}' op cannot become TOSA" in str(refusal)
            refused.add(name)
            continue
        assert "nn." not in text
        target = "specification_version=1.1.draft profiles=pro_int,pro_fp extensions=int64"
        stock.mlir_opt(text, f"--tosa-attach-target={target}", "--tosa-validate")
    row = re.search(r"^\| ops \|(.*)", (ROOT / "docs/interchange.md").read_text(), re.M)[1]
    assert refused | {"col2im", "overwrite", "partial_sort", "suppress"} == set(
        re.findall(r"`(\w+)`", row)
    )
