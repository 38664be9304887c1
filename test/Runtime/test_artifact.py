"""An artifact as a C or JavaScript program sees it."""

import functools
import http.server
import json
import re
import shutil
import threading

import numpy as np
import onnx
import pytest
from nn_testing.examples import DIGITS, DIGITS_FOLDER, SCALE, held_out_digits, stateless_lstm
from nn_testing.onnx_graphs import GraphBuilder, run_onnxruntime
from nn_testing.tools import ROOT, run_artifact, run_command, run_tool

INPUTS = ROOT / "test/Runtime/Inputs"
LLVM = "/usr/lib/llvm-22/bin"
CLANG = [f"{LLVM}/clang", "-Wall", "-Wextra", "-Werror"]
SUFFIXES = sorted(
    [
        *"create describe destroy devices explain invoke profile query role run".split(),
        *"allocate copy recover release".split(),
        "advance_state",
        "rewind_state",
        "reset_state",
    ]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("artifacts")
    run_tool("nn-compile", SCALE, "-o", folder / "scale.so")
    run_tool("nn-compile", DIGITS, "-o", folder / "digits.so")
    return folder


def run_c(source, folder, *arguments):
    program = folder / source.stem
    run_command(*CLANG, source, "-I", folder, *arguments, "-o", program)
    return run_command(program)


def symbols(path, *flags):
    return sorted(run_command(f"{LLVM}/llvm-nm", "--just-symbol-name", *flags, path).split())


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "aarch64-linux-gnu", "wasm32"])
def test_abi_layout(folder, triple):
    flags = [f"--target={triple}", "-ffreestanding", "-fsyntax-only", "-I", folder]
    run_command(*CLANG, *flags, INPUTS / "layout.c")


@pytest.mark.parametrize("language", [["c", "-std=c99"], ["c++", "-std=c++11"]])
def test_header_is_portable(folder, language):
    (folder / "both").write_text('#include "scale.h"\n#include "digits.h"\n#include "scale.h"\n')
    run_command(*CLANG, "-pedantic", "-fsyntax-only", "-x", *language, folder / "both")


@pytest.mark.parametrize("program", ["arguments.c", "threads.c"])
def test_c_interface(folder, program):
    run_c(INPUTS / program, folder, folder / "scale.so")


def compile_with_extents_from_data(folder, target="native"):
    picks, counts = GraphBuilder(), GraphBuilder()
    x = picks.input(picks.random(4), ["n"], "x")
    picks.output(picks.Compress(x, picks.Greater(x, 0.0)))
    numbers = counts.Range(0, counts.input(np.int64(1), name="n"), 1)
    counts.output(counts.CumSum(counts.Add(counts.Add(numbers, numbers), 1), 0, exclusive=1))
    for name, g in {"picks": picks, "counts": counts}.items():
        onnx.save(g.model(), folder / f"{name}.onnx")
        output = folder / f"{name}.{'wasm' if target == 'wasm32' else 'so'}"
        run_tool("nn-compile", folder / f"{name}.onnx", f"--target={target}", "-o", output)


def test_extents_from_data_in_c(tmp_path):
    compile_with_extents_from_data(tmp_path)
    run_c(INPUTS / "invoke.c", tmp_path, *tmp_path.glob("*.so"))


def test_extents_from_data_in_nn_run(tmp_path):
    compile_with_extents_from_data(tmp_path)
    np.save(tmp_path / "n.npy", np.int64(1000))
    command = ["nn-run", tmp_path / "counts.so", f"--input=n={tmp_path / 'n.npy'}"]
    run_tool(*command, "--benchmark", "--seconds=0.01", f"--output-dir={tmp_path}")
    np.testing.assert_array_equal(np.load(tmp_path / "0.npy"), np.arange(1000) ** 2)
    assert "memory limit" in run_tool(*command, "--memory-limit=4000", status=1).stderr


