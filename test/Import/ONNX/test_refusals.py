"""What the importer cannot honour, it refuses by name."""

import numpy as np
import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import ROOT, run_tool
from onnx import TensorProto, helper


@pytest.fixture
def refusal(tmp_path):
    def translate(g, *flags):
        onnx.save(g.model(), tmp_path / "m.onnx")
        arguments = ["--import-onnx", tmp_path / "m.onnx", "-o", tmp_path / "m.mlir", *flags]
        message = run_tool("nn-translate", *arguments, status=1).stderr
        assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]
        return message

    return translate


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (
            lambda g, x: g.TfIdfVectorizer(x, name="n"),
            "(TfIdfVectorizer): this op is not supported",
        ),
        (lambda g, x: g.Relu(x, name="n", domain="acme"), "(acme.Relu): this op is not"),
        (lambda g, x: g.Relu(x, name="n", alpha=1.0), "the attribute 'alpha' is not supported"),
        (lambda g, x: g.Relu(x, x, name="n"), "input 1 ('x') is not supported"),
        (lambda g, x: g.Relu(x, name="n", outputs=["a", "b"])[0], "output 1 ('b') is not"),
        (lambda g, x: g.Add(x, name="n"), "input 1 is missing"),
        (lambda g, x: g.Add(x, "ghost", name="n"), "'ghost' is not defined"),
        (lambda g, x: g.Add(x, 1, name="n"), "float32 and int64 differ"),
        (lambda g, x: g.Add(x, g.random(5), name="n"), "?x3 and 5 do not broadcast"),
        (lambda g, x: g.Elu(x, name="n", alpha=1), "'alpha' must be a float"),
        (lambda g, x: g.Gelu(x, name="n", approximate="fast"), "one of: none, tanh"),
        (lambda g, x: g.Softmax(x, name="n", axis=2), "axis 2 is out of range for rank 2"),
        (
            lambda g, x: g.LayerNormalization(x, g.random(3), name="n", axis=2, outputs=3)[0],
            "axis 2 is out of range for rank 2",
        ),
        (lambda g, x: g.MeanVarianceNormalization(x, name="n"), "axis 2 is out of range"),
        (
            lambda g, x: g.Gather(x, 3, name="n", axis=1),
            "index 3 is out of range for an extent of 3",
        ),
        (lambda g, x: g.MatMul(x, g.random(4, 2), name="n"), "nn.matmul"),
        (lambda g, x: g.Cast(x, name="n", to=TensorProto.STRING), "string is not supported"),
        (lambda g, x: g.Squeeze(x, [1], name="n"), "extent 1 must be 1, got 3"),
        (lambda g, x: g.Expand(x, [4], name="n"), "?x3 and 4 do not broadcast"),
        (lambda g, x: g.ScatterND(x, [[0]], g.random(1, 4), name="n"), "must be 3, got 4"),
        (lambda g, x: g.STFT(x, 1, None, 5, name="n"), "must be at least 5, got 3"),
        (lambda g, x: g.Expand(x, [2**21, 2**21, 1, 1], name="n"), "over the limit"),
        (lambda g, x: g.Reshape(x, [1] * 17, name="n"), "over 16 axes"),
        (
            lambda g, x: g.CumSum(x, g.Shape(x, end=1), name="n"),
            "shape of 'x', which --input-shape",
        ),
        (
            lambda g, x: g.ReduceSum(x, g.Abs(g.input([1], name="s")), name="n"),
            "value of 's', which --input-value",
        ),
    ],
)
def test_node(refusal, build, cause):
    g = GraphBuilder()
    g.output(build(g, g.input(g.random(2, 3), ["n", 3], "x")))
    [line] = refusal(g).splitlines()
    assert "node 'n' (" in line and cause in line


