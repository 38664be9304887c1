"""Drives the page of docs/examples/browser."""

import re
import runpy

import pytest
from nn_testing import browser
from nn_testing.tools import BUILD, ROOT

pytestmark = pytest.mark.full
PROMPT = "<b>Zoë's</b> 12 cats\n  went to the"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    runpy.run_path(str(ROOT / "docs/examples/browser/serve.py"))["build"](folder)
    with browser.serve(folder) as url:
        yield url


@pytest.fixture(scope="module")
def continuation():
    import torch
    import transformers

    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = torch.tensor([tokenizer.encode(PROMPT)])
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    return tokenizer.decode(model.generate(ids, max_new_tokens=4, do_sample=False)[0])


@pytest.mark.parametrize("backend", ["webgpu", "wasm"])
def test_demo(site, continuation, backend):
    with browser.open_page(site, webgpu=backend == "webgpu") as page:

        def read(name):
            page.wait_for_selector(f"#{name}[aria-busy=false]")
            assert re.fullmatch(
                rf"{backend}, [\d.]+ ms a call", page.text_content(f"#{name} small")
            )
            assert page.eval_on_selector(f"#{name} progress", "bar => bar.value") == 1
            return page.text_content(f"#{name} output")

        box = page.locator("canvas").bounding_box()
        for i, (x, y) in enumerate([(0.3, 0.08), (0.75, 0.08), (0.6, 0.5), (0.4, 0.92)]):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
            if i == 0:
                page.mouse.down()
        page.mouse.up()
        assert read("digits").startswith("This is a 7 (")

        page.click("#resnet button")
        assert read("resnet").startswith("espresso (")

        page.fill("textarea", PROMPT)
        page.fill("#writer input", "4")
        page.click("#writer button")
        assert read("writer") == continuation
        assert page.locator("#writer b").count() == 0
        page.screenshot(path=BUILD / f"browser-demo-{backend}.png")
