"""The examples in the pages about the dialect work."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from nn_testing.tools import BUILD, ROOT, run_tool

DOCS = ROOT / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)
    assert found
    return found


@pytest.mark.parametrize("page", ["dialect.md", "recurrent.md"])
def test_models_compile(tmp_path, page):
    for text in blocks(page, "mlir"):
        (tmp_path / "model.mlir").write_text(text)
        run_tool("nn-compile", tmp_path / "model.mlir", "-o", tmp_path / "model.so")


@pytest.mark.parametrize(("page", "count"), [("adding-an-op.md", 4), ("tutorial.md", 1)])
def test_excerpts_match_the_source(page, count):
    excerpts = re.findall(r"<!-- (\S+) -->\n```\w+\n(.*?)```", (DOCS / page).read_text(), re.S)
    assert len(excerpts) == count
    for path, text in excerpts:
        assert text in (ROOT / path).read_text(), path


@pytest.mark.parametrize("page", ["tutorial", "walkthrough"])
def test_transcript(page, tmp_path):
    """Each command prints the lines under it, in order. `...` stands for any text."""
    shutil.copy(DOCS / "examples" / page / "model.mlir", tmp_path)
    path = os.pathsep.join(
        [str(BUILD / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    for step in "".join(blocks(f"{page}.md", "console")).split("$ ")[1:]:
        command, *shown = step.strip().splitlines()
        printed = subprocess.check_output(
            command, shell=True, cwd=tmp_path, env={**os.environ, "PATH": path}, text=True
        )
        position = 0
        for line in shown:
            pattern = ".*?".join(map(re.escape, line.strip().split("...")))
            match = re.compile(pattern).search(printed, position)
            assert match, f"{command} does not print {line}"
            position = match.end()
