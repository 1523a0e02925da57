"""Shows how the cost of each awkward shape of program grows from N to 10 N. Use Release builds.

Each culprit records its own traces, of programs that run on the stand-ins, so that builds with different trace
formats can be compared. A ratio near 10 is linear, and one near 100 quadratic.
"""

import argparse
import os
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import paths

SIZES = {
    "copies": 20_000,
    "fork-join": 100,
    "live-streams": 1_000,
    "destroyed-streams": 5_000,
    "reused-tensors": 100_000,
    "live-tensors": 10_000,
    "findings": 1_000,
}
GATE_FAILED = 86


class OverLimit(Exception):
    pass


class Bench:
    def __init__(self, culprit, folder, options):
        self.culprit, self.folder, self.options = culprit, folder, options

    def once(self, command, status=0, **variables):
        """The processor seconds and the peak megabytes of a command, whose output goes to the file `output`."""
        variables = os.environ | {"LD_LIBRARY_PATH": paths.STANDIN} | variables
        with (self.folder / "output").open("w") as output:
            process = subprocess.Popen(command, cwd=self.folder, env=variables, stdout=output, stderr=output)
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (self.options.limit, self.options.limit + 1))
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode == -signal.SIGXCPU:
            raise OverLimit
        assert process.returncode == status, (command, process.returncode, (self.folder / "output").read_text()[-2000:])
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6

    def command(self, *words, status=0):
        """The cheapest of a few runs of culprit. A slow one is not repeated."""
        costs = [self.once([self.culprit, *words], status)]
        while len(costs) < self.options.repeats and costs[0][0] < 1:
            costs.append(self.once([self.culprit, *words], status))
        return min(costs)

    def record(self, *command):
        return self.once(command, LD_PRELOAD=self.culprit.parents[1] / "lib/libculprit.so", CULPRIT_OUTPUT="trace")

    def count(self, text):
        with (self.folder / "output").open() as lines:
            return sum(line.count(text) for line in lines)

    def correct_program(self, shape, size):
        yield "record", self.record(paths.BUILD / "tests/benchmarks/shapes", shape, str(size))
        yield "report", self.command("report", "trace", "--fail-on", "error")

    def leaks(self, program, size):
        """Every status is checked, so that no step can be fast by doing nothing."""
        yield "record", self.record(program)
        cost = self.command("report", "trace", "--format", "json")
        assert self.count('"fingerprint"') == size
        yield "report, JSON", cost
        yield "report, text", self.command("report", "trace", "--fail-on", "leak", status=GATE_FAILED)
        yield "diff", self.command("diff", "trace", "trace", "--fail-on", "leak")
        yield "write a baseline", self.command("report", "trace", "--write-baseline", "baseline.json")
        yield "use it", self.command("report", "trace", "--baseline", "baseline.json", "--fail-on", "leak")
        yield "write suppressions", self.once([self.culprit, "report", "trace", "--gen-suppressions=all.toml"])
        assert (self.folder / "all.toml").read_text().count("[[suppress]]") == size
        yield "use them", self.command("report", "trace", "--config", "all.toml", "--fail-on", "leak")


def leaky_program(folder, size):
    """A program that leaks once in each of this many functions."""
    program = folder / f"leaks{size}"
    if not program.exists():
        lines = ['extern "C" int cudaMalloc(void**, unsigned long);', "void* pointer;"]
        lines += [f"void Leak{i}() {{ cudaMalloc(&pointer, {i + 1}); }}" for i in range(size)]
        lines += ["int main() {", *(f"Leak{i}();" for i in range(size)), "}"]
        source = program.with_suffix(".cc")
        source.write_text("\n".join(lines))
        link = [f"-L{paths.STANDIN}", f"-Wl,-rpath-link={paths.STANDIN}", "-lcudart"]
        subprocess.run([paths.COMPILER, "-g1", source, "-o", program, *link], check=True)
    return program


def measure(culprit, shape, size, scratch, options):
    """The cost of each step. Those from the first that goes over the limit are missing."""
    bench = Bench(culprit, Path(tempfile.mkdtemp(dir=scratch)), options)
    steps = (
        bench.leaks(leaky_program(scratch, size), size) if shape == "findings" else bench.correct_program(shape, size)
    )
    costs = {}
    try:
        for step, cost in steps:
            costs[step] = cost
    except OverLimit:
        print(f"  at {size:,}, step {len(costs) + 1} took more than {options.limit} s, so it and the rest are missing")
    return costs


def show(small, large):
    for step, (few_seconds, little_memory) in small.items():
        if step not in large:
            print(f"  {step:20}{few_seconds:7.3f} s and {little_memory:.0f} MB at N")
            continue
        seconds, memory = large[step]
        print(
            f"  {step:20}{few_seconds:7.3f} to {seconds:6.3f} s, x{seconds / few_seconds:<7.1f}"
            f"{little_memory:5.0f} to {memory:4.0f} MB, x{memory / little_memory:.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("culprits", nargs="*", type=Path, default=[paths.CULPRIT], metavar="CULPRIT")
    parser.add_argument("--shapes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every N")
    parser.add_argument("--limit", type=int, default=60, help="processor seconds for one command")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="culprit-growth-") as scratch:
        for shape in options.shapes:
            size = max(1, round(SIZES[shape] * options.scale))
            for culprit in options.culprits:
                print(f"{shape}, {size:,} and {10 * size:,}: {culprit}", flush=True)
                small, large = (measure(culprit.resolve(), shape, n, Path(scratch), options) for n in (size, 10 * size))
                show(small, large)


if __name__ == "__main__":
    main()
