"""Targets whose models leave nn, as linalg or as TOSA, before they are compiled."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import onnx

from . import stock
from .op_cases import build_module
from .stages import import_file, nn_opt
from .targets import TARGETS, Target
from .tools import BUILD


class NotTosa(Exception):
    """--nn-to-tosa refused ops."""

    def __init__(self, errors):
        super().__init__(errors)
        #: Where the ops are: their lines in the text, or the ONNX nodes that they come from.
        self.lines = [int(line) for line in re.findall(r"^<stdin>:(\d+):\d+: error", errors, re.M)]
        self.nodes = set(re.findall(r'error: loc\("(.*?)"\)', errors))


def to_tosa(text):
    command = [BUILD / "bin" / "nn-opt", "--nn-to-tosa"]
    process = subprocess.run(command, input=text, capture_output=True, text=True)
    errors = [line for line in process.stderr.splitlines() if "error: " in line]
    if errors and all("cannot become TOSA" in error for error in errors):
        raise NotTosa("\n".join(errors))
    assert process.returncode == 0, process.stderr[:3000]
    return process.stdout


def to_text(model):
    if not isinstance(model, onnx.ModelProto):
        return model
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "model.onnx"))
        return import_file(Path(folder, "model.onnx"), "--mlir-print-debuginfo")


@dataclass(frozen=True)
class Detour:
    #: "linalg" or "tosa".
    dialect: str
    #: What compiles that. None stands for upstream's own tools.
    back_end: Target | None
    reference = False

    @property
    def is_gpu(self):
        return self.back_end is not None and self.back_end.is_gpu

    def convert(self, model):
        text = to_text(model)
        return to_tosa(text) if self.dialect == "tosa" else nn_opt(text, "--nn-to-linalg")

    def compile(self, model, **options):
        text = self.convert(model)
        if self.back_end:
            return self.back_end.compile(text, **options)
        return stock.StockModel(stock.lower_tosa(text) if self.dialect == "tosa" else text)

    def select_cases(self, cases, mode):
        """Those of the op cases that the dialect can express."""
        if self.dialect == "linalg":
            return cases
        cases = [case for case in cases if all(y.size for y in case.outputs)]
        if not self.back_end:
            # Upstream's TOSA windows are static, and its extremes start from a finite number.
            cases = [
                case
                for case in cases
                if not (case.text.startswith(("max ", "min ")) and not case.inputs[0].size)
                and not (mode == "dynamic" and re.match(r"deconv|average_pool", case.text))
                and not (
                    case.text.startswith("max_pool") and (case.has_doubles or not case.is_finite)
                )
            ]
        text = build_module(cases, mode)[0]
        try:
            self.convert(text)
        except NotTosa as refusal:
            lines = [text.splitlines()[line - 1] for line in refusal.lines]
            refused = {int(re.match(r" *%[xy](\d+)_", line)[1]) for line in lines}
            cases = [case for number, case in enumerate(cases) if number not in refused]
        return cases


DETOURS = {
    "via-linalg": Detour("linalg", TARGETS["native"]),
    "via-tosa": Detour("tosa", TARGETS["native"]),
    "stock-linalg": Detour("linalg", None),
    "stock-tosa": Detour("tosa", None),
}
