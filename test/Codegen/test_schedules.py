"""Schedules that are written by hand are applied, and give the same results."""

import re

import nn_mlir
import numpy as np
import pytest
from nn_testing import differential
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.stages import nn_opt, to_kernels, try_tool
from nn_testing.targets import TARGETS

KERNEL = re.compile(r"nnk\.kernel flops %\w+(?= \{)")


@pytest.fixture
def tuned(target):
    if target.reference:
        pytest.skip("the plain lowering has no schedules")
    return target


def check(target, text, g, *other_feeds):
    compiled = target.compile(text)
    for feeds in (g.feeds, *other_feeds):
        assert_outputs_match(compiled.run(feeds), run_onnxruntime(g.model(), feeds))


def replace(pattern, new, text):
    text, count = re.subn(pattern, new, text, count=1)
    assert count == 1
    return text


def with_tiling(text, tiling, position=-1):
    end = list(KERNEL.finditer(text))[position].end()
    return f"{text[:end]} tiling #nnk.tiling<{tiling}>{text[end:]}"


def dense(rows=50):
    g = GraphBuilder()
    g.output(g.Tanh(g.MatMul(g.input(g.random(50, 40), [rows, 40], "x"), g.weight(40, 64))))
    return g


def two_layers():
    g = GraphBuilder()
    x = g.input(g.random(29, 24), ["n", 24], "x")
    hidden = g.Relu(g.Add(g.MatMul(x, g.weight(24, 70)), g.weight(70)))
    g.output(g.Add(g.MatMul(hidden, g.weight(70, 24)), x))
    return g


def test_a_register_tile_of_three_rows(tmp_path):
    g, target = dense(), TARGETS["x86-64-v3"]
    text = to_kernels(g, target, tmp_path)
    assert "#nnk.register_tile<rows = 6, panel = 16," in text
    edited = text.replace("<rows = 6,", "<rows = 3,")
    # Two vectors of sums for each row are carried through the depth.
    for kernels, sums in ((text, 12), (edited, 6)):
        loops = re.findall(r":(\d+) = scf.for", nn_opt(kernels, "--nn-to-host", "--nn-to-vector"))
        assert max(map(int, loops)) == sums
    check(target, edited, g)


def test_a_workgroup_of_16_invocations(tmp_path):
    g, target = dense(), TARGETS["vulkan"]
    schedule = "invocations = 16, across = 2, rows = 3, columns = 2, depth = 8, least_rows = 1"
    text = replace(r"(?<=workgroup_tile<)[^>]*", schedule, to_kernels(g, target, tmp_path))
    launches = nn_opt(text, "--nn-to-host", "--nnk-distribute")
    assert re.search(r"threads\(.*?\) in \(%\w+ = %c16\w*,", launches)
    check(target, text, g)


@pytest.mark.cpu_only("a GPU takes no tiling")
def test_two_layers_share_a_tile(tuned, tmp_path):
    g = two_layers()
    text = with_tiling(to_kernels(g, tuned, tmp_path), "[8], fuse = 1")
    host = nn_opt(text, "--nn-to-host")
    # The hidden layer is 8 rows on the stack, and never in the arena.
    assert host.count("nnk.dispatch") == 1
    assert f"nnk.scratch {8 * 70 * 4}" in host
    assert re.search(r"workspace %c0\b", host)
    check(tuned, text, g, *({"x": g.random(n, 24)} for n in (0, 1, 8, 1003)))


@pytest.mark.cpu_only("a GPU takes no tiling")
@pytest.mark.parametrize("tiling", ["[1, 3]", "[0, 2, 5]", "[1, 1, 1]", "[0, 20]"])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_depthwise_window_takes_its_halo_from_a_fused_convolution(
    tuned, tiling, stride, tmp_path
):
    g = GraphBuilder()
    x = g.Transpose(g.input(g.random(2, 9, 11, 16)), perm=[0, 3, 1, 2])
    x = g.Relu(g.Conv(x, g.weight(24, 16, 3, 3), pads=[1] * 4))
    x = g.Conv(x, g.weight(24, 1, 3, 3), group=24, pads=[1] * 4, strides=[stride] * 2)
    g.output(g.Transpose(x, perm=[0, 2, 3, 1]))
    text = with_tiling(to_kernels(g, tuned, tmp_path, "winograd=false"), f"{tiling}, fuse = 1")
    assert nn_opt(text, "--nn-to-host").count("nnk.dispatch") == 1
    check(tuned, text, g)


@pytest.mark.parametrize(("batch", "stride", "features"), [(1, 2, 96), (2, 1, 90)])
def test_a_large_expansion_joins_its_depthwise_layer(tuned, tmp_path, batch, stride, features):
    g = GraphBuilder()
    x = g.Transpose(g.input(g.random(batch, 91, 57, 16)), perm=[0, 3, 1, 2])
    x = g.Relu(g.Conv(x, g.weight(features, 16, 1, 1), g.weight(features)))
    x = g.Conv(x, g.weight(features, 1, 3, 3), group=features, pads=[1] * 4, strides=[stride] * 2)
    g.output(g.Transpose(g.Mul(x, g.Sigmoid(x)), perm=[0, 2, 3, 1]))
    text = to_kernels(g, tuned, tmp_path)
    assert "fuse = 1" in text or tuned.name == "native" or tuned.is_gpu
    check(tuned, text, g)


