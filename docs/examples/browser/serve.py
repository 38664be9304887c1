"""serve.py [PORT]: compiles the demo's three models, once, and serves its page."""

import functools
import http.server
import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import nn_mlir

EXAMPLES = Path(__file__).resolve().parents[1]
SITE = EXAMPLES.parents[1] / "build" / "browser-demo"
BOTH = "webgpu,wasm32"
WRITER = "distilbert/distilgpt2"


def add_digits(site: Path) -> None:
    nn_mlir.compile(EXAMPLES / "digits" / "digits.onnx", target=BOTH).save(site / "digits.wasm")


def add_classifier(site: Path) -> None:
    import skimage
    import timm
    import torch
    from timm.data import ImageNetInfo

    module = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    picture = torch.zeros(1, 3, 224, 224)
    labels = ImageNetInfo().label_descriptions()
    (site / "labels.json").write_text(json.dumps([label.split(",")[0] for label in labels]))
    skimage.io.imsave(site / "sample.png", skimage.data.coffee())
    compiled = nn_mlir.compile(module, example_inputs=picture, target=BOTH, weights="int8")
    compiled.save(site / "resnet.wasm")


def add_writer(site: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(WRITER, "tokenizer.json"), site / "tokenizer.json")
    with tempfile.TemporaryDirectory() as folder:
        exported = f"{folder}/writer.onnx"
        runpy.run_path(str(EXAMPLES / "generate" / "export.py"))["export"](WRITER, exported)
        compiled = nn_mlir.compile(
            exported, target=BOTH, weights="int8", streaming=True, context=256, last_token=True
        )
    compiled.save(site / "writer.wasm")


def build(site: Path) -> None:
    site.mkdir(parents=True, exist_ok=True)
    for name in ("index.html", "demo.mjs", "tokenizer.mjs"):
        shutil.copy(EXAMPLES / "browser" / name, site)
    for name, add in (("digits", add_digits), ("resnet", add_classifier), ("writer", add_writer)):
        if not (site / f"{name}.wasm").exists():
            print(f"Compiling {name}", flush=True)
            add(site)


if __name__ == "__main__":
    build(SITE)
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=SITE)
    port = int(sys.argv[1]) if sys.argv[1:] else 8000
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), files) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()
