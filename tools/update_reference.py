"""Regenerates docs/reference/{ops,passes}.md from the TableGen files."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LLVM = Path("/usr/lib/llvm-22")
NOTICE = "<!-- Generated from the .td files by tools/update_reference.py. -->\n\n"


def _tablegen(source: str, *flags: str) -> str:
    command = [f"{LLVM}/bin/mlir-tblgen", f"-I{LLVM / 'include'}", f"-I{ROOT / 'include'}"]
    text = subprocess.check_output([*command, *flags, f"{ROOT}/include/nn/{source}"], text=True)
    return re.sub(r"<!--.*?-->\n|\[TOC\]\n", "", text)


def _condense(op: str) -> str:
    """Keeps an op's summary and description, and lists its attributes and operands."""
    text, *tables = re.split(r"\n#### ", op)
    text = re.sub(r" \(nn::\w+\)|Syntax:\n+```\n.*?```|\n(Traits|Interfaces|Effects):[^\n]*", "",
                  text, flags=re.S)  # fmt: skip
    lines = []
    for table in tables:
        if table.startswith("Attributes"):
            rows = re.findall(r"<tr><td><code>(\w+)</code></td><td>(.*?)</td>", table)
            names = [f"`{name}`" + " (flag)" * kind.endswith("UnitAttr") for name, kind in rows]
            lines.append("- Attributes: " + ", ".join(names))
        elif table.startswith("Operands"):
            rows = re.findall(r"\| `(\w+)` \| (?:.*tensor of |variadic of )?(.*?) \|", table)
            lines.append("- Operands: " + ", ".join(f"`{name}` ({kind})" for name, kind in rows))
    return text + "\n\n" + "\n".join(lines) + "\n"


def generate() -> dict[Path, str]:
    ops = _tablegen("Dialect/NNOps.td", "-gen-dialect-doc", "-dialect=nn")
    sections = re.split(r"\n(?=###? )", ops)
    ops = "\n".join(_condense(s) if s.startswith("### `nn.") else s for s in sections)
    passes = "# Passes\n\nThe passes that need no target. [Pipelines](../embedding.md#pipelines)"
    passes += " run them in order.\n\n"
    for layer in ("Transforms", "Conversion"):
        passes += _tablegen(f"{layer}/Passes.td", "-gen-pass-doc").replace("### `-", "## `--")
    return {
        ROOT / "docs" / "reference" / name: NOTICE + re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
        for name, text in (("ops.md", ops), ("passes.md", passes.replace("#### ", "### ")))
    }


if __name__ == "__main__":
    for path, contents in generate().items():
        path.write_text(contents)
