"""Turns the example in each op's description into a function."""

import re
from pathlib import Path

REFERENCE = Path(__file__).parents[2] / "docs" / "reference" / "ops.md"


def examples(reference):
    """Yields the op's name and the text of each example in the op reference."""
    for text in re.findall(r"```mlir\n(.*?)```", reference, re.S):
        if name := re.search(r"(?<!#)nn\.(\w+)", text):
            yield name[1], text.strip()


def as_function(name, text):
    """By convention `%n` is an index. The other operands follow the op's signature."""
    defined, _, rest = text.partition(f"nn.{name}")
    body, signature = re.split(r"\s:\s", rest)
    inputs, arrow, outputs = signature.partition("->")
    operands = re.findall(r"%\w+", body)
    tensors = [operand for operand in operands if operand != "%n"]
    input_types = re.findall(r"tensor<.*?>", inputs)
    results = re.findall(r"%\w+", defined)
    result_types = re.findall(r"tensor<.*?>", outputs if arrow else inputs)[: len(results)]
    if not arrow:
        input_types *= len(tensors)

    arguments = [f"{operand}: {type_}" for operand, type_ in zip(tensors, input_types, strict=True)]
    arguments += ["%n: index"] * ("%n" in operands)
    returned = f" {', '.join(results)} : {', '.join(result_types)}" if results else ""
    return (
        f"func.func @{name}({', '.join(arguments)}) -> ({', '.join(result_types)}) {{\n"
        f"  {text}\n  return{returned}\n}}\n"
    )
