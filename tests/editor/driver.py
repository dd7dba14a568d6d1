"""The real editor in a browser, worked with the mouse and the keyboard."""

import base64
import json
import os
import re
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from uuid import uuid4

import numpy as np
from PIL import Image
from playwright.sync_api import TimeoutError

from tests.workflow_runs import LIGHTER

_EMPTY = {
    "version": 0.4,
    "last_node_id": 0,
    "last_link_id": 0,
    "nodes": [],
    "links": [],
    "extra": {"ds": {"scale": 0.6, "offset": [0, 0]}},
}
_BOXES = """vue => Object.fromEntries(app.graph.nodes.map(node => {
    const [x, y, width, height] = node.getBounding();
    const drawn = document.querySelector(`[data-node-id="${node.id}"]`);
    return [node.id, vue ? drawn.getBoundingClientRect().toJSON() : {x, y, width, height}];
}))"""
_SLOT_ON_CANVAS = """([id, isInput, slot]) => {
    const [x, y] = app.canvas.ds.convertOffsetToCanvas(
        app.graph.getNodeById(id).getConnectionPos(isInput, slot));
    const box = app.canvas.canvas.getBoundingClientRect();
    return [box.left + x, box.top + y];
}"""


def from_address(address):
    return Image.open(BytesIO(base64.b64decode(address.split(",")[1]))).convert("RGB")


def _is_queueing(answer):
    return answer.url.endswith("/prompt") and answer.request.method == "POST"


