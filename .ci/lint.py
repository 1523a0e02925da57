"""Checks the format of all code, and runs its linters and type checkers. With paths, only on the files under them."""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def files(paths: list[str], *suffixes: str) -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths]
    names = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("\0")
    return [name for name in names if name.endswith(suffixes) and Path(name).exists()]


def units(build: Path) -> dict[Path, Path]:
    """The translation unit in which each source file is compiled: itself, or the one that unites its folder."""
    found: dict[Path, Path] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"]).resolve()
        parts = re.findall(r'#include "(.*)"', unit.read_text()) if unit.parent.name == "Unity" else [str(unit)]
        found |= {Path(part).resolve(): unit for part in parts}
    return found


def page_checks(sources: list[str]) -> list[list[str]]:
    page = Path("viewer/render/html")
    modules = page / "node_modules"
    vendored = {"uPlot.iife.min.js": "dist", "uPlot.min.css": "dist", "LICENSE": ""}
    ours = [name for name in sources if "/vendor/" not in name]
    return [
        [str(modules / ".bin/biome"), "check", "--error-on-warnings", "--config-path=.biome.json", *ours],
        [str(modules / ".bin/tsc"), "--project", str(page)],
        # The types come from the npm package, so the bundled copy must be that very release.
        *(["cmp", str(page / "vendor" / name), str(modules / "uplot" / at / name)] for name, at in vendored.items()),
    ]


def passes(command: list[str]) -> bool:
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="a folder in which everything is built")
    parser.add_argument("--tools", type=Path, default=Path(".deps/lint/bin"))
    parser.add_argument("paths", nargs="*")
    args = parser.parse_args()

    commands = []
    if native := files(args.paths, ".h", ".cc", ".cu", ".cuh"):
        commands.append(["clang-format", "--dry-run", "--Werror", *native])
    if python := files(args.paths, ".py"):
        commands.append([str(args.tools / "ruff"), "check", *python])
        commands.append([str(args.tools / "ruff"), "format", "--check", *python])
    # One at a time, because several scripts have the same name.
    commands += [[str(args.tools / "mypy"), name] for name in python if not name.startswith("tests/")]
    if page := files(args.paths, ".ts", ".mjs", ".css"):
        commands += page_checks(page)

    compiled = units(args.build)
    sources = files(args.paths, ".cc")
    if unbuilt := [name for name in sources if Path(name).resolve() not in compiled]:
        print("No target builds these, so clang-tidy cannot check them:", *unbuilt)
        return 1
    for unit in sorted({compiled[Path(name).resolve()] for name in sources}):
        commands.append([str(args.tools / "clang-tidy"), "--quiet", "-p", str(args.build), str(unit)])

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, commands)).count(False)
    print(f"lint ran {len(commands)} checks, of which {failures} found something")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
