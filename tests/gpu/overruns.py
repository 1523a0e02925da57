"""Runs a program of programs/ with many seeds, and counts how often the launch or buffer put first is the wrong one.

It needs a GPU and nvcc. CULPRIT names the command.
"""

import argparse
from collections import Counter

from gpu import HERE, build, run_traced
from scenes.matching import matches

SOURCES = {"overruns": ("overruns",), "pooled": ("overruns", "-DPOOLED"), "kept_pointers": ("kept_pointers",)}
RIGHT, FAULTED = 0, 1


def judge(report):
    """What holds of the report's fault."""
    (fault,) = [finding for finding in report["findings"] if "exact" in finding]
    first = matches(fault, "at", "// blame")
    named = [r["site"].get("source", "") for r in fault["related"] if r["role"] == "allocated"]
    sure = named and not matches(fault, "says", ["either may be"])
    if not matches(fault, "suspect", "// blame"):
        launch = "launch: missing"
    elif fault.get("tied"):
        launch = "launch: among equals" if matches(fault, "tied", "// blame") else "launch: behind equals"
    elif fault["exact"]:
        launch = "launch: the only suspect"
    else:
        launch = "launch: first alone" if first else "launch: behind an innocent one"
    if not sure:
        return launch, "buffer: none, or one of two"
    return launch, "buffer: right" if "// overrun" in named[0] else "buffer: wrong"


def run(source, seeds):
    name, *flags = SOURCES[source]
    program = build(HERE / f"programs/{name}.cu", *flags)
    counts = Counter()
    for seed in seeds:
        result, report = run_traced(f"{source}{seed}", program, seed)
        if result.returncode == FAULTED:
            counts.update(judge(report))
        else:
            counts["no fault" if result.returncode == RIGHT else "the program failed"] += 1
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", choices=SOURCES, default="overruns")
    parser.add_argument("--programs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.programs)
    for name, count in sorted(run(options.source, seeds).items()):
        print(f"{name}: {count}")
