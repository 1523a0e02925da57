"""Times workloads on a GPU, untraced and under each tool, interleaved, and prints each time over the untraced one."""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent

# The rounds of one run: normally, and under compute-sanitizer.
WORKLOADS = {"empty": (40, 2), "threads": (9, 1), "graph": (30, 1), "launch-bound": (80, 2), "gpu-bound": (20, 1)}


def prefixes(arguments, output):
    run = [arguments.culprit, "run", "-o", str(output)]
    return {
        "untraced": [],
        "culprit": [*run, "--"],
        "light": [*run, "--light", "--"],
        "no-markers": [*run, "--no-markers", "--"],
        "graph-markers": [*run, "--graph-markers", "--"],
        "graph-markers=16": [*run, "--graph-markers=16", "--"],
        "nsys": [arguments.nsys, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", "-o", str(output / "nsys")],
        "blocking": ["env", "CUDA_LAUNCH_BLOCKING=1"],
        "sanitizer": ["compute-sanitizer"],
    }


def measure(arguments, scratch, workload, tool):
    output = scratch / "output"
    shutil.rmtree(output, ignore_errors=True)
    if tool == "nsys":
        output.mkdir()
    program = [sys.executable, HERE / "training.py"] if workload.endswith("bound") else [scratch / "launches"]
    command = [*prefixes(arguments, output)[tool], *program, workload, str(WORKLOADS[workload][tool == "sanitizer"])]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.search(r"median_ns (\S+)", result.stdout)
    if not found:
        sys.exit(f"{workload} under {tool} failed:\n{result.stdout[-1000:]}{result.stderr[-1000:]}")
    return float(found[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--culprit", default="culprit")
    parser.add_argument("--nsys", default="nsys")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--workloads", default=",".join(WORKLOADS))
    parser.add_argument("--tools", default="culprit,light,nsys,blocking,sanitizer")
    arguments = parser.parse_args()
    tools = ["untraced", *arguments.tools.split(",")]
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
    print("| workload | " + " | ".join(tools) + " |\n" + "|---" * (len(tools) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        subprocess.run(["nvcc", "-O2", "-arch=native", HERE / "launches.cu", "-o", scratch / "launches"], check=True)
        for workload in arguments.workloads.split(","):
            times = {tool: [] for tool in tools}
            for repeat in range(arguments.repeats):
                for tool in tools:
                    if tool != "sanitizer" or repeat == 0:  # it is slow, and its ratio dwarfs any spread
                        times[tool].append(measure(arguments, scratch, workload, tool))
            base = statistics.median(times["untraced"])
            cells = [
                f"{statistics.median(values) / base:.3f} ({min(values) / base:.3f}-{max(values) / base:.3f})"
                for values in times.values()
            ]
            cells[0] = f"{base / 1000:.2f} µs {cells[0].split()[1]}"
            print(f"| {workload} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
