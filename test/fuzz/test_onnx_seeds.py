"""The ONNX fuzzer reaches an op's handler only from a model that has the op, and imports."""

import pytest
from nn_testing import onnx_seeds
from nn_testing.stages import import_graph
from nn_testing.tools import run_tool


@pytest.mark.parametrize("name", onnx_seeds.NAMES)
def test_seed_imports(name, tmp_path):
    assert "func.func" in import_graph(onnx_seeds.build(name), tmp_path)


def test_every_op_has_a_seed():
    seeded = {
        f"{node.domain}.{node.op_type}".lstrip(".")
        for model in onnx_seeds.list_models().values()
        for node in model.graph.node
    }
    rows = run_tool("nn-translate", "--list-onnx-ops").stdout.splitlines()[2:]
    assert rows and {row.split()[1] for row in rows} - seeded == set()
