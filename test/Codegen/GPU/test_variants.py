"""Each variant of a kernel runs where it should, and is right."""

import os
import re

import numpy as np
import pytest
from nn_testing.gpu_variants import CASES, LEAST, product, read_variants
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from nn_testing.stages import import_graph, nn_opt
from nn_testing.targets import TARGETS
from nn_testing.tools import run_command

VULKAN = TARGETS["vulkan"]


@pytest.fixture
def run(monkeypatch, capfd):
    """Checks a graph, and returns the variants that ran."""

    def run(g, disabled, *feeds, **options):
        monkeypatch.setenv("NN_VULKAN_LOG", "1")
        monkeypatch.setenv("NN_VULKAN_DISABLE", disabled)
        check_graph(VULKAN, g, *feeds, **options)
        output, log = capfd.readouterr()
        # For conftest.py, which looks there for the validation layer's complaints.
        print(output)
        return read_variants(log)

    return run


@pytest.mark.lavapipe("it names the variants that lavapipe can run")
@pytest.mark.parametrize("name", CASES)
def test_usual_device(run, name):
    case = CASES[name]
    assert re.fullmatch(case.usual, ran := run(case.build(), "matrices", **case.options)), ran


@pytest.mark.parametrize("name", CASES)
def test_least_device(run, name):
    case = CASES[name]
    assert re.fullmatch(case.least, ran := run(case.build(), LEAST, **case.options)), ran


@pytest.mark.skipif("NN_TEST_MATRICES" not in os.environ, reason="needs a device with matrices")
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.has_matrices])
def test_matrix_units(run, name):
    case = CASES[name]
    side = 128 if name.endswith("large") else 64
    assert f"tile {side}x{side} matrix" in run(case.build(), "", **case.options)


@pytest.mark.skipif("NN_TEST_MATRICES" not in os.environ, reason="needs a recent spirv-val")
@pytest.mark.parametrize("name", ["f16", "int8"])
def test_the_matrices_of_other_devices_are_valid(name, tmp_path):
    options = "".join(f" {key}={value}" for key, value in CASES[name].options.items())
    lowered = nn_opt(
        import_graph(CASES[name].build(), tmp_path), f"--nn-to-llvm=target=vulkan{options}"
    )
    assert "matrix 16x16x16" in lowered
    for words in re.findall(r"code = array<i32: (.*?)>", lowered):
        np.array(words.split(","), np.int32).tofile(tmp_path / "shader.spv")
        run_command("spirv-val", "--target-env", "vulkan1.1", tmp_path / "shader.spv")


def test_one_artifact_chooses_by_the_size_of_each_call(run):
    g = product(1, 20, 130)
    ran = run(g, "subgroups", *({"x": g.random(m, 20)} for m in (4, 5, 0, 3000)))
    assert ran == "row, row, tile 32x64, tile 64x64"


def test_a_long_sum_is_split_only_while_there_are_few_tiles(run):
    g = product(9, 512, 260)
    assert run(g, "large", {"x": g.random(2000, 512)}) == "tile 32x64, join, tile 64x64"


@pytest.mark.parametrize("length", [1, 33, 4099, 70001])
def test_scans_sorts_and_scatters_are_parallel(run, length):
    g = GraphBuilder()
    x = g.input(g.rng.integers(-99, 99, length).astype(np.float32), ["n"])
    rows = g.input(g.rng.integers(-50, 50, length), ["n"])
    g.output(g.CumSum(x, np.int32(0), reverse=1), g.NonZero(g.Relu(x)))
    g.output(*g.TopK(x, g.Shape(x), outputs=2), *g.TopK(x, [min(length, 5)], outputs=2))
    for reduction in ("none", "add", "max"):
        g.output(g.ScatterElements(g.random(50), rows, x, reduction=reduction))
    assert "serial" not in run(g, "")


def test_an_unknown_word_is_refused(run):
    with pytest.raises(Exception, match="NN_VULKAN_DISABLE takes some of matrices"):
        run(product(1, 4, 4), "matrix")
