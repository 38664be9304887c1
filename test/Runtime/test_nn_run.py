"""nn-run's handling of files and flags."""

import re

import numpy as np
import onnx
import pytest
from nn_testing.examples import DIGITS, SCALE, stateless_lstm
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import BUILD, input_flags, run_artifact, run_command, run_tool

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
IDS = np.array([1, 0], np.int64)


@pytest.fixture(scope="module")
def gather(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gather")
    g = GraphBuilder()
    g.output(g.Gather(g.input(X, ["n", 3, 4], name="x"), g.input(IDS, name="ids"), name="pick"))
    onnx.save(g.model(), folder / "m.onnx")
    run_tool("nn-compile", folder / "m.onnx", "-o", folder / "m.so")
    return folder / "m.so"


def refusal(artifact, tmp_path, *flags, env=None):
    process = run_tool(
        "nn-run", artifact, *flags, "--output-dir", tmp_path / "o", status=1, env=env
    )
    assert not (tmp_path / "o").exists()
    return process.stderr


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8"])
def test_npy_variants(gather, tmp_path, version, order, dtype):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, X.astype(dtype, order=order), (version, 0))
    [y] = run_artifact(gather, {"ids": IDS}, tmp_path, "--input", f"x={tmp_path}/x.npy")
    np.testing.assert_array_equal(y, X[IDS], strict=True)


def test_conversions_come_with_a_notice(gather, tmp_path):
    flags = input_flags({"x": X.astype(np.float64), "ids": IDS.astype(np.int32)}, tmp_path)
    assert run_tool("nn-run", gather, *flags).stderr.splitlines() == [
        "note: converted input 'x' from float64 to float32",
        "note: converted input 'ids' from int32 to int64",
    ]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"x": X}, "input 'ids' is missing; the model takes x: float32[n,3,4], ids: int64[2]"),
        ({"x": X, "id": IDS}, "there is no input 'id'"),
        ({"x": X[0], "ids": IDS}, "input 'x' must be float32[n,3,4]; got x: float32[3,4]"),
        ({"x": X, "ids": IDS * 1.0}, "holds float64 where the model takes int64; save it with .as"),
        ({"x": X * 1j, "ids": IDS}, "is not a real number"),
        ({"x": X, "ids": np.uint64([0, 2**63])}, "element 1 does not fit"),
        ({"x": X, "ids": IDS + 1}, "pick"),
    ],
)
def test_bad_input(gather, tmp_path, inputs, cause):
    assert cause in refusal(gather, tmp_path, *input_flags(inputs, tmp_path))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--input", "x"], "NAME=FILE.npy"),
        (["--input", "x=absent.npy"], "No such file"),
        (["--input", f"x={DIGITS}"], "not an .npy file"),
        (["--threads", "0"], "--threads takes a positive number"),
        (["--quick"], "--help"),
    ],
)
def test_bad_flag(gather, tmp_path, flags, cause):
    assert cause in refusal(gather, tmp_path, *flags)


