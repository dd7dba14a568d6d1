"""A real ComfyUI, its editor in headless Chromium, and nothing else within reach."""

import os
import re
import shutil
from contextlib import ExitStack
from functools import cache
from importlib.resources import files

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.host import NO_HOST, ROOT, find_host, running_host
from benchmarks.random_sdxl import write_random_sdxl
from tests.editor.driver import Editor
from tests.workflow_runs import provide_files

NO_BROWSER = "Chromium was not found. Install it, or set CHROMIUM to its path."
ONLY_LOOPBACK = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]
SETTINGS = {
    "Comfy.TutorialCompleted": True,
    "LiteGraph.Canvas.MaximumFps": 10,
    "Comfy.Minimap.Visible": False,
    "Comfy.Window.UnloadConfirmation": False,
    "Comfy.NodeSearchBoxImpl.FollowCursor": False,
    "Comfy.VersionCompatibility.DisableWarnings": True,
}


@pytest.fixture(scope="package")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    chromium = next(filter(None, map(shutil.which, names)), None)
    if find_host() is None or chromium is None:
        pytest.skip(NO_HOST if chromium else NO_BROWSER)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", *ONLY_LOOPBACK]
        )


@pytest.fixture(scope="package")
def host_with(browser):
    """A host with its own frontend, or with the newest, which is installed for development."""
    newest = ["--front-end-root", str(files("comfyui_frontend_package") / "static")]

    @cache
    def start(frontend):
        flags = ["--cpu", "--cache-lru", "300", *(newest if frontend == "newest" else [])]
        host = hosts.enter_context(running_host(flags, [ROOT / "tests" / "host" / "pack"]))
        checkpoint = host.base / "models" / "checkpoints" / "small.safetensors"
        write_random_sdxl(checkpoint, host.base / "small_sdxl", small=True)
        provide_files(host)
        return host

    with ExitStack() as hosts:
        yield start


@pytest.fixture(scope="package", params=["own-canvas", "own-vue", "newest-canvas", "newest-vue"])
def open_editor(request, browser, host_with):
    frontend, renderer = request.param.split("-")
    host = host_with(frontend)
    host.request("/settings", SETTINGS | {"Comfy.VueNodes.Enabled": renderer == "vue"})
    with browser.new_context(viewport={"width": 1600, "height": 900}) as context:
        origin = f"http://127.0.0.1:{host.port}/"
        context.route(re.compile(f"^(?!{re.escape(origin)})"), lambda route: route.abort())
        yield Editor(context.new_page(), host, request.param)


@pytest.fixture
def editor(request, open_editor):
    open_editor.faults.clear()
    open_editor.page.emulate_media(reduced_motion="reduce")  # no test card spends time moving
    yield open_editor
    open_editor.photograph(request.node.callspec.params.get("name", request.node.originalname))
    open_editor.page.keyboard.press("Escape")  # a dialog left open would fail the tests to come
    assert not open_editor.faults, "\n".join(open_editor.faults)
