"""What the shim's own table says of CUDA's functions, so that made-up traces describe them as the shim would."""

import fnmatch
import functools
import re

from support import paths, wire

_TABLE = (paths.SOURCE / "shim/api/functions.table").read_text()
DEFINED_FLAGS = ("peer-access", "outlives-context", "imported", "must-be-ready")


def enum(prefix, word):
    return wire.ENUMS.get(f"{prefix}_{word.upper().replace('-', '_')}")


@functools.cache
def heading_of(api):
    """The words of the heading under which the table lists the function."""
    heading = []
    for line in _TABLE.splitlines():
        if line.startswith("["):
            heading = line.strip("[]").split()
        elif line[:2] == "cu" and any(fnmatch.fnmatchcase(api, name) for name in line.split()[0].split(",")):
            return heading
    return ["other"]


@functools.cache
def columns(kind, name):
    """Of an "operation" or a "resource"."""
    return re.search(rf"^{kind} {name}\b(?!-)(.*)", _TABLE, re.MULTILINE)[1].split()


class Api:
    def __init__(self, name, has_stream):
        self.op, *self.words = heading_of(name)
        self.columns = columns("operation", self.op)
        self.resource = self.words[0] if self.words and enum("RESOURCE", self.words[0]) else "none"
        self.waits = next((word[6:] for word in self.words if word.startswith("waits=")), "never")
        self.takes_stream = (
            name.endswith("Async") or self.op == "launch" or (has_stream and "transfer" not in self.columns)
        )
        self.definition = {
            "name": name,
            "driver": not name.startswith("cuda"),
            "op": enum("OP", self.op),
            "resource": enum("RESOURCE", self.resource),
            "waits": enum("WAITS", self.waits),
            "asynchronous": self.takes_stream,
            **{flag.replace("-", "_"): flag in self.words for flag in DEFINED_FLAGS},
        }

    def can_block(self, target, options):
        if self.waits == "never" or (self.waits == "first-use" and "first" not in options and "loads" not in options):
            return False
        rules = {
            "blocks=by-function": True,
            "blocks=unless-null": bool(target),
            "blocks=unless-on-device": options.get("dir") != "d2d",
            "blocks=unless-asynchronous": not self.takes_stream,
        }
        return any(rules.get(column) for column in self.columns)

    def frees_memory(self):
        return self.op == "release" and "addressed" in columns("resource", self.resource)
