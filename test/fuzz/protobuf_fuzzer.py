"""Reads arbitrary bytes as the Python package reads a model. It takes libFuzzer's arguments."""

import sys
from pathlib import Path

import atheris
import onnx
from google.protobuf.message import DecodeError

with atheris.instrument_imports(include=["nn_mlir"]):
    from nn_mlir import _cache, _session


def read(data):
    # The cache looks at a file before the compiler does.
    _cache._external_files(data, Path())
    try:
        model = onnx.ModelProto.FromString(data)
    except DecodeError:
        return
    # A session has compiled the model by then.
    if not model.HasField("graph"):
        return
    metadata = _session._read_metadata(data)

    def text(value):
        return value if isinstance(value, str) else value.decode(errors="replace")

    assert metadata == _session.ModelMetadata(
        producer_name=text(model.producer_name),
        domain=text(model.domain),
        version=model.model_version if model.HasField("model_version") else 2**63 - 1,
        description=text(model.doc_string),
        graph_name=text(model.graph.name),
        graph_description=text(model.graph.doc_string),
        custom_metadata_map={text(pair.key): text(pair.value) for pair in model.metadata_props},
    )


if __name__ == "__main__":
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
