"""nn_mlir.compile, load and Model."""

import gc
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import nn_mlir
import numpy as np
import pytest
from nn_testing.examples import DIGITS, DIGITS_FOLDER, SCALE, held_out_digits, stateless_lstm
from nn_testing.onnx_graphs import GraphBuilder, run_onnxruntime
from nn_testing.tools import BUILD, run_command

X = np.arange(6, dtype=np.float32).reshape(2, 3)
PYTHON_ENV = {**os.environ, "PYTHONPATH": str(BUILD / "python")}


def difference():
    g = GraphBuilder()
    a, b = g.input(X, ["rows", 3], name="a"), g.input(X[0], name="b")
    g.output(g.Sub(a, b, outputs=["difference"], name="subtract"))
    return g.model()


@pytest.fixture(scope="module")
def model():
    return nn_mlir.compile(difference())


def test_describes_itself(model):
    assert model.inputs[0] == nn_mlir.TensorInfo("a", "float32", ("rows", 3))
    assert [info.name for info in model.outputs] == ["difference"]
    assert "(a: float32[rows,3], b: float32[3]) ->" in repr(model)


class DLPackOnly:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "a",
    [X, np.asfortranarray(X), X[::-1], np.broadcast_to(X[0], (2, 3)), X.astype(">f4"), X[:0]],
    ids=["dense", "fortran", "reversed", "broadcast", "swapped", "empty"],
)
def test_any_layout(model, a):
    np.testing.assert_array_equal(model(a, X[1]), a - X[1], strict=True)


def test_ways_to_call(model):
    expected = X - X[1]
    np.testing.assert_array_equal(model.run({"b": X[1], "a": X}), [expected])
    np.testing.assert_array_equal(model(X, b=[3, 4, 5]), expected)
    np.testing.assert_array_equal(model(b=X[1], a=DLPackOnly(X)), expected)


def test_dlpack_is_not_copied(model):
    # Only if the model is handed the very same memory can it see the overlap.
    a = X.copy()
    with pytest.raises(nn_mlir.Error, match="overlaps"):
        model.run_into({"a": DLPackOnly(a), "b": X[1]}, [a], np.empty(0, np.uint8))


def test_outputs_are_fresh_and_large_ones_aligned(model):
    first, second = (model(np.full((1000, 3), n, np.float32), X[0]) for n in (1, 2))
    np.testing.assert_array_equal(second - first, 1)
    assert first.flags.writeable and first.ctypes.data % 64 == second.ctypes.data % 64 == 0


@pytest.mark.parametrize(
    ("args", "kwargs", "cause"),
    [
        ([X], {}, "input 'b' is missing"),
        ([X], {"c": X}, "there is no input 'c'"),
        ([X, X, X], {}, "takes 2 inputs"),
        ([X], {"a": X}, "given twice"),
        ([X, X], {}, r"input 'b' must be float32\[3\]; got a: float32\[2,3\], b: float32\[2,3\]"),
        ([X.astype(np.float64), X[0]], {}, r'is float64 .* \.astype\("float32"\)'),
        ([np.ma.masked_less(X, 2), X[0]], {}, "mask"),
        ([None, X[0]], {}, "input 'a' is object"),
    ],
)
def test_bad_call(model, args, kwargs, cause):
    with pytest.raises(nn_mlir.Error, match=cause):
        model(*args, **kwargs)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("absent.onnx", {}, "^cannot read 'absent.onnx': No such file"),
        (3, {}, "cannot compile a int"),
        (nn_mlir.Source("mlir", "func.func"), {}, "model:1:10: error"),
        (DIGITS, {"target": "gpu"}, "unknown target 'gpu'"),
        (DIGITS, {"quantize": "int4"}, "int8"),
        (DIGITS, {"threads": 0}, "threads"),
    ],
)
def test_bad_compile(source, options, cause):
    with pytest.raises(nn_mlir.Error, match=cause):
        nn_mlir.compile(source, **options)


@pytest.mark.parametrize("b", [X[1], [3, 4, 5]], ids=["array", "list"])
def test_pinned_inputs(b):
    model = nn_mlir.compile(difference(), input_shapes={"a": [2, None]}, input_values={"b": b})
    assert [info.shape for info in model.inputs] == [(2, 3)]
    np.testing.assert_array_equal(model(X), X - X[1])


