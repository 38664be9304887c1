"""What the benchmark measures."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from nn_testing import (
    gpu_variants,
    models,
    op_sweep,
    pipelines,
    published_models,
    quantized_models,
    real_models,
    stages,
    torch_mlir_models,
)
from nn_testing.onnx_graphs import GraphBuilder
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Row:
    name: str
    path: Path
    inputs: Arrays
    #: Keywords for nn_mlir.compile.
    options: dict[str, Any] = field(default_factory=dict)
    #: What the peers run, if not `path`.
    peer_path: Path | None = None
    #: The largest error allowed, as a share of an output's largest magnitude.
    tolerance: float = 1e-4
    #: The same model as ONNX, if `path` is MLIR.
    onnx_path: Path | None = None
    #: What is checked in its place, if no two runtimes agree on the model itself.
    checked_path: Path | None = None
    #: Puts outputs in the form in which they are compared.
    arrange: Callable[[Sequence[Any]], Sequence[Any]] = list

    @property
    def as_onnx(self) -> Path:
        return self.onnx_path or self.path


def _model(name: str) -> Row:
    case = models.get(name)
    return Row(name, case.path, case.inputs)


def suite(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    yield from (_model(name) for name in models.SUITE if wanted(name))


def real(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Published models, and others with dynamic shapes."""
    if wanted("silero_vad"):
        yield _model("silero_vad")
    for length in (16, 128):
        if wanted(name := f"minilm_{length}"):
            yield Row(name, models.get("minilm").path, real_models.minilm_inputs(1, length))
    if wanted("lstm_256_dynamic"):
        yield _model("lstm_256_dynamic")


