"""Turns the lines of a made-up trace into records, as the shim would write them. tests/traces/README.md has the syntax."""

import fnmatch
import functools
import re
from dataclasses import dataclass

from support import paths, wire

ERRORS = {
    name: int(code)
    for code, name in re.findall(r'\{(\d+), "(\w+)"', (paths.BUILD / "shim/protocol/error_names.h").read_text())
}
DIRECTIONS = {"h2h": 1, "h2d": 2, "d2h": 3, "d2d": 4}
MODULES = [
    "/lib/libcudart.so",
    "/lib/libcudart2.so",
    "/usr/local/cuda/lib64/libvendor.so",
    "/opt/libclosed.so",
    "/src/app",
]
MODULE_BYTES = 1 << 20
SLOW_CALL_NS = 500_000
TICKETS_BETWEEN_SAMPLES = 64


def nanoseconds(text):
    number, unit = re.fullmatch(r"(\d+)(us|ms|s)", text).groups()
    return int(number) * {"us": 10**3, "ms": 10**6, "s": 10**9}[unit]


@functools.cache
def table_row(api):
    """The words of the heading under which the shim's own table lists the function."""
    heading = []
    for line in (paths.SOURCE / "shim/api/functions.table").read_text().splitlines():
        if line.startswith("["):
            heading = line.strip("[]").split()
        elif line[:2] == "cu" and any(fnmatch.fnmatchcase(api, name) for name in line.split()[0].split(",")):
            return heading
    return ["other"]


@functools.cache
def columns(op):
    """What the shim's own table says of every call of the operation."""
    return re.search(
        rf"^operation {op}\b(?!-)(.*)", (paths.SOURCE / "shim/api/functions.table").read_text(), re.MULTILINE
    )[1].split()


def can_block(op, waits, fields, options, asynchronous):
    if waits == "never" or (waits == "first-use" and "first" not in options and "loads" not in options):
        return False
    rules = {
        "blocks=by-function": True,
        "blocks=unless-null": bool(fields.get("handle")),
        "blocks=unless-on-device": options.get("dir") != "d2d",
        "blocks=unless-asynchronous": not asynchronous,
    }
    return any(rules.get(column) for column in columns(op))


def enum(prefix, word):
    return wire.ENUMS.get(f"{prefix}_{word.upper().replace('-', '_')}")


@dataclass
class Stream:
    id: int
    capture: int = 0
    tickets: int = 0
    marked: int = 0
    done: int = 0
    part: "Stream | None" = None


