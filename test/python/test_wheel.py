"""The package as pip installs it, away from the checkout and its build."""

import os
import re
import shutil
import sys

import numpy as np
import pytest
from nn_testing import models
from nn_testing.examples import DIGITS, DIGITS_FOLDER
from nn_testing.onnx_graphs import assert_outputs_match, run_onnxruntime
from nn_testing.tools import ROOT, input_flags, run_command

pytestmark = pytest.mark.full
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package(tmp_path, source):
    """Both ways build what is committed."""
    run_command(sys.executable, "-m", "venv", tmp_path / "venv")
    scripts = tmp_path / "venv/bin"
    pip = [scripts / "pip", "--quiet"]
    if source == "wheel":
        run_command("git", "clone", ROOT, tmp_path / "clone")
        run_command(*pip, "wheel", "--no-deps", "./clone", cwd=tmp_path, env=ENV)
        shutil.rmtree(tmp_path / "clone")
        run_command(*pip, "install", *tmp_path.glob("*.whl"), env=ENV)
    else:
        run_command(*pip, "install", f"git+{ROOT.as_uri()}", env=ENV)

    assert "of 360 held-out" in run_command(scripts / "python", DIGITS_FOLDER / "demo.py", env=ENV)
    run_command(scripts / "nn-compile", DIGITS, "-o", tmp_path / "digits.so")
    assert "images" in run_command(scripts / "nn-run", tmp_path / "digits.so", "--describe")
    [package] = tmp_path.glob("venv/lib/*/site-packages/nn_mlir")
    assert {"py.typed", "_runtime.pyi"} <= {path.name for path in package.iterdir()}


def test_the_self_contained_wheel(tmp_path):
    run_command(ROOT / "tools/dev", "wheel", env=ENV)
    wheel = max((ROOT / "dist").glob("*manylinux*.whl"), key=os.path.getmtime)
    assert wheel.stat().st_size < 50e6
    run_command(sys.executable, "-m", "venv", tmp_path / "venv")
    scripts = tmp_path / "venv/bin"
    run_command(scripts / "pip", "install", "--quiet", wheel, env=ENV)
    # The loader lists every library that it opens.
    env = {"PATH": str(scripts), "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(tmp_path / "loaded")}

    def run(tool, *arguments):
        return run_command(scripts / tool, *arguments, env=env, cwd=tmp_path)

    case = models.get("resnet18")
    run("nn-compile", case.path, "-o", "m.so")
    run("nn-run", "m.so", *input_flags(case.inputs, tmp_path), "--output-dir", "out")
    np.savez(tmp_path / "inputs.npz", **case.inputs)
    script = """import sys, nn_mlir, numpy as np
np.save("out/1.npy", nn_mlir.compile(sys.argv[1]).run(dict(np.load("inputs.npz")))[0])"""
    run("python", "-c", script, case.path)
    results = [np.load(tmp_path / "out" / name) for name in ("0.npy", "1.npy")]
    assert_outputs_match(results, run_onnxruntime(case.path, case.inputs) * 2)
    for target in ("aarch64", "vulkan", "webgpu,wasm32"):
        run("nn-compile", DIGITS, f"--target={target}", "-o", "digits")
    run("nn-translate", "--import-onnx", DIGITS, "-o", "digits.mlir")
    assert "linalg.generic" in run("nn-opt", "digits.mlir", "--nn-to-linalg", "--canonicalize")

    log = "".join(path.read_text() for path in tmp_path.glob("loaded.*"))
    loaded = set(re.findall(r"calling init: (\S*(?:LLVM|MLIR|onnx|protobuf|libzip)\S*)", log))
    assert loaded and all(path.startswith(str(tmp_path)) for path in loaded)
    notices = {path.stem for path in tmp_path.glob("venv/lib/*/*/nn_mlir-*/licenses/bundled/*")}
    assert {"llvm-22-dev", "libonnx1", "nanobind", "Apache-2.0"} <= notices

    # CMake finds the package through the PATH of an active environment.
    env = ENV | {"PATH": f"{scripts}:{ENV['PATH']}"}
    run_command("cmake", "-S", DIGITS_FOLDER, "-B", tmp_path / "c", "-G", "Ninja", env=env)
    run_command("ninja", "-C", tmp_path / "c", env=env)
    assert len(run_command(tmp_path / "c/classify").splitlines()) == 10