def test_extents_from_data_in_javascript(tmp_path):
    compile_with_extents_from_data(tmp_path, "wasm32")
    script = """
      const picks = await (await import("./picks.mjs")).load();
      const counts = await (await import("./counts.mjs")).load();
      const count = (n, options) => {
        try {
          const inputs = { n: { data: BigInt64Array.of(n), shape: [] } };
          const [{ data, shape }] = counts.run(inputs, options);
          return [shape, Number(data.at(-1))];
        } catch (error) { return error.message.includes("memory limit"); }
      };
      const [{ data }] = picks.run({ x: { data: Float32Array.of(1, -2, 3), shape: [3] } });
      const results = [count(1000000n), count(10n ** 9n), count(999n, { memoryLimit: 99 })];
      console.log(JSON.stringify([[...data], ...results, count(4n)]));
    """
    printed = run_command("node", "--input-type=module", "-e", script, cwd=tmp_path)
    assert json.loads(printed) == [[1, 3], [[10**6], 999_999**2], True, True, [[4], 9]]


def test_a_released_header_may_come_first(folder):
    old = ROOT / "test/Runtime/frozen/v1/x86-64-v2/stream.h"
    run_command(*CLANG, "-fsyntax-only", "-include", old, "-x", "c", folder / "scale.h")


def test_c_example(folder):
    lines = run_c(DIGITS_FOLDER / "classify.c", folder, folder / "digits.so").splitlines()
    image = np.zeros((1, 8, 8), np.float32)
    image[:, :, 3:5] = 16
    [[expected]] = run_onnxruntime(DIGITS, {"images": image})
    np.testing.assert_allclose([float(line[3:]) for line in lines], expected, atol=1e-3)
    assert expected.argmax() == 1


def test_two_objects_link_and_calls_allocate_nothing(tmp_path):
    run_tool("nn-compile", SCALE, "--emit=object", "-o", tmp_path / "scale.o")
    run_tool("nn-compile", DIGITS, "--emit=object", "-o", tmp_path / "digits.o")
    wrap = [f"-Wl,--wrap={name}" for name in ("malloc", "calloc", "realloc", "aligned_alloc")]
    objects = tmp_path.glob("*.o")
    run_c(INPUTS / "two_models.c", tmp_path, *objects, *wrap, "-lm")
    defined = symbols(tmp_path / "digits.o", "--defined-only", "--extern-only")
    assert defined == [f"digits_{suffix}" for suffix in [*SUFFIXES, "weights"]]


def test_assembly_is_complete(tmp_path):
    run_tool("nn-compile", SCALE, "--emit=asm", "-o", tmp_path / "scale.s")
    run_command(f"{LLVM}/clang", "-c", "scale.s", cwd=tmp_path)
    run_c(INPUTS / "arguments.c", tmp_path, tmp_path / "scale.o")


def test_library_stands_alone(folder):
    library = folder / "digits.so"
    needed = re.findall(r"NEEDED.*\[(.*)\]", run_command(f"{LLVM}/llvm-readelf", "-d", library))
    assert "libc.so.6" in needed and set(needed) <= {"libc.so.6", "libm.so.6"}
    assert symbols(library, "--dynamic", "--defined-only") == [f"digits_{s}" for s in SUFFIXES]
    assert library.stat().st_size < DIGITS.stat().st_size + 100_000


def test_streaming_from_c(tmp_path):
    model = stateless_lstm().model()
    onnx.save(model, tmp_path / "lstm.onnx")
    run_tool("nn-compile", tmp_path / "lstm.onnx", "--streaming", "-o", tmp_path / "stream.so")
    printed = run_c(INPUTS / "stream.c", tmp_path, tmp_path / "stream.so").split()
    [whole] = run_onnxruntime(model, {"x": np.ones((5, 1, 3), np.float32)})
    np.testing.assert_allclose(np.float32(printed), np.tile(whole[:, 0, 0, 0], 2), atol=1e-5)


