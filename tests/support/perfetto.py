"""Reads a Perfetto trace by the rules of its TrackEvent format, and asserts that the file keeps them."""

import ast
import collections
import subprocess
from dataclasses import dataclass, field

from support import paths


@dataclass
class Slice:
    track: str
    name: str
    category: str
    details: dict
    start: int
    end: int | None = None
    parent: "Slice | None" = field(default=None, repr=False)


@dataclass
class Trace:
    slices: list = field(default_factory=list)
    flows: list = field(default_factory=list)  # pairs of slices
    counters: dict = field(default_factory=lambda: collections.defaultdict(list))

    def of(self, category):
        return [it for it in self.slices if it.category == category]


def _packets(file):
    """As dictionaries of lists. protoc names a field that the schema lacks, or that has another type, by its number."""
    folder = paths.SOURCE / "tests/cli/data"
    command = [paths.PROTOC, f"-I{folder}", "--decode=Trace", "perfetto.proto"]
    text = subprocess.run(command, input=file.read_bytes(), capture_output=True, check=True).stdout.decode()
    stack = [collections.defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.partition(": ")
        assert not name[0].isdigit(), f"unknown field: {line}"
        if line == "}":
            stack.pop()
        elif not value:
            stack.append(collections.defaultdict(list))
            stack[-2][name.removesuffix(" {")].append(stack[-1])
        elif value[0] == '"':
            stack[-1][name].append(ast.literal_eval(f"b{value}").decode())
        else:
            stack[-1][name].append(int(value) if value.isdigit() else value)
    return stack[0]["packet"]


def _events(packets):
    """With their tracks and texts looked up, each of which an earlier packet or their own must have defined."""
    tracks, texts = {}, collections.defaultdict(dict)
    for number, packet in enumerate(packets):
        assert packet["trusted_packet_sequence_id"] == [1]
        assert packet["sequence_flags"] == [2 if number else 3], "the first clears the state, and all need it"
        for table, entries in packet["interned_data"][0].items() if packet["interned_data"] else []:
            for entry in entries:
                assert entry["iid"] != [0] and entry["iid"][0] not in texts[table]
                texts[table][entry["iid"][0]] = entry["name"][0]
        for track in packet["track_descriptor"]:
            assert track["uuid"][0] not in tracks and all(parent in tracks for parent in track["parent_uuid"])
            tracks[track["uuid"][0]] = track
        for event in packet["track_event"]:
            track = tracks[event["track_uuid"][0]]
            assert bool(track["counter"]) == (event["type"] == ["TYPE_COUNTER"])
            details = {
                texts["debug_annotation_names"][it["name_iid"][0]]: (
                    it["uint_value"] or [texts["debug_annotation_string_values"][it["string_value_iid"][0]]]
                )[0]
                for it in event["debug_annotations"]
            }
            name = "".join(texts["event_names"][iid] for iid in event["name_iid"])
            category = "".join(texts["event_categories"][iid] for iid in event["category_iids"])
            yield event, Slice(track["name"][0], name, category, details, packet["timestamp"][0])


def read(file):
    trace, open_slices, open_flows = Trace(), collections.defaultdict(list), {}
    for event, it in sorted(_events(_packets(file)), key=lambda pair: pair[1].start):
        (kind,), stack = event["type"], open_slices[event["track_uuid"][0]]
        if kind == "TYPE_COUNTER":
            trace.counters[it.track] += event["counter_value"]
            continue
        if kind == "TYPE_SLICE_END":
            stack.pop().end = it.start
            continue
        assert it.name
        it.parent = stack[-1] if stack else None
        trace.slices.append(it)
        if kind == "TYPE_SLICE_BEGIN":
            stack.append(it)
        trace.flows += [(open_flows.pop(flow), it) for flow in event["terminating_flow_ids"]]
        assert not open_flows.keys() & event["flow_ids"]
        open_flows |= dict.fromkeys(event["flow_ids"], it)
    assert not open_flows and not any(open_slices.values())
    return trace
