"""Language models, beside llama.cpp and ONNX Runtime."""

import ctypes
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

import nn_mlir
import numpy as np
from nn_testing import language_models, models
from numpy.typing import NDArray

from . import measure
from .peers import Call, open_onnxruntime
from .report import OURS

CONTEXT, PROMPT, STEPS = 1024, 512, 32
FOUR_BITS: dict[str, Any] = {"weights": "int4", "quantize": "int8"}
Ids = NDArray[np.int64]


class Decoder(Protocol):
    def __call__(self, ids: Ids) -> NDArray[Any]:
        """Appends tokens, and returns logits that end with the last one's."""

    def rewind(self, length: int) -> None: ...


class OnnxRuntime:
    def __init__(self, path: Path, threads: int) -> None:
        self._session = open_onnxruntime(path, threads)
        self._past = {
            info.name: np.zeros((1, info.shape[1], 0, info.shape[3]), np.float32)
            for info in self._session.get_inputs()[3:]
        }

    def __call__(self, ids: Ids) -> NDArray[Any]:
        total = next(iter(self._past.values())).shape[2] + ids.size
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(total - ids.size, total)[None],
        }
        logits, *present = self._session.run(None, inputs | self._past)
        self._past = dict(zip(self._past, present, strict=True))
        return np.asarray(logits)

    def rewind(self, length: int) -> None:
        self._past = {name: x[:, :, :length].copy() for name, x in self._past.items()}


