"""Queue pocket.json on a running ComfyUI, and fetch its pictures. It needs only Python."""

import argparse
import json
import sys
import time
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import urlopen

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("prompts", nargs=2, metavar="PROMPT", help="upright, then upside down")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--server", default="127.0.0.1:8188")
parser.add_argument("--out", type=Path, default=Path("out"))
given = parser.parse_args()


def ask(path: str, body: object = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    try:
        with urlopen(f"http://{given.server}{path}", data) as answer:
            return answer.read()
    except HTTPError as error:
        sys.exit(f"ComfyUI refused: {error.read().decode()}")
    except URLError as error:
        sys.exit(f"No ComfyUI answers at {given.server}. Start it. {error.reason}")


graph = json.loads(Path(__file__).with_name("pocket.json").read_bytes())
graph["first"]["inputs"]["text"], graph["second"]["inputs"]["text"] = given.prompts
graph["sampler"]["inputs"]["seed"] = given.seed
job = json.loads(ask("/prompt", {"prompt": graph}))["prompt_id"]

while not (history := json.loads(ask(f"/history/{job}"))):
    time.sleep(0.5)
if history[job]["status"]["status_str"] != "success":
    _, details = history[job]["status"]["messages"][-1]
    sys.exit(details.get("exception_message", "The job was cancelled."))

given.out.mkdir(parents=True, exist_ok=True)
for output in history[job]["outputs"].values():
    for image in *output.get("images", ()), *output.get("files", ()):
        path = given.out / Path(image["filename"]).name
        path.write_bytes(ask(f"/view?{urlencode(image)}"))
        print(path)
