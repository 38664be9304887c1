"""nn-compile --report."""

import html
import re

import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder
from nn_testing.tools import run_tool

NAME = "<script>'dense' @ROWS@ &amp; é"


@pytest.fixture
def compile(tmp_path):
    g = GraphBuilder()
    product = g.MatMul(g.input(g.random(48, 128)), g.weight(128, 192), name=NAME)
    g.output(g.Softmax(product, name="total"))
    onnx.save(g.model(), tmp_path / "m.onnx")
    command = ["nn-compile", tmp_path / "m.onnx", "-o", tmp_path / "m.so"]
    return lambda *flags, **options: run_tool(*command, *flags, **options)


def read_rows(path):
    text = path.read_text()
    assert "<script" not in text
    rows = [re.split("<t[hd]>", row)[1:] for row in text.partition("<tbody>")[2].split("<tr>")[1:]]
    cells = [[html.unescape(re.sub("<.*?>", "", cell)).strip() for cell in row] for row in rows]
    return {row[0]: row[1:] for row in cells}


def test_kernels_schedules_and_bytes(compile, tmp_path):
    compile("--target=x86-64-v3")
    plain = (tmp_path / "m.so").read_bytes()
    compile("--target=x86-64-v3", "--report")
    assert (tmp_path / "m.so").read_bytes() == plain
    kernels, size = read_rows(tmp_path / "m.html")[NAME]
    assert kernels.startswith("contract register_tile<rows")
    assert size == f"{4 * (48 * 128 + 128 * 192 + 48 * 192):,}"


@pytest.mark.parametrize("flag", ["--reference", "--target=vulkan", "--target=webgpu,wasm32"])
def test_other_pipelines(compile, tmp_path, flag):
    compile(flag, f"--report={tmp_path / 'page.html'}")
    assert list(read_rows(tmp_path / "page.html")) == [NAME, "total"]


def test_a_profile_adds_times(compile, tmp_path):
    compile()
    printed = run_tool("nn-run", tmp_path / "m.so", "--profile", "--seconds=0.01").stdout
    (tmp_path / "profile").write_text(printed.replace("\n", " \r\n"), "utf-8-sig")
    compile("--report", "--profile", tmp_path / "profile")
    milliseconds, share, _, _, of_peak = next(r for r in printed.splitlines() if NAME in r).split()[
        :5
    ]
    rows = read_rows(tmp_path / "m.html")
    assert rows[NAME][2:] == [milliseconds, share, of_peak]
    assert sum(float(row[3][:-1]) for row in rows.values()) == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize(
    ("profile", "flag", "message"),
    [
        ("", "--report", "not the whole of what nn-run --profile prints"),
        ("1 100% 1 - -  conv\n1 100% 1 - -  total", "--report", "another model.*'conv'"),
        ("", "--reference", "--profile needs --report"),
        ("", "--report=m.h", "must end in .html"),
        ("", "--report=absent/m.html", "cannot write"),
    ],
)
def test_refusals_write_nothing(compile, tmp_path, profile, flag, message):
    (tmp_path / "profile").write_text(profile)
    assert re.search(message, compile(flag, "--profile", tmp_path / "profile", status=1).stderr)
    assert {path.name for path in tmp_path.iterdir()} == {"m.onnx", "profile"}
