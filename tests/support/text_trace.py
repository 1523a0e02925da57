"""Turns the lines of a made-up trace into records, as the shim would write them. tests/traces/README.md has the syntax."""

import re

from support import wire
from support.made_up_process import MODULES, NON_BLOCKING, Process, nanoseconds
from support.made_up_reports import STATEMENTS


def unrolled(lines):
    for at, line in enumerate(lines):
        if line.startswith("repeat "):
            end = lines.index("end", at)
            rounds = [text.replace("$i", str(i)) for i in range(int(line.split()[1])) for text in lines[at + 1 : end]]
            return [*lines[:at], *rounds, *unrolled(lines[end + 1 :])]
    return lines


def write_trace(trace, lines, marker_interval=1):
    """Returns the line number that each site's name was given."""
    sites, locations = {}, {}
    processes = [Process(1, sites, locations, marker_interval)]
    for line in unrolled(lines):
        process = processes[-1]
        head, *words = line.split()
        site = next((word[1:] for word in words if word.startswith("@")), line)
        if head in STATEMENTS:
            STATEMENTS[head](process, words[0], site, dict(word.partition("=")[::2] for word in words[1:]))
        elif head.startswith("cu"):
            target = (
                words.pop(0)
                if words and re.fullmatch(r"[\w+-]+", words[0]) and words[0] not in ("never", "implicit")
                else ""
            )
            process.call(head, target, site, dict(word.partition("=")[::2] for word in words))
        elif head == "process":
            processes.append(Process(len(processes) + 1, sites, locations, marker_interval))
            processes[-1].time = process.time
        elif head in ("exit", "signal"):
            process.ended = {"status" if head == "exit" else "signal": int(words[0])}
        elif head == "gpu":
            process.finish(words[0])
        elif head == "tickets":
            stream = process.add_stream(words[0], process.context({}), NON_BLOCKING)
            stream.tickets = stream.returned = stream.finished = int(words[1])
            stream.markers.append(stream.tickets)
        elif head == "watched":
            process.watch(nanoseconds(words[0]))
        elif head in ("launch-blocking", "gpu-launches"):
            process.definitions.append({"sources": {head.replace("-", "_"): True}})
        elif head == "channels":
            process.definitions.append({"sources": {"channels": int(words[0])}})
        elif head == "markers-withheld":
            process.definitions.append({"sources": {"limits_reached": [wire.ENUMS["LIMIT_CHANNELS"]]}})
        elif head == "rank":
            process.identity["rank"] = int(words[0])
        elif head == "later":
            process.time += nanoseconds(words[0])
        elif head == "open-range":
            process.write(1, "range_start", {"name": words[0]})
        elif head == "started-cuda":
            start = {
                "api": process.define("api", "cuInit", {"name": "cuInit"}),
                "stack": process.stack(words[0][1:], {}),
            }
            process.definitions.append({"sources": {"start": start}})
        elif head == "forked-from":
            process.identity["cuda_starter_pid"] = int(words[0])
        elif head == "assert":
            process.definitions.append({"device_assert": {"text": " ".join(words)}})
        else:
            assert head in ("lost", "graph-markers"), f"unknown statement: {line}"
            setattr(process, head.replace("-", "_"), True)

    trace.mkdir()
    (trace / "culprit-trace").write_text("culprit-trace 2\nrun made-up\n")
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
