"""Passes take time linear in the number of ops."""

import resource

import pytest
from nn_testing.tools import run_tool

T = "tensor<?x8x8xf32>"
# Ten ops that give every pass work, and ask for an extent at each link of the chain.
LINK = f"""
  %a# = nn.transpose %x# permutation = [0, 2, 1] : ({T}) -> {T}
  %b# = nn.scalar_affine %a# scale = 2.0 : {T}
  %c# = nn.axiswise_bias %b#, %bias order = NCW axis = C : ({T}, tensor<8xf32>) -> {T}
  %d# = nn.pad %c# low = [0, 0, 1] high = [0, 0, 1] : ({T}) -> tensor<?x8x10xf32>
  %e# = nn.conv %d#, %w order = NCW weight_order = NCW : (tensor<?x8x10xf32>, tensor<8x8x3xf32>) -> {T}
  %f# = nn.scalar_affine %e# scale = 0.5 bias = 1.0 : {T}
  %n# = tensor.dim %f#, %zero : {T}
  %g# = nn.reshape %f# shape = [%n#, -1, 8] : ({T}) -> tensor<?x?x8xf32>
  %h# = nn.relu %g# : tensor<?x?x8xf32>
  %x@ = nn.add %h#, %x# : (tensor<?x?x8xf32>, {T}) -> {T}"""  # noqa: E501


def write_chain(path, ops):
    links = (LINK.replace("#", str(i)).replace("@", str(i + 1)) for i in range(ops // 10))
    path.write_text(f"""func.func @main(%x0: {T}) -> {T} {{
  %zero = arith.constant 0 : index
  %bias = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<8xf32>
  %w = arith.constant dense<0.5> : tensor<8x8x3xf32>{"".join(links)}
  return %x{ops // 10} : {T}
}}""")


def measure(path, flag):
    """Processor time, which other jobs on the machine disturb less than the clock."""
    times = []
    for _ in range(3):
        start = resource.getrusage(resource.RUSAGE_CHILDREN)
        run_tool("nn-opt", path, flag, "--mlir-disable-threading", "-o", path.with_suffix(".out"))
        end = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime)
    return min(times)


@pytest.mark.parametrize(
    "flag", ["--nn-optimize", "--nn-optimize=channels-last", "--canonicalize", "--nn-insert-checks"]
)
def test_ten_times_the_ops_take_at_most_fifteen_times_as_long(tmp_path, flag):
    seconds = []
    for ops in (1_000, 10_000):
        write_chain(tmp_path / "chain.mlir", ops)
        seconds.append(measure(tmp_path / "chain.mlir", flag))
    print(flag, seconds)
    assert seconds[1] <= 15 * seconds[0]
