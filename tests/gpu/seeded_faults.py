"""Runs generated programs, each with one planted fault or none, and counts how often culprit is wrong.

It needs a GPU and nvcc 13, but no build folder: CULPRIT names the command. Words after -- go to `culprit run`.
"""

import argparse
import itertools
import json
import os
import signal
import subprocess
import sys
import tarfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from gpu import CULPRIT, HERE, WORK, build, execute, fresh_trace
from seeded.program import Program, main_file
from seeded.verdict import OFFENCES, SCORES, judge

PROGRAMS_IN_A_BUILD = 32
TIMEOUT_S = 20
FOLDER = WORK / "seeded"
NOT_RUN = "not started"
NO_DEVICE = "seeded: error 100 "  # cudaErrorNoDevice

# Shown but no offence: with driver 580, an untraced program that faults beside others has hung too.
HUNG_ONCE = "hung, and was run again"


class Result(NamedTuple):
    holds: set
    process: str
    words: str


def in_groups(items, size):
    return [items[i : i + size] for i in range(0, len(items), size)]


def build_batch(programs, *flags):
    for program in programs:
        (FOLDER / program.file_name).write_text("\n".join(program.lines) + "\n")
    source = FOLDER / f"seeded{programs[0].seed}.cu"
    source.write_text(main_file(programs))
    return build(source, f"-I{HERE / 'seeded'}", "-O0", "-lcuda", *flags)


def run_to_its_end(*command):
    """The exit status, or None if the program had to be killed, and standard error."""
    with subprocess.Popen(
        [str(word) for word in command], stderr=subprocess.PIPE, text=True, errors="replace", start_new_session=True
    ) as process:
        try:
            errors = process.communicate(timeout=TIMEOUT_S)[1]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None, process.communicate()[1]
        return process.returncode, errors


def processes_for(programs, together):
    """Most of the time goes into making contexts, so programs without a fault share a process."""
    processes = [[program] for program in programs if program.planted]
    for markers in (False, True):
        processes += in_groups([p for p in programs if not p.planted and p.graph_markers == markers], together)
    return sorted(processes, key=lambda group: group[0].seed)


def try_process(programs, binary, options):
    """What holds of each program, and a line for people. A process that hangs gets one more chance."""
    name = f"process{programs[0].seed}"
    for attempt in ("first", "again"):
        trace = fresh_trace(f"seeded/{name}.{attempt}")
        command = [binary, *(program.seed for program in programs)]
        if not options.untraced:
            flags = [*["--graph-markers"] * programs[0].graph_markers, *options.flags]
            command = [CULPRIT, "run", "-o", trace, *flags, "--", *command]
        status, errors = run_to_its_end(*command)
        trace.with_suffix(".txt").write_text(f"{' '.join(map(str, command))}\nstatus {status}\n{errors}")
        if status is not None:
            break
    words = [f"{name}: status {status}", *(line for line in errors.splitlines() if line.startswith("seeded:"))]
    report = None
    if not options.untraced:
        result = execute(CULPRIT, "report", trace, "--format", "json")
        unread = {"complete": False, "caveats": [result.stderr.strip()], "findings": []}
        report = json.loads(result.stdout) if result.returncode == 0 else unread
        words += report["caveats"]
        words += dict.fromkeys(f"{f['kind']} {f['api']}" for f in report["findings"] if f["severity"] != "note")
    verdicts = judge(programs, status, report)
    for holds in verdicts.values():
        if attempt == "again":
            holds.add(HUNG_ONCE)
        if {"--light", "--no-markers"} & set(options.flags):
            holds.discard("simple but not exact")
    return {seed: Result(holds, name, "; ".join(words)[:400]) for seed, holds in verdicts.items()}


def archive(path, results):
    files = {HERE / "seeded/prelude.cuh"}
    for seed, result in results.items():
        files |= {FOLDER / f"program{seed}.cuh", *FOLDER.glob(f"{result.process}.*")}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as bundle:
        for file in sorted(files):
            bundle.add(file, f"seeded/{file.name}")


