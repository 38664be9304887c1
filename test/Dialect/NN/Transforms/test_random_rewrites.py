"""Random graphs of the ops that rewrites look at, partly dynamic, against NumPy."""

import re

import nn_mlir
import numpy as np
import pytest
from nn_testing import numpy_windows as windows
from nn_testing.op_cases import Random, constant, describe_mismatch, tensor_type
from nn_testing.tools import run_tool


class Graph:
    """Each `grow_` method applies an op to the rank-4 value `x`, whose array is `a`."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.rng = self.random.rng
        self.lines, self.types, self.arrays = [], {}, {}
        self.input = self.define(self.random(2, 3, 4, 6))
        self.images = [self.input]
        steps = [getattr(self, name) for name in dir(self) if name.startswith("grow_")]
        for _ in range(25):
            x = self.pick(self.images[-2:])
            y = self.pick([*steps, self.grow_transpose, self.grow_affine])(x, self.arrays[x])
            if y and 4 <= self.arrays[y].size <= 1500:
                self.images.append(y)
        self.outputs = [self.images[-1], self.pick(self.images)]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def define(self, array):
        name = f"%v{len(self.types)}"
        extents = [str(n) if n == 1 or self.pick([0, 0, 1]) else "?" for n in array.shape]
        self.types[name], self.arrays[name] = f"tensor<{'x'.join([*extents, 'f32'])}>", array
        return name

    def constant(self, array):
        name = self.define(array)
        self.types[name] = tensor_type(array)
        self.lines.append(f"{name} = {constant(array)}")
        return name

    def extent(self, x, axis):
        name = f"%n{len(self.lines)}"
        self.lines.append(f"{name}_axis = arith.constant {axis} : index")
        self.lines.append(f"{name} = tensor.dim {x}, {name}_axis : {self.types[x]}")
        return name

    def op(self, text, *results):
        names = [self.define(result.astype(np.float32)) for result in results]
        operands = ", ".join(self.types[name] for name in re.findall(r"%v\d+", text))
        types = ", ".join(self.types[name] for name in names)
        types = f"({types})" if len(names) > 1 else types
        self.lines.append(f"{', '.join(names)} = nn.{text} : ({operands}) -> {types}")
        return self.pick(names)

    def grow_transpose(self, x, a):
        axes = self.pick([[0, 2, 3, 1], [0, 3, 1, 2], self.rng.permutation(4).tolist()])
        return self.op(f"transpose {x} permutation = {axes}", a.transpose(axes))

    def grow_reshape(self, x, a):
        axes = self.pick([range(4), self.rng.permutation(4)])
        shape = [self.pick([str(a.shape[i]), self.extent(x, i)]) for i in axes]
        shape[self.pick(range(4))] = "-1"
        result = a.reshape([a.shape[i] for i in axes])
        return self.op(f"reshape {x} shape = [{', '.join(shape)}]", result)

    def grow_affine(self, x, a):
        axis = self.pick(range(4))
        c = self.random(*self.pick([[], [a.shape[axis]] + [1] * (3 - axis)]), low=0.5, high=1.5)
        c = self.pick([c, c, np.ones_like(c)])
        name, model = self.pick([("add", np.add), ("sub", np.subtract), ("mul", np.multiply)])
        if self.pick([0, 1]):
            return self.op(f"{name} {self.constant(c)}, {x}", model(c, a))
        return self.op(f"{name} {x}, {self.constant(c)}", model(a, c))

    def grow_residual(self, x, a):
        other = self.pick([y for y in self.images if self.arrays[y].shape == a.shape])
        bounded = self.op(f"tanh {other}", np.tanh(self.arrays[other]))
        return self.op(f"sub {x}, {bounded}", a - self.arrays[bounded])

    def grow_reduction(self, x, a):
        axes = sorted(self.rng.choice(4, self.pick([1, 2]), replace=False).tolist())
        largest = a.max(tuple(axes), keepdims=True)
        y = self.op(f"max {x} axes = {axes} keep_dims", largest)
        if self.pick([0, 1]):
            shape = ", ".join(self.extent(x, i) for i in range(4))
            y = self.op(f"broadcast {y} shape = [{shape}]", np.broadcast_to(largest, a.shape))
        return self.op(f"add {x}, {y}", a + largest)

    def grow_pad(self, x, a):
        low, high = self.rng.integers(2, size=(2, 4)) * self.pick([[0, 0, 1, 1], [0, 1, 1, 0], 1])
        mode = self.pick(["constant", "constant", "edge"])
        result = np.pad(a, np.stack([low, high], 1), mode)
        return self.op(f"pad {x} low = {low.tolist()} high = {high.tolist()} mode = {mode}", result)

    def grow_slice(self, x, a):
        axis = self.pick(range(4))
        start, end, step = self.pick([(0, 99, 1), (1, 99, 1), (0, -1, 2), (-1, -99, -1)])
        result = a.take(range(a.shape[axis])[start:end:step], axis)
        bounds = f"starts = [{start}] ends = [{end}] steps = [{step}]"
        return self.op(f"slice {x} axes = [{axis}] {bounds}", result)

    def grow_gather(self, x, a):
        axis = self.pick(range(4))
        indices = self.rng.integers(-a.shape[axis], a.shape[axis], self.pick([1, 3, 7]))
        y = self.op(f"gather {x}, {self.constant(indices)} axis = {axis}", a.take(indices, axis))
        # Transposes pass only a gather that leads to a window.
        return self.pick([y, self.grow_window(y, self.arrays[y])])

    def grow_concat(self, x, a):
        axis, negated = self.pick(range(4)), self.op(f"neg {x}", -a)
        return self.op(f"concat {x}, {negated} axis = {axis}", np.concatenate([a, -a], axis))

    def grow_split(self, x, a):
        axis = int(np.argmax(a.shape))
        sizes = [a.shape[axis] // 2, (a.shape[axis] + 1) // 2]
        return self.op(f"split {x} axis = {axis} sizes = {sizes}", *np.split(a, sizes[:1], axis))

    def grow_window(self, x, a):
        order = self.pick(["NCHW", "NHWC", "WCNH"])
        image = windows.reorder(a, order, "NHWC")
        window = windows.Window([2, 3], pads_begin=[1, 1], pads_end=[0, 1])
        name = self.pick(["conv", "conv", "deconv", "max_pool", "average_pool"])
        if "pool" in name:
            text = f"{name} {x} order = {order} kernel = {window.kernel}"
            result = getattr(windows, name)(image, window)
        else:
            w = self.random(2, 3, image.shape[-1], 3) / 4
            text = f"{name} {x}, {self.constant(w)} order = {order} weight_order = HWCN"
            result = getattr(windows, name)(image, w, window)
        return self.op(f"{text} {window.text}", windows.reorder(result, "NHWC", order))

    def __str__(self):
        types = ", ".join(self.types[y] for y in self.outputs)
        header = f"func.func @main({self.input}: {self.types[self.input]}) -> ({types}) {{"
        return "\n".join([header, *self.lines, f"return {', '.join(self.outputs)} : {types}", "}"])


def check(seed, folder):
    graph, path = Graph(seed), folder / f"{seed}.mlir"
    path.write_text(str(graph))
    # nn-opt verifies after every pass.
    for flags in (
        ["--nn-optimize=channels-last"],
        ["--nn-sink-transposes", "--nn-fold-affine"],
        [],
    ):
        run_tool("nn-opt", path, *flags, "--nn-to-linalg")
    outputs = nn_mlir.compile(path).run({"arg0": graph.arrays[graph.input]})
    for actual, name in zip(outputs, graph.outputs, strict=True):
        assert describe_mismatch(actual, graph.arrays[name]) is None


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(6, 120))]
)
def test_random_graph(seed, tmp_path):
    check(seed, tmp_path)
