"""Measures the HTML report and the Perfetto trace of large traces: their size, what writing them costs beside the JSON
report, and how long the page takes to open. generate_trace makes such traces; ./setup test installs the browser."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import browser, paths

STEPS = {"open": "the page opens in", "cpu": "its process's CPU time is", "redraw": "the whole run is drawn in"}


def write(trace, file):
    """The seconds, and the peak resident MiB."""
    start = time.monotonic()
    process = subprocess.Popen([paths.CULPRIT, "report", trace, "-o", file])
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"culprit could not write {file.name}")
    return time.monotonic() - start, usage.ru_maxrss / 1024


def measure(trace, folder, openings):
    files = [folder / f"report.{extension}" for extension in ("json", "html", "pftrace")]
    costs = [write(trace, file) for file in files]
    print(f"{trace}: {sum(process['calls'] for process in json.loads(files[0].read_text())['processes']):,} calls")
    for file, (seconds, memory) in zip(files, costs, strict=True):
        size, ratio = file.stat().st_size / 1e6, seconds / costs[0][0]
        print(f"  {file.suffix:8} {size:6.2f} MB, in {seconds:5.1f} s ({ratio:.1f}x JSON) and {memory:4.0f} MiB")
    runs = [json.loads(subprocess.check_output(browser.command("time_to_open", files[1]))) for _ in range(openings)]
    for name, label in STEPS.items():
        times = [run[name] for run in runs]
        print(f"  {label} {statistics.median(times):.0f} ms (median of {openings}, at most {max(times):.0f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", type=Path)
    parser.add_argument("--openings", type=int, default=5)
    args = parser.parse_args()
    if browser.MISSING:
        sys.exit(browser.MISSING)
    for trace in args.traces:
        with tempfile.TemporaryDirectory() as folder:
            measure(trace, Path(folder), args.openings)


if __name__ == "__main__":
    main()
