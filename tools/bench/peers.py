"""The other runtimes. Each function prepares a model and returns a call that runs it."""

import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from nn_testing.models import CACHE
from nn_testing.tools import BUILD, ROOT

from .rows import Arrays, Row

Call = Callable[[], Sequence[Any]]


def open_onnxruntime(path: Path, threads: int) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def onnxruntime(path: Path, inputs: Arrays, threads: int) -> Call:
    session = open_onnxruntime(path, threads)
    return lambda: session.run(None, inputs)


def openvino(path: Path, inputs: Arrays, threads: int, precision: str = "f32") -> Call:
    import openvino as ov

    # Left alone, it computes in bf16 wherever the processor can.
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,
    }
    request = ov.Core().compile_model(str(path), "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


def openvino_bf16(path: Path, inputs: Arrays, threads: int) -> Call:
    return openvino(path, inputs, threads, "bf16")


def pytorch(path: Path, inputs: Arrays, threads: int) -> Call:
    from .torch_graph import prepare

    return prepare(path, inputs, threads)


def _download(device: Any, array: Any) -> Any:
    """In place of `to_host`, which hands Vulkan a pointer that is not aligned as it must be."""
    import iree.runtime as rt

    source = array._buffer_view.get_buffer()
    staging = device.allocator.allocate_buffer(
        memory_type=int(rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE),
        allowed_usage=int(rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED),
        allocation_size=source.byte_length(),
    )
    semaphore = device.create_semaphore(0)
    start, done = (rt.HalFence.create_at(semaphore, value) for value in (0, 1))
    device.queue_copy(source, staging, wait_semaphores=start, signal_semaphores=done)
    done.wait()
    return staging.map().asarray(array.shape, array.dtype)


def _iree(
    path: Path, inputs: Arrays, flags: list[str], device: Any, to_host: Callable[[Any], Any]
) -> Call:
    import iree.runtime as rt

    # IREE takes minutes on some rows, so its output is kept.
    key = hashlib.sha256(path.read_bytes() + " ".join(flags).encode()).hexdigest()[:16]
    compiled = CACHE / f"{path.stem}-{key}.vmfb"
    if not compiled.exists():
        tools = Path(sys.executable).parent
        run = partial(subprocess.run, check=True, capture_output=True, timeout=300)
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "model.mlir")
            if path.suffix == ".mlir":
                # IREE's later MLIR spells TOSA differently, but reads the generic form.
                run([BUILD / "bin" / "nn-opt", path, "--mlir-print-op-generic", "-o", source])
            else:
                run([tools / "iree-import-onnx", path, "-o", source])
            run([tools / "iree-compile", source, "--iree-opt-level=O3", *flags, "-o", compiled])
    config = rt.Config(device=device)
    module = rt.VmModule.mmap(config.vm_instance, str(compiled))
    name = next(n for n in module.function_names if "$" not in n and not n.startswith("__"))
    function = rt.load_vm_module(module, config)[name]
    arguments = [rt.asdevicearray(device, array) for array in inputs.values()]

    def call() -> list[Any]:
        results = function(*arguments)
        return [to_host(r) for r in (results if isinstance(results, tuple) else [results])]

    return call


def iree(path: Path, inputs: Arrays, threads: int) -> Call:
    import iree.runtime as rt

    flags = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-opt-data-tiling",
    ]
    if threads > 1:
        rt.flags.parse_flags(f"--task_topology_group_count={threads}")
    device = rt.get_device("local-task" if threads > 1 else "local-sync")
    return _iree(path, inputs, flags, device, rt.DeviceArray.to_host)


def iree_vulkan(path: Path, inputs: Arrays, threads: int) -> Call:
    import iree.runtime as rt

    device, flags = rt.get_device("vulkan"), ["--iree-hal-target-device=vulkan"]
    return _iree(path, inputs, flags, device, partial(_download, device))


_WEBGPU_SERVER = """
import pickle, sys, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=["WebGpuExecutionProvider"])
assert "WebGpuExecutionProvider" in session.get_providers(), "there is no adapter"
while sys.stdin.buffer.peek():
    pickle.dump(session.run(None, pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    sys.stdout.flush()
"""


def onnxruntime_webgpu(path: Path, inputs: Arrays, threads: int) -> Call:
    """In a process and an environment of its own, on headless Chromium's software adapter."""
    server: Any = subprocess.Popen(
        [ROOT / ".venv/webgpu/bin/python", "-c", _WEBGPU_SERVER, path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"VK_ICD_FILENAMES": "/usr/lib/chromium/vk_swiftshader_icd.json"},
    )

    def call() -> Any:
        pickle.dump(inputs, server.stdin)
        server.stdin.flush()
        return pickle.load(server.stdout)

    return call


PEERS: dict[str, Callable[[Path, Arrays, int], Call]] = {
    peer.__name__: peer
    for peer in (
        onnxruntime,
        onnxruntime_webgpu,
        openvino,
        openvino_bf16,
        pytorch,
        iree,
        iree_vulkan,
    )
}

#: nn-mlir as its own peer: the options that each variant changes.
VARIANTS: dict[str, Callable[[Row], dict[str, Any]]] = {
    "from_onnx": lambda row: {"model": row.as_onnx},
    "one_thread": lambda row: {"threads": 1},
    "f32": lambda row: {"quantize": None, "weights": None, "precision": None},
    "pinned": lambda row: {"input_shapes": {name: x.shape for name, x in row.inputs.items()}},
    "native": lambda row: {"target": "native"},
    "no_winograd": lambda row: {"winograd": False},
    "no_simd": lambda row: {"target": "wasm32", "cpu": "mvp"},
}
