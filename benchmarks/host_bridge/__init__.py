"""A node that runs a test's or benchmark's function inside the real queue.

Only `benchmarks.host` installs it, in a private host on loopback. The pack never loads it.
"""

import importlib
import json
from typing import Any, ClassVar


class Call:
    RETURN_TYPES = ()
    FUNCTION = "call"
    OUTPUT_NODE = True
    INPUTS: ClassVar = {"required": {"function": ("STRING",), "arguments": ("STRING",)}}

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return cls.INPUTS

    @classmethod
    def IS_CHANGED(cls, **_: str) -> float:
        return float("nan")  # never equal to the last time's, so never cached

    def call(self, function: str, arguments: str) -> dict[str, Any]:
        # As a part of the pack that the host loaded, the module shares its classes.
        sampler = importlib.import_module("nodes").NODE_CLASS_MAPPINGS["AnagramSampler"]
        pack = sampler.__module__.removesuffix(".nodes.sampling")
        module, name = function.split(":")
        result = getattr(importlib.import_module(f"{pack}.{module}"), name)(**json.loads(arguments))
        return {"ui": {"result": [result]}}


NODE_CLASS_MAPPINGS = {"AnagramBridgeCall": Call}
