"""Times workloads on a GPU, untraced and under each tool, and prints each time over the untraced one.

One process for each tool is started, and they take turns of a few rounds, in random order. A cell is the median over
several such sets of processes, with the least and the greatest; each process counts with the median of its rounds.
"""

import argparse
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent

# The turns, and the rounds in each. A shared host's speed drifts within a second, so launch-bound turns are short.
WORKLOADS = {"empty": (10, 8), "threads": (5, 2), "graph": (5, 4), "launch-bound": (40, 2), "gpu-bound": (5, 3)}
EXIT_SECONDS = 20


def prefixes(arguments, built, output):
    run = [arguments.culprit, "run", "--debug-log", "-o", str(output)]
    return {
        "untraced": [],
        "culprit": [*run, "--"],
        "no-tensors": [*run, "--no-tensors", "--"],
        "markers-only": [*run, "--no-progress-words", "--"],
        "light": [*run, "--light", "--"],
        "no-markers": [*run, "--no-markers", "--"],
        "graph-markers": [*run, "--graph-markers", "--"],
        "graph-markers=16": [*run, "--graph-markers=16", "--"],
        "nsys": [arguments.nsys, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", "-o", str(output)],
        "idle-cupti": ["env", f"CUDA_INJECTION64_PATH={built / 'idle_subscriber.so'}"],
        "blocking": ["env", "CUDA_LAUNCH_BLOCKING=1"],
        "sanitizer": ["compute-sanitizer"],
    }


def one_round(process):
    process.stdin.write("\n")
    process.stdin.flush()
    for line in process.stdout:
        if line.startswith("ns "):
            return float(line.split()[1])
    sys.exit(f"{process.args} failed:\n{process.log.read_text()[-2000:]}")


def start(command, log):
    with log.open("w") as file:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=file, text=True)
    process.log = log
    return process


def finish(process):
    """Nsight Systems can hang once its program has ended, by which time all has been measured."""
    try:
        process.communicate(timeout=EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        print(f"{process.args[0]} did not end within {EXIT_SECONDS} s, and was killed", file=sys.stderr)
        process.kill()
        process.wait()


def measure(arguments, built, workload, tools):
    """Each tool's median, from one set of processes."""
    program = [sys.executable, HERE / "training.py"] if workload.endswith("bound") else [built / "launches"]
    with tempfile.TemporaryDirectory() as folder:
        commands = {tool: [*prefixes(arguments, built, Path(folder, tool))[tool], *program, workload] for tool in tools}
        processes = {tool: start(command, Path(folder, f"{tool}.log")) for tool, command in commands.items()}
        with ThreadPoolExecutor(len(tools)) as pool:
            list(pool.map(one_round, processes.values()))
        time.sleep(1)  # for the tools to digest the start-up
        times = {tool: [] for tool in tools}
        turns, rounds = WORKLOADS[workload]
        for turn in range(turns):
            for tool, process in random.sample(list(processes.items()), len(processes)):
                if tool == "sanitizer":  # it is slow, and its ratio dwarfs any spread
                    times[tool] += [one_round(process)] if turn == 0 else []
                else:  # the first round of a turn finds the caches and the clocks cold
                    times[tool] += [one_round(process) for _ in range(1 + rounds)][1:]
        with ThreadPoolExecutor(len(tools)) as pool:
            list(pool.map(finish, processes.values()))
        for tool, process in processes.items():  # a process with markers in their place costs twice as much
            for trouble in set(re.findall("words (?:failed|withdrawn) [^;]*", process.log.read_text())):
                print(f"{workload}, {tool}: progress {trouble}", file=sys.stderr)
    return {tool: statistics.median(values) for tool, values in times.items()}


def sets_of(workload, tools, repeats):
    """The tools of each set of processes. An 80 GB GPU holds three GPU-bound ones, and the sanitizer needs more room."""
    fast = [tool for tool in tools if tool != "sanitizer"]
    groups = [fast[i : i + 2] for i in range(0, len(fast), 2)] if workload == "gpu-bound" else [fast]
    return [["untraced", *group] for group in groups * repeats + [["sanitizer"]] * ("sanitizer" in tools)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--culprit", default="culprit")
    parser.add_argument("--nsys", default="nsys")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--workloads", default=",".join(WORKLOADS))
    parser.add_argument("--tools", default="culprit,nsys,light,blocking,sanitizer")
    arguments = parser.parse_args()
    tools = ["untraced", *arguments.tools.split(",")]
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
    print("| workload | " + " | ".join(tools) + " |\n" + "|---" * (len(tools) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder)
        subprocess.run(["nvcc", "-O2", "-arch=native", HERE / "launches.cu", "-o", built / "launches"], check=True)
        if "idle-cupti" in tools:
            library = ["-shared", "-Xcompiler=-fPIC", "-cudart=none", "-o", built / "idle_subscriber.so"]
            subprocess.run(["nvcc", "-O2", *library, HERE / "idle_subscriber.cc", "-lcupti"], check=True)
        for workload in arguments.workloads.split(","):
            planned = sets_of(workload, tools[1:], arguments.repeats)
            sets = [measure(arguments, built, workload, each) for each in planned]
            cells = [f"{statistics.median(times['untraced'] for times in sets) / 1000:.2f} µs"]
            for tool in tools[1:]:
                ratios = [times[tool] / times["untraced"] for times in sets if tool in times]
                cells.append(f"{statistics.median(ratios):.3f} ({min(ratios):.3f}-{max(ratios):.3f})")
            print(f"| {workload} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