def test_demo_model_through_the_tools(target, tmp_path):
    images, labels = held_out_digits()
    run_tool("nn-compile", DIGITS, *target.flags, "-o", tmp_path / "digits")
    [actual] = run_artifact(tmp_path / "digits", {"images": images}, tmp_path, env=target.env)
    [expected] = run_onnxruntime(DIGITS, {"images": images})
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)
    assert np.mean(actual.argmax(1) == labels) > 0.98


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name in ("index.html", "held_out.csv"):
        shutil.copy(DIGITS_FOLDER / name, folder)
    run_tool("nn-compile", DIGITS, "--target=wasm32", "-o", folder / "digits.wasm")
    return folder


def test_es_module(site):
    images = held_out_digits()[0][:3]
    script = f"""
      import {{ load }} from "./digits.mjs";
      const model = await load();
      const data = Float32Array.from({images.ravel().tolist()});
      const [output] = model.run({{ images: {{ data, shape: [3, 8, 8] }} }});
      const errors = [
        {{}},
        {{ image: {{ data, shape: [3, 8, 8] }} }},
        {{ images: {{ data: [...data], shape: [3, 8, 8] }} }},
        {{ images: {{ data, shape: [2, 8, 8] }} }},
        {{ images: {{ data, shape: [3, 4, 16] }} }},
      ].map((inputs) => {{ try {{ model.run(inputs); }} catch (e) {{ return e.message; }} }});
      console.log(JSON.stringify([output.shape, [...output.data], errors]));
    """
    shape, data, errors = json.loads(
        run_command("node", "--input-type=module", "-e", script, cwd=site)
    )
    [expected] = run_onnxruntime(DIGITS, {"images": images})
    np.testing.assert_allclose(np.reshape(data, shape), expected, rtol=0, atol=1e-4)
    assert errors == [
        "input 'images' is missing",
        "the model has no input 'image'",
        "the data of input 'images' must be a Float32Array",
        "input 'images' needs a shape of 3 extents for its 192 elements, not [2,8,8]",
        "input 'images' must be float32[batch,8,8]",
    ]
    assert '"images": Tensor<Float32Array>;' in (site / "digits.d.mts").read_text()


def test_es_module_loads_from_a_path_or_url(site, tmp_path):
    shutil.copy(site / "digits.wasm", path := tmp_path / "a #1%.wasm")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [path.as_uri(), f"http://127.0.0.1:{server.server_port}/digits.wasm"]
        script = f"""
          import {{ load }} from "{(site / "digits.mjs").as_uri()}";
          const paths = {json.dumps([path.name, f"./{path.name}", str(path)])};
          const urls = {json.dumps(urls)};
          for (const source of [...paths, ...urls, ...urls.map((url) => new URL(url))])
            console.log((await load(source)).inputs[0].name);
          await load("./absent.wasm").catch((error) => console.log(error.code));
        """
        printed = run_command("node", "--input-type=module", "-e", script, cwd=tmp_path)
        server.shutdown()
    assert printed.split() == ["images"] * 7 + ["ENOENT"]


def test_wasm_module_is_small(site):
    weights = sum(len(tensor.raw_data) for tensor in onnx.load(DIGITS).graph.initializer)
    assert (site / "digits.wasm").stat().st_size < weights + 30_000


@pytest.mark.full
def test_example_page_in_a_browser(site, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = run_command(
            *"chromium --headless --no-sandbox --disable-gpu --dump-dom".split(),
            "--virtual-time-budget=20000",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={tmp_path}",
            f"http://127.0.0.1:{server.server_port}/",
            timeout=120,
        )
        server.shutdown()
    images, labels = held_out_digits()
    right = np.sum(run_onnxruntime(DIGITS, {"images": images})[0].argmax(1) == labels)
    assert f">This is a {labels[0]:.0f} (" in page
    assert f">{right} of 360 held-out digits" in page
