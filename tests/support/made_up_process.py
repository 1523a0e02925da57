"""One process of a made-up trace. It gives a call a stack, a sample and a marker only where the shim would."""

import re
from dataclasses import dataclass, field

from support import paths, wire
from support.api_table import Api, enum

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
    "/venv/site-packages/torch/lib/libc10_cuda.so",
    "/usr/lib/libgomp-plugin-nvptx.so.1",
    "/usr/lib/libomptarget.so",
]
MODULE_BYTES = 1 << 20
BLOCKING, NON_BLOCKING, LEGACY, CAPTURE = 0, 1, 2, 4
FLAGS = ("external", "moved", "implicit", "repeats_failure", "programmatic", "clustered", "unknowable")
SLOW_CALL_NS = 500_000
TICKETS_BETWEEN_SAMPLES = 64


def argument_key(index, offset=None):
    """As shim/protocol/argument_key.h. The offset is that of a struct's member."""
    return 2 * index if offset is None else int(offset) // 8 << 16 | (2 * index + 1)


def nanoseconds(text):
    number, unit = re.fullmatch(r"(\d+)(us|ms|s)", text).groups()
    return int(number) * {"us": 10**3, "ms": 10**6, "s": 10**9}[unit]


@dataclass
class Stream:
    id: int
    kind: int
    capture: int = 0
    graph: int = 0
    tickets: int = 0
    returned: int = 0
    finished: int = 0  # by the GPU, which only a marker shows
    markers: list = field(default_factory=lambda: [0])
    bare_memset: int | None = None  # the ticket of the last one that has no marker
    part: "Stream | None" = None

    @property
    def done(self):
        return next(marker for marker in reversed(self.markers) if marker <= self.finished)


