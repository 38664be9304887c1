"""`auto` threads, and WebAssembly's threads and relaxed SIMD."""

import functools
import http.server
import json
import os
import pickle
import queue
import subprocess
import sys
import threading

import nn_mlir
import numpy as np
import onnx
import pytest
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, check_graph, run_onnxruntime
from nn_testing.targets import TARGETS
from nn_testing.tools import ROOT, run_artifact, run_command, run_tool


def network():
    g = GraphBuilder()
    x = g.input(g.random(200, 600), ["n", 600], "x")
    g.output(g.Softmax(g.MatMul(g.Tanh(g.MatMul(x, g.weight(600, 1100))), g.weight(1100, 9))))
    return g


@pytest.mark.parametrize("threads", ["auto", 16])
def test_threads_follow_the_affinity(tmp_path, threads):
    nn_mlir.compile(network().model()).save(tmp_path / "m.so")
    script = f"""if True:
        import os, sys, nn_mlir
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[2])])
        before = len(os.listdir("/proc/self/task"))
        model = nn_mlir.load(sys.argv[1], threads={threads!r})
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run_command(sys.executable, "-c", script, tmp_path / "m.so", 1) == "0\n"
    # A quota may allow less than the affinity does.
    assert run_command(sys.executable, "-c", script, tmp_path / "m.so", 2) in ("0\n", "1\n")


def test_auto_on_every_target(target):
    g = network()
    model = target.compile(g.model(), threads="auto")
    assert_outputs_match(model.run(g.feeds), run_onnxruntime(g.model(), g.feeds))


def test_auto_is_stored_as_such_and_serves_released_artifacts(tmp_path):
    model = pickle.loads(pickle.dumps(nn_mlir.compile(network().model(), threads="auto")))
    assert "auto" in model.__reduce__()[1]
    released = ROOT / "test/Runtime/frozen/v1/x86-64-v2/stream.so"
    run_tool("nn-run", released, "--threads=auto", "--benchmark", "--seconds=0.01")


def test_wasm_threads_give_the_same_bits(tmp_path):
    g = network()
    [expected] = check_graph(TARGETS["wasm32"], g).run(g.feeds)
    model = nn_mlir.compile(g.model(), target="wasm32", wasm_threads=True, threads=2)
    for _ in range(20):
        np.testing.assert_array_equal(model.run(g.feeds)[0], expected)
    model.save(tmp_path / "m.wasm")
    [actual] = run_artifact(tmp_path / "m.wasm", g.feeds, tmp_path, "--threads=auto")
    np.testing.assert_array_equal(actual, expected)

    g.feeds["x"].tofile(tmp_path / "x")
    script = """
      import { readFileSync } from "node:fs";
      import { load } from "./m.mjs";
      const x = { data: new Float32Array(readFileSync("x").buffer), shape: [200, 600] };
      const results = [];
      const note = (model) => results.push([model.threads, [...model.run({ x })[0].data]]);
      const model = await load();
      await new Promise((resolve) => setTimeout(resolve, 200));
      note(model);
      model.close();
      note(model);
      note(await load(undefined, { threads: 1 }));
      globalThis.crossOriginIsolated = false;
      note(await load());
      console.log(JSON.stringify(results));
    """
    results = json.loads(run_command("node", "--input-type=module", "-e", script, cwd=tmp_path))
    assert [threads for threads, _ in results][1:] == [1, 1, 1]
    assert 1 <= results[0][0] <= len(os.sched_getaffinity(0))
    for _, data in results:
        np.testing.assert_array_equal(np.float32(data), expected.ravel())


PAGE = """<script type="module">
  import { load } from "./m.mjs";
  let result;
  try {
    const x = { data: new Float32Array(await (await fetch("x")).arrayBuffer()), shape: [200, 600] };
    const model = await load();
    await new Promise((resolve) => setTimeout(resolve, 500));
    result = [model.threads, navigator.hardwareConcurrency, [...model.run({ x })[0].data]];
  } catch (error) {
    result = `${error}`;
  }
  fetch("result", { method: "POST", body: JSON.stringify(result) });
</script>"""


@pytest.mark.full
@pytest.mark.parametrize("isolated", [True, False])
def test_wasm_threads_in_a_browser(tmp_path, isolated):
    g, results = network(), queue.Queue()
    options = {"target": "wasm32", "cpu": "generic+relaxed-simd", "wasm_threads": True}
    nn_mlir.compile(g.model(), **options).save(tmp_path / "m.wasm")
    g.feeds["x"].tofile(tmp_path / "x")
    (tmp_path / "index.html").write_text(PAGE)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def end_headers(self):
            if isolated:
                self.send_header("Cross-Origin-Opener-Policy", "same-origin")
                self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

        def do_POST(self):
            results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [
            *"chromium --headless --no-sandbox --disable-gpu --remote-debugging-port=0".split(),
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={tmp_path}/profile",
            f"http://127.0.0.1:{server.server_port}/",
        ]
        with subprocess.Popen(command) as browser:
            try:
                result = results.get(timeout=120)
            finally:
                browser.terminate()
        server.shutdown()
    assert isinstance(result, list), result
    threads, cores, data = result
    assert threads == (min(cores, 64) if isolated else 1)
    assert_outputs_match([np.float32(data).reshape(200, 9)], run_onnxruntime(g.model(), g.feeds))


def test_wasm_threads_need_their_flag_and_their_target():
    model = network().model()
    with pytest.raises(nn_mlir.Error, match="compiled with --wasm-threads"):
        nn_mlir.compile(model, target="wasm32", threads=2).start()
    with pytest.raises(nn_mlir.Error, match="--wasm-threads needs --target=wasm32"):
        nn_mlir.compile(model, wasm_threads=True)


def test_relaxed_simd(tmp_path):
    g = network()
    onnx.save(g.model(), tmp_path / "m.onnx")
    flags = ["--target=wasm32", "--cpu=generic+relaxed-simd", "--emit=asm"]
    run_tool("nn-compile", tmp_path / "m.onnx", *flags, "-o", tmp_path / "m.s")
    assert "f32x4.relaxed_madd" in (tmp_path / "m.s").read_text()
    check_graph(TARGETS["wasm32"], g, cpu="generic+relaxed-simd")
