"""The graph builder's errors, text and drawing."""

import re
import shutil
from xml.etree import ElementTree

import nn_mlir
import numpy as np
import pytest
from nn_mlir import graph as nn
from nn_testing.tools import run_tool


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda g, x: x + g.input("y", [4], "C"), "nn.add"),
        (lambda g, x: x + g.input("y", [3], "C", "int32"), "element types"),
        (lambda g, x: x + g.input("y", [2, 3], "_N"), "clash"),
        (lambda g, x: x.astype("int32") * 0.5, "does not fit in int32"),
        (lambda g, x: x + nn.Graph().constant(1.0), "another graph"),
        (lambda g, x: nn.softmax(x, "T"), "float32[N=?, C=3] has no axis 'T'"),
        (lambda g, x: x.transpose("NN"), "must not repeat an axis"),
        (lambda g, x: x.change_order("N"), "drops an axis"),
        (lambda g, x: x.reshape([-1], "NC"), "does not name 1 axes"),
        (lambda g, x: x[:, 3], "out of range"),
        (lambda g, x: nn.max_pool(x, 2), "needs named axes"),
        (lambda g, x: nn.pad(x, {}, "mirror"), "'mirror' is not a valid mode"),
        (
            lambda g, x: nn.rnn(x[None], np.ones((2, 3)), np.ones((2, 2)), cilp=1),
            "no attribute 'cilp'",
        ),
        (lambda g, x: g.op("transpose", [x], [None]), "permutation"),
        (lambda g, x: g.op("add", [x], [None]), "operands"),
        (lambda g, x: g.input("x", [1]), "already an input"),
        (lambda g, x: g.input("y", [1], dtype="complex64"), "complex64"),
    ],
)
def test_errors_point_at_the_line(mistake, cause):
    g = nn.Graph()
    x = g.input("x", ["batch", 3], "NC")
    with pytest.raises(nn_mlir.Error, match=re.escape(cause)) as error:
        mistake(g, x)
    assert str(error.value).startswith(f"{__file__}:{mistake.__code__.co_firstlineno}: ")
    # The graph is still good.
    g.output(x * 2)
    assert "nn.mul" in str(g)


def test_run_time_errors_point_at_the_line():
    def look_up(ids):
        return nn.embedding(ids, np.ones((5, 3), np.float32))

    g = nn.Graph()
    g.output(look_up(g.input("ids", [1], dtype="int32")))
    with pytest.raises(nn_mlir.Error, match=f"test_graph.py:{look_up.__code__.co_firstlineno + 1}"):
        nn_mlir.compile(g)([5])


def test_prints_as_mlir(tmp_path):
    g = nn.Graph()
    x = g.input("x", ["batch", 3], "NC")
    nn.exp(x)
    g.output(nn.linear(x, g.constant(np.ones((3, 200), np.float32), "CN")), "y")
    assert "order = NC weight_order = CN" in str(g) and "nn.exp" not in str(g)
    (tmp_path / "g.mlir").write_text(str(g))
    run_tool("nn-opt", tmp_path / "g.mlir")


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_drawing_keeps_names_as_text(tmp_path):
    name = 'a"]; b -> c \\N <i>&amp; */'
    g = nn.Graph()
    g.output(nn.relu(g.input(name, [2, 3], "NC")), "y")
    g.draw(tmp_path / "g.svg")
    assert (tmp_path / "g.svg").read_text() == g._repr_svg_()
    texts = ElementTree.parse(tmp_path / "g.svg").iter("{http://www.w3.org/2000/svg}text")
    assert {text.text.strip() for text in texts} == {name, "relu", "y", "float32[N=2, C=3]"}
