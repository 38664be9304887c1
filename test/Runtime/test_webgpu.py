"""The ES module of --target=webgpu, in a page. Results are tested through the `target` fixture."""

import gzip
import multiprocessing
import pickle
import re
from concurrent.futures import ProcessPoolExecutor

import nn_mlir
import numpy as np
import pytest
from nn_testing import browser, models
from nn_testing.decoders import Decoder, whole_sequence
from nn_testing.examples import DIGITS, held_out_digits, stateless_lstm
from nn_testing.gpu_variants import CASES
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, check_graph, run_onnxruntime
from nn_testing.stages import import_graph, nn_opt
from nn_testing.targets import BROWSER_TARGETS
from nn_testing.tools import run_command, run_tool

BOTH = "webgpu,wasm32"
WEBGPU = BROWSER_TARGETS["webgpu"]
IMAGES = held_out_digits()[0][:5]
IDS = [3, 1, 4, 1, 5, 9]
full = pytest.mark.full


def identity(shape):
    g = GraphBuilder()
    g.output(g.Identity(g.input(g.random(*shape), name="x")))
    return g.model()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "index.html").write_text('<link rel="icon" href="data:,">')
    run_tool("nn-compile", DIGITS, f"--target={BOTH}", "-o", folder / "digits.wasm")
    for name, model, options in [
        ("other", DIGITS, {"weights": "f16", "target": "webgpu"}),
        ("steps", stateless_lstm().model(), {"streaming": True}),
        ("decoder", Decoder(layers=1).build().model(), {"streaming": True, "context": 6}),
        ("first", identity([1, 3, 2, 4]), {}),
        ("last", identity([1, 2, 4, 3]), {}),
    ]:
        nn_mlir.compile(model, **{"target": BOTH} | options).save(folder / f"{name}.wasm")
    return folder


def in_node(site, body):
    script = f'import {{ load }} from "{(site / "digits.mjs").as_uri()}";\n{body}'
    return run_command("node", "--input-type=module", "-e", script, cwd=site).splitlines()


def test_without_webgpu_the_same_weights_run_on_wasm(site):
    body = f"""
      const model = await load();
      const images = {{ data: Float32Array.from({IMAGES.ravel().tolist()}), shape: [5, 8, 8] }};
      console.log(model.backend + "\\n" + (await model.run({{ images }}))[0].data);"""
    backend, numbers = in_node(site, body)
    expected = run_onnxruntime(DIGITS, {"images": IMAGES})
    assert backend == "wasm"
    assert_outputs_match([np.float32(numbers.split(",")).reshape(5, 10)], expected)
    weights = (site / "digits.weights").read_bytes()
    assert weights[5000:5064] not in (site / "digits.wasm").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('undefined, { backend: "webgpu" }', "there is no WebGPU here"),
        ('undefined, { backend: "cuda" }', "must be"),
        ('"other.wasm"', "compile it with --target=webgpu,wasm32"),
        ('undefined, { weights: "other.weights" }', "it is from another compile"),
        ('undefined, { weights: "index.html" }', "it is not a file of weights"),
        ("undefined, { weights: new Uint8Array(0) }", "it ends after 0 of"),
    ],
)
def test_load_names_what_is_wrong(site, arguments, message):
    [printed] = in_node(
        site, f"await load({arguments}).catch((error) => console.log(error.message));"
    )
    assert message in printed


def test_saving_gives_back_the_compilers_files(site, tmp_path):
    model = pickle.loads(pickle.dumps(nn_mlir.Model(site / "digits.wasm")))
    model.save(tmp_path / "digits.wasm")
    for name in ("digits.wasm", "digits.weights"):
        assert (tmp_path / name).read_bytes() == (site / name).read_bytes()
    (tmp_path / "digits.weights").unlink()
    assert (
        "cannot read its weights" in run_tool("nn-run", tmp_path / "digits.wasm", status=1).stderr
    )


