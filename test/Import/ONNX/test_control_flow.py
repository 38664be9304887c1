"""If, Loop, Scan and model-local functions."""

import nn_mlir
import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from onnx import AttributeProto, TensorProto, helper


def branch(g, build):
    body = g.subgraph()
    body.output(build(body))
    return body.graph()


def if_else(g, condition, then, otherwise):
    return g.If(
        condition, then_branch=branch(g, then), else_branch=branch(g, otherwise), name="choice"
    )


def loop_body(g, *state):
    body = g.subgraph()
    return body, *(body.input(sample) for sample in (np.array(0), np.array(True), *state))


def test_if_on_data(target):
    g = GraphBuilder()
    x, flag = g.input(g.random(3, 4), ["n", 4], "x"), g.input(np.array(True), name="flag")
    y = if_else(g, flag, lambda b: b.MatMul(x, b.weight(4, 2)), lambda b: b.Slice(x, [1], [3], [1]))
    g.output(g.Add(y, g.Slice(x, [0], [2], [1])))
    check_graph(target, g, {"flag": np.array(False), "x": g.random(5, 4)})


def test_if_on_a_shape(target):
    g = GraphBuilder()
    x = g.input(g.random(3), ["n"], "x")
    g.output(if_else(g, g.Greater(g.Size(x), 2), lambda b: b.Neg(x), lambda b: b.Exp(x)))
    check_graph(target, g, {"x": g.random(2)})


def test_pinning_folds_branches_that_differ(target):
    g = GraphBuilder()
    x, rate = g.input(g.random(1, 4), ["n", 4], "x"), g.input(np.array(16000), name="rate")
    g.output(if_else(g, g.Equal(rate, 16000), lambda b: b.Squeeze(x, [0]), lambda b: b.Relu(x)))
    with pytest.raises(nn_mlir.Error, match="'choice'.*value of 'rate', which --input-value"):
        target.compile(g.model()).run(g.feeds | {"rate": np.array(8000)})
    model = target.compile(g.model(), input_values={"rate": 16000})
    np.testing.assert_array_equal(model.run({"x": g.feeds["x"]})[0], g.feeds["x"][0])


def test_counted_loop_over_a_dynamic_axis(target):
    g = GraphBuilder()
    x, start = g.input(g.random(5, 4), ["t", 4], "x"), g.random(1, 4)
    body, i, more, state = loop_body(g, start)
    row = body.Slice(x, body.Unsqueeze(i, [0]), body.Unsqueeze(body.Add(i, 1), [0]), [0])
    state = body.Tanh(body.Add(body.MatMul(state, g.weight(4, 4)), row))
    body.output(
        body.Identity(more), state, body.Mul(body.Gather(x, i), body.Cast(i, to=TensorProto.FLOAT))
    )
    g.output(*g.Loop(g.Gather(g.Shape(x), 0), True, start, body=body.graph(), outputs=2))
    check_graph(target, g, {"x": g.random(1, 4)}, {"x": g.random(40, 4)})


def test_loop_until_a_condition(target):
    g = GraphBuilder()
    x, limit = g.input(np.float32([1, 2]), name="x"), g.input(np.array(100), name="limit")
    body, _, _, state = loop_body(g, np.float32([1, 2]))
    doubled = body.Add(state, state)
    body.output(body.Less(body.ReduceSum(doubled, keepdims=0), 50.0), doubled)
    g.output(g.Loop(limit, True, x, body=body.graph()))
    check_graph(target, g, {"limit": np.array(2)}, {"limit": np.array(0)})


def test_scan_that_grows_is_refused(target):
    g = GraphBuilder()
    body = g.subgraph()
    body.output(body.Concat(body.input(g.random(2)), body.input(g.random(2)), axis=0))
    x = g.input(g.random(3, 2))
    g.output(g.Scan(g.random(2), x, body=body.graph(), num_scan_inputs=1, name="grow"))
    with pytest.raises(nn_mlir.Error, match="'grow'.*carried shape from 2 to 4"):
        target.compile(g.model())


def test_scan_axes_and_directions(target):
    g = GraphBuilder()
    x = g.input(g.random(3, 5), [3, "t"], "x")
    body = g.subgraph()
    total = body.Add(body.Mul(body.input(g.random(3)), 0.5), body.input(g.random(3)))
    body.output(total, body.Neg(total), body.Exp(total))
    attributes = {
        "scan_input_axes": [1],
        "scan_input_directions": [1],
        "scan_output_axes": [0, -1],
        "scan_output_directions": [1, 0],
    }
    g.output(*g.Scan(g.random(3), x, body=body.graph(), num_scan_inputs=1, outputs=3, **attributes))
    check_graph(target, g, {"x": g.random(3, 2)})


@pytest.mark.parametrize("is_static", [True, False])
@pytest.mark.parametrize("shape", [(4, 0), (4, 2, 0), (4, 0, 2), (0, 3), (0, 0)])
@pytest.mark.parametrize("op", ["Scan", "Loop"])
def test_empty_scan_outputs(target, op, shape, is_static):
    g = GraphBuilder()
    x = g.input(g.random(*shape), None if is_static else ["t", "a", "b"][: len(shape)], "x")
    body = g.subgraph()
    if op == "Loop":
        counter = body.input(np.int64(0))
        body.output(body.Identity(body.input(np.bool_(True))))
    steps = body.Add(body.input(np.float32(0)), 1.0)
    row = body.Gather(x, counter) if op == "Loop" else body.input(g.random(*shape[1:]))
    body.output(steps, body.Neg(row))
    if op == "Loop":
        g.output(*g.Loop(g.Gather(g.Shape(x), 0), None, 0.0, body=body.graph(), outputs=2))
    else:
        g.output(*g.Scan(0.0, x, body=body.graph(), num_scan_inputs=1, outputs=2))
    if is_static and shape[0] == 0:
        # The body can only ever index out of range.
        with pytest.raises(nn_mlir.Error, match=r"node .*extent must be at least 1"):
            target.compile(g.model())
        return
    count, rows = target.compile(g.model()).run(g.feeds)
    assert (count, rows.shape) == (shape[0], shape)


def test_functions(target):
    def define(name, nodes, **options):
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
        return helper.make_function("local", name, ["a", "top"], ["b"], nodes, opsets, **options)

    leaky = helper.make_node("LeakyRelu", ["a"], ["t"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    clip = helper.make_node("Clip", ["t", "", "top"], ["b"])
    g = GraphBuilder()
    g.functions = [
        define("Act", [leaky, clip], attribute_protos=[helper.make_attribute("slope", 0.25)]),
        define("Act", [helper.make_node("Neg", ["a"], ["b"])], overload="negate"),
        define("Outer", [helper.make_node("Act", ["a", "top"], ["b"], domain="local", slope=2.0)]),
    ]
    x = g.input(np.float32([-4, 1, 8]))
    g.output(g.Act(x, domain="local"), g.Act(x, 2.0, slope=0.5, domain="local"))
    g.output(g.Outer(x, 3.0, domain="local"), g.Act(x, domain="local"))
    g.nodes[-1].overload = "negate"
    outputs = [y.tolist() for y in target.compile(g.model()).run(g.feeds)]
    assert outputs == [[-1, 1, 8], [-2, 1, 2], [-8, 1, 3], [4, -1, -8]]
