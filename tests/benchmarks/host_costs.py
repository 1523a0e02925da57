"""Measures what needs no GPU: the shim's cost for a call, and the collector's speed and memory. Use a Release build."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import paths

PROGRAMS = paths.BUILD / "tests/benchmarks"
CROWD = """
import resource, sys, threading
from support.cuda import runtime
def work(barrier):
    for _ in range(int(sys.argv[2])): runtime.cudaFreeHost(None)
    barrier.wait()
for _ in range(int(sys.argv[1])):
    barrier = threading.Barrier(64)
    threads = [threading.Thread(target=work, args=(barrier,)) for _ in range(64)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
"""


def run(*command, **variables):
    """Returns the output, the processor seconds and the peak memory in MB."""
    variables = os.environ | {"LD_LIBRARY_PATH": paths.STANDIN, "PYTHONPATH": paths.SOURCE / "tests"} | variables
    process = subprocess.Popen(
        list(map(str, command)), env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def call_costs(traced):
    def times(**variables):
        output = run(
            PROGRAMS / "shim_costs",
            "--benchmark_format=json",
            "--benchmark_min_time=0.1",
            "--benchmark_repetitions=5",
            **variables,
        )[0]
        return {
            row["run_name"]: row["cpu_time"]
            for row in json.loads(output)["benchmarks"]
            if row.get("aggregate_name") == "median"
        }

    plain = times()
    for name, ns in times(**traced, CULPRIT_CUPTI="off").items():
        print(f"{name}: {ns - plain[name]:.0f} ns more than the untraced {plain[name]:.0f} ns")


def start_up(traced):
    def wall(**variables):
        start = time.perf_counter()
        run("true", **variables)
        return time.perf_counter() - start

    pairs = [(wall(), wall(**traced)) for _ in range(200)]
    print(f"a process without CUDA starts {statistics.median(b - a for a, b in pairs) * 1000:.2f} ms later")


def shim_memory(traced):
    for waves, calls in ((1, 20000), (100, 200)):
        command = (sys.executable, "-c", CROWD, waves, calls)
        print(f"{waves} x 64 threads: {run(*command, **traced)[2] - run(*command)[2]:.0f} MB more than untraced")


def collector(scratch):
    for calls, ranks in ((10**7, 1), (10**8, 1), (10**5, 512)):
        run(PROGRAMS / "generate_trace", scratch / "generated", calls, ranks)
        _, seconds, memory = run(paths.CULPRIT, "report", scratch / "generated", "--format", "json")
        print(
            f"{ranks} x {calls:,} calls: {seconds:.1f} s, {calls * ranks / seconds / 1e6:.1f} million a second, {memory:.0f} MB"
        )
        shutil.rmtree(scratch / "generated")
    recorded = paths.SOURCE / "tests/recorded/training"
    calls = json.loads(run(paths.CULPRIT, "report", recorded, "--format", "json")[0])["processes"][0]["calls"]
    size = sum(file.stat().st_size for file in recorded.rglob("*") if file.is_file())
    print(f"the recorded training trace: {size / calls:.1f} bytes a call, with its stacks and symbols")


with tempfile.TemporaryDirectory() as folder:
    for measure in (call_costs, start_up, shim_memory):
        measure({"LD_PRELOAD": paths.SHIM, "CULPRIT_OUTPUT": Path(folder, measure.__name__)})
    collector(Path(folder))
