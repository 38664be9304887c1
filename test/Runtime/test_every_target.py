"""Whole models on every target."""

import pytest
from nn_testing import models
from nn_testing.onnx_graphs import assert_outputs_match, run_onnxruntime


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet18", "lstm_256_dynamic", "caption"])
def test_model(target, name):
    case = models.get(name)
    actual = target.compile(case.path).run(case.inputs)
    assert_outputs_match(actual, run_onnxruntime(case.path, case.inputs))
