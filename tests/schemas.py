"""What saved graphs rely on in the nodes' schemas, and which changes would break them.

After adding nodes or inputs, promise them too:  python -m tests.schemas
"""

import json
import sys
from pathlib import Path

from benchmarks.host import running_host
from benchmarks.workflows import widget_names

SNAPSHOT = Path(__file__).parent / "saved" / "schemas.json"


def promises_of(schemas):
    """From the host's /object_info."""
    ours = (name for name in schemas if schemas[name]["python_module"] == "custom_nodes.anagram")
    return {name: _promise(schemas[name]) for name in sorted(ours)}


def _promise(schema):
    inputs = {
        name: {"type": kind, "required": group == "required"}
        | {key: details[key] for key in ("default", "min", "max", "options") if key in details}
        for group in ("required", "optional")
        for name, (kind, details) in schema["input"].get(group, {}).items()
    }
    widgets = list(widget_names(schema))
    sockets = [name for name in inputs if name not in widgets]
    return {"outputs": schema["output"], "widgets": widgets, "sockets": sockets, "inputs": inputs}


def broken(promised, now):
    for node, before in promised.items():
        faults = _broken_node(before, now[node]) if node in now else ["is gone"]
        yield from (f"{node}: {fault}" for fault in faults)


def _broken_node(before, now):
    for saved_by_position in ("outputs", "widgets", "sockets"):
        old = before[saved_by_position]
        if now[saved_by_position][: len(old)] != old:
            yield f"its {saved_by_position} no longer begin {old}"
    for name, new in now["inputs"].items():
        old = before["inputs"].get(name, new | {"required": False})
        faults = {
            "has another type": new["type"] != old["type"],
            "must be optional": new["required"] and not old["required"],
            "has another default, which graphs without it get": not old["required"]
            and new.get("default") != old.get("default"),
            "has narrower limits": new.get("min", 0) > old.get("min", 0)
            or new.get("max", 0) < old.get("max", 0),
            "has lost a choice": not set(new.get("options", ())) >= set(old.get("options", ())),
        }
        yield from (f"{name} {fault}" for fault, found in faults.items() if found)


if __name__ == "__main__":
    with running_host() as host:
        promises = promises_of(host.request("/object_info"))
    if faults := list(broken(json.loads(SNAPSHOT.read_bytes()), promises)):
        sys.exit("\n".join(faults))
    lines = (f"{json.dumps(node)}: {json.dumps(promise)}" for node, promise in promises.items())
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