def test_refusals(tmp_path):
    g = GraphBuilder()
    g.output(g.Exp(g.input(np.zeros(3)), name="growth"))
    with pytest.raises(nn_mlir.Error, match="'growth'.*WebGPU has no float64 'exp'"):
        nn_mlir.compile(g.model(), target="webgpu")
    for flag in ("--emit=object", "--wasm-threads", "--tune"):
        arguments = [DIGITS, "--target=webgpu", flag, "-o", tmp_path / "m.wasm"]
        assert re.search(
            "--(emit|wasm-threads|tune)", run_tool("nn-compile", *arguments, status=1).stderr
        )
    assert not list(tmp_path.iterdir())


class Faulty(browser.Files):
    """Counts the downloads of weights, and breaks off those under /cut/."""

    downloads = 0

    def do_GET(self):
        Faulty.downloads += self.path.endswith(".weights")
        self.is_cut = self.path.startswith("/cut/")
        self.path = self.path.removeprefix("/cut")
        super().do_GET()

    def copyfile(self, source, target):
        target.write(source.read(40_000 if self.is_cut else -1))


@pytest.fixture(scope="module")
def page(site):
    """Runs the body of an async function, which has `load(name, options)`."""
    with browser.serve(site, Faulty) as url, browser.open_page(url) as opened:
        start = f"""
          const load = async (name, options) =>
            (await import(`./${{name}}.mjs`)).load(undefined, options);
          const fails = (promise) => promise.then(() => "no failure", (error) => error.message);
          const data = Float32Array.from({IMAGES.ravel().tolist()});
          const images = {{ data, shape: [5, 8, 8] }};"""
        yield lambda body: opened.evaluate(f"async () => {{ {start} {body} }}")


def assert_digits(numbers):
    expected = run_onnxruntime(DIGITS, {"images": IMAGES})
    assert_outputs_match([np.float32(numbers).reshape(5, 10)], expected)


@full
def test_a_later_call_is_one_submission_and_makes_nothing(page):
    backend, calls, numbers = page("""
      const model = await load("digits"), calls = [];
      await model.run({ images });
      for (const object of [model.device, model.device.queue])
        for (const name in object)
          if (/^(create|submit)/.test(name)) {
            const original = object[name];
            object[name] = (...all) => (calls.push(name), original.apply(object, all));
          }
      const [first] = await Promise.all([model.run({ images }), model.run({ images })]);
      return [model.backend, calls, [...first[0].data]];""")
    assert backend == "webgpu" and calls == ["createCommandEncoder", "submit"] * 2
    assert_digits(numbers)


@full
def test_weights_stream_in_and_are_then_cached(page, site):
    page('await caches.delete("nn-mlir");')
    before = Faulty.downloads
    body = """const seen = [];
      const onProgress = ({ loaded, total }) => seen.push(loaded / total);
      await load("digits", { backend: "%s", onProgress });
      return seen;"""
    for backend in ("webgpu", "wasm"):
        seen = page(body % backend)
        assert seen == sorted(seen) and (seen[0], seen[-1]) == (0, 1)
    assert Faulty.downloads == before + 1


@full
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("cut/digits.weights", "the download failed"),
        ("absent.weights", "HTTP status 404"),
        ("other.weights", "from another compile"),
    ],
)
def test_a_bad_download_rejects(page, weights, message):
    assert message in page(f'return fails(load("digits", {{ weights: "{weights}" }}));')


@full
def test_a_lost_device_rejects(page):
    during, after = page("""
      const model = await load("digits");
      await model.run({ images });
      const running = fails(model.run({ images }));
      model.device.destroy();
      return [await running, await fails(model.run({ images }))];""")
    assert "the GPU device was lost" in during and "the GPU device was lost" in after