def test_a_tiled_kernel_gives_the_same_bits_on_any_threads(tmp_path):
    g = two_layers()
    text = with_tiling(to_kernels(g, TARGETS["native"], tmp_path), "[12], fuse = 1")
    x = g.random(5000, 24)
    one, three = (TARGETS["native"].compile(text, threads=n).run({"x": x})[0] for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rows = 6, panel = 16", "rows = 6, panel = 32", "as its weights are packed"),
        ("block = 2", "block = 2, part = 6", "multiples of 4"),
        ("integer_dot = pairs", "integer_dot = unsigned_quads", "describes other instructions"),
    ],
)
def test_what_does_not_fit_is_refused(old, new, message, tmp_path):
    target = TARGETS["x86-64-v3"]
    with pytest.raises(nn_mlir.Error, match=message):
        target.compile(replace(old, new, to_kernels(dense(), target, tmp_path)))


def test_nn_compile_takes_the_target_of_the_module_and_no_other(tmp_path):
    g = dense()
    kernels = to_kernels(g, TARGETS["x86-64-v2"], tmp_path)
    for text in (kernels, nn_opt(kernels, "--nn-to-host", "--nn-to-vector", "--nn-finalize")):
        source = nn_mlir.Source("mlir", text)
        assert nn_mlir.compile(source).target == "x86-64-v2"
        with pytest.raises(nn_mlir.Error, match="lowered for --target=x86-64-v2"):
            nn_mlir.compile(source, target="x86-64-v3")


@pytest.mark.parametrize("declared", [100_001, "n"])
def test_one_chain_adds_a_long_row_in_blocks(declared, tmp_path):
    g, target = GraphBuilder(), TARGETS["native"]
    g.output(g.ReduceSum(g.input(np.full((2, 100_001), 0.7, np.float32), [2, declared]), [1]))
    text, count = re.subn(
        "vector_loop<.*?>", "vector_loop<lanes = 2, chains = 1>", to_kernels(g, target, tmp_path)
    )
    assert count
    np.testing.assert_allclose(target.compile(text).run(g.feeds)[0], 70_000.7, rtol=2e-5)


@pytest.mark.parametrize("lanes", [16, 32, 64])
def test_masks_of_many_vectors_on_wasm(lanes, tmp_path):
    g, target = GraphBuilder(), TARGETS["wasm32"]
    for dtype in (np.float32, np.int8):
        x = g.input(g.rng.integers(-99, 99, (3, 215)).astype(dtype), [3, None])
        g.output(g.Abs(x), g.Abs(g.Slice(x, [0], [999], [1], [2])))
    text, count = re.subn(
        "vector_loop<.*?>", f"vector_loop<lanes = {lanes}>", to_kernels(g, target, tmp_path)
    )
    assert count
    assert_outputs_match(target.compile(text).run(g.feeds), run_onnxruntime(g.model(), g.feeds))


def draw_schedules(text, rng):
    """Replaces every schedule by another that is valid."""

    def pick(*options):
        return options[rng.integers(len(options))]

    def draw(match):
        kind, fields = match[1], match[2]
        if kind == "register_tile":
            panel = re.search(r"panel = \d+", fields)[0]
            fields = f"rows = {pick(1, 2, 5, 7)}, {panel}, block = {pick(1, 3, 8)}, "
            # A sum of one block of narrow weights has no parts.
            op = text[text.rindex("\n", 0, match.start()) : match.start()]
            part = pick(0, 4, 12) * (not re.search(r"x1x\d+xi32>.*#nnk.blocks", op))
            fields += f"part = {part}, spread = {pick(1, 2, 3)}"
        elif kind == "pixel_run":
            fields = f"pixels = {pick(1, 3, 9)}"
        elif kind == "vector_loop":
            fields = f"lanes = {pick(2, 4, 16)}, chains = {pick(1, 3)}, chunk = {pick(16, 256)}"
        elif kind == "workgroup":
            fields = f"invocations = {pick(8, 32, 128)}"
        elif kind == "workgroup_tiles":
            fill = f"fill = {pick(0, 9, 999)}"
            tile = f"invocations = {pick(32, 64, 256)}, across = {pick(1, 4, 16)}, {fill}, "
            tile += f"rows = {pick(1, 3)}, columns = {pick(1, 2)}, depth = {pick(4, 16)}, "
            fields = f"tiles = [#nnk.workgroup_tile<{tile} least_rows = {pick(1, 9)}>], "
            fields += f"invocations = {pick(32, 64)}, across = {pick(1, 8, 32)}, {fill}"
        return f"nnk.schedule = #nnk.{kind}<{fields}>"

    return re.sub(r"nnk.schedule = #nnk.(\w+)<((?:tiles = \[.*?\])?.*?)>", draw, text)


def draw_tilings(text, rng):
    """Tries a tiling on each kernel, and keeps those that are not refused."""
    for position in reversed(range(len(KERNEL.findall(text)))):
        sizes = [*rng.choice([0, 1, 3], rng.integers(0, 3)).tolist(), int(rng.choice([1, 2, 5]))]
        tiled = with_tiling(text, f"{sizes}, fuse = {rng.integers(0, 3)}", position)
        if try_tool("nn-opt", "--nn-to-host", "--nn-to-vector", text=tiled):
            text = tiled
    return text


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(4, 100))]
)
def test_random_schedules_on_a_random_graph(tuned, seed, tmp_path):
    case, rng = differential.make_case(seed), np.random.default_rng(seed)
    g = case.build()[0]
    text = draw_schedules(to_kernels(g, tuned, tmp_path), rng)
    if not tuned.is_gpu:
        text = draw_tilings(text, rng)
    differential.check_model(text, g.feeds, case, tuned)