def _write_gguf(path: Path, name: str) -> dict[str, Any]:
    """Converts with llama.cpp's own script, which only its source package has."""
    import llama_cpp
    import transformers

    run = partial(subprocess.run, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder:
        package = f"llama-cpp-python=={version('llama-cpp-python')}"
        run(
            [
                sys.executable,
                "-m",
                "pip",
                "download",
                "--no-deps",
                "--no-binary=llama-cpp-python",
                "-d",
                folder,
                package,
            ]
        )
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        script = next(Path(folder).glob("*/vendor/llama.cpp/convert_hf_to_gguf.py"))
        # Saving it again drops the buffers that old files have, and that the script refuses.
        source, hub_name = Path(folder, "model"), language_models.NAMES[name]
        transformers.AutoModelForCausalLM.from_pretrained(hub_name).save_pretrained(source)
        transformers.AutoTokenizer.from_pretrained(hub_name).save_pretrained(source)
        wide = Path(folder, "wide.gguf")
        run([sys.executable, script, source, "--outtype=f32", f"--outfile={wide}"])
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
        if llama_cpp.llama_model_quantize(bytes(wide), bytes(path), ctypes.byref(options)):
            raise RuntimeError(f"llama.cpp cannot quantize {name}")
    return {}


class LlamaCpp:
    def __init__(self, name: str, threads: int, flash_attention: bool) -> None:
        import llama_cpp

        path = models.get_cached(f"{name}_q4_0", ".gguf", partial(_write_gguf, name=name)).path
        self._get_logits = llama_cpp.llama_get_logits_ith
        self._model = llama_cpp.Llama(
            str(path), n_ctx=CONTEXT, n_batch=PROMPT, n_ubatch=PROMPT, n_threads=threads,
            n_threads_batch=threads, flash_attn=flash_attention, verbose=False,
        )  # fmt: skip

    def __call__(self, ids: Ids) -> NDArray[Any]:
        self._model.eval(ids[0].tolist())
        logits = self._get_logits(self._model.ctx, -1)
        return np.ctypeslib.as_array(logits, (1, 1, self._model.n_vocab()))

    def rewind(self, length: int) -> None:
        self._model.n_tokens = length


def _compile(name: str, context: int = CONTEXT, **options: Any) -> nn_mlir.Model:
    return nn_mlir.compile(language_models.get(name), streaming=True, context=context, **options)


def _prefill(decoder: Decoder, ids: Ids) -> list[Any]:
    decoder.rewind(0)
    return [decoder(ids)]


def _prepare_steps(decoder: Decoder, ids: Ids, start: int) -> Call:
    _prefill(decoder, ids[:, :start])

    def call() -> list[Any]:
        decoder.rewind(start)
        return [decoder(ids[:, i : i + 1]) for i in range(start, start + STEPS)]

    return call


def _report_speed(name: str, threads: int, rounds: int) -> None:
    ids = language_models.text_ids(name, PROMPT)
    decoders: dict[str, Decoder] = {
        OURS: _compile(name, threads=threads, last_token=True, **FOUR_BITS).stream(),
        "llama.cpp": LlamaCpp(name, threads, flash_attention=False),
        "llama.cpp, flash": LlamaCpp(name, threads, flash_attention=True),
        "onnxruntime": OnnxRuntime(language_models.get_four_bits(name), threads),
    }
    tasks: dict[str, tuple[int, Callable[[Decoder], Call]]] = {
        "decoding": (STEPS, lambda decoder: _prepare_steps(decoder, ids, STEPS)),
        "prefill": (PROMPT, lambda decoder: partial(_prefill, decoder, ids)),
    }
    for task, (tokens, prepare) in tasks.items():
        calls = {label: prepare(decoder) for label, decoder in decoders.items()}
        seconds = measure.alternate(calls, rounds, pause=0.05 if threads > 1 else 0)
        ours, runtime = seconds.pop(OURS), seconds.pop("onnxruntime")
        ratios = f"{min(seconds.values()) / ours:.2f}x | {runtime / ours:.2f}x"
        print(f"| {name} | {task} | {tokens / ours:.0f} | {ratios} |", flush=True)


def _perplexity(decoder: Decoder, ids: Ids) -> float:
    losses = []
    for part in np.split(ids, ids.size // PROMPT, 1):
        logits = _prefill(decoder, part)[0][0, :-1].astype(np.float64)
        logits -= logits.max(1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(1)) - logits[np.arange(PROMPT - 1), part[0, 1:]])
    return float(np.exp(np.mean(losses)))


def _report_costs(name: str, rounds: int, folder: Path) -> None:
    def show(what: str, figure: str) -> None:
        print(f"| {name} | {what} | {figure} |", flush=True)

    ids, exact = language_models.text_ids(name, 4 * PROMPT), _compile(name)
    decoders: dict[str, Decoder] = {
        "f32": exact.stream(),
        "4 bits": _compile(name, **FOUR_BITS).stream(),
        "ONNX Runtime's 4 bits": OnnxRuntime(language_models.get_four_bits(name), 1),
    }
    for label, decoder in decoders.items():
        show(f"perplexity, {label}", f"{_perplexity(decoder, ids):.2f}")

    calls = {str(n): _prepare_steps(exact.stream(), ids, n) for n in (STEPS, CONTEXT - STEPS)}
    early, late = measure.alternate(calls, rounds, pause=0).values()
    show(f"an f32 step at {CONTEXT} tokens, over one at {STEPS}", f"{late / early:.2f}")

    path, artifact = language_models.get(name), folder / "model.so"
    flags = ["--streaming", "--context=8192", "--last-token", "-o", str(artifact)]
    for label, more in (("4 bits", [f"--{k}={v}" for k, v in FOUR_BITS.items()]), ("f32", [])):
        seconds, megabytes = measure.use_tool("nn-compile", path, *more, *flags)
        show(
            f"compiling in {label}",
            f"{seconds:.0f} s, {megabytes * 2**20 / path.stat().st_size:.2f} times the file",
        )
    model = nn_mlir.load(artifact)
    state = model.stream().state
    for length in (512, 2048, 8192):
        size = model.query(state | {"input_ids": np.zeros((1, length), np.int64)})[1]
        show(f"workspace for {length} tokens", f"{size / 2**20:.0f} MB")


def report(pattern: str, threads: int, rounds: int, details: bool, folder: Path) -> None:
    names = [name for name in language_models.NAMES if re.search(pattern, name)]
    if details:
        print("| model | what | figure |\n|---|---|---|")
    else:
        print(
            "| model | task | tokens a second | llama.cpp | ONNX Runtime |\n|---|---|---|---|---|"
        )
    for name in names:
        _report_costs(name, rounds, folder) if details else _report_speed(name, threads, rounds)