@pytest.mark.parametrize("name", ["native", "wasm32"])
def test_damaged_artifact(tmp_path, name):
    run_tool("nn-compile", SCALE, f"--target={name}", "-o", path := tmp_path / "scale")
    whole = path.read_bytes()
    for contents, cause in [
        (b"", "the file is empty"),
        (whole[: len(whole) // 2], "the file is truncated"),
        (DIGITS.read_bytes(), "not a compiled model"),
        (
            whole.replace(b"1\0scale\0", b"2\0scale\0"),
            "ABI version 2, and this loader knows up to 1",
        ),
    ]:
        path.write_bytes(contents)
        assert cause in refusal(path, tmp_path)


def test_missing_emulator(tmp_path):
    run_tool("nn-compile", SCALE, "--target=wasm32", "-o", tmp_path / "m.wasm")
    flags = input_flags({"x": X.ravel()}, tmp_path)
    message = refusal(tmp_path / "m.wasm", tmp_path, *flags, env={"PATH": str(tmp_path)})
    assert "cannot start node" in message and "nodejs" in message


def test_benchmark_and_profile(tmp_path):
    g = GraphBuilder()
    g.output(g.MatMul(g.input(g.random(64, 128), name="x"), g.weight(128, 256), name="dense"))
    onnx.save(g.model(), tmp_path / "m.onnx")
    run_tool("nn-compile", tmp_path / "m.onnx", "-o", tmp_path / "m.so")
    flags = [*input_flags(g.feeds, tmp_path), "--benchmark", "--profile", "--seconds", 0.05]
    printed = run_tool("nn-run", tmp_path / "m.so", *flags).stdout
    assert float(re.match(r"median (\S+) ms", printed)[1]) > 0
    row = re.search(r"(\S+) +100.0% +1 +(\S+) +(\d+)%  dense", printed)
    milliseconds, rate, share = map(float, row.groups())
    assert rate * milliseconds * 1e6 == pytest.approx(2 * 64 * 128 * 256, rel=0.05)
    assert share == pytest.approx(100 * rate / float(re.search(r"peak: (\S+)", printed)[1]), abs=1)


def made_up(artifact, *flags):
    """What --benchmark says that it chose."""
    process = run_tool("nn-run", artifact, "--benchmark", "--seconds", 0.01, *flags)
    assert process.stdout.startswith("median")
    return re.findall(r"note: made up input (.*)", process.stderr)


def compile_graph(g, folder, *flags):
    onnx.save(g.model(), folder / "m.onnx")
    run_tool("nn-compile", folder / "m.onnx", *flags, "-o", folder / "m.so")
    return folder / "m.so"


RANDOM = "of random numbers from 0.5 to 1"


def test_made_up_indices_are_in_range(gather, tmp_path):
    assert made_up(gather) == [f"'x': float32[1,3,4] {RANDOM}", "'ids': int64[2] of zeros"]
    assert made_up(gather, *input_flags({"x": X}, tmp_path)) == ["'ids': int64[2] of ones"]
    flags = ["--benchmark", *input_flags({"ids": IDS + 5}, tmp_path)]
    assert "give the inputs with --input" in refusal(gather, tmp_path, *flags)


def test_made_up_extents_follow_the_given_ones(target, tmp_path):
    artifact = compile_graph(stateless_lstm(), tmp_path, "--streaming", f"--target={target.name}")
    for inputs, batch in ({}, 1), ({"x": np.ones((2, 7, 3), np.float32)}, 7):
        assert made_up(artifact, *input_flags(inputs, tmp_path)) == [
            *([] if inputs else [f"'x': float32[64,1,3] {RANDOM}"]),
            f"'initial_h0': float32[1,{batch},5] of zeros",
            f"'initial_c0': float32[1,{batch},5] of zeros",
        ]


@pytest.mark.parametrize(("window", "length"), [(3, 64), (400, 512), (5000, None)])
def test_made_up_extents_fit_the_model(tmp_path, window, length):
    g = GraphBuilder()
    g.output(g.Conv(g.input(g.random(1, 1, window), ["n", 1, "t"], "x"), g.weight(2, 1, window)))
    artifact = compile_graph(g, tmp_path)
    if length:
        assert made_up(artifact) == [f"'x': float32[1,1,{length}] {RANDOM}"]
    else:
        assert "cannot make up shapes" in refusal(artifact, tmp_path, "--profile")


def test_made_up_values_are_as_announced(tmp_path):
    g = GraphBuilder()
    for dtype in (np.float16, np.float32, np.float64, np.int8, np.uint32, bool):
        g.output(g.Cast(g.input(np.zeros(500, dtype)), to=onnx.TensorProto.DOUBLE))
    made_up(compile_graph(g, tmp_path), "--output-dir", tmp_path)
    values = [np.load(tmp_path / f"{i}.npy") for i in range(6)]
    assert all(0.5 <= x.min() < 0.55 and 0.95 < x.max() < 1 for x in values[:3])
    np.testing.assert_array_equal(values[3:], 1)


def test_needs_no_llvm():
    libraries = run_command("ldd", BUILD / "bin/nn-run")
    assert "libc.so" in libraries and "LLVM" not in libraries and "MLIR" not in libraries
