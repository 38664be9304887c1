"""Weights of 2, 4 and 8 bits with a scale for each block, on floats and on bytes."""

import ml_dtypes
import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.instruction_sets import INSTRUCTION_SETS, get_target
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.stages import to_kernels
from nn_testing.targets import TARGETS
from nn_testing.tools import run_tool


def pack(values, bits):
    per_byte = 8 // bits
    values = np.pad(values, [(0, 0), (0, -values.shape[1] % per_byte)])
    shifted = values.reshape(len(values), -1, per_byte) << np.arange(0, 8, bits)
    return shifted.sum(-1).astype(np.uint8)


def round_blocks(x, block):
    blocks = x.reshape(len(x), -1, block)
    largest = np.abs(blocks).max(-1, keepdims=True)
    return (np.round(blocks * (np.float32(127) / largest)) * (largest / 127)).reshape(x.shape)


def add_product(g, rows, depth, columns, bits, block, has_zeros, level, declared=None):
    blocks = -(-depth // block)
    values = g.rng.integers(0, 1 << bits, (columns, blocks * block))
    values[0], values[1] = (1 << bits) - 1, 0
    zeros = np.full((columns, blocks), 1 << bits - 1)
    if has_zeros:
        zeros = g.rng.integers(0, 1 << bits, zeros.shape)
    scales = g.random(columns, blocks)
    x = g.random(rows, depth)
    # The largest sums that a block can have.
    x[0] = -3
    options = {"K": depth, "N": columns, "bits": bits, "block_size": block, "accuracy_level": level}
    operands = [pack(values, bits).reshape(columns, blocks, -1), scales]
    operands += [pack(zeros, bits)] * has_zeros
    data = g.input(x, [declared or rows, depth])
    g.output(g.MatMulNBits(data, *operands, domain="com.microsoft", **options))
    weights = (values - zeros.repeat(block, 1)) * np.float64(scales).repeat(block, 1)
    x = round_blocks(x, block) if level == 4 and depth % block == 0 else x
    return np.float32(x @ weights[:, :depth].T)


def products(level):
    g = GraphBuilder()
    cases = [
        (1, 128, 100, 4, 32, False),
        (29, 1280, 21, 4, 32, True),
        (2, 96, 40, 2, 16, True),
        (9, 256, 17, 8, 128, False),
        (3, 64, 33, 8, 32, True),
        (7, 70, 9, 4, 32, False),
    ]
    expected = [add_product(g, *case, level) for case in cases]
    expected.append(add_product(g, 11, 256, 24, 4, 128, False, level, declared="m"))
    return g, expected


@pytest.mark.parametrize("level", [0, 4])
def test_products(target, level):
    g, expected = products(level)
    assert_outputs_match(target.compile(g.model()).run(g.feeds), expected)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("name", [name for name in INSTRUCTION_SETS if "amx" not in name])
def test_other_instruction_sets(name, level):
    g, expected = products(level)
    assert_outputs_match(get_target(name).compile(g.model()).run(g.feeds), expected)


def test_the_cases_reach_every_kernel(tmp_path):
    floats, integers = (to_kernels(products(n)[0], TARGETS["x86-64-v3"], tmp_path) for n in (0, 4))
    assert floats.count("#nnk.blocks<") == integers.count("#nnk.blocks<") == 7
    assert "unpack = true" in floats and "scaled(" not in floats
    assert integers.count("scaled(") == 6


def narrowed(weights, axis, kind):
    """The numbers that --weights stores."""
    if kind in ("f16", "bf16"):
        return np.float32(weights.astype(np.float16 if kind == "f16" else ml_dtypes.bfloat16))
    if weights.shape[axis] < 16:
        return narrowed(weights, axis, "f16")
    lowest = np.float32(-8 if kind == "int4" else -128)
    blocks = np.split(weights, range(32, weights.shape[axis], 32), axis)
    for i, block in enumerate(blocks):
        extreme = np.take_along_axis(block, np.abs(block).argmax(axis, keepdims=True), axis)
        bits = ((extreme / lowest).view(np.uint32) + 0x8000) & np.uint32(0xFFFF0000)
        scale = bits.view(np.float32)
        blocks[i] = np.round(np.clip(block * (1 / scale), lowest, -lowest - 1)) * scale
    return np.concatenate(blocks, axis)


def layers(kind=None):
    """With a `kind`, the weights are f32 that hold what it would store."""
    g = GraphBuilder()

    def weight(axis, *shape):
        weights = g.random(*shape, scale=0.1)
        return g.constant(narrowed(weights, axis, kind) if kind else weights)

    table = weight(1, 75, 100)
    x = g.Gather(table, g.input(np.int64([[3, 74, -2], [0, 16, 17]]), ["n", 3]))
    x = g.MatMul(g.Tanh(g.MatMul(x, weight(0, 100, 50))), weight(0, 50, 100))
    g.output(g.MatMul(x, g.Transpose(table)))
    image = g.Conv(g.input(g.random(1, 3, 20, 20)), weight(1, 48, 3, 3, 3))
    image = g.Conv(image, weight(1, 64, 48, 3, 3), pads=[1] * 4)
    image = g.Conv(image, weight(1, 64, 1, 5, 5), group=64, strides=[2, 2])
    g.output(g.Conv(image, weight(1, 40, 32, 2, 2), group=2, pads=[1] * 4))
    weights = weight(2, 1, 80, 33), weight(2, 1, 80, 20)
    g.output(g.LSTM(g.input(g.random(4, 2, 33)), *weights, hidden_size=20))
    return g


@pytest.mark.parametrize("kind", ["f16", "bf16", "int8", "int4"])
def test_the_flag_changes_only_the_weights(target, kind):
    g = layers()
    actual = target.compile(g.model(), weights=kind).run(g.feeds)
    assert_outputs_match(actual, run_onnxruntime(layers(kind).model(), g.feeds))


@pytest.mark.parametrize(
    ("flags", "bits"),
    [
        ([], 32),
        (["--weights=f16"], 16),
        (["--weights=bf16"], 16),
        (["--weights=int8"], 8.5),
        (["--weights=int4"], 4.5),
        (["--weights=int4", "--quantize=int8"], 4.5),
    ],
)
@pytest.mark.parametrize("is_copied", [False, True], ids=["shared", "transposed copy"])
def test_tied_weights_are_stored_once(flags, bits, is_copied, tmp_path):
    g = GraphBuilder()
    # Whole panels at every vector width, so that no padding counts.
    table = g.random(4032, 512)
    name = g.constant(table)
    x = g.Gather(name, g.input(np.int64([1, 4031])))
    g.output(x, g.MatMul(x, table.T if is_copied else g.Transpose(name)))
    onnx.save(g.model(), tmp_path / "m.onnx")
    run_tool("nn-compile", tmp_path / "m.onnx", *flags, "-o", tmp_path / "m.so")
    assert 0 < (tmp_path / "m.so").stat().st_size - table.size * bits / 8 < 100_000
    expected = [table[[1, 4031]], table[[1, 4031]] @ table.T]
    actual = nn_mlir.load(tmp_path / "m.so").run(g.feeds)
    assert_outputs_match(actual, expected, tolerance=max(2.0 ** (1 - bits), 1e-2))


def test_weights_out_of_range_stay_as_they_are():
    g = GraphBuilder()
    weights = g.random(64, 64)
    weights[3, 5] = 1e6
    g.output(g.MatMul(g.input(np.eye(64, dtype=np.float32)), weights, name="huge"))
    with pytest.warns(UserWarning, match="'huge': these weights stay in f32"):
        model = nn_mlir.compile(g.model(), weights="f16")
    np.testing.assert_array_equal(model.run(g.feeds)[0], weights)
