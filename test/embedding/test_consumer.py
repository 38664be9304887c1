"""Builds docs/examples/consumer, as a project that embeds nn would."""

import os
import shutil
import subprocess

import pytest
from nn_testing.examples import DIGITS_FOLDER
from nn_testing.tools import BUILD, ROOT

CONSUMER = ROOT / "docs" / "examples" / "consumer"


def run(*command):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build(folder, *options, source=CONSUMER):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *options)
    run("ninja", "-C", folder, "-j", os.cpu_count())


def check_lowering_from_c(folder):
    lowered = run(folder / "lower-from-c")
    assert lowered.startswith("NHWC\n")
    assert all(op in lowered for op in ("camera.frame", "linalg.pooling_nhwc_max", "screen.show"))
    assert "nn." not in lowered


def test_installed_package(tmp_path):
    """With the system's default compiler, and the package moved after installing."""
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "staged")
    (tmp_path / "staged").rename(tmp_path / "nn")
    build(tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'nn'}")
    check_lowering_from_c(tmp_path / "build")
    printed = run(tmp_path / "build" / "sensor", CONSUMER / "model.mlir", tmp_path / "model.so")
    assert printed == "5 8\n3 0\n"
    assert "nn-optimize" in run(tmp_path / "nn" / "bin" / "nn-opt", "--help")


def test_a_program_for_the_first_release(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "nn")
    source = ROOT / "test" / "embedding" / "Inputs" / "released"
    build(tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'nn'}", source=source)
    model = ROOT / "docs" / "examples" / "tutorial" / "model.mlir"
    assert "llvm.func @nn_model_run" in run(tmp_path / "build" / "released", model)


def test_a_model_as_a_target(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "nn")
    source = shutil.copytree(DIGITS_FOLDER, tmp_path / "my digits")
    folder = tmp_path / "my build"
    build(folder, f"-DCMAKE_PREFIX_PATH={tmp_path / 'nn'}", source=source)
    assert max(run(folder / "classify").splitlines(), key=lambda line: float(line[3:]))[0] == "1"
    assert "no work" in run("ninja", "-C", folder)
    (source / "digits.onnx").touch()
    assert "Compiling the model digits" in run("ninja", "-C", folder)


@pytest.mark.full
def test_add_subdirectory(tmp_path):
    compilers = ["-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"]
    build(tmp_path, f"-DNN_SOURCE_DIR={ROOT}", *compilers)
    check_lowering_from_c(tmp_path)
