"""What is particular to Vulkan. Results are tested through the `target` fixture."""

import json
import os
import re
import sys

import nn_mlir
import numpy as np
import pytest
from nn_testing import models
from nn_testing.examples import DIGITS, held_out_digits
from nn_testing.onnx_graphs import GraphBuilder, check_graph, run_onnxruntime
from nn_testing.targets import TARGETS
from nn_testing.tools import BUILD, ROOT, input_flags, run_command, run_tool

VULKAN = TARGETS["vulkan"]


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    """An environment in which Vulkan calls go through Inputs/vulkan_shim.c."""
    folder = tmp_path_factory.mktemp("shim")
    source = ROOT / "test/Runtime/Inputs/vulkan_shim.c"
    run_command("cc", "-shared", "-fPIC", source, "-o", folder / "libvulkan.so.1")
    real = run_command("cc", "-print-file-name=libvulkan.so.1").strip()
    return {**VULKAN.env, "LD_LIBRARY_PATH": str(folder), "REAL_LOADER": real}


def build(model, inputs, folder, **options):
    """Compiles a path or a ModelProto, and returns nn-run's arguments."""
    nn_mlir.compile(model, target="vulkan", **options).save(folder / "m.so")
    return [folder / "m.so", *input_flags(inputs, folder)]


def calls(arguments, shim):
    """What a run records and submits, after the upload of the weights."""
    lines = run_tool("nn-run", *arguments, env=shim).stdout.splitlines()
    lines = [line for line in lines if re.match("submit|barrier|dispatch", line)]
    first = next(i for i, line in enumerate(lines) if line.startswith("dispatch"))
    return lines[first:]


@pytest.fixture(scope="module")
def lookup(tmp_path_factory):
    g = GraphBuilder()
    g.output(g.Gather(g.weight(5, 3), g.input(np.arange(300) % 5, name="ids")))
    return build(g.model(), g.feeds, tmp_path_factory.mktemp("lookup"))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("lost", "the Vulkan device was lost"),
        ("memory", "the Vulkan device is out of memory"),
        ("groups", "maxComputeWorkGroupCount"),
        ("range", "maxStorageBufferRange"),
        ("bindings", "maxPerStageDescriptorStorageBuffers"),
    ],
)
def test_device_fault(lookup, shim, fault, cause):
    assert cause in run_tool("nn-run", *lookup, status=1, env={**shim, "FAULT": fault}).stderr


def check_with_fault(g, shim, fault, folder, **env):
    """Returns what the shim printed."""
    arguments = build(g.model(), g.feeds, folder)
    for i, output in enumerate(run_onnxruntime(g.model(), g.feeds)):
        np.save(folder / f"{i}.npy", output)
    env = {**shim, "FAULT": fault, **env}
    return run_tool("nn-run", *arguments, "--expect", folder, env=env).stdout


def layers(count):
    g = GraphBuilder()
    x = g.input(g.random(3, 40))
    for _ in range(count):
        x = g.Tanh(g.MatMul(x, g.weight(40, 40, scale=0.2)))
    g.output(x)
    return g


def test_weights_beyond_one_allocation(shim, tmp_path):
    printed = check_with_fault(layers(20), shim, "allocation", tmp_path)
    sizes = [int(size) for size in re.findall(r"^allocate (\d+)", printed, re.MULTILINE)]
    assert max(sizes) <= 32768 and sum(sizes) > 20 * 40 * 40 * 4


def test_the_next_device_takes_over(shim, tmp_path):
    printed = check_with_fault(layers(1), shim, "first", tmp_path)
    assert printed.count("create device") == 2


def test_float64_needs_the_feature(shim, tmp_path):
    g = GraphBuilder()
    g.output(g.Neg(g.input(np.zeros(3))))
    arguments = build(g.model(), g.feeds, tmp_path)
    error = run_tool("nn-run", *arguments, status=1, env={**shim, "FAULT": "wide"}).stderr
    assert "lacks shaderFloat64, which the model's float64 tensors need" in error


def test_the_pipeline_cache(shim, tmp_path):
    def start(folder):
        printed = check_with_fault(layers(2), shim, "", tmp_path, NN_VULKAN_CACHE=str(folder))
        return int(re.search(r"^cache (\d+)", printed, re.MULTILINE)[1])

    (folder := tmp_path / "cache").mkdir()
    assert start(folder) == 0
    [file] = folder.iterdir()
    stored = file.stat().st_size - 16
    assert start(folder) == stored > 0
    for damaged in (file.read_bytes()[:-1], file.read_bytes()[:-1] + b"?", b""):
        file.write_bytes(damaged)
        assert start(folder) == 0
    assert start(tmp_path / "absent") == 0


