"""Writes the fuzzers' starting inputs under the folder given."""

import sys
from pathlib import Path

import numpy as np
from nn_testing import node_cases, onnx_seeds
from nn_testing.tools import ROOT
from onnx import external_data_helper, helper, numpy_helper


def write_models(folder):
    """Node tests come a second time, with dynamic extents and constant parameters."""
    for name, model in onnx_seeds.list_models().items():
        (folder / name).write_bytes(model.SerializeToString())
        if name not in node_cases.names():
            continue
        for index, array in enumerate(node_cases.load_tensors(name, "input")):
            declared = model.graph.input[index]
            if index > 0 and array.size <= 8:
                model.graph.initializer.append(numpy_helper.from_array(array, declared.name))
            for extent in declared.type.tensor_type.shape.dim[::2]:
                extent.dim_param = f"n{extent.dim_value}"
        (folder / f"{name}_dynamic").write_bytes(model.SerializeToString())


def write_arrays(folder):
    for index, dtype in enumerate(["<f4", ">f8", "<f2", "?", "i1", ">i4", "<u8"]):
        array = np.arange(6).reshape(2, 3).astype(dtype, order="CF"[index % 2])
        with open(folder / str(index), "wb") as file:
            np.lib.format.write_array(file, array, version=(1 + index % 3, 0))


def write_flags(folder):
    for index, text in enumerate(["x=1x3x224x224", "a=b=(1, ?, -1,)", "s=[]"]):
        (folder / str(index)).write_text(text)


def write_artifacts(folder):
    for path in (ROOT / "test/Runtime/frozen").glob("*/*/stream.*"):
        if path.suffix in (".so", ".wasm"):
            (folder / path.parent.name).write_bytes(path.read_bytes())


def write_texts(folder):
    profile = "0.5 50.0% 1 9.0 10%  conv\n1.0 100.0% 2 - -  total\n"
    for index, text in enumerate([profile, "PK\3\4", "GGUF", "%0 = stablehlo.add %a, %b"]):
        (folder / str(index)).write_text(text)


def write_messages(folder):
    weight = numpy_helper.from_array(np.zeros(1), "w")
    external_data_helper.set_external_data(weight, "weights.bin")
    graph = helper.make_graph([], "graph", [], [], [weight], doc_string="does nothing")
    model = helper.make_model(graph, producer_name="a", domain="b", model_version=3, doc_string="c")
    helper.set_model_props(model, {"key": "value"})
    (folder / "0").write_bytes(model.SerializeToString())


WRITERS = {
    "artifact": write_artifacts,
    "flags": write_flags,
    "npy": write_arrays,
    "onnx": write_models,
    "protobuf": write_messages,
    "text": write_texts,
}

if __name__ == "__main__":
    for target, write in WRITERS.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        write(folder)
