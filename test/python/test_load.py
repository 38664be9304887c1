"""Long use gives right results in flat memory."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nn_mlir
import numpy as np
import pytest
from nn_testing.examples import DIGITS, held_out_digits
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime

pytestmark = pytest.mark.full


def resident_megabytes():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def test_eight_threads_make_a_million_calls():
    model = nn_mlir.compile(DIGITS, threads=2)
    images = held_out_digits()[0]
    # Batches of several sizes, so that the threads need different workspaces.
    feeds = [{"images": images[i : i + 1 + i % 3]} for i in range(8)]
    expected = [model.run(inputs)[0] for inputs in feeds]
    for inputs, wanted in zip(feeds, expected, strict=True):
        np.testing.assert_allclose(wanted, run_onnxruntime(DIGITS, inputs)[0], atol=1e-4)

    def count_wrong(thread, calls):
        wanted = expected[thread].tobytes()
        return sum(model.run(feeds[thread])[0].tobytes() != wanted for _ in range(calls))

    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(count_wrong, range(8), [1_000] * 8))
        before = resident_megabytes()
        assert not any(pool.map(count_wrong, range(8), [125_000] * 8))
        growth = resident_megabytes() - before
    print(f"grew by {growth:.1f} MB")
    assert growth < 2


def test_500_models_come_and_go():
    def compile_and_run(index):
        g = GraphBuilder()
        x, weights = g.random(3, 200 + index % 7), g.random(200 + index % 7, 300) + index
        g.output(g.Abs(g.MatMul(g.input(x), weights)))
        expected = np.abs(x @ weights)
        actual = nn_mlir.compile(g.model(), threads=2)(x)
        assert_outputs_match([actual], [expected])

    def held():
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

    for index in range(50):
        compile_and_run(index)
    before, handles = resident_megabytes(), held()
    for index in range(500):
        compile_and_run(index)
    growth = resident_megabytes() - before
    print(f"grew by {growth:.1f} MB")
    # Keeping each model's weights would take 120 MB.
    assert growth < 10 and held() == handles
