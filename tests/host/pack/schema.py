"""Nodes from plain functions."""

import importlib

import nodes


def node(name, returns, **inputs):
    def make(function):
        members = {
            "INPUT_TYPES": classmethod(lambda _: {"required": {k: (inputs[k],) for k in inputs}}),
            "VALIDATE_INPUTS": classmethod(lambda _, input_types: True),  # so "*" takes any link
            "RETURN_TYPES": (returns,),
            "FUNCTION": "run",
            "run": lambda _, **values: (function(**values),),
        }
        return type(name, (), members)

    return make


def anagram(module):
    """A module of the pack under test, as the host has loaded it."""
    pack = nodes.NODE_CLASS_MAPPINGS["AnagramSampler"].__module__.removesuffix(".nodes.sampling")
    return importlib.import_module(f"{pack}.{module}")
