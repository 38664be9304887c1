"""Any pass on the output of any stage either works or says why not."""

import re
import subprocess

import pytest
from nn_testing import differential
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, run_onnxruntime
from nn_testing.stages import import_graph, nn_opt, pipeline_options, try_tool
from nn_testing.targets import TARGETS
from nn_testing.tools import BUILD, ROOT, run_artifact

PASSES = sorted(
    set(re.findall(r"--(nnk-[a-z-]+)", subprocess.getoutput(f"{BUILD}/bin/nn-opt --help")))
)
#: Each test takes every so-many-th pass.
SHARES = 4


def mixed_graph(seed):
    """Every kind of kernel, a loop, a check on data and a dynamic extent."""
    g = GraphBuilder(seed=seed)
    x = g.input(g.random(2, 3, 4, 4), ["n", 3, 4, 4])
    x = g.Relu(g.Conv(x, g.weight(4, 3, 1, 1)))
    x = g.Reshape(g.Conv(x, g.weight(4, 1, 2, 2), group=4), [-1, 4, 9])
    _, h = g.RNN(x, g.weight(1, 5, 9), g.weight(1, 5, 5), hidden_size=5, outputs=2)
    picked = g.Gather(g.Softmax(h), g.input(g.rng.integers(0, 4, 3)), axis=1)
    g.output(g.CumSum(picked, 2))
    return g


def list_passes(target):
    """The elements of the whole pipeline, each as the text that runs it alone."""
    flags = [f"--nn-to-llvm={pipeline_options(target)}", "--dump-pass-pipeline"]
    dump = subprocess.run([BUILD / "bin" / "nn-opt", *flags], input=b"", capture_output=True)
    body = dump.stderr.decode().partition("builtin.module(\n")[2].partition("\n)")[0]
    return [" ".join(element.split()) for element in re.split(r",\n  (?=\w)", body)]


def as_flag(passes):
    return f"--pass-pipeline=builtin.module({','.join(passes)})"


def list_stages(text, passes):
    """The text before each pass of the back end, and the passes that are left."""
    starts = [i for i, element in enumerate(passes) if "nnk-" in element]
    stages = {}
    for done, start in zip([0, *starts], [*starts, len(passes)], strict=True):
        text = nn_opt(text, as_flag(passes[done:start]))
        stages[text] = passes[start:]
    return stages


def check_every_stage(g, target, share, folder):
    expected = run_onnxruntime(g.model(), g.feeds)
    finished = set()
    for text, rest in list_stages(import_graph(g, folder), list_passes(target)).items():
        for name in PASSES[share::SHARES]:
            element = f"gpu.module({name})" if "legalize" in name else name
            changed = try_tool("nn-opt", as_flag([element]), text=text)
            if changed in (None, text):
                continue
            # The pass may have taken the turn of its own next run.
            for remaining in (rest, [p for p in rest if name not in p]):
                lowered = try_tool("nn-opt", as_flag(remaining), text=changed)
                if lowered and "nn.messages" in lowered and lowered not in finished:
                    finished.add(lowered)
                    check_result(lowered, g, expected, target, folder, f"{name} before {rest[:1]}")
    assert finished


def check_result(lowered, g, expected, target, folder, label):
    source, artifact = folder / "lowered.mlir", folder / "lowered.so"
    source.write_text(lowered)
    if try_tool("nn-compile", source, "-o", artifact, text="") is not None:
        actual = run_artifact(artifact, g.feeds, folder, env=target.env)
        assert_outputs_match(actual, expected, [label] * len(expected))


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("name", ["native", "vulkan"])
def test_each_pass_on_each_stage(name, share, tmp_path):
    check_every_stage(mixed_graph(seed=share), TARGETS[name], share, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", ["native", "vulkan"])
def test_each_pass_on_the_stages_of_a_random_graph(name, seed, tmp_path):
    g = differential.make_case(seed).build()[0]
    g.nodes = [node for node in g.nodes if node.op_type != "Unheard"]
    check_every_stage(g, TARGETS[name], seed % SHARES, tmp_path)


@pytest.mark.parametrize("name", PASSES)
def test_each_pass_has_a_lit_file_of_its_own(name):
    (path,) = (ROOT / "test").rglob(f"{name.removeprefix('nnk-')}.mlir")
    assert re.search(rf"// RUN: nn-opt %s .*{name}", path.read_text())