@full
def test_tensors_stay_on_the_gpu(page):
    kept, written, errors = page("""
      const model = await load("digits");
      const [input, output] = [model.zeros("float32", [5, 8, 8]), model.zeros("float32", [5, 10])];
      input.write(images.data);
      const [kept] = await model.run({ images: input }, { keep: true });
      await model.run({ images: { buffer: input.buffer, shape: [5, 8, 8] } }, { into: [output] });
      const errors = [
        await fails(model.run({ images: model.zeros("int32", [5, 8, 8]) })),
        await fails(model.run({ images: { buffer: output.buffer, shape: [5, 8, 8] } })),
        await fails(model.run({ images: input }, { into: [input] })),
      ];
      return [[...(await kept.read())], [...(await output.read())], errors];""")
    assert_digits(kept)
    assert_digits(written)
    assert ["must hold" in errors[0], "must hold" in errors[1], "overlaps" in errors[2]] == [
        True
    ] * 3


@full
@pytest.mark.parametrize("backend", ["webgpu", "wasm"])
@pytest.mark.parametrize("name", ["first", "last"])
def test_images_are_inputs(page, backend, name):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 8, 4))
    pixels[..., 3] = 255
    results = page(f"""
      const model = await load("{name}", {{ backend: "{backend}" }});
      const drawn = new ImageData(Uint8ClampedArray.from({pixels.ravel().tolist()}), 8);
      const canvas = new OffscreenCanvas(8, 4);
      canvas.getContext("2d").putImageData(drawn, 0, 0);
      const [frame, results] = [new VideoFrame(canvas, {{ timestamp: 0 }}), []];
      const scale = {{ mean: [0.1, 0.2, 0.3], std: 0.5 }};
      for (const image of [drawn, canvas, await createImageBitmap(drawn), frame])
        results.push([...(await model.run({{ x: {{ image, ...scale }} }}))[0].data]);
      frame.close();
      return results;""")
    # Halving bilinearly takes the mean of four pixels.
    expected = (pixels[..., :3].reshape(2, 2, 4, 2, 3).mean((1, 3)) / 255 - [0.1, 0.2, 0.3]) / 0.5
    expected = expected.transpose(2, 0, 1) if name == "first" else expected
    np.testing.assert_allclose(results, [expected.ravel()] * 4, atol=1e-5)


@full
@pytest.mark.parametrize("backend", ["webgpu", "wasm"])
def test_streams(page, backend):
    x = IMAGES.ravel()[:42].reshape(7, 2, 3)
    last, logits, full_message, length = page(f"""
      const steps = (await load("steps", {{ backend: "{backend}" }})).stream({{ batch: 2 }});
      let last;
      for (const [i, step] of {x[[3, *range(7)]].reshape(8, 6).tolist()}.entries()) {{
        if (i === 1) steps.reset();
        [last] = await steps.run({{ x: {{ data: Float32Array.from(step), shape: [1, 2, 3] }} }});
      }}
      const text = (await load("decoder", {{ backend: "{backend}" }})).stream();
      const take = (...ids) => text.run({{
        input_ids: {{ data: BigInt64Array.from(ids, BigInt), shape: [1, ids.length] }} }});
      await take(3, 1, 7, 7);
      text.rewind(2);
      await take(4);
      const message = await fails(take(1, 1, 1, 1));
      return [[...last.data], [...(await take(1, 5, 9))[0].data], message, text.length];""")
    expected = run_onnxruntime(stateless_lstm().model(), {"x": x})[0][-1]
    assert_outputs_match([np.float32(last).reshape(expected.shape)], [expected])
    g = Decoder(layers=1).build()
    expected = run_onnxruntime(g.model(), whole_sequence(g, np.array([IDS])))[0][:, 3:]
    assert_outputs_match([np.float32(logits).reshape(expected.shape)], [expected])
    assert "room for 6 tokens" in full_message and length == 6


@full
@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith("_large")])
def test_each_variant(name):
    check_graph(WEBGPU, CASES[name].build(), **CASES[name].options)


