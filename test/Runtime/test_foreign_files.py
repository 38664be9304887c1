"""A file that is no model is named for what it is, by every tool, whatever it is called."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import tarfile
import zipfile

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.examples import SCALE
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import run_tool


def negation():
    g = GraphBuilder()
    g.output(g.Neg(g.input(g.random(2), name="x")))
    return g.model()


ONNX = negation().SerializeToString()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(*names):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            for name in names:
                archive.writestr(name, bytes(100_000))

    return written(write)


def write_tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.add(SCALE, "m.mlir")


FILES = {
    "TFLite model.*tosa-converter-for-tflite.*tf2onnx": b"\x1c\0\0\0TFL3" + bytes(40),
    # This header's length starts with the byte that ONNX starts with.
    "safetensors.*export": struct.pack("<Q", 264) + b'{"w":{}}'.ljust(264),
    "GGUF.*export": b"GGUF\3\0\0\0" + bytes(16),
    "ORT format": b"\x14\0\0\0ORTM" + bytes(40),
    "ExecuTorch": b"\x1c\0\0\0ET12" + bytes(40),
    "PyTorch checkpoint.*torch.onnx.export": zipped("m/data.pkl", "m/data/0"),
    "PyTorch checkpoint": pickle.dumps(0x1950A86A20F9469CFC6C, 2),
    "TorchScript": zipped("m/data/0", "m/data.pkl", "m/constants.pkl"),
    "exported program.*nn_mlir.compile": zipped("m/data/0", "m/data.pkl", "m/archive_format"),
    "Keras model.*nn_mlir.compile": zipped("metadata.json", "config.json", "model.weights.h5"),
    "HDF5.*nn_mlir.compile": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "zip archive.*unzip": zipped("m.onnx"),
    "gzip.*gunzip": gzip.compress(ONNX, mtime=0),
    "bzip2": bz2.compress(ONNX),
    "xz file": lzma.compress(ONNX),
    "tar archive": written(write_tar),
    "NumPy": written(lambda file: np.save(file, np.ones(2))),
    "Python pickle": pickle.dumps({"weights": [1.0]}),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html>",
    "XML": b'<?xml version="1.0"?><net/>',
    "JSON": b'{\n  "architectures": []\n}',
    "text format": str(negation()).encode(),
    "ONNX in a text format": onnx.printer.to_text(negation()).encode(),
    "UTF-16": SCALE.read_text().encode("utf-16"),
    "already compiled": b"\0asm\1\0\0\0",
}


def refusals(path):
    with pytest.raises(nn_mlir.Error) as caught:
        nn_mlir.compile(path)
    return [
        str(caught.value),
        run_tool("nn-compile", path, "-o", path.parent / "out.so", status=1).stderr,
        run_tool("nn-translate", "--import-onnx", path, status=1).stderr,
    ]


@pytest.mark.parametrize("kind", FILES)
def test_named_by_contents(tmp_path, kind):
    for name in ("m", "m.onnx", "m.mlir"):
        (tmp_path / name).write_bytes(FILES[kind])
        with pytest.raises(nn_mlir.Error, match=f"^cannot read '.*/{name}': it is .*{kind}"):
            nn_mlir.compile(tmp_path / name)
    with pytest.raises(nn_mlir.Error, match=kind):
        nn_mlir.compile(nn_mlir.Source("onnx", FILES[kind]))


@pytest.mark.parametrize(
    ("name", "contents", "kind"),
    [
        ("m.gguf", FILES["GGUF.*export"], "GGUF"),
        ("m.keras", FILES["Git LFS pointer"], "Git LFS"),
        ("m.PTH", b"\1\2\3", "PyTorch checkpoint"),
        ("m.npz", written(lambda file: np.savez(file, np.ones(2))), "NumPy"),
        ("saved_model.pb", b"\x08\1\x12\2\x0a\0", "TensorFlow"),
        ("m.onnx.data", np.ones(4, np.float32).tobytes(), "external weights"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_tool_says_it(tmp_path, name, contents, kind):
    (tmp_path / name).write_bytes(contents)
    for message in refusals(tmp_path / name):
        assert kind in message and len(message.splitlines()) == 1


def test_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    assert all("it is a folder; give the .onnx file" in text for text in refusals(folder))
    (folder / "saved_model.pb").touch()
    assert all("it is a TensorFlow model" in text for text in refusals(folder))


def test_unknown_bytes_are_not_parsed_as_mlir(tmp_path):
    (tmp_path / "m.bin").write_bytes(bytes(range(256)))
    with pytest.raises(nn_mlir.Error, match="neither ONNX nor MLIR"):
        nn_mlir.compile(tmp_path / "m.bin")


@pytest.mark.parametrize("name", ["m", "m.pb", "m.pt", "m.mlir", "m.tflite", "m.h5"])
def test_onnx_under_any_name(tmp_path, name):
    # A producer's name lies where a FlatBuffer has its signature.
    model = negation()
    model.producer_name = "ORTModule"
    (tmp_path / name).write_bytes(model.SerializeToString())
    np.testing.assert_array_equal(nn_mlir.compile(tmp_path / name)([1, 2]), [-1, -2])


def test_onnx_with_its_fields_in_another_order(tmp_path):
    (tmp_path / "m").write_bytes(ONNX[2:] + ONNX[:2])
    np.testing.assert_array_equal(nn_mlir.compile(tmp_path / "m")([1, 2]), [-1, -2])


def test_mlir_under_any_name(tmp_path):
    (tmp_path / "m.pt").write_bytes(SCALE.read_bytes())
    assert nn_mlir.compile(tmp_path / "m.pt")([2])[0] == [6]


@pytest.mark.parametrize(
    "op, advice",
    [
        ("stablehlo.abs %x : tensor<2xf32>", "StableHLO.*iree-opt"),
        ('"stablehlo.abs"(%x) : (tensor<2xf32>) -> tensor<2xf32>', "StableHLO.*iree-opt"),
        (
            "torch_c.from_builtin_tensor %x : tensor<2xf32> -> !torch.vtensor<[2],f32>",
            "output_type=",
        ),
    ],
)
def test_dialects_that_upstream_lacks(op, advice):
    text = f"func.func @main(%x: tensor<2xf32>) {{\n%y = {op}\nreturn\n}}"
    with pytest.raises(nn_mlir.Error, match=advice):
        nn_mlir.compile(nn_mlir.Source("mlir", text))
