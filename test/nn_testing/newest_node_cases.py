"""Runs the node tests of whichever onnx is first on the path, which builds them in memory.

Prints a line for each that gives a wrong answer or is refused for its opset, then the totals.
"""

import sys
from collections import Counter

import nn_mlir
import numpy as np
import onnx
from nn_mlir.onnx_backend import PreparedModel
from onnx.backend.test.loader import load_model_tests

from .node_cases import assert_node_outputs_match, run_on_onnxruntime

#: Its expected output counts what overhangs the padding. ONNX Runtime and PyTorch do not, and nor
#: does the test of this name in onnx 1.22.
DISPUTED = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


def to_arrays(values):
    return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def judge(case):
    try:
        model = PreparedModel(case.model)
        for inputs, expected in case.data_sets:
            actual = model.run(to_arrays(inputs))
            # These expect NumPy's random numbers.
            if case.name.startswith("test_bernoulli"):
                return "random"
            if case.name in DISPUTED:
                expected = run_on_onnxruntime(case.model, inputs)
            expected = [np.asarray(x) for x in to_arrays(expected)]
            assert_node_outputs_match(case.name, actual, expected, case.rtol, case.atol)
    except nn_mlir.Error as error:
        if "opset" not in str(error):
            return "refused"
        print(f"{case.name}: {error}", file=sys.stderr)
        return "refused for the opset"
    except AssertionError as error:
        print(f"{case.name}: {' '.join(str(error).split())[:300]}", file=sys.stderr)
        return "wrong"
    return "right"


def main():
    with np.errstate(all="ignore"):
        totals = Counter(judge(case) for case in load_model_tests(kind="node"))
    print(f"onnx {onnx.__version__}: {dict(totals)}")
    return set(totals) != {"right", "refused", "random"}


if __name__ == "__main__":
    sys.exit(main())