def test_mapped_memory_needs_no_copies(tmp_path):
    g = layers(1)
    arguments = build(g.model(), g.feeds, tmp_path)
    for disabled, copies in (("", 0), ("direct", 2)):
        env = {**VULKAN.env, "NN_VULKAN_LOG": "1", "NN_VULKAN_DISABLE": disabled}
        assert run_tool("nn-run", *arguments, env=env).stderr.count("nn-mlir: copy") == copies


RECOVERY = """
import os, sys
import numpy as np, nn_mlir

def fails(cause):
    try:
        model(x)
    except nn_mlir.Error as error:
        assert cause in str(error), error
    else:
        raise AssertionError("the call succeeded")

model, x = nn_mlir.load(sys.argv[1]), np.ones((3, 40), np.float32)
expected, kept = model(x), model.to_device(x)
if (child := os.fork()) == 0:
    fails("started before this process was forked")
    model.start()
    os._exit(not np.array_equal(model(x), expected))
assert os.waitpid(child, 0)[1] == 0

os.environ["FAULT"] = "lost"
fails("the Vulkan device was lost")
del os.environ["FAULT"]
fails("start the model again")
model.start()
assert np.array_equal(model(x), expected)
x = kept
fails("was released or lost")
"""


def test_start_recovers_from_a_fork_and_from_a_lost_device(shim, tmp_path):
    artifact = build(layers(1).model(), {}, tmp_path)[0]
    run_command(
        sys.executable, "-c", RECOVERY, artifact, env={**shim, "PYTHONPATH": str(BUILD / "python")}
    )


def test_no_loader_or_driver(lookup, tmp_path):
    (tmp_path / "libvulkan.so.1").touch()
    for env, cause in [
        ({"LD_LIBRARY_PATH": str(tmp_path)}, "libvulkan.so.1, is not installed"),
        ({"VK_ICD_FILENAMES": str(tmp_path / "absent.json")}, "no Vulkan 1.1 driver"),
    ]:
        assert cause in run_tool("nn-run", *lookup, status=1, env=env).stderr


@pytest.mark.lavapipe("it asks for that by name")
def test_choosing_a_device(lookup):
    listed = run_tool("nn-run", lookup[0], "--list-devices").stdout
    index = re.search(r"^(\d+): llvmpipe.* \(cpu\)$", listed, re.MULTILINE)[1]
    for device in (index, "llvmpipe"):
        assert "llvmpipe" in nn_mlir.load(lookup[0], device=device).devices()[int(index)]
    for device in (63, "Voodoo"):
        with pytest.raises(nn_mlir.Error, match="no Vulkan 1.1 device has that index or name"):
            nn_mlir.load(lookup[0], device=device)


def test_barriers_stand_only_between_dependent_kernels(shim, tmp_path):
    g = GraphBuilder()
    x = g.input(g.random(8, 16))
    left, right = g.MatMul(x, g.weight(16, 8)), g.MatMul(x, g.weight(16, 12))
    g.output(left, right, g.MatMul(left, right))
    kinds = [line.split()[0] for line in calls(build(g.model(), g.feeds, tmp_path), shim)]
    # The last barrier is for the host.
    assert kinds == "dispatch dispatch barrier dispatch barrier submit".split()


def test_a_recurrent_model_is_recorded_once_and_matches_its_plan(shim, tmp_path):
    inputs = {"images": held_out_digits()[0][:40]}
    arguments = build(DIGITS, inputs, tmp_path, input_shapes={"images": [40, 8, 8]})
    lines = calls([*arguments, "--benchmark", "--seconds=0.01"], shim)
    recording, later = lines[: lines.index("submit")], lines[lines.index("submit") :]
    assert set(later) == {"submit"} and len(later) > 3

    pinned = ["--target=vulkan", "--emit=spirv", "--input-shape=images=40x8x8"]
    run_tool("nn-compile", DIGITS, *pinned, "-o", tmp_path / "digits.json")
    plan = json.loads((tmp_path / "digits.json").read_text())
    planned = ["dispatch {} {} {}".format(*step["workgroups"]) for step in plan["steps"]]
    assert planned == [line for line in recording if line != "barrier"]
    assert len(plan["steps"]) < 12, "the 8 time steps are one dispatch"
    assert {step["shader"] for step in plan["steps"]} == set(range(len(plan["shaders"])))

    sizes = {"input0": 40 * 64 * 4, "output0": 40 * 10 * 4, "workspace": plan["workspace_bytes"]}
    sizes["weights"] = (tmp_path / plan["weights"]).stat().st_size
    for binding in (binding for step in plan["steps"] for binding in step["bindings"]):
        assert binding["offset"] + binding["bytes"] <= sizes[binding["buffer"]]
    for name in plan["shaders"]:
        run_command("spirv-val", "--target-env", "vulkan1.1", tmp_path / name)


