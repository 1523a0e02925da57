"""Fuzzes the trace or dump reader with libFuzzer, ASan and UBSan. Run `./setup lint` first: it brings clang."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fuzz.seeds import MAX_BYTES, write_seeds

from support import paths

HERE = Path(__file__).resolve().parent

# Tracing comparisons would halve the speed, and the mutators know the values that matter.
FLAGS = (
    "-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
    " -fsanitize-address-use-after-return=never -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls"
    f" -fsanitize-ignorelist={HERE}/unchecked.txt -fsanitize-coverage-ignorelist={HERE}/uncounted.txt"
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=("trace", "dump"))
    parser.add_argument("--inputs", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=0, help="stop after this long, whatever the count")
    parser.add_argument("--clang", default=paths.SOURCE / ".deps/lint/bin/clang-22")
    args = parser.parse_args()
    build, target = paths.SOURCE / "build-fuzz", f"{args.reader}_fuzzer"
    options = [f"-DCMAKE_CXX_COMPILER={args.clang};--driver-mode=g++", f"-DCMAKE_CXX_FLAGS={FLAGS}"]
    if not (build / "build.ninja").exists():
        configure = ["cmake", "-S", paths.SOURCE, "-B", build, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Fuzz", *options]
        subprocess.run(configure, check=True)
    subprocess.run(["cmake", "--build", build, "--target", target, "--parallel", "2"], check=True)

    corpus = build / f"{args.reader}-corpus"
    corpus.mkdir(exist_ok=True)
    write_seeds(args.reader, corpus)
    limits = [f"-runs={args.inputs}", f"-max_total_time={args.seconds}", f"-max_len={MAX_BYTES}", "-timeout=10"]
    manner = [
        "-entropic=0",
        "-use_counters=0",
        "-reduce_inputs=0",
        "-detect_leaks=0",
        "-reload=0",
        "-print_final_stats=1",
    ]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        # Leaks are looked for once, at the end. To see where memory came from, run the fuzzer on the saved input.
        speed = {"TMPDIR": scratch, "ASAN_OPTIONS": "malloc_context_size=2:quarantine_size_mb=4"}
        command = [build / "tests/fuzz" / target, corpus, *limits, *manner]
        return subprocess.run(command, cwd=build, env=os.environ | speed, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
