"""Compares culprit's report with what was planted."""

from pathlib import Path

RIGHT, FAULTED = 0, 1  # exit statuses, from prelude.cuh

# What must never happen, and what is only counted.
OFFENCES = (
    "wrong exit status",
    "incomplete report",
    "wrongly exact",
    "true launch missing",
    "warning where nothing was planted",
    "warning beside the fault",
    "simple but not exact",
)
SCORES = (
    "planted",
    "planted in a graph",
    "exact",
    "true launch leads",
    "true launch leads alone",
    "with progress words",
)

# Roles by which a finding accuses the call that it relates.
ACCUSED = ("suspect", "captured", "added")


def judge(programs, status, report):
    """What holds of each of the programs that ran in one process. One with a fault is always alone in it."""
    first = programs[0]
    common = {"planted"} if first.planted else set()
    if first.replay_lines:
        common.add("planted in a graph")
    if status != (FAULTED if first.planted else RIGHT):
        common.add("wrong exit status")
    elif report is not None and not report["complete"]:
        common.add("incomplete report")
    if report and any("progress-words" in process["sources"] for process in report.get("processes", [])):
        common.add("with progress words")
    verdicts = {program.seed: set(common) for program in programs}
    if report is None or "wrong exit status" in common:
        return verdicts

    loud = [finding for finding in report["findings"] if finding["severity"] != "note"]
    if first.planted:
        fault = next((finding for finding in loud if "exact" in finding), None)
        # Freed memory is also found at each launch or replay that is given it.
        others = [f for f in loud if first.source.fault != "freed memory" or f["kind"] != "use-after-release"]
        holds = {"warning beside the fault": any(f is not fault or f["kind"] != "device-fault" for f in others)}
        holds |= judge_fault(first, fault) if fault else {"true launch missing": True}
        return {first.seed: common | {name for name, value in holds.items() if value}}
    for finding in loud:
        named = [program for program in programs if line_in(program, finding)]
        for program in named or programs:
            verdicts[program.seed].add("warning where nothing was planted")
    return verdicts


def line_in(program, entry):
    site = entry["site"]
    return site.get("line") if Path(site.get("file", "")).name == program.file_name else None


def judge_fault(program, fault):
    """For a node of a graph, both the line that captured or added it and the replay in which it ran must be given."""
    roles = (*ACCUSED, "replay")
    accused = [line_in(program, entry) for entry in (fault, *(r for r in fault["related"] if r["role"] in roles))]
    launches = [number for number in accused if number not in program.replay_lines]
    leads = bool(launches) and launches[0] in program.guilty_lines
    return {
        "exact": fault["exact"],
        "wrongly exact": fault["exact"] and not set(launches) <= program.guilty_lines,
        "true launch missing": not (program.guilty_lines & set(accused) and program.replay_lines <= set(accused)),
        "true launch leads": leads,
        "true launch leads alone": leads
        and {line_in(program, tied) for tied in fault.get("tied", [])} <= program.guilty_lines,
        "simple but not exact": program.simple and not fault["exact"],
    }