def test_every_element_type(target):
    types = {"i1": bool, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
    types |= {"f64": np.float64} | {f"i{n}": f"int{n}" for n in (8, 16, 32, 64)}
    tensors = [f"tensor<3x{name}>" for name in types]
    arguments = ", ".join(f"%a{i}: {tensor}" for i, tensor in enumerate(tensors))
    values, results = ", ".join(f"%a{i}" for i in range(len(types))), ", ".join(tensors)
    model = target.compile(
        f"func.func @f({arguments}) -> ({results}) {{return {values}: {results}}}"
    )
    inputs = [np.array([1, 0, -3]).astype(dtype) for dtype in types.values()]
    for actual, expected in zip(model(*inputs), inputs, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_save_load_and_pickle(model, tmp_path):
    model.save(tmp_path / "m.so")
    assert "model_run(" in (tmp_path / "m.h").read_text()
    loaded = nn_mlir.load(tmp_path / "m.so", threads=2)

    # Another model under the same name must not be taken for the one already loaded.
    nn_mlir.compile(SCALE).save(tmp_path / "m.so")
    assert nn_mlir.load(tmp_path / "m.so")([2])[0] == [6]
    for same in (loaded, pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_array_equal(same(X, X[1]), X - X[1])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.h", "m.so"]
    with pytest.raises(nn_mlir.Error, match="cannot write"):
        model.save(tmp_path / "absent" / "m.so")


def test_saves_what_cannot_run_here(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("NN_NODE", "absent")
        nn_mlir.compile(SCALE, target="wasm32").save(tmp_path / "a b.wasm")
    script = """const model = await (await import("./a b.mjs")).load();
                const x = { data: Float32Array.of(2), shape: [1] };
                console.log(model.run({ x })[0].data[0])"""
    assert run_command("node", "--input-type=module", "-e", script, cwd=tmp_path) == "6\n"


def test_running_loads_no_llvm(model, tmp_path):
    model.save(tmp_path / "m.so")
    script = "import nn_mlir; nn_mlir.load('m.so').start(); print(open('/proc/self/maps').read())"
    maps = run_command(sys.executable, "-c", script, cwd=tmp_path, env=PYTHON_ENV)
    assert "m.so" in maps and "libLLVM" not in maps


def test_compiling_leaves_signal_handlers_alone():
    script = f"""import nn_mlir, signal
signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
nn_mlir.compile({str(SCALE)!r})
signal.raise_signal(signal.SIGUSR1)"""
    assert run_command(sys.executable, "-c", script, env=PYTHON_ENV) == "handled\n"


def test_models_are_released():
    def held():
        gc.collect()
        with open("/proc/self/maps") as maps:
            return maps.read().count("model.so"), len(os.listdir("/proc/self/fd"))

    before = held()
    model = nn_mlir.compile(SCALE, threads=2)
    model([1])
    assert held() > before
    del model
    assert held() == before


def test_threads_share_a_model(target):
    model = target.compile(DIGITS, threads=1 if target.name == "wasm32" else 2)
    batches = np.array_split(held_out_digits()[0][:100], 16)
    expected = [model(batch) for batch in batches]
    with ThreadPoolExecutor(8) as pool:
        for actual, wanted in zip(pool.map(model, batches), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)


def test_threads_compile_at_once():
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: nn_mlir.compile(difference())(X, X[0] + n), range(4))
        np.testing.assert_array_equal(list(results), [X - X[0] - n for n in range(4)])


def test_releases_the_gil():
    model = nn_mlir.compile(DIGITS, reference=True)
    inputs = {"images": np.tile(held_out_digits()[0], (4, 1, 1))}
    model.start()
    worker = threading.Thread(target=model.run, args=[inputs])
    interval = sys.getswitchinterval()
    # Now the worker gives up the GIL only by choice, or by ending.
    sys.setswitchinterval(60)
    try:
        worker.start()
        time.sleep(0.001)
        assert worker.is_alive()
    finally:
        sys.setswitchinterval(interval)
        worker.join()


def test_profile():
    model = nn_mlir.compile(difference(), profile=True)
    for _ in range(3):
        model(X, X[0])
    [kernel] = model.profile()
    assert (kernel.name, kernel.calls) == ("subtract", 3) and kernel.seconds > 0
    with pytest.raises(nn_mlir.Error, match="profile"):
        nn_mlir.compile(SCALE).profile()


def test_stream(target):
    g = stateless_lstm()
    [whole] = run_onnxruntime(g.model(), g.feeds)
    stream = target.compile(g.model(), streaming=True).stream(batch=2)
    for _ in range(2):
        chunks = [stream(chunk) for chunk in np.split(g.feeds["x"], [1, 1, 5])]
        np.testing.assert_allclose(np.concatenate(chunks), whole, rtol=0, atol=1e-5)
        stream.reset()
    with pytest.raises(nn_mlir.Error):
        stream(g.feeds["x"][:, :1])


def test_stream_needs_states(model):
    with pytest.raises(nn_mlir.Error, match="streaming=True"):
        model.stream()


def test_int8_keeps_the_demo_accurate():
    images, labels = held_out_digits()
    exact, rough = (nn_mlir.compile(DIGITS, quantize=q)(images) for q in (None, "int8"))
    assert np.mean(rough.argmax(1) == labels) >= np.mean(exact.argmax(1) == labels) - 0.01

    halves = [{"images": half} for half in np.split(images, 2)]
    [deviation] = nn_mlir.quantization_error(DIGITS, halves)
    assert deviation.name == "probabilities"
    assert deviation.max_error == pytest.approx(np.abs(rough - exact).max(), rel=1e-3)
    assert deviation.argmax_agreement == np.mean(rough.argmax(1) == exact.argmax(1))
    assert 0 < deviation.rms_error < deviation.max_error


def test_demo():
    printed = run_command(sys.executable, DIGITS_FOLDER / "demo.py", env=PYTHON_ENV)
    images, labels = held_out_digits()
    accuracy = np.mean(run_onnxruntime(DIGITS, {"images": images})[0].argmax(1) == labels)
    assert f"{accuracy:.1%} of 360" in printed


@pytest.mark.full
def test_dask_recipe():
    printed = run_command(sys.executable, DIGITS_FOLDER / "cluster.py", env=PYTHON_ENV)
    images, labels = held_out_digits()
    right = np.sum(run_onnxruntime(DIGITS, {"images": images})[0].argmax(1) == labels)
    assert printed == f"{right} of 360 right\n"
