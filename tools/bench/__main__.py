"""Times nn-mlir beside other runtimes, after checking that their results agree."""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import nn_mlir
from nn_testing.onnx_graphs import run_onnxruntime

from . import measure, report, rows
from .peers import PEERS, Call
from .report import OURS, Result


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="only the rows that match this regular expression")
    add("--set", action="append", choices=["suite", "real", "int8", "shapes"], dest="sets")
    add("--peer", action="append", choices=list(PEERS), dest="peers", help="default: onnxruntime")
    add("--threads", type=int, default=1)
    add("--target", default="native")
    add("--rounds", type=int, default=15, help="turns that each contender takes")
    add("--seed", type=int, default=0, help="of the random shapes")
    add("--details", action="store_true", help="add compile time, size, memory, time from C")
    add("--profile", action="store_true", help="print each kernel's time after each row")
    add("--chart", type=Path, help="also draw the ratios in this SVG file")
    arguments = parser.parse_args()
    arguments.sets = arguments.sets or ["suite"]
    arguments.peers = arguments.peers or ["onnxruntime"]
    return arguments


def _describe(row: rows.Row, artifact: Path, compile_seconds: float) -> dict[str, str]:
    from_c = measure.run_natively(artifact, row.inputs, "--benchmark", "--seconds=0.3")
    ours, theirs = (
        measure.peak_megabytes(runtime, path, row.inputs, artifact.parent)
        for runtime, path in ((OURS, artifact), ("onnxruntime", row.peer_path or row.path))
    )
    return {
        "from C, ms": f"{measure.find_number(r'median ([0-9.]+)', from_c):.3g}",
        "compile, s": f"{compile_seconds:.2f}",
        "artifact, MB": f"{artifact.stat().st_size / 2**20:.2f}",
        "peak MB": f"{ours:.0f}",
        "onnxruntime's": f"{theirs:.0f}",
    }


def _run_row(row: rows.Row, arguments: argparse.Namespace, artifact: Path) -> Result:
    start = time.perf_counter()
    model = nn_mlir.compile(
        row.path, target=arguments.target, threads=arguments.threads, **row.options
    )
    compile_seconds = time.perf_counter() - start
    model.save(artifact)
    expected = run_onnxruntime(row.path, row.inputs)
    calls: dict[str, Call] = {OURS: partial(model.run, row.inputs)}
    if not (error := measure.largest_error(calls[OURS](), expected)) <= row.tolerance:
        sys.exit(f"{row.name}: nn-mlir's result is wrong by {error:.2g} of its magnitude")

    for peer in arguments.peers:
        try:
            call = PEERS[peer](row.peer_path or row.path, row.inputs, arguments.threads)
            error = measure.largest_error(call(), expected)
        except Exception as failure:  # Each peer has exceptions of its own.
            print(f"{row.name}: {peer} failed: {str(failure)[:200]}", file=sys.stderr)
            continue
        if not error <= row.tolerance:
            print(f"{row.name}: {peer}'s result is off by {error:.2g}", file=sys.stderr)
        calls[peer] = call

    pause = 0.05 if arguments.threads > 1 else 0
    result = Result(row.name, measure.alternate(calls, arguments.rounds, pause))
    if arguments.details:
        result.details = _describe(row, artifact, compile_seconds)
    return result


def main() -> None:
    arguments = _parse_arguments()
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as folder:
        artifact = Path(folder, "model.so")
        for row in rows.select(arguments.sets, arguments.pattern, Path(folder), arguments.seed):
            results.append(_run_row(row, arguments, artifact))
            if len(results) == 1:
                report.print_header(arguments.peers, results[0])
            report.print_row(arguments.peers, results[-1])
            profile = partial(measure.run_natively, artifact, row.inputs, "--profile")
            if arguments.profile:
                print(profile(f"--threads={arguments.threads}"))
        if not results:
            sys.exit(f"no row matches '{arguments.pattern}'")
        report.print_means(arguments.peers, results)
        if arguments.target != "vulkan":
            peak = measure.find_number(r"peak: ([0-9.]+)", profile("--seconds=0.01"))
            print(f"\nFMA peak of one core: {peak:.0f} GFLOP/s")
    if arguments.chart:
        report.draw(arguments.peers, results, arguments.chart)


main()
