"""Targets for the dot products and matrix units that the `target` fixture does not reach."""

import functools
import platform
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import nn_mlir
import onnx
import pytest

from .guards import GuardedModel
from .stages import import_file, nn_opt
from .targets import Target
from .tools import run_command

LLVM = Path("/usr/lib/llvm-22/bin")
_CALL = re.compile(
    r'llvm\.call_intrinsic "llvm\.x86\.(?:avx512\w*\.)?(vpdpbusd|dpbf16ps|ldtilecfg|t\w+)[.\d]*"'
)


@functools.cache
def _emulator():
    """emulated_x86.c as ops of the LLVM dialect, for any x86."""
    source = Path(__file__).with_name("emulated_x86.c")
    # With AVX-512, whole vectors are passed as values.
    flags = ["-O1", "-mavx512bf16", "-fno-ident", "-fno-strict-aliasing", "-S", "-emit-llvm"]
    text = run_command(LLVM / "clang", *flags, source, "-o", "-")
    text = re.sub(r"^(attributes|!).*| #\d+|, ![\w.]+ !\d+| zeroext", "", text, flags=re.M)
    module = run_command(LLVM / "mlir-translate", "--import-llvm", input=text)
    return module[module.index("\n", module.index("module ")) : module.rindex("}")]


@dataclass(frozen=True)
class EmulatedX86(Target):
    """Lowers for `cpu`, and runs here with its special instructions written in C."""

    def compile(self, model, quantize=None, **options):
        text = model
        if not isinstance(model, str):
            with tempfile.TemporaryDirectory() as folder:
                onnx.save(model, Path(folder, "model.onnx"))
                text = import_file(Path(folder, "model.onnx"))
        options |= {"target": self.name, "cpu": self.cpu, "int8": int(bool(quantize))}
        text = nn_opt(text, "--nn-to-llvm=" + " ".join(f"{k}={v}" for k, v in options.items()))
        text = _CALL.sub(lambda call: f"llvm.call @emulated{call[1].capitalize()}", text)
        text = text.replace(
            f'cpu = "{self.cpu}", name = "{self.name}"', 'cpu = "", name = "native"'
        )
        end = text.rindex("}", 0, text.find("{-#") % (len(text) + 1))
        source = nn_mlir.Source("mlir", text[:end] + _emulator() + text[end:])
        return GuardedModel(nn_mlir.compile(source))


_QEMU = {"NN_QEMU": "qemu-aarch64 -cpu max"}
#: Each target, and the flag that the host needs for it.
INSTRUCTION_SETS = {
    "sdot": (Target("aarch64", "cortex-a76", env=_QEMU), None),
    "armv8.6": (Target("aarch64", "neoverse-n1+i8mm+bf16+fp16fml", env=_QEMU), None),
    "wasm-mvp": (Target("wasm32", "mvp"), None),
    "avx-vnni": (Target("x86-64-v3", "x86-64-v3+avxvnni"), "avx_vnni"),
    "avx-512": (Target("x86-64-v4"), "avx512bw"),
    "avx-512-vnni": (Target("x86-64-v4", "cascadelake"), "avx512_vnni"),
    "avx-512-bf16": (Target("x86-64-v4", "cooperlake"), "avx512_bf16"),
    "amx": (Target("x86-64-v4", "sapphirerapids"), "amx_int8"),
    "emulated-avx-512": (EmulatedX86("x86-64-v4", "cooperlake"), "sse2"),
    "emulated-amx": (EmulatedX86("x86-64-v4", "sapphirerapids"), "sse2"),
}


def get_target(name):
    """Skips the test if this machine cannot run it."""
    target, flag = INSTRUCTION_SETS[name]
    flags = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
    if flag and flag not in flags:
        pytest.skip(f"this processor lacks {flag}")
    if name == "amx" and "matrix_unit" not in nn_opt("", "--nnk-set-target"):
        pytest.skip("this system does not offer AMX")
    return target