class Process:
    def __init__(self, pid, sites, locations):
        self.sites, self.locations = sites, locations
        self.identity = {"host": "made-up", "pid": pid, "command": ["./app"]}
        self.definitions = [{"sources": {"cupti": 1, "marker_interval": 1, "driver_version": 13000}}]
        self.definitions += [
            {
                "module": {
                    "path": path,
                    "bias": i * MODULE_BYTES,
                    "start": i * MODULE_BYTES,
                    "end": (i + 1) * MODULE_BYTES,
                    "executable": path == "/src/app",
                }
            }
            for i, path in enumerate(MODULES)
        ]
        self.ids, self.streams, self.lanes, self.clocks, self.captured_events, self.notes = {}, {}, {}, {}, {}, {}
        self.ended, self.lost, self.graph_markers = {"status": 0}, False, False
        self.time, self.captures, self.resets = 10**9, 0, 0

    def define(self, kind, key, fields):
        if (kind, key) not in self.ids:
            self.ids[kind, key] = len(self.ids) + 1
            self.definitions.append({kind: {"id": self.ids[kind, key], **fields}})
        return self.ids[kind, key]

    def address(self, text):
        name, _, offset = text.partition("+")
        return 0x7F0000000000 + (self.ids.setdefault(("handle", name), len(self.ids) + 1) << 28) + int(offset or 0)

    def context(self, device):
        limits = {"max_threads": 1024, "registers_per_block": 65536, "capability": 90, "memory_bytes": 80 << 30}
        return self.define("context", (device, self.resets), {"device": {"ordinal": device, **limits}})

    def add_stream(self, name, context, kind, capture=0):
        self.streams[name] = Stream(
            self.define("stream", len(self.ids), {"context": context, "kind": kind, "capture": capture}), capture
        )
        return self.streams[name]

    def stack(self, site, options):
        frames = [(int(options.get("runtime", 1)) - 1, {})]
        if "by" in options:
            module = 2 if options["by"] == "installed" else 3
            frames += [
                (module, {"function": f"inner{options.get('inner', '')}"}),
                (module, {"function": options.get("entry", "compute")}),
            ]
        frames.append(
            (4, {"function": "main", "file": "/src/app.cu", "line": self.sites.setdefault(site, len(self.sites) + 1)})
        )
        pcs = [
            module * MODULE_BYTES + self.locations.setdefault((module, tuple(frame.items())), len(self.locations) + 1)
            for module, frame in frames
        ]
        return self.define("stack", tuple(pcs), {"pc": pcs})

    def finish(self, what):
        for item in what.split(","):
            for name, stream in self.streams.items():
                if item == "all" and not stream.capture:
                    stream.done = stream.marked
                elif item.partition(":")[0] == name:
                    stream.done = int(item.partition(":")[2] or stream.marked)

    def sample(self, with_graphs=False):
        listed = [s for s in self.streams.values() if (with_graphs and s.done if s.capture else s.done < s.marked)]
        return {"stream": [s.id for s in listed], "done": [s.done for s in listed]}

    def write(self, thread, kind, fields):
        lane = self.lanes.setdefault(thread, [{"thread": {"tid": thread}}])
        if kind != "detail":
            fields = {"delta_ns": self.time - self.clocks.get(thread, 0), **fields}
            self.clocks[thread] = self.time
        lane.append({kind: fields})

    def find_stream(self, op, name, context, handle):
        stream = self.streams.get(name) or self.add_stream(name, context, 2 if name == "0" else 1)
        capture = self.captured_events.get(handle) if op == "wait-event" else None
        if op == "begin-capture":
            capture = self.captures = self.captures + 1
        if capture and not stream.part:
            stream.part = self.add_stream(name + "*", context, 4, capture)
        if op == "record-event":
            self.captured_events[handle] = stream.part and stream.part.capture
        return stream.part or stream

    def arguments(self, op, target, options):
        fields = {key: int(options[key]) for key in ("bytes", "value") if key in options}
        fields |= {"direction": DIRECTIONS.get(options.get("dir")), "handle_span": int(options.get("span", 0))}
        fields["source"] = self.address(options["from"]) if "from" in options else None
        if op != "launch":
            return fields | {"handle": self.address(target) if target else None}
        values = [self.address(name) for name in options["args"].split(",")] if "args" in options else []
        mangled = target if target.startswith("_Z") else f"_Z{len(target)}{target}{'Pi' * len(values) or 'v'}"
        fields["kernel"] = self.define("kernel", mangled, {"name": mangled})
        fields["arguments"] = [number for i, value in enumerate(values) for number in (2 * i, value)]
        return fields | {"shape": [1, 1, 1, int(options.get("block", 32)), 1, 1, 0]}

    def call(self, api, target, site, options):
        op, *row = table_row(api)
        waits = next((word[6:] for word in row if word.startswith("waits=")), "never")
        resource = enum("RESOURCE", row[0]) if row else None
        thread, context = int(options.get("thread", 1)), self.context(int(options.get("device", 0)))
        result = ERRORS[options["error"]] if "error" in options else 0
        description = {"name": api, "driver": not api.startswith("cuda"), "op": enum("OP", op), "resource": resource}
        description |= {"waits": enum("WAITS", waits), "asynchronous": api.endswith("Async") or op == "launch"}
        fields = {"api": self.define("api", api, description), "context": context}
        fields |= self.arguments(op, target, options)

        stream = None
        if row[:1] == ["stream"]:
            stream = (
                self.add_stream(target, context, 0 if "blocking" in options else 1)
                if op == "create"
                else self.streams.get(target)
            )
        elif "on" in options or "default-stream" in row:
            stream = self.find_stream(op, options.get("on", "0"), context, target)
        if stream and "work" in columns(op):
            fields["ticket"] = stream.tickets = stream.tickets + 1
        fields["stream"] = stream and stream.id
        blocks = can_block(op, waits, fields, options, description["asynchronous"])
        if blocks:
            fields["before"] = self.sample()
        stack = self.stack(site, options)
        if blocks or "stack" in columns(op):
            fields["stack"] = stack

        self.time += 1000
        if "range" in options:
            self.write(thread, "range_start", {"name": options["range"]})
        self.write(thread, "enter", fields)
        if "never" in options:
            return
        took = nanoseconds(options.get("took", "5us"))
        self.time += took
        self.finish(options.get("until", ""))
        failed = result not in (0, ERRORS["cudaErrorNotReady"])
        ending = {"result": result, "loaded_module": "loads" in options}
        if "stack" not in fields and (failed or "loads" in options):
            ending["stack"] = stack
        releases = op == "release" and row[0] != "event"
        if (
            blocks
            or failed
            or releases
            or took > SLOW_CALL_NS
            or fields.get("ticket", 1) % TICKETS_BETWEEN_SAMPLES == 0
        ):
            ending["after"] = self.sample(result >= 700)
        self.write(thread, "exit", ending | {"destroyed_context": context if op == "reset" else None})
        if "range" in options:
            self.write(thread, "range_end", {})
        if op == "reset":
            self.resets += 1
            self.streams.clear()
        for real in self.streams.values() if op == "end-capture" else []:
            real.part = None
        downloaded = op == "copy" and not description["asynchronous"] and options.get("dir") == "d2h"
        marks = "work" in columns(op) and not (result or downloaded or "unmarked" in options)
        if marks and (self.graph_markers or not stream.capture):
            stream.marked = stream.tickets
            self.write(thread, "marker", {"stream": stream.id, "value": stream.marked})

    def watch(self, duration):
        streams = [stream for stream in self.streams.values() if stream.marked]
        self.notes["watch"] = {
            "time_ns": self.time + duration,
            "stream": [s.id for s in streams],
            "done": [s.done for s in streams],
            "since_ns": [self.time] * len(streams),
        }

    def save(self, trace):
        folder = trace / f"made-up-{self.identity['pid']}-0-0"
        folder.mkdir()
        lanes = [{"lane": {"id": thread}} for thread in sorted(self.lanes)]
        wire.write_lane(folder, 0, [{"process": self.identity}, *self.definitions, *lanes, {"ended": self.ended}])
        for thread, records in self.lanes.items():
            wire.write_lane(folder, thread, records)
        (folder / "notes").write_bytes(wire.encode("Notes", self.notes))
        (folder / "losses").write_bytes(bytes([self.lost]).ljust(32, b"\0"))


