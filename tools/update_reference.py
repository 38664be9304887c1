"""Regenerates docs/reference/{ops,passes,nnk}.md from the TableGen files."""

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
    text = re.sub(r" \(nn::[\w:]+\)|Syntax:\n+```\n.*?```|\n(Traits|Interfaces|Effects):[^\n]*", "",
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


def _describe_dialect(source: str, name: str) -> str:
    sections = re.split(r"\n(?=###? )", _tablegen(source, "-gen-dialect-doc", f"-dialect={name}"))
    return "\n".join(_condense(s) if s.startswith(f"### `{name}.") else s for s in sections)


def _describe_passes(*layers: str) -> str:
    text = "".join(_tablegen(f"{layer}/Passes.td", "-gen-pass-doc") for layer in layers)
    return text.replace("### `-", "### `--")


def generate() -> dict[Path, str]:
    passes = "# Passes\n\nThe passes that need no target. [Pipelines](../embedding.md#pipelines)"
    passes += " run them in order.\n\n"
    passes += _describe_passes(
        "Dialect/NN/Transforms",
        *(f"Conversion/{way}" for way in ("NNToLinalg", "NNToTosa", "LinalgToNN", "TosaToNN")),
    )
    internal = _describe_dialect("Dialect/Kernel/IR/KernelOps.td", "nnk") + "\n## Passes\n\n"
    # The table under each attribute repeats its syntax.
    internal = re.sub(
        r"### \w+Attr\n(.*?)Syntax:\n+```\n(#nnk.\w+)<.*?```", r"### `\2`\n\1", internal, flags=re.S
    )
    internal += _describe_passes(
        "Dialect/Kernel/Transforms",
        "Conversion/NNToKernel",
        *(f"Codegen/{layer}" for layer in ("Host", "CPU", "GPU")),
    )
    pages = {
        "ops.md": _describe_dialect("Dialect/NN/IR/NNOps.td", "nn"),
        "passes.md": passes.replace("### ", "## "),
        "nnk.md": internal,
    }
    return {
        ROOT / "docs" / "reference" / name: NOTICE + re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
        for name, text in pages.items()
    }


if __name__ == "__main__":
    for path, contents in generate().items():
        path.write_text(contents)
