"""Models as real tools write them: untidy, very old, or very new."""

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_mlir import onnx_backend
from nn_testing import node_cases
from nn_testing.onnx_graphs import GraphBuilder
from onnx import TensorProto, helper

f32 = np.float32
X = f32([[1, -2, 3], [-4, 5, -6]])


def run(model, feeds):
    return nn_mlir.compile(model).run(feeds)[0].tolist()


def run_node(opset, op, *operands, **attributes):
    g = GraphBuilder(opset)
    g.output(g.node(op, g.input(operands[0]), *operands[1:], **attributes))
    return run(g.model(), g.feeds)


def test_nodes_out_of_order_at_every_level():
    g = GraphBuilder()
    x = g.input(f32([1, -1]))
    branch = g.subgraph()
    branch.output(branch.Neg(branch.Add("late", "late")))
    branch.nodes.reverse()
    chosen = g.If(g.input(np.array(True)), then_branch=branch.graph(), else_branch=branch.graph())
    g.F(x, domain="local", outputs=["late"])
    body = [helper.make_node("Relu", ["t"], ["b"]), helper.make_node("Neg", ["a"], ["t"])]
    opsets = [helper.make_opsetid("", 21)]
    g.functions = [helper.make_function("local", "F", ["a"], ["b"], body, opsets)]
    g.output(chosen)
    assert run(g.model(), g.feeds) == [0, -2]


def test_a_long_chain_in_reverse():
    g = GraphBuilder()
    y = g.input(f32([1]))
    for _ in range(100_000):
        y = g.Identity(y)
    g.output(y)
    g.nodes.reverse()
    assert run(g.model(), g.feeds) == [1]


def test_the_last_of_two_initializers_counts():
    g = GraphBuilder()
    g.constant(f32([5]), "w")
    g.output(g.Add(g.input(f32([1])), g.constant(f32([2]), "w")))
    assert run(g.model(), g.feeds) == [3]


def test_what_no_output_needs_may_be_unsupported():
    g = GraphBuilder()
    x = g.input(f32([1, -1]))
    g.Shape(g.Mystery(g.Cast(x, to=TensorProto.STRING), domain="acme"))
    g.output(g.Relu(x))
    assert run(g.model(), g.feeds) == [1, 0]


def test_empty_auto_pad():
    x = f32([[[0, 1, 2, 3]]])
    assert run_node(17, "Conv", x, f32([[[1, 2]]]), auto_pad="", pads=[1, 0]) == [[[0, 2, 5, 8]]]
    assert run_node(17, "MaxPool", x, kernel_shape=[2], auto_pad="") == [[[1, 2, 3]]]


def test_squeeze_keeps_an_open_extent():
    g = GraphBuilder()
    g.output(g.Squeeze(g.input(X[:, None], ["n", 1, 3], "x")))
    model = nn_mlir.compile(g.model())
    assert model(X[:, None]).tolist() == X.tolist()
    with pytest.raises(nn_mlir.Error, match="extent 0 is 1, which would change the result's rank"):
        model(X[:1, None])
    assert onnx_backend.prepare(g.model()).run([X[:1, None]])[0].tolist() == X[0].tolist()


def test_stft_of_the_whole_signal():
    signal = f32([1, 2, 3, 4]).reshape(1, 4, 1)
    assert run_node(17, "STFT", signal, 2) == [[[[10, 0], [-2, 2], [-2, 0]]]]


def test_integer_scale():
    x = np.int32([7, 15, 10, 2**31 - 1])
    assert run_node(19, "QuantizeLinear", x, np.int32(4), np.uint8(0)) == [2, 4, 2, 255]


def test_required_conditions():
    g = GraphBuilder()
    x = g.input(f32([1, 2]), ["n"])
    g.Require(g.Less(g.Shape(x), 4), outputs=[], domain="nn_mlir", message="too long")
    g.Require(g.Less(x, 9.0), outputs=[], domain="nn_mlir", message="too large")
    g.output(g.Neg(x))
    model = nn_mlir.compile(g.model())
    assert model(f32([1, 2, 3])).tolist() == [-1, -2, -3]
    for bad, message in [(f32([1] * 4), "too long"), (f32([1, 9]), "too large")]:
        with pytest.raises(nn_mlir.Error, match=message):
            model(bad)


@pytest.mark.parametrize(
    ("opset", "op", "operands", "attributes", "expected"),
    [
        (6, "Add", [X, f32([1, 2])], {"broadcast": 1, "axis": 0}, X + [[1], [2]]),
        (1, "Mul", [X, f32([1, 2, 3])], {"broadcast": 1, "consumed_inputs": [0, 0]}, X * [1, 2, 3]),
        (6, "Gemm", [X, X.T, f32([1])], {"broadcast": 1}, X @ X.T + 1),
        (6, "PRelu", [X[None], f32([2, 3])], {}, [np.where(X < 0, X * [[2], [3]], X)]),
        (6, "Dropout", [X], {"is_test": 1}, X),
        (1, "Cast", [X / 2], {"to": "INT32"}, np.trunc(X / 2)),
        (1, "Concat", [X, X], {}, np.hstack([X, X])),
        (1, "Reshape", [X], {"shape": [3, -1]}, X.reshape(3, 2)),
        (1, "Pad", [X], {"paddings": [0, 1, 1, 0]}, np.pad(X, [(0, 1), (1, 0)])),
        (1, "Tile", [X, f32(2), f32(1)], {}, np.tile(X, [1, 2])),
        (1, "GlobalLpPool", [X[None]], {"p": 1.0}, [[[6], [15]]]),
        (
            1,
            "Upsample",
            [X[None, None]],
            {"height_scale": 2.0, "width_scale": 1.0},
            [[X.repeat(2, 0)]],
        ),
        (
            28,
            "SpaceToDepth",
            [np.arange(8.0).reshape(1, 2, 2, 2)],
            {"blocksize": 2, "mode": "CRD"},
            np.arange(8).reshape(1, 8, 1, 1),
        ),
        (29, "Gemm", [X[None], X], {"transB": 1}, [X @ X.T]),
        (
            29,
            "ScatterElements",
            [np.int32([1, -4]), [0, 1, 1], np.int32([2, 0, 0])],
            {"reduction": "mean"},
            [1, -2],
        ),
        (
            29,
            "ScatterND",
            [X[0], np.zeros((2, 0), np.int32), X],
            {"reduction": "add"},
            X[0] + X.sum(0),
        ),
    ],
)
def test_other_opsets(opset, op, operands, attributes, expected):
    assert run_node(opset, op, *operands, **attributes) == np.asarray(expected).tolist()


def test_the_first_ir_version():
    g = GraphBuilder(1)
    g.output(g.LeakyRelu(g.input(X), alpha=0.5))
    model = g.model()
    model.ir_version = 1
    model.ClearField("opset_import")
    model.graph.node[0].attribute[0].ClearField("type")
    assert run(model, g.feeds) == np.maximum(X, X / 2).tolist()


OLD_EXPORTS = sorted(node_cases.FOLDER.parent.glob("pytorch-*/*"))


@pytest.mark.full
@pytest.mark.parametrize("folder", OLD_EXPORTS, ids=lambda folder: folder.name)
def test_exports_of_opset_6(folder):
    inputs, expected = (node_cases.load_tensors(folder, kind) for kind in ("input", "output"))
    actual = onnx_backend.prepare(onnx.load(folder / "model.onnx")).run(inputs)
    node_cases.assert_node_outputs_match(folder.name, actual, expected)
