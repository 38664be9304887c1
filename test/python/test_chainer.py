"""Runs chainer_cases.py in an environment of its own, since Chainer needs an old NumPy."""

import os
import subprocess
import sys
from pathlib import Path

import nn_mlir
import pytest
from nn_testing.models import CACHE


@pytest.mark.full
def test_chainer_models():
    folder = CACHE.parent / "chainer-venv"
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        install = [python, "-m", "pip", "install", "--quiet"]
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([*install, "numpy==1.23.5", "setuptools<70", "wheel"], check=True)
        subprocess.run([*install, "--no-build-isolation", "chainer==7.8.1"], check=True)
        ready.touch()
    environment = os.environ | {"PYTHONPATH": str(Path(nn_mlir.__file__).parents[1])}
    subprocess.run(
        [python, Path(__file__).with_name("chainer_cases.py")], env=environment, check=True
    )
