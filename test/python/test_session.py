"""`import nn_mlir as ort`, against the real one."""

import sys

import nn_mlir
import numpy as np
import onnx
import onnxruntime
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match
from nn_testing.tools import ROOT


@pytest.fixture
def path(tmp_path):
    g = GraphBuilder()
    x = g.input(g.random(2, 3), ["batch", 3], name="x")
    g.output(g.Add(x, g.Cast(g.input(np.int32([1, 2, 3]), name="n"), to=1)), g.Greater(x, 0.0))
    model = onnx.shape_inference.infer_shapes(g.model())
    model.producer_name, model.doc_string, model.model_version = "maker", "Zoë\n", 300
    onnx.helper.set_model_props(model, {"character": "字\n" * 200, "empty": ""})
    onnx.save(model, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def script(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    session = ort.InferenceSession(model, options, providers=[("CPUExecutionProvider", {})])
    meta, names = session.get_modelmeta(), [output.name for output in session.get_outputs()]
    facts = [(a.name, a.type, a.shape) for a in session.get_inputs() + session.get_outputs()]
    facts += [meta.producer_name, meta.description, meta.version, meta.domain, meta.graph_name]
    facts += [meta.custom_metadata_map, session.get_providers(), ort.get_device()]
    feeds = {"x": np.float32([[1, -2, 3]] * 5), "n": [4, 5, 6]}
    return facts, session.run(None, feeds) + session.run(names[::-1], feeds, ort.RunOptions())


@pytest.mark.parametrize("give", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_script_sees_the_same(path, give):
    (facts, outputs), (expected, wanted) = (script(m, give(path)) for m in (nn_mlir, onnxruntime))
    assert facts == expected
    assert_outputs_match(outputs, wanted)


@pytest.mark.parametrize(
    "suffix",
    [
        pytest.param(onnx.ModelProto(model_version=-2).SerializeToString(), id="negative version"),
        pytest.param(b"\x3a\x03\x52\x01a", id="more of the graph"),
        pytest.param(b"\x10\x05\x2a\x01a", id="fields of other kinds"),
        pytest.param(b"\x7b\x12\x01a\x7c", id="group"),
    ],
)
def test_metadata_is_read_as_protobuf_reads_it(path, suffix):
    model = path.read_bytes() + suffix
    assert script(nn_mlir, model)[0] == script(onnxruntime, model)[0]


def test_what_it_lacks_is_named(path):
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = nn_mlir.InferenceSession(path, providers=["CUDAExecutionProvider"])
    with pytest.raises(nn_mlir.Error, match="no output 'z'"):
        session.run(["z"], {})
    with pytest.raises(AttributeError, match="optimized_model_filepath"):
        nn_mlir.SessionOptions().optimized_model_filepath = "out.onnx"


def with_both(monkeypatch, package, example):
    """What `example` returns with ONNX Runtime, and with nn_mlir under that name."""
    results = []
    for runtime in (onnxruntime, nn_mlir):
        monkeypatch.setitem(sys.modules, "onnxruntime", runtime)
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
        results.append(example())
    return results


@pytest.mark.full
def test_magika(monkeypatch):
    def identify():
        from magika import Magika

        files = ["README.md", "CMakeLists.txt", "tools/dev", "tools/tidy.py", "pyproject.toml"]
        results = Magika().identify_paths([ROOT / name for name in files])
        return [r.dl.label for r in results], [r.score for r in results]

    (expected, wanted), (labels, scores) = with_both(monkeypatch, "magika", identify)
    assert labels == expected and "python" in labels
    np.testing.assert_allclose(scores, wanted, atol=1e-4)


@pytest.mark.full
def test_rapidocr(monkeypatch):
    def read():
        import skimage
        from rapidocr import RapidOCR

        return RapidOCR()(skimage.data.page())

    expected, result = with_both(monkeypatch, "rapidocr", read)
    assert result.txts == expected.txts and "segmentation" in result.txts[0]
    np.testing.assert_allclose(result.boxes, expected.boxes, atol=1)
    np.testing.assert_allclose(result.scores, expected.scores, atol=1e-3)
