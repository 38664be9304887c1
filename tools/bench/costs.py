"""What a call costs, and how costs grow with a model's size."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import nn_mlir
import numpy as np
import onnx
from nn_testing import models
from nn_testing.onnx_graphs import GraphBuilder

from . import measure

_T = "tensor<?x8x8xf32>"
# Ten ops that give every pass work, and ask for an extent at each link of the chain.
_LINK = f"""
  %a# = nn.transpose %x# permutation = [0, 2, 1] : ({_T}) -> {_T}
  %b# = nn.scalar_affine %a# scale = 2.0 : {_T}
  %c# = nn.axiswise_bias %b#, %bias order = NCW axis = C : ({_T}, tensor<8xf32>) -> {_T}
  %d# = nn.pad %c# low = [0, 0, 1] high = [0, 0, 1] : ({_T}) -> tensor<?x8x10xf32>
  %e# = nn.conv %d#, %w order = NCW weight_order = NCW
      : (tensor<?x8x10xf32>, tensor<8x8x3xf32>) -> {_T}
  %f# = nn.scalar_affine %e# scale = 0.5 bias = 1.0 : {_T}
  %n# = tensor.dim %f#, %zero : {_T}
  %g# = nn.reshape %f# shape = [%n#, -1, 8] : ({_T}) -> tensor<?x?x8xf32>
  %h# = nn.relu %g# : tensor<?x?x8xf32>
  %x@ = nn.add %h#, %x# : (tensor<?x?x8xf32>, {_T}) -> {_T}"""


def _write_chain(path: Path, ops: int) -> None:
    links = (_LINK.replace("#", str(i)).replace("@", str(i + 1)) for i in range(ops // 10))
    path.write_text(f"""func.func @main(%x0: {_T}) -> {_T} {{
  %zero = arith.constant 0 : index
  %bias = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<8xf32>
  %w = arith.constant dense<0.5> : tensor<8x8x3xf32>{"".join(links)}
  return %x{ops // 10} : {_T}
}}""")


def _write_residual_network(path: Path, blocks: int) -> None:
    g = GraphBuilder(17)
    x = g.input(g.random(4, 64), ["batch", 64])
    for _ in range(blocks):
        y = g.Relu(g.Gemm(x, g.weight(64, 64), g.weight(64)))
        x = g.LayerNormalization(g.Add(x, y), g.weight(64), g.weight(64))
    g.output(x)
    onnx.save(g.model(), path)


def _print_growth(what: str, small: float, large: float, unit: str) -> None:
    print(
        f"| {what} | {small:.3g} {unit} | {large:.3g} {unit} | {large / small:.1f}x |", flush=True
    )


def _grow(
    write: Callable[[Path, int], None], size: int, path: Path, tool: str, *flags: str
) -> list[tuple[float, float]]:
    """The tool's seconds and megabytes, each at `size` and at ten times that."""
    paths = {n: path.with_stem(f"{path.stem}{n}") for n in (size, 10 * size)}
    for n, file in paths.items():
        write(file, n)
    output = path.with_suffix(".out")
    turns = [
        [measure.use_tool(tool, p, *flags, "-o", output) for p in paths.values()] for _ in range(3)
    ]
    return [(small, large) for small, large in np.min(turns, axis=0).T]


def _report_sequence_length(rounds: int) -> None:
    model = nn_mlir.compile(models.get("lstm_256_dynamic").path)
    rng = np.random.default_rng(0)
    feeds = {str(n): {"x": rng.standard_normal((n, 1, 256), np.float32)} for n in (1_000, 10_000)}
    calls = {name: partial(model.run, inputs) for name, inputs in feeds.items()}
    small, large = measure.alternate(dict(calls), rounds, 0).values()
    _print_growth("LSTM 256 on 1,000 steps, time", small * 1e3, large * 1e3, "ms")
    small, large = (model.query(inputs)[1] / 2**20 for inputs in feeds.values())
    _print_growth("LSTM 256 on 1,000 steps, workspace", small, large, "MB")


def _report_calls(folder: Path, rounds: int) -> None:
    g = GraphBuilder(17)
    g.output(g.Relu(g.input(g.random(8))))
    step = models.get("lstm_16_step")
    print("\n| call | from C, microseconds | from Python |\n|---|---|---|")
    for name, source, inputs in [
        ("one input, no work", g.model(), g.feeds),
        ("one streamed step of an LSTM 16->16", step.path, step.inputs),
    ]:
        model = nn_mlir.compile(source)
        model.save(folder / "call.so")
        from_c = measure.seconds_from_c(folder / "call.so", inputs)
        [from_python] = measure.alternate({name: partial(model.run, inputs)}, rounds, 0).values()
        print(f"| {name} | {from_c * 1e6:.2f} | {from_python * 1e6:.2f} |")


def report(folder: Path, rounds: int) -> None:
    print("| cost | at this size | at ten times it | growth |\n|---|---|---|---|")
    for flag in ("--nn-optimize", "--canonicalize"):
        seconds, _ = _grow(_write_chain, 1_000, folder / "chain.mlir", "nn-opt", flag)
        _print_growth(f"`nn-opt {flag}` on 1,000 ops", *seconds, "s")
    seconds, memory = _grow(_write_residual_network, 100, folder / "deep.onnx", "nn-compile")
    _print_growth("compiling 100 residual blocks, time", *seconds, "s")
    _print_growth("compiling 100 residual blocks, memory", *memory, "MB")
    _report_sequence_length(rounds)
    _report_calls(folder, rounds)
