"""Draws a graph with Graphviz."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .._error import Error

if TYPE_CHECKING:
    from ._variable import Variable

_STYLES = {
    "input": "shape=ellipse, style=filled, fillcolor=lightblue",
    "output": "shape=ellipse, style=filled, fillcolor=palegreen",
    "constant": "shape=plaintext, fontcolor=gray40",
    "op": "shape=box",
}


def _quote(text: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;"}
    return '"' + "".join(escapes.get(c, c if c.isprintable() else "?") for c in text) + '"'


class Drawing:
    def __init__(self) -> None:
        self._lines: list[str] = []
        #: The node that makes each value.
        self._makers: dict[int, int] = {}

    def add(
        self, kind: str, label: str, inputs: Sequence[Variable], results: Sequence[Variable]
    ) -> None:
        node = len(self._lines)
        self._lines.append(f"n{node} [label={_quote(label)}, {_STYLES[kind]}];")
        for x in inputs:
            self._lines.append(f"n{self._makers[x._value]} -> n{node} [label={_quote(f' {x}')}];")
        self._makers.update((result._value, node) for result in results)

    def to_dot(self) -> str:
        return "\n  ".join(["digraph model {", "edge [fontsize=10];", *self._lines]) + "\n}\n"

    def _render(self, file_format: str) -> bytes:
        if not shutil.which("dot"):
            raise Error("drawing a graph needs Graphviz's dot program")
        command = ["dot", f"-T{file_format}"]
        process = subprocess.run(command, input=self.to_dot().encode(), capture_output=True)
        if process.returncode:
            raise Error(f"Graphviz failed: {process.stderr.decode(errors='replace').strip()}")
        return process.stdout

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self._render(Path(path).suffix[1:] or "svg"))

    def to_svg(self) -> str | None:
        """None without Graphviz, which makes a notebook show text."""
        return self._render("svg").decode() if shutil.which("dot") else None
