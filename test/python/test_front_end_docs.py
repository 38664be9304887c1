"""Runs the Python examples of the front ends' pages, as written."""

import os
import re

import pytest
from nn_testing.tools import ROOT


@pytest.mark.parametrize(
    "page",
    [
        "graph.md",
        "onnx.md",
        "low-precision.md",
        pytest.param("frameworks.md", marks=pytest.mark.full),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("KERAS_BACKEND", os.environ.get("KERAS_BACKEND", "torch"))
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
