"""Conformance: each of onnx's node tests passes, or is listed as refused."""

import os
import re
import sys
import zlib
from pathlib import Path

import nn_mlir
import pytest
from nn_mlir.onnx_backend import PreparedModel
from nn_testing import node_cases
from nn_testing.tools import ROOT, run_command
from onnx import TensorProto

REFUSED = dict(
    line.split(" ", 1)
    for line in Path(__file__).with_name("refused_node_cases.txt").read_text().splitlines()
    if not line.startswith("#")
)


#: Later releases of onnx correct what these expect, to what ONNX Runtime gives.
CORRECTED = {
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
}

#: These expect NumPy's random numbers. test_random_numbers.py checks ours.
RANDOM = {name for name in node_cases.names() if name.startswith("test_bernoulli")}

#: Ops whose inputs' values decide extents, and never a rank.
UNPINNED = {"Expand", "Pad", "Range", "Reshape", "Slice", "Tile", "TopK"}


def needs_float64(name, model):
    # An integer to a float's power is computed in float64.
    is_mixed_power = re.match(r"test_pow_types_int\d+_float32", name)
    return is_mixed_power or TensorProto.DOUBLE in node_cases.element_types(model)


def is_in_quick_slice(name):
    return name in REFUSED or zlib.crc32(name.encode()) % 16 == 0


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[] if is_in_quick_slice(n) else pytest.mark.full)
        for n in node_cases.names()
    ],
)
def test_node(target, name):
    model = node_cases.load_model(name)
    inputs, expected = (node_cases.load_tensors(name, kind) for kind in ("input", "output"))
    if name in CORRECTED:
        expected = node_cases.run_on_onnxruntime(model, inputs)

    def run():
        prepared = PreparedModel(model, target.compile)
        outputs = prepared.run(inputs)
        if {node.op_type for node in model.graph.node} <= UNPINNED:
            assert not prepared.pinned
        return outputs

    if name in REFUSED:
        with pytest.raises(nn_mlir.Error) as refusal:
            run()
        assert REFUSED[name] in str(refusal.value)
        return
    try:
        actual = run()
    except nn_mlir.Error as error:
        if not (target.is_gpu and needs_float64(name, model)):
            raise
        assert "has no float64 '" in str(error)
        pytest.skip("refused: Vulkan has no float64 exp and its kin")
    if name in RANDOM:
        assert (actual[0].dtype, actual[0].shape) == (expected[0].dtype, expected[0].shape)
        assert set(actual[0].flat) <= {0, 1}
    else:
        node_cases.assert_node_outputs_match(name, actual, expected)


def test_enough_cases_are_supported():
    assert set(REFUSED) <= set(node_cases.names())
    assert len(node_cases.names()) - len(REFUSED) - len(RANDOM) >= 1465


@pytest.mark.full
def test_newest_onnx(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    run_command(*install, tmp_path, "onnx")
    path = os.pathsep.join(map(str, [tmp_path, Path(nn_mlir.__file__).parents[1], ROOT / "test"]))
    command = [sys.executable, "-m", "nn_testing.newest_node_cases"]
    print(run_command(*command, env=os.environ | {"PYTHONPATH": path}))
