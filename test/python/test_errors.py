"""Every failure is an nn_mlir.Error, and still of the class that Python has for its cause."""

import errno
import pickle
import tempfile
from unittest import mock

import nn_mlir
import numpy as np
import pytest
from nn_mlir import Error, Source, onnx_backend
from nn_mlir import graph as nn
from nn_testing.examples import SCALE, stateless_lstm
from nn_testing.onnx_graphs import GraphBuilder

X = {"x": np.ones(2, np.float32)}
WORKSPACE = np.empty(64, np.uint8)


def check(kind, cause, function, *arguments):
    with pytest.raises(Error, match=cause) as caught:
        function(*arguments)
    # A worker process sends its failure back as a pickle.
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, Error) and isinstance(error, kind)
        assert str(error) == str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    ("source", "options", "kind", "cause"),
    [
        (SCALE, {"speed": 11}, TypeError, "unexpected keyword argument 'speed'"),
        (SCALE, {"input_shapes": [2]}, AttributeError, "input_shapes must map names"),
        (SCALE, {"input_shapes": {"x": 2}}, TypeError, "input_shapes must map names"),
        (SCALE, {"input_values": {"x": [[1], [1, 2]]}}, ValueError, "input_values must map"),
        (SCALE, {"soname": "a\0b"}, Error, "zero byte"),
        (SCALE, {"device": "a\0b"}, Error, "zero byte"),
        (SCALE, {"name": "\ud800"}, UnicodeEncodeError, "surrogates"),
        (SCALE, {"winograd": np.ones(2)}, ValueError, "ambiguous"),
        (SCALE, {"threads": "2"}, Error, "threads must be"),
        (f"{SCALE}\0.onnx", {}, ValueError, "zero byte"),
        (Source("mlir", None), {}, TypeError, "contents must be bytes or text"),
        (stateless_lstm().model(), {"exporter": 1}, TypeError, "exporter"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\0" not in value else "",
)
def test_compile(source, options, kind, cause):
    check(kind, cause, lambda: nn_mlir.compile(source, **options))


def test_compile_without_a_temporary_folder(tmp_path):
    with mock.patch.object(tempfile, "tempdir", str(tmp_path / "absent")):
        error = check(FileNotFoundError, "absent", nn_mlir.compile, SCALE)
    assert error.errno == errno.ENOENT and "absent" in error.filename


@pytest.fixture(scope="module")
def model():
    return nn_mlir.compile(SCALE)


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda m: nn_mlir.load(None), TypeError, "NoneType"),
        (lambda m: nn_mlir.load("m\0.so"), ValueError, "zero byte"),
        (lambda m: nn_mlir.load("."), Error, "not a regular file"),
        (lambda m: nn_mlir.load(SCALE, thread=2), TypeError, "thread"),
        (lambda m: nn_mlir.Model(3), TypeError, "int"),
        (lambda m: m.save(None), TypeError, "NoneType"),
        (lambda m: m.save("m\0.so"), ValueError, "zero byte"),
        (lambda m: m.save("m" * 300), Error, "too long"),
        (lambda m: m.run(None), TypeError, "takes one mapping"),
        (lambda m: m.run(None, X), TypeError, "takes one mapping"),
        (lambda m: m.query(inputs=X), TypeError, "takes one mapping"),
        (lambda m: m.run([X["x"]]), Error, "must be a mapping"),
        (lambda m: m(np.broadcast_to(np.float32(1), [2**60])), MemoryError, "allocate"),
        (lambda m: m.run_into(X, X["x"], WORKSPACE), TypeError, "a list of outputs"),
        (lambda m: m.run_into(X, [None, None], WORKSPACE), Error, "output 'y'"),
        (lambda m: m.run_into(X, [], None), TypeError, "workspace"),
        (lambda m: nn_mlir.quantization_error(SCALE, 3), TypeError, "not iterable"),
        (lambda m: nn_mlir.from_chainer(3, 4), Exception, "from_chainer"),
        (lambda m: onnx_backend.prepare(SCALE), AttributeError, "graph"),
    ],
)
def test_model(model, call, kind, cause):
    check(kind, cause, call, model)


def test_output_that_memory_cannot_hold():
    g = GraphBuilder()
    column = np.ones((2**20, 1), np.float32)
    g.output(g.Add(g.input(column, ["n", 1]), g.input(column.T, [1, "m"])))
    check(MemoryError, "allocate", nn_mlir.compile(g.model()).run, g.feeds)


def test_unpickling_a_damaged_artifact(model):
    function, (artifact, *options) = model.__reduce__()
    check(Error, "cannot load the model: .*truncated", function, artifact[:5000], *options)


def test_save_changes_nothing_if_a_companion_is_in_the_way(tmp_path):
    (tmp_path / "m.mjs").mkdir()
    model = nn_mlir.compile(SCALE, target="wasm32")
    check(Error, "m.mjs.*not a regular file", model.save, tmp_path / "m.wasm")
    assert [path.name for path in tmp_path.iterdir()] == ["m.mjs"]


def test_stream():
    model = nn_mlir.compile(stateless_lstm().model(), streaming=True)
    check(ValueError, "batch must be", model.stream, -1)
    check(TypeError, "batch must be", model.stream, 1.5)
    check(TypeError, "not a mapping", model.stream().run, [1])


@pytest.mark.parametrize(
    ("build", "kind"),
    [
        (lambda g, x: g.input("y", 3), TypeError),
        (lambda g, x: g.input("y", [3], dtype="real"), TypeError),
        (lambda g, x: g.input("y", [2**70]), TypeError),
        (lambda g, x: g.constant([[1], [1, 2]]), ValueError),
        (lambda g, x: g.draw("a\0.dot"), Exception),
        (lambda g, x: nn.relu(3), AttributeError),
        (lambda g, x: nn.softmax(x, 1.5), TypeError),
        (lambda g, x: nn.concat([], "C"), Exception),
        (lambda g, x: x + "one", ValueError),
        (lambda g, x: x.reshape([1.5]), TypeError),
        (lambda g, x: bool(x), TypeError),
        (lambda g, x: x.extent("N") * 0.5, TypeError),
    ],
)
def test_graph(build, kind):
    g = nn.Graph()
    check(kind, None, build, g, g.input("x", ["batch", 3], "NC"))


def test_public_functions_still_pickle():
    for function in (nn_mlir.compile, nn_mlir.load, nn.relu, nn.softmax, nn.Graph.input):
        assert pickle.loads(pickle.dumps(function)) is function
