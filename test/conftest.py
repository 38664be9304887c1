"""The `target` fixture, which runs one set of executed tests on every target."""

import os
import re

import pytest
from nn_testing.detours import DETOURS
from nn_testing.targets import BROWSER_TARGETS, TARGETS, VARIANT_TARGETS

KNOWN = TARGETS | VARIANT_TARGETS | BROWSER_TARGETS


def pytest_addoption(parser):
    parser.addoption(
        "--targets",
        default="native,reference",
        help=f"what the target fixture covers: all, or some of {','.join(KNOWN)}",
    )
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


@pytest.fixture(scope="session", autouse=True)
def _private_compile_cache(tmp_path_factory):
    os.environ["NN_MLIR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def pytest_collectstart():
    # What tools/sanitize preloads into Python would clash with a tool's own sanitizer.
    os.environ.pop("LD_PRELOAD", None)


def pytest_generate_tests(metafunc):
    if "target" not in metafunc.fixturenames:
        return
    chosen = metafunc.config.getoption("--targets")
    names = list(TARGETS) if chosen == "all" else chosen.split(",")
    if unknown := set(names) - set(KNOWN):
        raise pytest.UsageError(f"unknown targets: {', '.join(sorted(unknown))}")
    if marker := metafunc.definition.get_closest_marker("cpu_only"):
        assert marker.args, "cpu_only takes the reason"
        names = [name for name in names if not KNOWN[name].is_gpu]
    targets = {name: KNOWN[name] for name in names}
    if (marker := metafunc.definition.get_closest_marker("detours")) and "native" in names:
        targets |= {name: way for name, way in DETOURS.items() if way.dialect in marker.args}
    metafunc.parametrize("target", targets.values(), ids=targets, scope="session")


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("lavapipe")
    if marker and "lvp" not in os.environ.get("VK_ICD_FILENAMES", "lvp"):
        pytest.skip(marker.args[0])


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and "lacks shaderFloat64" in str(call.excinfo):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, "the device has no f64")
    if report.passed and re.search(r"Validation (Error|Warning)", report.capstdout):
        report.outcome, report.longrepr = "failed", "Vulkan's validation layer complained"
    return report