def print_counts(results, untraced):
    """Returns the seeds of each offence that occurred."""
    where = defaultdict(list)
    for seed, result in sorted(results.items()):
        for name in result.holds:
            where[name].append(seed)
    offences = {name: where[name] for name in OFFENCES if where[name]}
    for seed in sorted({seed for group in offences.values() for seed in group})[:40]:
        print(f"seed {seed}: {', '.join(name for name in offences if seed in offences[name])} ({results[seed].words})")
    for name in SCORES[:2] if untraced else SCORES:
        print(f"  {name}: {len(where[name])}")
    for name in (HUNG_ONCE, *(OFFENCES[:1] if untraced else OFFENCES)):
        print(f"  {name}: {len(where[name])}", *(["- seeds", *where[name]] if where[name] else []))
    return offences


def print_leads(programs, results):
    by_fault = defaultdict(list)
    for program in programs:
        if program.planted and program.seed in results:
            by_fault[program.source.fault].append("true launch leads" in results[program.seed].holds)
    print("  leads:", ", ".join(f"{fault} {sum(leads)}/{len(leads)}" for fault, leads in sorted(by_fault.items())))


def run(arguments):
    """Prints the counts, and returns the seeds of each offence that occurred."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, nargs="+", help="run just these")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--planted", action="store_true", help="only programs with a fault, as many as --programs")
    only.add_argument("--clean", action="store_true", help="only programs without one")
    parser.add_argument("--alike", action="store_true", help="two kernels and one buffer, instead of sixteen of each")
    parser.add_argument("--jobs", type=int, default=1, help="processes at once; faults side by side can disable a GPU")
    parser.add_argument("--together", type=int, default=12, help="programs without a fault in one process")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="fail what has not started by then")
    parser.add_argument("--untraced", action="store_true", help="check only that the programs themselves are right")
    parser.add_argument(
        "--archive", type=Path, help="a .tar.gz for the sources and traces of offences and missed leads"
    )
    parser.add_argument("flags", nargs="*", help="some programs get --graph-markers besides")
    options = parser.parse_args(arguments)

    start = time.monotonic()
    drawn = (Program(seed, options.alike) for seed in options.seeds or itertools.count(options.first_seed))
    wanted = (program for program in drawn if not (options.clean if program.planted else options.planted))
    programs = list(itertools.islice(wanted, None if options.seeds else options.programs))
    FOLDER.mkdir(exist_ok=True)
    batches = in_groups(programs, PROGRAMS_IN_A_BUILD)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        binaries = list(pool.map(build_batch, batches))
    built = time.monotonic()

    gpu_is_gone = threading.Event()

    def unless_over(programs, binary):
        if gpu_is_gone.is_set() or time.monotonic() - start >= options.seconds:
            return {}
        results = try_process(programs, binary, options)
        if any(NO_DEVICE in result.words for result in results.values()):
            gpu_is_gone.set()
        return results

    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [
            pool.submit(unless_over, group, binary)
            for batch, binary in zip(batches, binaries, strict=True)
            for group in processes_for(batch, options.together)
        ]
    results = {seed: result for finished in runs for seed, result in finished.result().items()}
    offences = print_counts(results, options.untraced)
    if not options.untraced:
        print_leads(programs, results)
    print(
        f"{len(results)} of {len(programs)} programs: built in {built - start:.0f} s, run in {time.monotonic() - built:.0f} s"
    )
    if gpu_is_gone.is_set():
        print("A program found no GPU, so no more were started. Look for an Xid in the kernel's log.")
    if options.archive:
        missed = {seed for seed, r in results.items() if "planted" in r.holds and "true launch leads" not in r.holds}
        archive(options.archive, {s: r for s, r in results.items() if s in missed or r.holds & {*OFFENCES, HUNG_ONCE}})
    left_out = [program.seed for program in programs if program.seed not in results]
    return offences | ({NOT_RUN: left_out} if left_out else {})


if __name__ == "__main__":
    sys.exit(1 if run(sys.argv[1:]) else 0)
