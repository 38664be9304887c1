"""Runs parts of the compiler with nn-opt, on text."""

import subprocess

import onnx

from .tools import BUILD


def try_tool(name, *arguments, text):
    """What a tool prints for `text`, or None if it refuses that with an error."""
    command = [BUILD / "bin" / name, *map(str, arguments)]
    process = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)
    assert process.returncode in (0, 1), f"{arguments}: {process.returncode}\n{process.stderr}"
    assert process.returncode == 0 or "error: " in process.stderr, arguments
    return None if process.returncode else process.stdout


def nn_opt(text, *flags):
    process = subprocess.run(
        [BUILD / "bin" / "nn-opt", *flags], input=text, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[:3000]
    return process.stdout


def import_file(path, *flags):
    return try_tool("nn-translate", "--import-onnx", path, *flags, text="")


def import_graph(g, folder):
    onnx.save(g.model(), folder / "graph.onnx")
    return import_file(folder / "graph.onnx")


def pipeline_options(target):
    return (
        f"target={target.name} cpu={target.cpu or '{}'} reference={str(target.reference).lower()}"
    )


def to_kernels(g, target, folder, options=""):
    """The scheduled kernels of a GraphBuilder's graph."""
    options = f"{pipeline_options(target)} {options}"
    stages = [f"--{stage}={options}" for stage in ("nn-prepare", "nn-to-kernels")]
    return nn_opt(import_graph(g, folder), *stages)
