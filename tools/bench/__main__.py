"""Times nn-mlir beside other runtimes, after checking that their results agree."""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import nn_mlir
from nn_testing.onnx_graphs import run_onnxruntime

from . import costs, counts, generation, kit, measure, modes, report, rows, variants
from .peers import PEERS, VARIANTS, Call
from .report import OURS, Result

BASELINE = "baseline"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="only the rows that match this regular expression")
    add("--set", action="append", choices=[*rows.SETS, "shapes"], dest="sets")
    add("--peer", action="append", choices=[*PEERS, *VARIANTS], dest="peers")
    add(
        "--baseline",
        type=Path,
        help="another build's nn-compile, to compare speed and compile time",
    )
    add("--threads", type=int, default=1)
    add("--target", default="native")
    add("--cpu")
    add("--rounds", type=int, default=15, help="turns that each contender takes")
    add("--seed", type=int, default=0, help="of the random shapes")
    add("--details", action="store_true", help="add compile time, sizes and peak memory")
    add("--profile", action="store_true", help="print each kernel's time after each row")
    add("--chart", type=Path, help="also draw the ratios in this SVG file")
    add("--kit", type=Path, help="instead, fill this folder with what checks and times a GPU")
    add("--counts", action="store_true", help="instead, count what a call asks of a GPU")
    add("--costs", action="store_true", help="instead, time calls, and how costs grow with size")
    add("--modes", action="store_true", help="instead, compare the modes of low precision")
    add("--variants", action="store_true", help="instead, find what --target=x86-64 costs")
    add("--generation", action="store_true", help="instead, time language models")
    arguments = parser.parse_args()
    arguments.sets = arguments.sets or (
        ["variants", "suite", "batched"] if arguments.kit else ["suite"]
    )
    arguments.peers = arguments.peers or ([] if arguments.baseline else ["onnxruntime"])
    if arguments.baseline:
        arguments.peers.append(BASELINE)
    return arguments


def _describe(row: rows.Row, model: nn_mlir.Model, artifact: Path) -> dict[str, str]:
    flags = [f"--{name}={value}" for name, value in row.options.items()]
    seconds, megabytes = measure.use_tool(
        "nn-compile",
        row.path,
        f"--target={model.target}",
        *flags,
        "-o",
        artifact.with_stem("again"),
    )
    ours, theirs = (
        measure.peak_megabytes(runtime, path, row.inputs, artifact.parent)
        for runtime, path in ((OURS, artifact), ("onnxruntime", row.peer_path or row.as_onnx))
    )
    return {
        "compile, s": f"{seconds:.2f}",
        "compile, MB": f"{megabytes:.0f}",
        "artifact, MB": f"{artifact.stat().st_size / 2**20:.2f}",
        "workspace, MB": f"{model.query(row.inputs)[1] / 2**20:.2f}",
        "peak MB": f"{ours:.0f}",
        "onnxruntime's": f"{theirs:.0f}",
    }


def _compile_with_both(
    row: rows.Row, arguments: argparse.Namespace, artifact: Path
) -> dict[str, str]:
    """Leaves the baseline's `artifact`. Each time is the least of three, taken in turns."""
    options = {"target": arguments.target, "cpu": arguments.cpu} | row.options
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    tools = {"compile, s": "nn-compile", "baseline's": str(arguments.baseline.resolve())}
    turns = [
        [measure.use_tool(tool, row.path, *flags, "-o", artifact)[0] for tool in tools.values()]
        for _ in range(3)
    ]
    return {label: f"{min(turn[i] for turn in turns):.2f}" for i, label in enumerate(tools)}


def _prepare_peer(peer: str, row: rows.Row, options: dict[str, Any]) -> Call:
    if peer in VARIANTS:
        options = {"model": row.path} | options | VARIANTS[peer](row)
        return partial(nn_mlir.compile(options.pop("model"), **options).run, row.inputs)
    # Only IREE reads MLIR.
    path = row.path if peer.startswith("iree") else row.as_onnx
    return PEERS[peer](row.peer_path or path, row.inputs, options["threads"])


def _run_row(row: rows.Row, arguments: argparse.Namespace, artifact: Path) -> Result:
    options = {name: vars(arguments)[name] for name in ("target", "cpu", "threads")} | row.options
    model = nn_mlir.compile(row.path, **options)
    model.save(artifact)
    expected = row.arrange(run_onnxruntime(row.checked_path or row.as_onnx, row.inputs))
    checked = nn_mlir.compile(row.checked_path, **options) if row.checked_path else model
    calls: dict[str, Call] = {OURS: partial(model.run, row.inputs)}
    error = measure.largest_error(row.arrange(checked.run(row.inputs)), expected)
    if not error <= row.tolerance:
        sys.exit(f"{row.name}: nn-mlir's result is wrong by {error:.2g} of its magnitude")

    other = artifact.with_stem(BASELINE)
    details = _compile_with_both(row, arguments, other) if arguments.baseline else {}
    for peer in arguments.peers:
        try:
            call: Call
            if peer == BASELINE:
                call = partial(nn_mlir.load(other, threads=arguments.threads).run, row.inputs)
            else:
                call = _prepare_peer(peer, row, options)
            error = measure.largest_error(row.arrange(call()), expected)
        except Exception as failure:  # Each peer has exceptions of its own.
            print(f"{row.name}: {peer} failed: {str(failure)[:200]}", file=sys.stderr)
            continue
        if not (error <= row.tolerance or row.checked_path):
            print(f"{row.name}: {peer}'s result is off by {error:.2g}", file=sys.stderr)
        calls[peer] = call

    pause = 0.05 if arguments.threads > 1 else 0
    result = Result(row.name, measure.alternate(calls, arguments.rounds, pause))
    result.add_fastest([peer for peer in arguments.peers if peer in PEERS])
    result.details = details | (_describe(row, model, artifact) if arguments.details else {})
    return result


def main() -> None:
    arguments = _parse_arguments()
    results: list[Result] = []
    columns = arguments.peers + [report.FASTEST] * (len(PEERS.keys() & arguments.peers) > 1)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.costs:
            return costs.report(Path(folder), arguments.rounds)
        if arguments.modes:
            return modes.report(arguments.pattern, arguments.rounds, Path(folder))
        if arguments.variants:
            return variants.report(arguments.pattern, Path(folder))
        if arguments.generation:
            return generation.report(
                arguments.pattern,
                arguments.threads,
                arguments.rounds,
                arguments.details,
                Path(folder),
            )
        artifact = Path(folder, "model.so")
        selected = rows.select(arguments.sets, arguments.pattern, Path(folder), arguments.seed)
        if arguments.kit:
            return kit.write(arguments.kit, selected)
        if arguments.counts:
            return counts.report(selected, Path(folder))
        for row in selected:
            results.append(_run_row(row, arguments, artifact))
            if len(results) == 1:
                report.print_header(columns, results[0])
            report.print_row(columns, results[-1])
            profile = partial(measure.run_natively, artifact, row.inputs, "--profile")
            if arguments.profile:
                print(profile(f"--threads={arguments.threads}"))
        if not results:
            sys.exit(f"no row matches '{arguments.pattern}'")
        report.print_means(columns, results)
        if arguments.target == "native":
            peak = measure.find_number(r"peak: ([0-9.]+)", profile("--seconds=0.01"))
            print(f"\nFMA peak of one core: {peak:.0f} GFLOP/s")
    if arguments.chart:
        report.draw(arguments.peers, results, arguments.chart)


main()
