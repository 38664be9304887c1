"""The configurations that executed tests run on."""

import os
import platform
from dataclasses import dataclass, field
from unittest import mock

import nn_mlir

from .browser import share_browser
from .guards import GuardedModel


@dataclass(frozen=True)
class Target:
    #: nn-compile's --target and --cpu.
    name: str
    cpu: str | None = None
    reference: bool = False
    #: What running a model needs in its environment.
    env: dict = field(default_factory=dict, compare=False)
    device: str | None = None

    @property
    def is_gpu(self):
        return self.name == "vulkan" or self.in_browser

    @property
    def in_browser(self):
        return self.name.startswith("webgpu")

    @property
    def in_process(self):
        machine = "x86_64" if self.name.startswith("x86") else self.name
        return machine in ("native", "vulkan", platform.machine()) and "NN_QEMU" not in self.env

    @property
    def flags(self):
        """For nn-compile."""
        cpu = [f"--cpu={self.cpu}"] if self.cpu else []
        return [f"--target={self.name}", *cpu, *(["--reference"] if self.reference else [])]

    def select_cases(self, cases, mode):
        """Those of the op cases that apply here."""
        return [case for case in cases if not (self.is_gpu and case.has_doubles)]

    def compile(self, model, **options):
        """Like nn_mlir.compile, and also takes MLIR text. Runs are checked by GuardedModel."""
        if isinstance(model, str) and "func.func" in model:
            model = nn_mlir.Source("mlir", model)
        options = {"cpu": self.cpu, "reference": self.reference, "device": self.device} | options
        if self.in_browser:
            share_browser()
        compiled = nn_mlir.compile(model, target=self.name, **options)
        with mock.patch.dict(os.environ, self.env):
            compiled.start()
        # Another process has buffers of its own, and fills them with junk itself.
        return GuardedModel(compiled) if self.in_process else compiled


def emulate(machine, cpu):
    return {"NN_QEMU": f"qemu-{machine} -cpu {cpu}"}


_IS_X86 = platform.machine() == "x86_64"

#: Vulkan's validation layer, which also runs spirv-val on every shader. It reports on
#: standard output, where conftest.py looks.
VALIDATION = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}
# Debian's layer and newer ones have different switches for checking barriers.
if "VK_LAYER_PATH" in os.environ:
    VALIDATION["VK_VALIDATION_VALIDATE_SYNC"] = "1"
    VALIDATION["VK_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC"] = "1"
else:
    VALIDATION["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"

TARGETS = {
    "native": Target("native"),
    "reference": Target("native", reference=True),
    "x86-64-v2": Target("x86-64-v2"),
    "x86-64-v3": Target("x86-64-v3", env={} if _IS_X86 else emulate("x86_64", "max")),
    "cortex-a53": Target("aarch64", env=emulate("aarch64", "cortex-a53")),
    "aarch64-max": Target("aarch64", "cortex-a76+i8mm", env=emulate("aarch64", "max")),
    "wasm32": Target("wasm32"),
    "vulkan": Target("vulkan", env=VALIDATION),
}

#: These need Chromium, so `--targets=all` leaves them out.
BROWSER_TARGETS = {
    "webgpu": Target("webgpu"),
    "webgpu-fallback": Target("webgpu,wasm32", device="wasm"),
}

#: Artifacts that pack their weights as they load. Each compiles a model several times, so
#: `--targets=all` leaves them out.
VARIANT_TARGETS = {
    "x86-64": Target("x86-64", env={} if _IS_X86 else emulate("x86_64", "max")),
    "x86-64-nehalem": Target("x86-64", env=emulate("x86_64", "Nehalem")),
    "aarch64-variants": Target("aarch64", env=emulate("aarch64", "max")),
}