@full
@np.errstate(all="ignore")
def test_float64_is_exact():
    rng = np.random.default_rng(0)
    edges = np.array(
        [0, 5e-324, 1e-310, 1e-45, 0.5, 1, 1.5, 2.5, 3, 2**52 + 1, 1e308, np.inf, np.nan]
    )
    pairs = np.reshape(np.meshgrid(*[np.concatenate([edges, -edges])] * 2), (2, -1))
    near = rng.standard_normal((2, 2000)) * 2.0 ** rng.integers(-30, 30, (2, 2000))
    a, b = np.hstack([pairs, near, rng.integers(0, 2**64, (2, 2000), np.uint64).view(float)])
    whole = rng.integers(-(2**63), 2**63, 500) >> rng.integers(0, 63, 500)
    g = GraphBuilder()
    x, y = g.input(a), g.input(b)
    cases = [
        (g.Add(x, y), a + b),
        (g.Sub(x, y), a - b),
        (g.Mul(x, y), a * b),
        (g.Div(x, y), a / b),
        (g.Sqrt(x), np.sqrt(a)),
        (g.Floor(x), np.floor(a)),
        (g.Ceil(x), np.ceil(a)),
        (g.Round(x), np.round(a)),
        (g.Max(x, y), np.maximum(a, b)),
        (g.LessOrEqual(x, y), a <= b),
        (g.Cast(x, to=1), np.float32(a)),
        (g.Cast(g.input(np.float32(b)), to=11), np.float64(np.float32(b))),
        (g.Cast(g.input(whole), to=11), np.float64(whole)),
        (g.Cast(g.input(near), to=7), np.int64(near)),
    ]
    g.output(*(value for value, _ in cases))
    results = WEBGPU.compile(g.model()).run(g.feeds)
    for position, (actual, (_, expected)) in enumerate(zip(results, cases, strict=True)):
        np.testing.assert_array_equal(actual, expected, f"case {position}", strict=True)


@full
def test_weights_beyond_one_buffer():
    g = GraphBuilder()
    table = np.arange(280_000 * 256, dtype=np.int32).reshape(-1, 256)
    g.output(g.Gather(table, g.input(np.int32([0, 131071, 131072, 262144, 279999]))))
    check_graph(WEBGPU, g)


@full
def test_the_variant_for_shader_f16(tmp_path):
    """Chromium's software adapter lacks the feature, and wgpu's on lavapipe has it."""
    g = GraphBuilder()
    g.output(g.Mul(g.input(x := g.random(6).astype(np.float16)), np.float16(3)))
    lowered = nn_opt(import_graph(g, tmp_path), "--nn-to-llvm=target=webgpu")
    code = re.search(r'wgsl = "(enable f16.*?)"', lowered)[1].replace("\\0A", "\n")
    # wgpu loads Mesa's LLVM for all to see, which would crash a later import of PyTorch's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        actual = pool.submit(browser.run_in_wgpu, code, x).result()
    np.testing.assert_array_equal(actual, x * np.float16(3))


@full
@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2", "minilm", "caption"])
def test_real_models(name):
    case = models.get(name)
    assert_outputs_match(
        WEBGPU.compile(case.path).run(case.inputs), run_onnxruntime(case.path, case.inputs)
    )


@full
def test_silero_vad_streams():
    case = models.get("silero_vad")
    model, inputs = WEBGPU.compile(case.path), case.inputs
    ours = theirs = inputs["state"]
    for chunk in np.sin(np.arange(8 * 576, dtype=np.float32) ** 1.5 / 300).reshape(8, 1, 576):
        speech, ours = model.run(inputs | {"input": chunk, "state": ours})
        expected, theirs = run_onnxruntime(case.path, inputs | {"input": chunk, "state": theirs})
        assert_outputs_match([speech, ours], [expected, theirs])


@full
def test_the_download_is_small(tmp_path):
    for weights in (None, "int8"):
        nn_mlir.compile(models.get("resnet18").path, target="webgpu", weights=weights).save(
            tmp_path / "m.wasm"
        )
        sizes = [len(gzip.compress((tmp_path / name).read_bytes())) for name in ("m.wasm", "m.mjs")]
        print(weights, sizes, (tmp_path / "m.weights").stat().st_size)
        assert sum(sizes) < 150_000
    assert (tmp_path / "m.weights").stat().st_size < 12_500_000
