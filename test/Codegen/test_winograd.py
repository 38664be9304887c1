"""Winograd convolution along any axes: long kernels, strides, dilations and strips."""

import re

import numpy as np
import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, check_graph, run_onnxruntime
from nn_testing.stages import to_kernels
from nn_testing.targets import TARGETS

#: The image, the kernel, the convolution's attributes, and what its transform must mention.
LAYERS = {
    "signal": ((301,), (3,), {"pads": [1, 1]}, "taps = 3"),
    "five_taps": ((200,), (5,), {"pads": [4, 0]}, "taps = 5"),
    "pieces": ((310,), (11,), {"pads": [15, 15], "dilations": [3]}, "taps = 4, dilation = 3"),
    "strided": ((803,), (3,), {"strides": [2]}, "stride = 2"),
    "dilated": ((21, 27), (3, 3), {"pads": [2, 3, 2, 3], "dilations": [2, 3]}, "dilation = 3"),
    "five_by_five": ((14, 17), (5, 5), {"pads": [2] * 4}, "taps = 5"),
    "one_by_seven": ((9, 33), (1, 7), {"pads": [0, 3, 0, 3]}, "outputs = 1, taps = 1"),
    "volume": ((3, 12, 11), (3, 3, 3), {"pads": [1] * 6}, "outputs = 1, taps = 1"),
}


def add_layer(g, image, kernel, attributes, channels=200, features=163, dynamic=False):
    shape = ["n", channels, *"dhw"[: len(image)]] if dynamic else None
    x = g.input(g.random(2 if dynamic else 1, channels, *image), shape)
    y = g.Conv(x, g.weight(features, channels, *kernel), g.weight(features), **attributes)
    g.output(g.LeakyRelu(y))
    return x


@pytest.mark.parametrize("name", LAYERS)
def test_each_layer_is_transformed_and_accurate(name, tmp_path):
    g = GraphBuilder()
    add_layer(g, *LAYERS[name][:3])
    target = TARGETS["x86-64-v3"]
    [line] = re.findall("nnk.winograd_input.*", to_kernels(g, target, tmp_path))
    assert LAYERS[name][3] in line
    expected = run_onnxruntime(g.model(), g.feeds)
    assert_outputs_match(target.compile(g.model()).run(g.feeds), expected, tolerance=1e-5)


@pytest.fixture
def tuned_cpu(target):
    if target.reference or target.is_gpu:
        pytest.skip("only a CPU's tuned path has Winograd's algorithm")
    return target


@pytest.mark.parametrize("winograd", [True, "compact"])
def test_all_layers(tuned_cpu, winograd):
    g = GraphBuilder()
    for image, kernel, attributes, _ in LAYERS.values():
        add_layer(g, image, kernel, attributes, channels=48, features=43)
    check_graph(tuned_cpu, g, winograd=winograd)


@pytest.mark.parametrize("name", ["pieces", "dilated"])
def test_dynamic_extents_go_in_strips(tuned_cpu, name, tmp_path):
    g = GraphBuilder()
    image, kernel, attributes, _ = LAYERS[name]
    x = add_layer(g, image, kernel, attributes, channels=32, features=35, dynamic=True)
    if tuned_cpu.name == "x86-64-v3":
        assert "fuse = 2" in to_kernels(g, tuned_cpu, tmp_path)
    lengths = [1, 2, 13, 97] if name == "dilated" else [1, 11, 12, 13, 1234]
    check_graph(tuned_cpu, g, *({x: g.random(1, 32, *image[:-1], n)} for n in lengths))


def test_a_large_image_keeps_its_points_on_the_stack():
    g = GraphBuilder()
    x = g.Transpose(g.input(g.random(1, 150, 201, 32)), perm=[0, 3, 1, 2])
    y = g.Add(g.Conv(x, g.weight(32, 32, 3, 3), pads=[1] * 4), x)
    g.output(g.Transpose(g.Relu(y), perm=[0, 2, 3, 1]))
    one = check_graph(TARGETS["native"], g)
    assert one.query(g.feeds)[1] < 4096
    two = TARGETS["native"].compile(g.model(), threads=2)
    np.testing.assert_array_equal(one.run(g.feeds)[0], two.run(g.feeds)[0])


def test_compact_weights_keep_their_size(tmp_path):
    g = GraphBuilder()
    add_layer(g, (40, 40), (3, 3), {}, channels=128, features=128)
    onnx.save(g.model(), tmp_path / "model.onnx")
    growth = {}
    for winograd in (True, "compact"):
        text = to_kernels(g, TARGETS["x86-64-v3"], tmp_path, f"compact-winograd={winograd != 1}")
        assert "nnk.winograd_input" in text
        check_graph(TARGETS["native"], g, winograd=winograd).save(tmp_path / "model.so")
        sizes = [(tmp_path / name).stat().st_size for name in ("model.so", "model.onnx")]
        growth[winograd] = sizes[0] / sizes[1]
    assert growth["compact"] < 1.3 < 2 < growth[True]
