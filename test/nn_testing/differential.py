"""Compares the compiler with ONNX Runtime on random graphs, and shrinks what fails.

PYTHONPATH=build/python:test python -m nn_testing.differential 0 --minutes=30 --targets=all
"""

import argparse
import importlib
import itertools
import multiprocessing
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import nn_mlir
import numpy as np
import onnx

from .browser import share_browser
from .detours import DETOURS, NotTosa
from .onnx_graphs import assert_outputs_match
from .random_attention import ATTENTION_PROPOSALS
from .random_extremes import EXTREME_PROPOSALS
from .random_graphs import generate, shrink
from .random_large import LARGE_PROPOSALS
from .random_nodes import PROPOSALS
from .random_options import draw_exact, draw_lossy
from .random_quantized import QUANTIZED_PROPOSALS
from .random_selections import SELECTION_PROPOSALS
from .stages import import_graph, nn_opt
from .targets import BROWSER_TARGETS, TARGETS, VARIANT_TARGETS

TIME_LIMIT_SECONDS = 120
BATCH = 20
KNOWN = TARGETS | VARIANT_TARGETS | BROWSER_TARGETS | DETOURS


def selects(seed):
    """Whether the extents of a case may depend on data."""
    return seed % 3 == 2


def attends(seed):
    return seed % 6 == 3


def make_case(seed):
    extra = [
        ATTENTION_PROPOSALS * 3 if attends(seed) else LARGE_PROPOSALS,
        QUANTIZED_PROPOSALS * 4,
        SELECTION_PROPOSALS * 2,
    ][seed % 3]
    return generate(seed, PROPOSALS + EXTREME_PROPOSALS + extra)


def check_finite(case, target):
    """Returns the number of nodes."""
    g = case.build()[0]
    check_model(g.model(), g.feeds, case, target)
    return len(g.nodes)


def check_with_options(seed, case, target):
    g = case.build()[0]
    check_model(g.model(), g.feeds, case, target, **draw_exact(seed, target, g.feeds))


def check_model(model, feeds, case, target, **options):
    # A detour makes a quantized convolution one of floats, and Winograd would tip its exact ties.
    if target in DETOURS.values() and any(n.op_type == "QuantizeLinear" for n in model.graph.node):
        options["winograd"] = False
    compare(model, feeds, [value.array for value in case.outputs], target, **options)


def compare(model, feeds, expected, target, tolerance=None, **options):
    try:
        actual = target.compile(model, **options).run(feeds)
    except nn_mlir.Error as error:
        # The software driver has a limit that real devices lack, and that a run reports.
        if "lavapipe allows" not in str(error):
            raise
        print("skipped a graph that is too long for lavapipe", flush=True)
        return
    assert_outputs_match(actual, expected, tolerance=tolerance)


def check_low_precision(seed, case, target):
    """No other runtime rounds alike, so the oracle is the plain lowering of the rounded model."""
    g = case.build()[0]
    options, tolerance = draw_lossy(seed)
    flags = f"int8={int('quantize' in options)} weights={options.get('weights', '{}')}"
    with tempfile.TemporaryDirectory() as folder:
        rounded = nn_opt(import_graph(g, Path(folder)), f"--nn-prepare={flags}")
    expected = TARGETS["reference"].compile(rounded).run(g.feeds)
    with warnings.catch_warnings(action="ignore"):
        compare(g.model(), g.feeds, expected, target, tolerance, **options)


def check_non_finite(case, target):
    """Whatever the plain lowering makes of NaN and infinity, `target` must make too."""
    g = case.build()[0]
    for name, array in g.feeds.items():
        if array.dtype.kind == "f" and array.size:
            rng = np.random.default_rng(array.size)
            g.feeds[name] = array.copy()
            g.feeds[name].flat[rng.integers(array.size)] = rng.choice([np.nan, np.inf, -np.inf])
    expected = TARGETS["reference"].compile(g.model(), winograd=False).run(g.feeds)
    compare(g.model(), g.feeds, expected, target, winograd=False)


