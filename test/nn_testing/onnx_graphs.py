"""Builds small ONNX models, and runs them on ONNX Runtime as the oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class GraphBuilder:
    """Collects nodes. Any capitalized method is an ONNX op: `g.Relu(x)`.

    Values are names. An input given as an array, list or number becomes an
    initializer, and None leaves an optional input out.
    """

    def __init__(self, opset=21, seed=0, prefix=""):
        self.opset = opset
        self.rng = np.random.default_rng(seed)
        self.nodes, self.inputs, self.outputs, self.initializers = [], [], [], []
        self.functions = []
        #: A sample value for each input.
        self.feeds = {}
        self._prefix = prefix
        self._count = 0

    def _fresh(self, stem):
        self._count += 1
        return f"{self._prefix}{stem}_{self._count}"

    def random(self, *shape, scale=1.0):
        return np.asarray(self.rng.standard_normal(shape) * scale, np.float32)

    def input(self, sample, shape=None, name=None):
        """Declares an input like `sample`. Strings in `shape` are dynamic extents."""
        sample = np.asarray(sample)
        name = name or self._fresh("input")
        element = helper.np_dtype_to_tensor_dtype(sample.dtype)
        declared = sample.shape if shape is None else shape
        self.inputs.append(helper.make_tensor_value_info(name, element, declared))
        self.feeds[name] = sample
        return name

    def constant(self, value, name=None):
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, (np.ndarray, np.generic)):
            array = array.astype(np.float32)
        name = name or self._fresh("constant")
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    @staticmethod
    def tensor(value):
        """For an attribute."""
        return numpy_helper.from_array(np.asarray(value))

    def weight(self, *shape, scale=1.0):
        return self.constant(self.random(*shape, scale=scale))

    def node(self, op, *inputs, outputs=1, name=None, domain=None, **attributes):
        """Adds a node. `outputs` is a count or a list of names."""
        operands = [
            "" if x is None else x if isinstance(x, str) else self.constant(x) for x in inputs
        ]
        results = [self._fresh(op) for _ in range(outputs)] if isinstance(outputs, int) else outputs
        name = name or self._fresh(op)
        self.nodes.append(
            helper.make_node(op, operands, results, name, domain=domain, **attributes)
        )
        return results[0] if len(results) == 1 else results

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **attributes: self.node(op, *inputs, **attributes)

    def output(self, *names):
        self.outputs.extend(helper.make_empty_tensor_value_info(name) for name in names)

    def subgraph(self):
        """Returns a builder for a branch or a loop body."""
        return GraphBuilder(self.opset, prefix=self._fresh("sub") + "/")

    def graph(self):
        name = self._prefix or "graph"
        return helper.make_graph(self.nodes, name, self.inputs, self.outputs, self.initializers)

    def model(self):
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(domain, 1) for domain in domains]
        return helper.make_model(
            self.graph(), opset_imports=opsets, functions=self.functions, ir_version=10
        )


def onnxruntime_session(model):
    """Opens a path or a ModelProto with the optimizer off: it miscompiles some graphs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_onnxruntime(model, feeds):
    return onnxruntime_session(model).run(None, feeds)


def assert_outputs_match(actual, expected, labels=None, tolerance=None):
    """Floats match within a share of the largest expected magnitude; the rest exactly."""
    assert len(actual) == len(expected)
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        label = f"output {labels[index] if labels else index}"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), label
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted, err_msg=label)
            continue
        share = tolerance or {2: 1e-2, 4: 1e-4, 8: 1e-10}[wanted.itemsize]
        largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        np.testing.assert_allclose(got, wanted, rtol=0, atol=share * largest, err_msg=label)


def check_graph(target, g, *other_feeds, **options):
    """Compiles `g` once, and compares it with ONNX Runtime on its samples and `other_feeds`."""
    model = g.model()
    compiled, session = target.compile(model, **options), onnxruntime_session(model)
    for feeds in (g.feeds, *other_feeds):
        feeds = g.feeds | feeds
        labels = [output.name for output in g.outputs]
        assert_outputs_match(compiled.run(feeds), session.run(None, feeds), labels)
    return compiled