def others(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Every other model that the tests run."""
    for name in filter(wanted, models.OTHERS):
        # A quantized file rounds in every layer, so one last bit can move a whole step.
        yield replace(_model(name), tolerance=0.1) if name.endswith("int8") else _model(name)


def published(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Architectures outside the suite."""
    for name, write in (published_models.PROFILED | published_models.HELD_OUT).items():
        if wanted(name):
            case = models.get_cached(name, ".onnx", write)
            yield Row(name, case.path, case.inputs)


def ops(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Every op alone."""
    for name in filter(wanted, op_sweep.CASES):
        model, inputs = op_sweep.CASES[name]()
        onnx.save(model, folder / "op.onnx")
        # Near a tie, a quantized result may move by one step.
        yield Row(name, folder / "op.onnx", inputs, tolerance=1e-2 if "Linear" in name else 1e-4)


def whole(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Whole pipelines, whose extents depend on data."""
    for name in filter(wanted, models.PIPELINES):
        row = replace(_model(name), tolerance=pipelines.TOLERANCES.get(name, Row.tolerance))
        if name == "kokoro":
            onnx.save(pipelines.with_fixed_phase(row.path, row.inputs), folder / "checked.onnx")
            row = replace(row, checked_path=folder / "checked.onnx")
        yield replace(row, arrange=pipelines.by_place) if "image" in row.inputs else row


def attention(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Attention over many tokens."""
    if wanted("causal_attention"):
        g = GraphBuilder(23)
        g.output(g.Attention(*(g.input(g.random(1, 8, 1024, 64)) for _ in "qkv"), is_causal=1))
        onnx.save(onnx.shape_inference.infer_shapes(g.model()), folder / "attention.onnx")
        yield Row("causal_attention", folder / "attention.onnx", g.feeds)
    if wanted("whisper_encoder"):
        yield _model("whisper_encoder")
    if wanted("minilm_512"):
        yield Row("minilm_512", models.get("minilm").path, real_models.minilm_inputs(1, 512))


def int8(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Our int8 beside ONNX Runtime's. Both are checked against f32."""
    from onnxruntime.quantization import quantize_dynamic

    for name in ("lstm_256", "bilstm"):
        if wanted(f"{name}_int8"):
            case, quantized = models.get(name), folder / f"{name}_int8.onnx"
            quantize_dynamic(case.path, quantized)
            yield Row(f"{name}_int8", case.path, case.inputs, {"quantize": "int8"}, quantized, 5e-2)


def quantized(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Files that ONNX Runtime's quantizer wrote."""
    for name in filter(wanted, quantized_models.MODELS):
        case = quantized_models.get(name)
        yield Row(name, case.path, case.inputs, tolerance=quantized_models.get_tolerance(name))


def narrow(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """A layer that is bound by memory, in each way of storing its weights."""
    g = GraphBuilder(17)
    g.output(g.MatMul(g.input(g.random(1, 4096)), g.weight(4096, 4096)))
    onnx.save(onnx.shape_inference.infer_shapes(g.model()), folder / "layer.onnx")
    for mode, options in quantized_models.MODES.items():
        if wanted(name := f"layer_4096_{mode}"):
            yield Row(name, folder / "layer.onnx", g.feeds, options, tolerance=0.2)


def bf16(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """With --precision=bf16, which changes nothing on a CPU without units for it."""
    for name in ("mlp", "transformer", "resnet50"):
        if wanted(f"{name}_bf16"):
            options = {"precision": "bf16"}
            yield replace(_model(name), name=f"{name}_bf16", options=options, tolerance=5e-2)


def variants(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Small models that reach every variant of the GPU's kernels."""
    for name in filter(wanted, gpu_variants.CASES):
        g = gpu_variants.CASES[name].build()
        onnx.save(g.model(), folder / f"{name}.onnx")
        yield Row(name, folder / f"{name}.onnx", g.feeds, gpu_variants.CASES[name].options)


def batched(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """Batches that fill a large GPU, in f32 and with --precision=f16."""
    images = np.random.default_rng(0).standard_normal((32, 3, 224, 224), np.float32)
    for name, model, inputs in [
        ("resnet50_batch_32", "resnet50_batch_dynamo", {"x": images}),
        ("bert_base_batch_16", "bert_base", real_models.tokens(16, 128)),
    ]:
        pinned = {"input_shapes": {key: array.shape for key, array in inputs.items()}}
        if wanted(name):
            yield Row(name, models.get(model).path, inputs, pinned)
        if wanted(f"{name}_f16"):
            options = pinned | {"precision": "f16"}
            yield Row(f"{name}_f16", models.get(model).path, inputs, options, tolerance=1e-2)


def torch_mlir(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """What torch-mlir exports, also with --quantize."""
    for name in torch_mlir_models.MODULES:
        for form in torch_mlir_models.FORMS:
            for suffix, options in (("", {}), ("_int8", {"quantize": "int8"})):
                if wanted(label := f"{name}_{form}{suffix}"):
                    case, twin = (torch_mlir_models.get(name, kind) for kind in (form, "onnx"))
                    row = Row(label, case.path, case.inputs, options, onnx_path=twin.path)
                    yield replace(row, tolerance=5e-2) if options else row


def round_trip(wanted: Callable[[str], bool], folder: Path) -> Iterator[Row]:
    """The suite, after --nn-to-linalg."""
    for row in suite(lambda name: wanted(f"{name}_round_trip"), folder):
        path = folder / f"{row.name}.mlir"
        path.write_text(stages.nn_opt(stages.import_file(row.path), "--nn-to-linalg"))
        yield Row(f"{row.name}_round_trip", path, row.inputs, onnx_path=row.path)


def _random_layer(rng: np.random.Generator, is_conv: bool) -> tuple[str, GraphBuilder]:
    def size(low: int, high: int) -> int:
        return int(np.exp(rng.uniform(np.log(low), np.log(high))))

    g = GraphBuilder(17)
    if not is_conv:
        m, k, n = size(1, 1024), size(16, 4096), size(16, 4096)
        g.output(g.MatMul(g.input(g.random(m, k)), g.weight(k, n)))
        return f"matmul_{m}x{k}x{n}", g
    channels, features, side = size(3, 384), size(8, 384), size(7, 112)
    kernel, stride = int(rng.choice([1, 3, 3, 5])), int(rng.choice([1, 1, 2]))
    image = g.input(g.random(1, channels, side, side))
    weights = g.weight(features, channels, kernel, kernel)
    g.output(g.Conv(image, weights, pads=[kernel // 2] * 4, strides=[stride] * 2))
    return f"conv_{channels}x{side}x{side}_{features}_k{kernel}s{stride}", g


def shapes(wanted: Callable[[str], bool], folder: Path, seed: int = 0) -> Iterator[Row]:
    """Thirty single layers of random sizes."""
    rng = np.random.default_rng(seed)
    for index in range(30):
        name, g = _random_layer(rng, is_conv=index % 2 == 1)
        if wanted(name):
            onnx.save(onnx.shape_inference.infer_shapes(g.model()), folder / f"{name}.onnx")
            yield Row(name, folder / f"{name}.onnx", g.feeds)


SETS = {
    rows.__name__: rows
    for rows in (
        suite,
        real,
        published,
        ops,
        whole,
        attention,
        int8,
        quantized,
        narrow,
        bf16,
        variants,
        batched,
        others,
        torch_mlir,
        round_trip,
    )
}


def select(sets: list[str], pattern: str, folder: Path, seed: int) -> Iterator[Row]:
    def wanted(name: str) -> bool:
        return re.search(pattern, name) is not None

    for name in sets:
        if name == "shapes":
            yield from shapes(wanted, folder, seed)
        else:
            yield from SETS[name](wanted, folder)