def test_blocks_with_too_few_zero_points(refusal):
    g = GraphBuilder()
    inputs = g.input(g.random(2, 32)), np.ones((3, 2, 8), np.uint8), g.random(6), np.uint8([1])
    options = {"K": 32, "N": 3, "block_size": 16, "accuracy_level": 4}
    g.output(g.MatMulNBits(*inputs, domain="com.microsoft", **options))
    assert "the number of elements of 'zero_points' must be 3, got 1" in refusal(g)


def test_every_unsupported_node_is_listed(refusal):
    g = GraphBuilder()
    x = g.input(g.random(2, 2))
    body = g.subgraph()
    body.output(body.ImageDecoder(x, name="nested"))
    first = g.Relu(g.TfIdfVectorizer(x, name="first"))
    g.output(g.StringSplit(first, name="downstream"), g.Elu(x, name="beside", beta=1.0))
    g.output(g.If(first, then_branch=body.graph(), else_branch=body.graph()))
    lines = refusal(g).splitlines()
    assert {line.split("'")[1] for line in lines} == {"first", "downstream", "beside", "nested"}


def test_refusals_of_one_kind_take_one_line(refusal):
    g = GraphBuilder()
    x = y = g.input(g.random(2))
    for i in range(200):
        y = g.Mystery(y, name=f"m{i}", domain="acme")
        g.initializers.append(helper.make_tensor(f"w{i}", TensorProto.COMPLEX64, [1], [1j]))
        g.output(g.Abs(f"w{i}", name=f"d{i}"))
    g.output(y, g.Elu(x, name="a", beta=1.0), g.Elu(x, name="b", gamma=1.0))
    mystery, weights, first, second = refusal(g).splitlines()
    assert mystery.endswith("not supported; likewise 'm1', 'm2', 'm3' and 196 more")
    assert "'w0' has the element type complex64" in weights and weights.endswith("196 more")
    assert "'beta'" in first and "'gamma'" in second


def test_nodes_that_cannot_be_ordered(refusal):
    g = GraphBuilder()
    g.output(g.Relu(g.Neg("t", name="n"), outputs=["t"]))
    assert "node 'n' depends on its own output" in refusal(g)
    g.nodes[0] = helper.make_node("Neg", [g.input(g.random(2))], ["t"])
    assert "'t' is defined twice" in refusal(g)


@pytest.mark.parametrize("opset", [0, 99])
def test_opset(refusal, opset):
    g = GraphBuilder(opset)
    g.output(g.Relu(g.input(g.random(2))))
    assert f"opset {opset} is not supported" in refusal(g)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--input-shape=y=1x3", "no input 'y' to pin; the inputs are 'x', 'k'"),
        ("--input-shape=x=2x4", "pinned to the shape [2, 4], but the model declares [n, 3]"),
        ("--input-shape=x=3", "pinned to the shape [3]"),
        ("--input-shape=x=9999999999999x3", "over the limit"),
        ("--input-value=x=1", "needs --input-shape as well"),
        ("--input-value=k=300", "'300' is not a value of type int8"),
        ("--input-value=k=1,2,3", "3 values do not fill its shape [2]"),
    ],
)
def test_pinning(refusal, flag, cause):
    g = GraphBuilder()
    g.output(g.input(g.random(2, 3), ["n", 3], "x"), g.input(np.int8([1, 2]), name="k"))
    assert cause in refusal(g, flag)


def test_recursive_function(refusal):
    g = GraphBuilder()
    calls = [helper.make_node("F", [a], [b], domain="local") for a, b in ("ab", "bc")]
    g.functions = [helper.make_function("local", "F", ["a"], ["c"], calls, [])]
    g.output(g.F(g.input(g.random(2)), domain="local"))
    assert "nested subgraphs and functions" in refusal(g)


def test_table_of_ops_is_current():
    table = run_tool("nn-translate", "--list-onnx-ops").stdout
    assert (ROOT / "docs" / "onnx-ops.md").read_text().endswith("\n\n" + table)
