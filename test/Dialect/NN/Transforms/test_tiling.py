"""Stock transform scripts on nn ops, through the plugin, and on their linalg."""

import re

import numpy as np
import pytest
from nn_testing import numpy_windows as windows
from nn_testing import stock
from nn_testing.numpy_windows import Window, reorder
from nn_testing.onnx_graphs import assert_outputs_match
from nn_testing.op_cases import Case, Random, build_module, weights
from nn_testing.stages import nn_opt

RANDOM = Random(3)
PADDED = Window([3, 2], [2, 1], [1, 2], [2, 1], [1, 2])


def plain_cases():
    x, row, column = RANDOM(5, 7), RANDOM(7), RANDOM(5, 1)
    yield Case("relu %0", [x], np.maximum(x, 0))
    yield Case("sub %0, %1", [row, column], row - column)
    yield Case("select %0, %1, %2", [column > 0, x, row], np.where(column > 0, x, row))
    yield Case("cast %0", [x * 9], np.int32(x * 9))
    yield Case("axiswise_scale %0, %1 order = NC axis = C", [x, row], x * row)
    a, b = RANDOM(3, 1, 5, 4), RANDOM(4, 4, 7)
    yield Case("matmul %0, %1", [a, b], a @ b)
    yield Case("tensordot %0, %1 lhs_axes = [3] rhs_axes = [1]", [a, b], np.tensordot(a, b, (3, 1)))
    w = RANDOM(9, 5)
    yield Case("linear %0, %1 order = CN weight_order = NC", [x, w], (w @ x).T)


def window_cases():
    x = RANDOM(3, 8, 7, 6)
    for window, groups in [(PADDED, 1), (PADDED, 2), (PADDED, 6), (Window([2, 3], [2, 1]), 1)]:
        w = RANDOM(*window.kernel, 6 // groups, 6)
        text = f"conv %0, %1 order = NCHW weight_order = HWCN {window.text} groups = {groups}"
        y = windows.conv(x, w, window, groups)
        yield Case(text, [reorder(x, "NHWC", "NCHW"), weights(w)], reorder(y, "NHWC", "NCHW"))
    window = Window([3, 3], [2, 2], pads_begin=[1, 0], pads_end=[1, 1])
    options = f"order = NHWC kernel = [3, 3] {window.text}"
    for rounding in ("floor", "ceil", "cover_all"):
        y = windows.max_pool(x, window, rounding)
        yield Case(f"max_pool %0 {options} rounding = {rounding}", [x], y)
        for divisor in ("real", "padded", "window"):
            y = windows.average_pool(x, window, rounding, divisor)
            yield Case(
                f"average_pool %0 {options} rounding = {rounding} divisor = {divisor}", [x], y
            )
    text = f"im2col %0 order = NHWC result_order = CNWH kernel = {PADDED.kernel} {PADDED.text}"
    yield Case(text, [x], reorder(windows.im2col(x, PADDED), "NHWC", "CNWH"))


def tile(name, sizes):
    loops = ", !any" * np.count_nonzero(sizes)
    return f"""
        %{name[3:]} = transform.structured.match ops{{["{name}"]}} in %root : (!any) -> !any
        transform.structured.tile_using_for %{name[3:]} tile_sizes {sizes} \
            : (!any) -> (!any{loops})"""


@pytest.mark.parametrize("mode", ["static", "dynamic"])
@pytest.mark.parametrize("sizes", [[2, 3, 3, 2], [0, 1, 0, 4]], ids=["every-axis", "some-axes"])
@pytest.mark.parametrize("make_cases", [plain_cases, window_cases], ids=["plain", "windows"])
def test_every_tileable_op(make_cases, sizes, mode):
    cases = list(make_cases())
    text, feeds = build_module(cases, mode)
    ranks = {f"nn.{case.text.split()[0]}": case.outputs[0].ndim for case in cases}
    # A tile of an average pool holds more of them, so all ops are found first.
    lines = "".join(tile(name, sizes[:rank]) for name, rank in ranks.items()).splitlines()
    script = "\n".join(sorted(lines, key=lambda line: "match" not in line))
    tiled = stock.transform(text, script)
    assert tiled.count("scf.for") == sum(
        np.count_nonzero(sizes[: c.outputs[0].ndim]) for c in cases
    )
    outputs = stock.StockModel(nn_opt(tiled, "--nn-to-linalg")).run(feeds)
    assert_outputs_match(
        outputs, [case.outputs[0] for case in cases], [case.text for case in cases]
    )


def test_the_manuals_script(tmp_path):
    text = stock.run_manual_command("mlir-opt docs/examples/stock/tile.mlir", tmp_path)
    # The convolution is fused into the rectifier's two loops.
    assert re.findall(r"scf.for|linalg.conv_2d|linalg.matmul", text) == [
        *["scf.for", "scf.for", "linalg.conv_2d"],
        *["scf.for", "scf.for", "linalg.matmul"],
    ]
    x, filters, w = RANDOM(2, 9, 9, 3), RANDOM(3, 3, 3, 8), RANDOM(9, 9, 8, 10)
    image = windows.conv(x, filters, Window([3, 3], pads_begin=[1, 1], pads_end=[1, 1]), 1)
    model = stock.StockModel(text[: text.index("  transform.named_sequence")] + "}")
    outputs = model.run({"x": x, "filters": filters, "w": w})
    assert_outputs_match(outputs, [np.tensordot(np.maximum(image, 0), w, 3)])


def test_the_linalg_of_windows_vectorizes():
    x, w = RANDOM(1, 9, 9, 4), RANDOM(3, 3, 4, 8)
    window = Window([3, 3], [2, 2], pads_begin=[1, 1], pads_end=[1, 1])
    options = f"order = NHWC weight_order = HWCN {window.text}"
    pooling = f"order = NHWC kernel = [3, 3] {window.text}"
    cases = [
        Case(f"conv %0, %1 {options} {{test.tag}}", [x, w], windows.conv(x, w, window, 1)),
        Case(f"max_pool %0 {pooling} {{test.tag}}", [x], windows.max_pool(x, window, "floor")),
    ]
    text, feeds = build_module(cases, "static")
    # One row of the result and of the window at a time is a 1-D op, which upstream vectorizes.
    script = """
        %ops = transform.structured.match attributes{test.tag} in %root : (!any) -> !any
        %rows:3 = transform.structured.tile_using_for %ops tile_sizes [0, 1, 0, 0, 1, 0]
            : (!any) -> (!any, !any, !any)
        %lines = transform.structured.decompose %rows#0 : (!any) -> !any
        transform.structured.vectorize %lines : !any
        %function = transform.structured.match ops{["func.func"]} in %root : (!any) -> !any
        transform.apply_patterns to %function {
          transform.apply_patterns.vector.lower_contraction
        } : !any"""
    vectorized = stock.transform(nn_opt(text, "--nn-to-linalg"), script)
    assert not re.search(r"linalg.(conv|pooling)", vectorized)
    assert re.search(r"arith.maximumf .* : vector<", vectorized)
    assert "vector.outerproduct" in vectorized
    assert_outputs_match(stock.StockModel(vectorized).run(feeds), [c.outputs[0] for c in cases])
