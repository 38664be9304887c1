"""Products of 8-bit integers are exact with every instruction set."""

from pathlib import Path

import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match
from nn_testing.targets import Target


def check_extremes(target):
    g = GraphBuilder()
    expected = []
    for lhs in (np.uint8, np.int8):
        for m, k, n, constant in [(1, 67, 130, True), (9, 64, 20, True), (7, 13, 33, False)]:
            x = g.rng.choice([np.iinfo(lhs).min, np.iinfo(lhs).max, 3], (m, k)).astype(lhs)
            w = g.rng.choice([-128, 127, -5], (k, n)).astype(np.int8)
            x[0], w[:, 0], w[:, 1], w[:, 2] = np.iinfo(lhs).max, 127, -128, 0
            g.output(g.MatMulInteger(g.input(x), g.constant(w) if constant else g.input(w)))
            expected.append(x.astype(np.int32) @ w.astype(np.int32))
    assert_outputs_match(target.compile(g.model()).run(g.feeds), expected)


def test_sums_never_saturate(target):
    check_extremes(target)


# What the `target` fixture does not reach, and the flag that the host needs for it.
CONFIGURATIONS = {
    "sdot": (Target("aarch64", "cortex-a76", env={"NN_QEMU": "qemu-aarch64 -cpu max"}), None),
    "avx-vnni": (Target("x86-64-v3", "x86-64-v3+avxvnni"), "avx_vnni"),
    "avx-512": (Target("x86-64-v4"), "avx512bw"),
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_other_instruction_sets(name):
    target, host_flag = CONFIGURATIONS[name]
    if host_flag and host_flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor lacks {host_flag}")
    check_extremes(target)
