"""The package as pip installs it, away from the checkout and its build."""

import os
import shutil
import sys

import pytest
from nn_testing.examples import DIGITS, DIGITS_FOLDER
from nn_testing.tools import ROOT, run_command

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
