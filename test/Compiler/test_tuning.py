"""--tune and --schedules."""

import json

import nn_mlir
import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder, check_graph
from nn_testing.targets import TARGETS
from nn_testing.tools import run_tool

FIELD = "nn-mlir schedules"


def network():
    g = GraphBuilder()
    x = g.Relu(g.Conv(g.input(g.random(1, 16, 12, 12), ["n", 16, 12, 12]), g.weight(32, 16, 1, 1)))
    x = g.Conv(x, g.weight(32, 1, 3, 3), group=32)
    g.output(g.MatMul(g.Flatten(x), g.weight(3200, 40)))
    return g


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A folder with a model, and the file that tuning it wrote by default."""
    folder = tmp_path_factory.mktemp("tuned")
    onnx.save(network().model(), folder / "model.onnx")
    environment = {"XDG_CACHE_HOME": str(folder)}
    run_tool("nn-compile", folder / "model.onnx", "--tune", "-o", folder / "m.so", env=environment)
    return folder / "model.onnx", folder / "nn-mlir/schedules.json"


def assemble(model, folder, *flags, status=0):
    output = folder / "m.s"
    process = run_tool("nn-compile", model, "--emit=asm", *flags, "-o", output, status=status)
    return process.stderr if status else output.read_text()


def test_each_contraction_gets_a_schedule_that_is_right(tuned):
    _, file = tuned
    schedules = json.loads(file.read_text())[FIELD].values()
    assert sorted(text.split("<")[0] for text in schedules) == [
        "#nnk.pixel_run",
        *["#nnk.register_tile"] * 2,
    ]
    check_graph(TARGETS["native"], network(), schedules=file)


def test_later_compiles_follow_the_file_and_time_nothing(tuned, tmp_path):
    model, file = tuned
    stored = json.loads(file.read_text())
    [key] = (key for key, text in stored[FIELD].items() if "pixel_run" in text)
    stored[FIELD][key] = "#nnk.pixel_run<pixels = 1>"
    edited = tmp_path / "my schedules %ü.json"
    edited.write_text(text := json.dumps(stored), "utf-8-sig", newline="\r\n")
    flag = f"--schedules={edited}"
    assert assemble(model, tmp_path, flag) != assemble(model, tmp_path, f"--schedules={file}")
    assert assemble(model, tmp_path, flag, "--tune") == assemble(model, tmp_path, flag)
    assert edited.read_text("utf-8-sig") == text
    # Another processor's entries do not apply.
    other = "--target=aarch64"
    assert assemble(model, tmp_path, flag, other) == assemble(model, tmp_path, other)


def test_tuning_another_model_keeps_the_entries(tuned, tmp_path):
    file = tmp_path / "both.json"
    file.write_text(tuned[1].read_text())
    g = GraphBuilder()
    g.output(g.MatMul(g.input(g.random(1, 30)), g.weight(30, 64)))
    check_graph(TARGETS["native"], g, tune=True, schedules=file)
    before, after = (json.loads(path.read_text())[FIELD].items() for path in (tuned[1], file))
    assert before < after and len(after) == 4


@pytest.mark.parametrize("schedule", ["3", "#nnk.pixel_run<pixels = 99>", "#nnk.workgroup<"])
def test_a_bad_schedule_is_named(tuned, tmp_path, schedule):
    model, file = tuned
    keys = json.loads(file.read_text())[FIELD]
    (tmp_path / "bad.json").write_text(json.dumps({FIELD: dict.fromkeys(keys, schedule)}))
    message = assemble(model, tmp_path, f"--schedules={tmp_path}/bad.json", status=1)
    assert "bad.json' has a bad schedule for" in message


def test_refusals_leave_the_file_alone(tuned, tmp_path):
    model, _ = tuned
    (other := tmp_path / "other.json").write_text('{"name": 1}')
    for options, message in [
        ({"schedules": tmp_path / "absent.json"}, "absent.json': No such file"),
        ({"schedules": other, "tune": True}, "--tune did not write it"),
        ({"schedules": model}, "cannot read schedules from"),
        ({"schedules": tmp_path / "no/folder.json", "tune": True}, "cannot write"),
        ({"tune": True, "target": "vulkan"}, "are for a CPU"),
        ({"tune": True, "target": "wasm32"}, "runs on this machine"),
    ]:
        with pytest.raises(nn_mlir.Error, match=message):
            nn_mlir.compile(model, **options)
    assert list(tmp_path.iterdir()) == [other] and other.read_text() == '{"name": 1}'