class Process:
    def __init__(self, pid, sites, locations, interval):
        self.sites, self.locations, self.interval = sites, locations, interval
        self.identity = {"host": "made-up", "pid": pid, "command": ["./app"]}
        self.definitions = [{"sources": {"cupti": 1, "marker_interval": interval, "driver_version": 13000}}]
        for i, path in enumerate(MODULES):
            place = {"bias": i * MODULE_BYTES, "start": i * MODULE_BYTES, "end": (i + 1) * MODULE_BYTES}
            self.definitions.append({"module": {"path": path, "executable": path == "/src/app", **place}})
        self.ids, self.streams, self.lanes, self.clocks, self.captured_events, self.notes = {}, {}, {}, {}, {}, {}
        self.ended, self.lost, self.graph_markers, self.legacy_was_last = {"status": 0}, False, False, False
        self.time, self.captures, self.resets = 10**9, 0, 0
        self.tensors, self.live_bytes = {}, 0

    def define(self, kind, key, fields):
        if (kind, key) not in self.ids:
            self.ids[kind, key] = len(self.ids) + 1
            self.definitions.append({kind: {"id": self.ids[kind, key], **fields}})
        return self.ids[kind, key]

    def address(self, text):
        name, _, offset = text.partition("+")
        if name == "null" or name in self.tensors:
            return self.tensors.get(name, {"address": 0})["address"] + int(offset or 0)
        if name == "boundary":
            return 0x7E0000000000 + int(offset or 0)
        return 0x7F0000000000 + (self.ids.setdefault(("handle", name), len(self.ids) + 1) << 28) + int(offset or 0)

    def context(self, options):
        ordinal, name = int(options.get("device", 0)), options.get("context") or options.get("green")
        limits = {"max_threads": 1024, "registers_per_block": 65536, "capability": 90, "memory_bytes": 80 << 30}
        primary = self.context({"device": ordinal}) if "green" in options else None
        fields = {"device": {"ordinal": ordinal, **limits}, "primary": primary}
        return self.define("context", (ordinal, name or self.resets), fields)

    def add_stream(self, name, context, kind, capture=0, graph=0):
        fields = {"context": context, "kind": kind, "capture": capture, "graph": graph}
        self.streams[name] = Stream(self.define("stream", len(self.ids), fields), kind, capture, graph)
        return self.streams[name]

    def stack(self, site, options):
        frames = [(int(options.get("runtime", 1)) - 1, {})]
        if "by" in options:
            module = {"installed": 2, "library": 3, "pool": 5, "gcc": 6, "llvm": 7}[options["by"]]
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
                    stream.finished = stream.returned
                elif item.partition(":")[0] == name:
                    stream.finished = int(item.partition(":")[2] or stream.returned)

    def sample(self, with_graphs=False):
        listed = [s for s in self.streams.values() if (with_graphs and s.done if s.capture else s.done < s.markers[-1])]
        return {"stream": [s.id for s in listed], "done": [s.done for s in listed]}

    def write(self, thread, kind, fields):
        lane = self.lanes.setdefault(thread, [{"thread": {"tid": thread}}])
        lane.append({kind: {"delta_ns": self.time - self.clocks.get(thread, 0), **fields}})
        self.clocks[thread] = self.time

    def mark(self, thread, stream):
        if stream.returned > stream.markers[-1]:
            stream.markers.append(stream.returned)
            self.write(thread, "marker", {"stream": stream.id, "value": stream.returned})

    def mark_late(self, thread, api, stream, blocks):
        """With a marker after only every Nth piece of work, the rest gets one when a call may depend on it."""
        crosses = stream and stream.kind in (BLOCKING, LEGACY) and self.legacy_was_last != (stream.kind == LEGACY)
        if crosses:
            self.legacy_was_last = not self.legacy_was_last
        waits = blocks and not ("transfer" in api.columns and api.takes_stream)
        real = [s for s in self.streams.values() if not s.capture]
        for other in real if crosses or waits or api.frees_memory() else []:
            self.mark(thread, other)
        is_wait = "holds-stream" in api.columns or ("in-stream" in api.columns and "work" not in api.columns)
        if stream in real and (blocks or is_wait):
            self.mark(thread, stream)

    def wants_marker(self, api, stream, options):
        downloaded = api.op == "copy" and not api.takes_stream and options.get("dir") == "d2h"
        if downloaded or "unmarked" in options or self.interval == 0:
            return False
        if stream.capture:
            return self.graph_markers
        capturing = any(s.part for s in self.streams.values())
        return "always-marked" in api.columns or capturing or stream.returned - stream.markers[-1] >= self.interval

    def find_stream(self, api, target, context, options):
        if api.resource == "stream" and api.op == "create":
            return self.add_stream(target, context, BLOCKING if "blocking" in options else NON_BLOCKING)
        if api.resource == "stream":
            return self.streams.get(target)
        if "on" not in options and "default-stream" not in api.words:
            return None
        name = options.get("on", "0")
        stream = self.streams.get(name) or self.add_stream(name, context, LEGACY if name == "0" else NON_BLOCKING)
        joined = self.captured_events.get(target) if api.op == "wait-event" and "external" not in options else None
        if api.op == "begin-capture":
            self.captures += 1
            graph = target or options.get("graph")
            joined = Stream(0, CAPTURE, self.captures, self.address(graph) if graph else 0)
        if joined and not stream.part:
            stream.part = self.add_stream(name + "*", context, CAPTURE, joined.capture, joined.graph)
        if api.op == "record-event" and "external" not in options:
            self.captured_events[target] = stream.part
        return stream.part or stream

    def kernel(self, name, options):
        values = [self.address(name) for name in options["args"].split(",")] if "args" in options else []
        as_given = name.startswith("_Z") or "unmangled" in options
        mangled = name if as_given else f"_Z{len(name)}{name}{'Pi' * len(values) or 'v'}"
        arguments = [number for i, value in enumerate(values) for number in (argument_key(i), value)]
        for member in options["struct"].split(",") if "struct" in options else []:
            value, offset = member.split(":")
            arguments += [argument_key(len(values), offset), self.address(value)]
        return {
            "kernel": self.define("kernel", mangled, {"name": mangled}),
            "arguments": arguments,
            "shape": [int(options.get("grid", 1)), 1, 1, int(options.get("block", 32)), 1, 1, 0],
        }

    def arguments(self, api, target, options):
        fields = {
            key: int(options[key]) for key in ("bytes", "value", "packed_bytes", "parameter_bytes") if key in options
        }
        fields |= {key: True for key in FLAGS if key in options}
        fields |= {"direction": DIRECTIONS.get(options.get("dir")), "handle_span": int(options.get("span", 0))}
        fields |= {
            name: self.address(options[key]) for key, name in (("from", "source"), ("event", "event")) if key in options
        }
        if "bodies" in options:
            fields["bodies"] = [self.address(name) for name in options["bodies"].split(",")]
        if "peers" in options:
            fields["peer_devices"] = [int(ordinal) for ordinal in options["peers"].split(",")]
        for piece in options["pieces"].split(",") if "pieces" in options else []:
            to, source, size = piece.split(":")
            fields["pieces"] = [*fields.get("pieces", []), self.address(to), self.address(source), int(size), 0, 0]
        if "node" in options or "kernel" in options:
            fields["node"] = enum("NODE_KIND", options.get("node", "kernel"))
        if api.op == "launch":
            return fields | self.kernel(target, options)
        kernel = self.kernel(options["kernel"], options) if "kernel" in options else {}
        return fields | kernel | {"handle": self.address(target) if target else None}

    def call(self, name, target, site, options):
        api, thread, context = Api(name, "on" in options), int(options.get("thread", 1)), self.context(options)
        fields = {"api": self.define("api", name, api.definition), "context": context}
        fields |= self.arguments(api, target, options)
        stream, blocks = self.find_stream(api, target, context, options), api.can_block(target, options)
        if self.interval > 1 and api.op != "query-stream":
            self.mark_late(thread, api, stream, blocks)
        if stream and "work" in api.columns and "empty" not in options:
            fields["ticket"] = stream.tickets = stream.tickets + 1
        stack = self.stack(site, options)
        fields |= {"stream": stream and stream.id, "before": self.sample() if blocks else None}
        fields["stack"] = stack if blocks or "stack" in api.columns else None

        self.time += 1000
        if "range" in options:
            self.write(thread, "range_start", {"name": options["range"]})
        self.write(thread, "enter", fields)
        if "never" not in options:
            self.leave(thread, api, stream, fields, stack, options)

    def leave(self, thread, api, stream, fields, stack, options):
        result, took = ERRORS[options.get("error", "cudaSuccess")], nanoseconds(options.get("took", "5us"))
        failed = result not in (0, ERRORS["cudaErrorNotReady"])
        self.time += took
        self.finish(options.get("until", ""))
        ending = {"result": result, "loaded_module": "loads" in options}
        if not fields["stack"] and (failed or "loads" in options or (result and "must-be-ready" in api.words)):
            ending["stack"] = stack
        releases = api.op == "release" and api.resource != "event"
        routine = fields.get("ticket", 1) % TICKETS_BETWEEN_SAMPLES == 0
        if fields["before"] or failed or releases or routine or took > SLOW_CALL_NS:
            ending["after"] = self.sample(result >= ERRORS["cudaErrorIllegalAddress"])
        if api.op == "reset" or (api.op == "release" and api.resource == "context"):
            ending["destroyed_context"] = fields["context"]
        if "ticket" in fields and not failed:
            stream.returned = stream.tickets
            ending["by_word" if "by_word" in options else "marking"] = self.wants_marker(api, stream, options)
            if ending.get("by_word"):
                if stream.bare_memset == stream.returned - 1:
                    stream.markers.append(stream.bare_memset)
                stream.markers.append(stream.returned)
            elif api.op == "memset" and not ending.get("marking"):
                stream.bare_memset = stream.returned
        self.write(thread, "exit", ending)
        polls = self.interval > 1 and api.op == "query-stream" and result == ERRORS["cudaErrorNotReady"]
        if ending.get("marking") or polls:
            self.mark(thread, stream)
        if "range" in options:
            self.write(thread, "range_end", {})
        if api.op == "reset":
            self.resets += 1
            self.streams.clear()
        for real in self.streams.values() if api.op == "end-capture" else []:
            if real.part and real.part.capture == stream.capture:
                real.part = None

    def watch(self, duration):
        if self.interval == 0:
            return
        streams = [stream for stream in self.streams.values() if stream.markers[-1]]
        self.notes["watch"] = {
            "time_ns": self.time + duration,
            "awake_since_ns": 1,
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