class Editor:
    def __init__(self, page, host, name):
        self.page, self.host, self.name, self.faults = page, host, name, []
        self.vue = name.endswith("vue")
        page.on("pageerror", lambda error: self._note(error.stack or error.message))
        page.on("console", self._on_console)
        self.start()

    def _on_console(self, message):
        if message.type in ("error", "warning"):
            self._note(f"{message.text} {message.location['url']}")

    def _note(self, text):
        """The editor logs errors of its own, as when it fails to look our nodes up online."""
        if re.search("anagram|invalid workflow", text, re.I) and "https://" not in text:
            self.faults.append(text)

    def start(self):
        self.page.goto(f"http://127.0.0.1:{self.host.port}")
        self.page.wait_for_function(
            "() => window.app?.extensionManager?.workflow?.activeWorkflow"
            " && LiteGraph.registered_node_types.AnagramPreview",
            timeout=60_000,
        )

    def load(self, workflow):
        self.page.evaluate("workflow => app.loadGraphData(workflow)", workflow)

    def clear(self):
        self.load(_EMPTY)

    def photograph(self, name):
        """If ANAGRAM_SCREENSHOTS names a folder."""
        if folder := os.environ.get("ANAGRAM_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{self.name}-{name}.png"))

    def saved(self):
        return self.page.evaluate("JSON.parse(JSON.stringify(app.graph.serialize()))")

    def graph(self):
        """What the Run button would send."""
        graph = self.page.evaluate("app.graphToPrompt().then(made => made.output)")
        return {
            key: {"class_type": node["class_type"], "inputs": node["inputs"]}
            for key, node in graph.items()
        }

    def ids(self, kind):
        return self.page.evaluate("kind => app.graph.findNodesByType(kind).map(n => n.id)", kind)

    def set(self, node, **values):
        self.page.evaluate(
            """([id, values]) => {
                const node = app.graph.getNodeById(id);
                for (const [name, value] of Object.entries(values)) {
                    const widget = node.widgets.find(each => each.name === name);
                    widget.setValue(value, {node, canvas: app.canvas});
                }
            }""",
            [node, values],
        )

    def lighten(self):
        for kind, values in LIGHTER.items():
            for node in self.ids(kind):
                self.set(node, **values)

    def boxes(self):
        """Where each node is drawn."""
        return self.page.evaluate(_BOXES, self.vue)

    def run(self):
        """Queue as the Run button does, and return the outputs by node."""
        with self._queue_held(), self.page.expect_response(_is_queueing) as queued:
            self.page.evaluate("app.queuePrompt(0)")
        answer = queued.value.json()
        assert queued.value.ok, answer
        assert not answer["node_errors"]
        while any(self.host.request("/queue").values()):
            self.page.wait_for_timeout(200)
        return self.host.wait(answer["prompt_id"])

    @contextmanager
    def _queue_held(self):
        """The newest editor drops any node's output that comes before it has heard of the job."""
        release = self.host.base / uuid4().hex
        arguments = json.dumps({"file": str(release)})
        inputs = {"function": "tests.editor.hold:until", "arguments": arguments}
        job = self.host.queue(
            {"hold": {"class_type": "AnagramBridgeCall", "inputs": inputs}}, "hold"
        )
        try:
            yield
        finally:
            release.touch()
        self.host.wait(job)

    def add_by_search(self, name, x, y):
        known = self.page.evaluate("app.graph.nodes.length")
        found = self.page.locator(".option-container, [role=option]:not(:has(input))")
        for _ in range(10):  # a busy machine makes two single clicks of a double one
            self.page.mouse.dblclick(x, y)
            with suppress(TimeoutError):
                found.first.wait_for(timeout=3000)
                break
        self.page.wait_for_function("() => document.activeElement.tagName === 'INPUT'")
        self.page.keyboard.insert_text(name)
        found.first.get_by_text(name, exact=True).first.click()
        self.page.wait_for_function("known => app.graph.nodes.length > known", arg=known)
        found.first.wait_for(state="detached")
        return self.page.evaluate("app.graph.nodes.at(-1).id")

    def _slot(self, node, is_input, slot):
        if not self.vue:
            return self.page.evaluate(_SLOT_ON_CANVAS, [node, is_input, slot])
        key = f"{node}-{'in' if is_input else 'out'}-{slot}"
        box = self.page.locator(f'[data-slot-key="{key}"]').bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def wire(self, source, output, target, name):
        slot = self.page.evaluate(
            "([id, name]) => app.graph.getNodeById(id).findInputSlot(name)", [target, name]
        )
        wired = "([id, slot]) => app.graph.getNodeById(id).isInputConnected(slot)"
        for _ in range(3):  # the editor sometimes misses a drag
            self.page.mouse.move(*self._slot(source, False, output))
            self.page.mouse.down()
            self.page.mouse.move(*self._slot(target, True, slot), steps=3)
            self.page.mouse.up()
            self.page.wait_for_timeout(50)
            if self.page.evaluate(wired, [target, slot]):
                return
            self.page.wait_for_timeout(500)
        raise AssertionError(f"No wire reached {name} of node {target}.")

    def drop(self, path):
        self.page.evaluate(
            """([name, data]) => {
                const bytes = Uint8Array.from(atob(data), letter => letter.charCodeAt(0));
                const dataTransfer = new DataTransfer();
                dataTransfer.items.add(new File([bytes], name, {type: "image/png"}));
                const details = {dataTransfer, bubbles: true, cancelable: true};
                app.canvas.canvas.dispatchEvent(new DragEvent("drop", details));
            }""",
            [path.name, base64.b64encode(path.read_bytes()).decode()],
        )

    def viewer(self, node):
        """The viewer on a node, once it is on the page."""
        self.page.evaluate(
            """id => {
                const {element} = app.graph.getNodeById(id).widgets.find(w => w.name === "viewer");
                for (const other of document.querySelectorAll("[data-of]")) {
                    if (other.dataset.of === String(id)) delete other.dataset.of;
                }
                element.dataset.of = id;
            }""",
            node,
        )
        return Viewer(self.page.locator(f'.anagram-viewer[data-of="{node}"]'))


class Viewer:
    def __init__(self, element):
        self.element, self.canvas = element, element.locator("canvas")

    def pixels(self):
        return np.asarray(from_address(self.canvas.evaluate("canvas => canvas.toDataURL()")))

    def at_rest(self, view):
        """What it shows once it has come to rest at a view, counted from 1."""
        self.element.and_(self.element.page.locator(f'[data-view="{view}"]')).wait_for()
        return self.pixels()
