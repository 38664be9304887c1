"""Headless Chromium, on its own software GPU."""

import atexit
import contextlib
import functools
import http.server
import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

FLAGS = [
    "--no-sandbox",
    "--disable-gpu-watchdog",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
WITH_WEBGPU = [*FLAGS, "--enable-unsafe-webgpu"]


@functools.cache
def share_browser():
    """Has this process's models open tabs in one browser, which spares each its start."""
    profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    flags = ["--headless", "--remote-debugging-port=0", f"--user-data-dir={profile.name}"]
    awake = ["--disable-renderer-backgrounding", "--disable-background-timer-throttling"]
    browser = subprocess.Popen(
        ["chromium", *flags, *awake, *WITH_WEBGPU, "about:blank"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    for end in (profile.cleanup, browser.wait, browser.terminate):
        atexit.register(end)
    port = Path(profile.name, "DevToolsActivePort")
    while not (port.exists() and "\n" in port.read_text()):
        assert browser.poll() is None, "Chromium has ended"
        time.sleep(0.05)
    os.environ["NN_BROWSER"] = f"http://127.0.0.1:{port.read_text().split()[0]}"


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serve(folder, handler=Files):
    """Gives the folder's URL."""
    files = functools.partial(handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@contextlib.contextmanager
def open_page(url, webgpu=True):
    """Gives a Playwright page. At the end, nothing may have been thrown or warned of on it."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = WITH_WEBGPU if webgpu else FLAGS
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium", args=flags)
        page, complaints = browser.new_page(), []
        page.set_default_timeout(600_000)
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("console", lambda line: line.type == "warning" and complaints.append(line.text))
        page.goto(url)
        yield page
        browser.close()
    assert not [text for text in complaints if "No available adapters" not in text]


def run_in_wgpu(code, x):
    """Runs one workgroup of a shader with `shader-f16`, from `x` to an array like it."""
    import wgpu

    adapter = wgpu.gpu.request_adapter_sync()
    device = adapter.request_device_sync(required_features=["shader-f16"])
    stage = {"module": device.create_shader_module(code=code), "entry_point": "main"}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    buffers = [device.create_buffer_with_data(data=x, usage="STORAGE|COPY_SRC") for _ in "xy"]
    entries = [{"binding": i, "resource": {"buffer": buffer}} for i, buffer in enumerate(buffers)]
    encoder = device.create_command_encoder()
    step = encoder.begin_compute_pass()
    step.set_pipeline(pipeline)
    layout = pipeline.get_bind_group_layout(0)
    step.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
    step.dispatch_workgroups(1)
    step.end()
    device.queue.submit([encoder.finish()])
    return np.frombuffer(device.queue.read_buffer(buffers[1]), x.dtype)
