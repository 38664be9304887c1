"""ONNX files as users have them."""

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from onnx import TensorProto, helper

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n"


def sum_graph():
    g = GraphBuilder()
    g.output(
        g.Add(g.input(np.ones(300, np.float32)), g.constant(np.arange(300, dtype=np.float32), "w"))
    )
    return g


def make_external(tensor, **entries):
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def save_external(path, **entries):
    """Saves a model whose weights are where `entries` say, and returns those weights."""
    g = sum_graph()
    weights = g.initializers[0].raw_data
    make_external(g.initializers[0], **entries)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(g.model().SerializeToString())
    return weights


def assert_adds_the_weights(path):
    np.testing.assert_array_equal(
        nn_mlir.compile(path)(np.ones(300, np.float32)), np.arange(1, 301)
    )


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (LFS_POINTER, "Git LFS pointer"),
        (sum_graph().model().SerializeToString()[:700], "truncated"),
        (b"<html>Not found</html>", "not an ONNX model"),
    ],
    ids=["missing", "empty", "pointer", "truncated", "html"],
)
def test_not_a_model(tmp_path, contents, cause):
    if contents is not None:
        (tmp_path / "m.onnx").write_bytes(contents)
    with pytest.raises(nn_mlir.Error, match=f"m.onnx.*{cause}"):
        nn_mlir.compile(tmp_path / "m.onnx")


def test_tensor_with_too_little_data():
    g = sum_graph()
    g.initializers[0].raw_data = bytes(8)
    with pytest.raises(nn_mlir.Error, match="'w' has 8 bytes of data, but its shape needs 1200"):
        nn_mlir.compile(g.model())


@pytest.mark.parametrize("offset", [0, 3, 2**31 + 4096])
def test_external_weights(tmp_path, offset):
    weights = save_external(tmp_path / "m.onnx", location="data/w.bin", offset=offset, length=1200)
    (tmp_path / "data").mkdir()
    with open(tmp_path / "data" / "w.bin", "wb") as file:
        file.seek(offset)
        file.write(weights)
    assert_adds_the_weights(tmp_path / "m.onnx")


def test_model_and_weights_linked_from_a_cache(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "b").write_bytes(
        save_external(tmp_path / "blobs" / "a", location="w.bin")
    )
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "m.onnx").symlink_to("../blobs/a")
    (tmp_path / "snapshot" / "w.bin").symlink_to("../store/b")
    assert_adds_the_weights(tmp_path / "snapshot" / "m.onnx")


@pytest.mark.parametrize("location", ["../w.bin", "x/../../w.bin", "{}/w.bin"])
def test_weights_outside_the_folder(tmp_path, location):
    path = tmp_path / "model" / "m.onnx"
    (tmp_path / "w.bin").write_bytes(save_external(path, location=location.format(tmp_path)))
    with pytest.raises(nn_mlir.Error, match="'w'.*outside the model's folder"):
        nn_mlir.compile(path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(None, "missing"), (bytes(100), "truncated"), (LFS_POINTER, "Git LFS")],
    ids=["missing", "truncated", "pointer"],
)
def test_damaged_weights(tmp_path, contents, cause):
    save_external(tmp_path / "m.onnx", location="w.bin")
    if contents is not None:
        (tmp_path / "w.bin").write_bytes(contents)
    with pytest.raises(nn_mlir.Error, match=f"w.bin.*{cause}"):
        nn_mlir.compile(tmp_path / "m.onnx")


def test_external_weights_need_a_path(tmp_path):
    save_external(tmp_path / "m.onnx", location="w.bin")
    with pytest.raises(nn_mlir.Error, match="pass the model's path"):
        nn_mlir.compile(onnx.load(tmp_path / "m.onnx", load_external_data=False))


def test_initializer_that_is_also_an_input():
    g = sum_graph()
    g.inputs.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [300]))
    assert nn_mlir.compile(g.model()).run(g.feeds)[0][7] == 8
    assert nn_mlir.compile(g.model(), input_values={"w": 2.5}).run(g.feeds)[0][7] == 3.5


def test_typed_fields_and_odd_names(target):
    g = GraphBuilder()
    for index, dtype in enumerate(
        ["float16", "float32", "int8", "uint8", "int32", "uint32", "int64", "bool"]
    ):
        values = np.array([0, 1, -3, 100]).astype(dtype)
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        g.initializers.append(helper.make_tensor(dtype, element, [4], values))
        x = g.input(values[::-1].copy(), name=f'{index}: é "x" /* % */\\')
        g.output(g.Concat(x, dtype, axis=0, outputs=[f"out\n{index}"]))
    check_graph(target, g)
