"""Buffers across loops and branches, the arena, and long programs."""

import nn_mlir
import numpy as np
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, check_graph

T = "tensor<?xf32>"
X, Y = np.arange(1, 22, dtype=np.float32), np.linspace(-3, 2, 21, dtype=np.float32)


def function(body, results=2):
    """A function of %x and %y, with the small constants and the length %n of %steps."""
    return f"""
    func.func @f(%x: {T}, %y: {T}, %steps: tensor<?xi32>) -> ({", ".join([T] * results)}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %n = tensor.dim %steps, %c0 : tensor<?xi32>
      {body}
    }}"""


def check(target, body, oracle):
    model = target.compile(function(body, len(oracle(X, Y, 0))))
    for steps in range(4):
        outputs = model.run({"arg0": X, "arg1": Y, "arg2": np.zeros(steps, np.int32)})
        assert_outputs_match(outputs, oracle(X, Y, steps))


def test_nested_loops_that_swap_their_tensors(target):
    def oracle(a, b, n):
        for _ in range(2):
            for _ in range(n):
                a, b = b, np.tanh(a)
        return [a, b]

    body = f"""
      %r:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %x, %b = %y) -> ({T}, {T}) {{
        %s:2 = scf.for %j = %c0 to %n step %c1 iter_args(%p = %a, %q = %b) -> ({T}, {T}) {{
          %t = nn.tanh %p : {T}
          scf.yield %q, %t : {T}, {T}
        }}
        scf.yield %s#0, %s#1 : {T}, {T}
      }}
      return %r#0, %r#1 : {T}, {T}"""
    check(target, body, oracle)


def test_a_loop_that_rotates_and_reads_its_own_start(target):
    def oracle(x, y, n):
        start = -x
        a, b, c = start, start, y
        for _ in range(n):
            a, b, c = b, c, a + start
        return [a, b, c, start]

    body = f"""
      %start = nn.neg %x : {T}
      %r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %start, %b = %start, %c = %y)
          -> ({T}, {T}, {T}) {{
        %sum = nn.add %a, %start : {T}
        scf.yield %b, %c, %sum : {T}, {T}, {T}
      }}
      return %r#0, %r#1, %r#2, %start : {T}, {T}, {T}, {T}"""
    check(target, body, oracle)


def test_a_branch_on_shapes_may_change_the_shape(target):
    body = f"""
      %few = arith.cmpi slt, %n, %c2 : index
      %e = nn.exp %y : {T}
      %r = scf.if %few -> {T} {{
        %negated = nn.neg %e : {T}
        scf.yield %negated : {T}
      }} else {{
        %both = nn.concat %e, %x axis = 0 : ({T}, {T}) -> {T}
        scf.yield %both : {T}
      }}
      return %r, %r, %x : {T}, {T}, {T}"""

    def oracle(x, y, n):
        r = -np.exp(y) if n < 2 else np.concatenate([np.exp(y), x])
        return [r, r, x]

    check(target, body, oracle)


def test_a_slice_at_an_offset_from_data_is_checked(target):
    body = f"""
      %first = tensor.extract %steps[%c0] : tensor<?xi32>
      %size = arith.index_cast %first : i32 to index
      %r = tensor.extract_slice %x[%size] [%size] [1] : {T} to {T}
      return %r : {T}"""
    model = target.compile(function(body, 1))
    for size in (0, 10):
        [part] = model.run({"arg0": X, "arg1": Y, "arg2": np.int32([size])})
        np.testing.assert_array_equal(part, X[size : 2 * size])
    for size in (11, -1):
        with pytest.raises(nn_mlir.Error, match="the slice leaves axis 0"):
            model.run({"arg0": X, "arg1": Y, "arg2": np.int32([size])})


def test_an_op_without_a_lowering_is_refused_by_name():
    body = f"""
      %buffer = memref.alloc() : memref<4xf32>
      %value = memref.load %buffer[%c0] : memref<4xf32>
      %r = tensor.insert %value into %x[%c0] : {T}
      return %r : {T}"""
    with pytest.raises(nn_mlir.Error, match="cannot compile 'memref.alloc'"):
        nn_mlir.compile(nn_mlir.Source("mlir", function(body, 1)))


def test_a_long_program_keeps_its_results_and_its_checks(target):
    g = GraphBuilder()
    first = x = g.Tanh(g.input(g.random(3, 8), ["n", 8]))
    for _ in range(110):
        x = g.Tanh(g.Add(g.MatMul(x, g.weight(8, 8, scale=0.2)), first))
    ids = g.input(np.array([2, 0]))
    g.output(g.Gather(x, ids, name="late"))
    model = check_graph(target, g)
    with pytest.raises(nn_mlir.Error, match="late"):
        model.run(g.feeds | {ids: np.array([0, 3])})


@pytest.mark.cpu_only("a device chooses for itself")
def test_denormals_count_as_zero(target):
    if target.name == "wasm32":
        pytest.skip("WebAssembly has no such mode")
    g = GraphBuilder()
    g.output(g.Mul(g.input(np.float32([1e-40, 1e-30])), 1e30))
    assert target.compile(g.model()).run(g.feeds)[0].tolist() == [0, pytest.approx(1)]
    assert np.float32(1e-40) * np.float32(1e30) > 0, "the caller's mode is restored"