def check_through_tosa(case, target):
    """Checks as much of the graph as TOSA can express, and returns the number of its nodes.

    The results of the ops that it refuses become inputs.
    """
    case = replace(case, static=True, shuffle=None)
    while case.outputs:
        g, names = case.build()
        try:
            check_model(g.model(), g.feeds, case, target)
            return len(g.nodes)
        except NotTosa as refusal:
            made = {out for node in g.nodes if node.name in refusal.nodes for out in node.output}
            refused = {value for value, name in names.items() if name in made}
            if not refused:
                return 0
            # What those ops read is still worth computing.
            read = [x for value in refused for x in value.source.inputs if x in names]
            outputs = [x for x in dict.fromkeys([*case.outputs, *read]) if x not in refused]
            case = replace(case, outputs=tuple(outputs), cut=case.cut | refused)
    return 0


def checks_for(seed, target):
    if target in DETOURS.values():
        return [check_through_tosa if target.dialect == "tosa" else check_finite]
    checks = [partial(check_with_options, seed)]
    if target.reference or selects(seed):
        return checks
    # Attention may ignore the NaN of a hidden key.
    if seed % 8 == 7 and not attends(seed):
        checks.append(check_non_finite)
    # These have layers that are large enough to be rounded.
    if seed % 12 == 0:
        checks.append(partial(check_low_precision, seed))
    return checks


def run_isolated(check, case, target):
    """Returns None, or what went wrong, crashes included."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work():
        try:
            check(case, target)
        except Exception as error:
            sender.send(f"{type(error).__name__}: {error}"[:2000])

    process = context.Process(target=work)
    process.start()
    process.join(TIME_LIMIT_SECONDS)
    if process.exitcode is None:
        process.kill()
        return "timeout"
    if process.exitcode:
        return f"crash: exit code {process.exitcode}"
    return receiver.recv() if receiver.poll() else None


def describe(case):
    g = case.build()[0]
    shapes = ", ".join(f"{name}: {list(array.shape)}" for name, array in g.feeds.items())
    lines = [line[:160] for line in onnx.printer.to_text(g.graph()).splitlines()]
    return "\n".join([*lines, f"run with {shapes}"])


def report(check, case, target, problem, stem):
    """Shrinks a failure, prints it and saves it as stem.onnx and stem.npz."""
    kind = problem.split(":")[0]
    case = shrink(case, lambda c: (run_isolated(check, c, target) or "").startswith(kind))
    g = case.build()[0]
    stem.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(g.model(), stem.with_suffix(".onnx"))
    np.savez(stem.with_suffix(".npz"), **g.feeds)
    problem = run_isolated(check, case, target)
    name = getattr(check, "func", check).__name__
    print(f"== seed {stem.name}, {name}, in {stem}\n{describe(case)}\n{problem}", flush=True)


def check_batch(cases, name, folder):
    """Runs `cases`, by seed, in one process, and one by one only if that fails."""
    target = KNOWN[name]
    if name in BROWSER_TARGETS:
        share_browser()
    work = [(seed, check) for seed in cases for check in checks_for(seed, target)]
    if not run_isolated(lambda *_: [check(cases[s], target) for s, check in work], None, target):
        return 0
    failures = 0
    for seed, check in work:
        if problem := run_isolated(check, cases[seed], target):
            report(check, cases[seed], target, problem, folder / f"{seed}-{name}")
            failures += 1
    return failures


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("first", type=int, help="the first seed")
    add("end", type=int, nargs="?", default=sys.maxsize, help="the seed after the last")
    add("--minutes", type=float, default=float("inf"), help="stop after this long")
    add("--targets", default="native,reference,vulkan", help=f"all, or some of {','.join(KNOWN)}")
    add("--in-turn", action="store_true", help="give each graph to one of the targets")
    add("--save", type=Path, default="build/differential", help="for failures")
    arguments = parser.parse_args()
    arguments.targets = list(KNOWN) if arguments.targets == "all" else arguments.targets.split(",")
    if unknown := set(arguments.targets) - set(KNOWN):
        parser.error(f"unknown targets: {', '.join(sorted(unknown))}")
    return arguments


def main():
    arguments = parse_arguments()
    # Load LLVM once, and not in every child.
    importlib.import_module("nn_mlir._compiler")

    deadline = time.monotonic() + 60 * arguments.minutes
    failures, seed, turns = 0, arguments.first, itertools.cycle(arguments.targets)
    while seed < arguments.end and time.monotonic() < deadline:
        cases = {n: make_case(n) for n in range(seed, min(seed + BATCH, arguments.end))}
        for name in [next(turns)] if arguments.in_turn else arguments.targets:
            failures += check_batch(cases, name, arguments.save)
        seed += len(cases)
    print(f"seeds {arguments.first} to {seed - 1}: {failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