def test_a_plan_needs_static_shapes(tmp_path):
    flags = ["--target=vulkan", "--emit=spirv", "-o", tmp_path / "plan.json"]
    assert "--input-shape" in run_tool("nn-compile", DIGITS, *flags, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_more_shapes_than_cached_plans():
    g = GraphBuilder()
    g.output(g.Softmax(g.MatMul(g.input(g.random(1, 7), ["n", 7], name="x"), g.weight(7, 9))))
    check_graph(VULKAN, g, *({"x": g.random(n, 7)} for n in [300, *range(12), 3, 300, 11, 900]))


def test_each_check_gives_its_own_message():
    g = GraphBuilder()
    ids = [g.input(np.int32([1]), name=name) for name in "ab"]
    g.output(*(g.Gather(g.weight(3, 2), name, name=f"table_{name}") for name in ids))
    model = check_graph(VULKAN, g)
    for name in "ba":
        with pytest.raises(nn_mlir.Error, match=f"table_{name}"):
            model.run(g.feeds | {name: np.int32([3])})
    model.run(g.feeds)


def test_more_workgroups_than_one_axis_takes():
    g = GraphBuilder()
    g.output(g.Neg(g.input(np.arange(65536 * 128 + 77).astype(np.int8), ["n"])))
    check_graph(VULKAN, g)


@pytest.mark.skipif("VK_ICD_FILENAMES" in os.environ, reason="only Debian's lavapipe does this")
def test_loops_that_lavapipe_cuts_short_are_an_error():
    g = GraphBuilder()
    x = g.input(np.ones((60000, 2), np.float32), ["n", 2], name="x")
    g.output(g.ArgMax(x, axis=0))
    model = check_graph(VULKAN, g, device="llvmpipe")
    with pytest.raises(nn_mlir.Error, match="ended a kernel's loop early"):
        model(np.ones((70000, 2), np.float32))


def test_what_cannot_run_is_refused_by_name():
    g = GraphBuilder()
    g.output(g.Exp(g.input(np.zeros(3)), name="growth"))
    with pytest.raises(nn_mlir.Error, match="'growth'.*Vulkan has no float64 'exp'"):
        VULKAN.compile(g.model())


def test_profile_comes_from_timestamps():
    g = GraphBuilder()
    g.output(g.MatMul(g.input(g.random(64, 128)), g.weight(128, 256), name="dense"))
    [kernel] = check_graph(VULKAN, g, {}, profile=True).profile()
    assert (kernel.name, kernel.calls, kernel.flops) == ("dense", 2, 2 * 2 * 64 * 128 * 256)
    assert 0 < kernel.seconds < 10


@pytest.mark.full
def test_weights_beyond_one_binding():
    g = GraphBuilder()
    table = np.arange(140_000 * 256, dtype=np.int32).reshape(-1, 256)
    g.output(g.Gather(table, g.input(np.int32([0, 131071, 131072, 139999]))))
    check_graph(VULKAN, g)


@pytest.mark.full
def test_tensors_beyond_one_binding():
    g = GraphBuilder()
    g.output(g.Neg(g.Transpose(g.input(np.arange(5800 * 5801, dtype=np.int32).reshape(5800, -1)))))
    check_graph(VULKAN, g)


@pytest.mark.full
def test_resnet18_is_one_submission_of_few_dispatches(shim, tmp_path):
    case = models.get("resnet18")
    kinds = [line.split()[0] for line in calls(build(case.path, case.inputs, tmp_path), shim)]
    assert kinds.count("submit") == 1 and kinds.count("dispatch") <= 45
