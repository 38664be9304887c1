"""Conformance: each of onnx's node tests passes, or is listed as refused."""

import re
import zlib
from pathlib import Path

import nn_mlir
import numpy as np
import pytest
from nn_mlir.onnx_backend import PreparedModel
from nn_testing import node_cases
from onnx import TensorProto

REFUSED = dict(
    line.split(" ", 1)
    for line in Path(__file__).with_name("refused_node_cases.txt").read_text().splitlines()
    if not line.startswith("#")
)

#: These files hold 1.9e-7, the rounding noise of NumPy's FFT, where the exact result is 0.
NOISY_ZEROS = {"test_dft_inverse", "test_dft_inverse_opset19"}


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

    def run():
        return PreparedModel(model, target.compile).run(inputs)

    if name in REFUSED:
        with pytest.raises(nn_mlir.Error) as refusal:
            run()
        assert REFUSED[name] in str(refusal.value)
        return
    try:
        actual = run()
    except nn_mlir.Error as error:
        if not (target.is_vulkan and needs_float64(name, model)):
            raise
        assert "Vulkan has no float64" in str(error)
        pytest.skip("refused: Vulkan has no float64 exp and its kin")
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if name in NOISY_ZEROS:
            wanted = np.where(np.abs(wanted) < 2e-7, np.float32(0), wanted)
        if wanted.dtype.kind == "f":
            # The tolerance of onnx's own runner.
            np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-7)
        else:
            np.testing.assert_array_equal(got, wanted)


def test_enough_cases_are_supported():
    assert set(REFUSED) <= set(node_cases.names())
    assert len(node_cases.names()) - len(REFUSED) >= 1250