def unrolled(lines):
    for at, line in enumerate(lines):
        if line.startswith("repeat "):
            end = lines.index("end", at)
            rounds = [text.replace("$i", str(i)) for i in range(int(line.split()[1])) for text in lines[at + 1 : end]]
            return [*lines[:at], *rounds, *unrolled(lines[end + 1 :])]
    return lines


def write_trace(trace, lines):
    """Returns the line number that each site's name was given."""
    sites, locations = {}, {}
    processes = [Process(1, sites, locations)]
    for line in unrolled(lines):
        process = processes[-1]
        head, *words = line.split()
        if head.startswith("cu"):
            target = words.pop(0) if words and re.fullmatch(r"[\w+]+", words[0]) and words[0] != "never" else ""
            site = next((word[1:] for word in words if word.startswith("@")), line)
            process.call(head, target, site, dict(word.partition("=")[::2] for word in words))
        elif head == "process":
            processes.append(Process(len(processes) + 1, sites, locations))
            processes[-1].time = process.time
        elif head in ("exit", "signal"):
            process.ended = {"status" if head == "exit" else "signal": int(words[0])}
        elif head == "gpu":
            process.finish(words[0])
        elif head == "tickets":
            stream = process.add_stream(words[0], process.context(0), 1)
            stream.tickets = stream.marked = stream.done = int(words[1])
        elif head == "watched":
            process.watch(nanoseconds(words[0]))
        elif head == "launch-blocking":
            process.definitions.append({"sources": {"launch_blocking": True}})
        elif head == "rank":
            process.identity["rank"] = int(words[0])
        elif head == "assert":
            process.definitions.append({"device_assert": {"text": " ".join(words)}})
        else:
            assert head in ("lost", "graph-markers"), f"unknown statement: {line}"
            setattr(process, head.replace("-", "_"), True)

    trace.mkdir()
    (trace / "culprit-trace").write_text("culprit-trace 1\nrun made-up\n")
    for process in processes:
        process.save(trace)
    modules = [
        {
            "key": path,
            "has_lines": path == "/src/app",
            "locations": [
                {"offset": offset, "frames": [dict(frame)]}
                for (module, frame), offset in locations.items()
                if module == i
            ],
        }
        for i, path in enumerate(MODULES)
    ]
    wire.write_symbols(trace, {"modules": modules})
    return sites
