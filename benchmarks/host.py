"""A real, headless ComfyUI on loopback with this pack installed, for tests and benchmarks."""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
NO_HOST = (
    "ComfyUI was not found. Set COMFYUI_DIR, keep this pack in its custom_nodes, "
    "or put it in ~/comfy/ComfyUI."
)
Graph = dict[str, dict[str, Any]]

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class HostError(RuntimeError):
    """The host refused a graph, or a node failed."""


def find_host() -> Path | None:
    named = [Path(os.environ["COMFYUI_DIR"])] if "COMFYUI_DIR" in os.environ else []
    places = named or [*ROOT.parents, Path.home() / "comfy" / "ComfyUI"]
    return next((place.resolve() for place in places if (place / "comfy/sd.py").is_file()), None)


def host_python(checkout: Path) -> str:
    """The interpreter with the host's requirements: COMFYUI_PYTHON, its own venv's, or ours."""
    own = [*checkout.glob("*venv/bin/python"), *checkout.glob("*venv/Scripts/python.exe")]
    return os.environ.get("COMFYUI_PYTHON") or str(own[0] if own else sys.executable)


class Host:
    def __init__(self, base: Path, port: int, process: subprocess.Popen[bytes]) -> None:
        self.base, self.port, self.process = base, port, process

    @property
    def log(self) -> str:
        return (self.base / "host.log").read_text(errors="replace")

    def request(self, path: str, body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        try:
            with _http.open(f"http://127.0.0.1:{self.port}{path}", data, timeout=600) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            raise HostError(error.read().decode()) from error

    def queue(self, graph: Graph, client: str = "") -> str:
        return self.request("/prompt", {"prompt": graph, "client_id": client})["prompt_id"]

    def wait(self, job: str) -> dict[str, Any]:
        """Return a job's outputs by node."""
        while True:
            logged = self._logged()
            if history := self.request(f"/history/{job}"):
                break
            # Asking takes a core from the job. The host logs each job's end, so wait for its log.
            for _ in range(200):
                if self._logged() != logged:
                    break
                time.sleep(0.005)
        for event, details in history[job]["status"]["messages"]:
            if event == "execution_error":
                inside = RuntimeError("".join(["in the host:\n", *details["traceback"]]))
                raise HostError(details["exception_message"]) from inside
            if event == "execution_interrupted":
                raise HostError("The job was cancelled.")
        return history[job]["outputs"]

    def _logged(self) -> int:
        return (self.base / "host.log").stat().st_size

    def run(self, graph: Graph) -> dict[str, Any]:
        return self.wait(self.queue(graph))

    def call(self, function: str, **arguments: Any) -> Any:
        """Run one of this repository's functions, "folder.module:name", as a node in the queue."""
        inputs = {"function": function, "arguments": json.dumps(arguments)}
        outputs = self.run({"call": {"class_type": "AnagramBridgeCall", "inputs": inputs}})
        return outputs["call"]["result"][0]


@contextmanager
def running_host(flags: Sequence[str] = ("--cpu",), packs: Sequence[Path] = ()) -> Iterator[Host]:
    """Start the host with empty folders of its own, and this pack and `packs` as custom nodes."""
    checkout = find_host()
    if checkout is None:
        raise HostError(NO_HOST)
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as probe:
        base = Path(scratch)
        (base / "custom_nodes").mkdir()
        (base / "custom_nodes" / "anagram").symlink_to(ROOT)
        for pack in (ROOT / "benchmarks" / "host_bridge", *packs):
            (base / "custom_nodes" / pack.name).symlink_to(pack)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        command = [host_python(checkout), "main.py", "--listen", "127.0.0.1", "--port", str(port)]
        command += ["--base-directory", scratch, "--database-url", "sqlite:///:memory:"]
        command += [
            "--disable-api-nodes",
            *flags,
            *shlex.split(os.environ.get("COMFYUI_FLAGS", "")),
        ]
        with (base / "host.log").open("wb") as log:
            process = subprocess.Popen(command, cwd=checkout, stdout=log, stderr=log)
            try:
                yield _when_ready(Host(base, port, process))
            finally:
                process.kill()
                process.wait()


def _when_ready(host: Host) -> Host:
    deadline = time.monotonic() + 300
    while host.process.poll() is None and time.monotonic() < deadline:
        try:
            host.request("/queue")
        except OSError:
            time.sleep(0.2)
        else:
            return host
    raise HostError(f"ComfyUI did not start. Are its requirements installed?\n{host.log}")
