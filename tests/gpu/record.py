"""Records the traces of tests/recorded again, on a GPU: record.py [DESTINATION]"""

import shutil
import sys
import tempfile
from pathlib import Path

from gpu import HERE, WORK, build, run_traced
from scenes import SCENES

destination = Path(sys.argv[1]) if sys.argv[1:] else HERE.parent / "recorded"


def record(name, *command, **options):
    run_traced(name, *command, **options)
    shutil.rmtree(destination / name, ignore_errors=True)
    shutil.copytree(WORK / f"{name}.trace", destination / name, ignore=shutil.ignore_patterns("first-fault*", "report*"))


# A trace holds the paths of its sources, so they are built from a copy that says nothing about this checkout.
with tempfile.TemporaryDirectory(prefix="culprit-") as copy:
    sources = Path(shutil.copytree(HERE.parent, Path(copy) / "tests", ignore=shutil.ignore_patterns("recorded")))
    record("demo", build(sources / "demo/demo.cu"))
    record("training", sys.executable, sources / "gpu/workloads/count_kernels.py")
    program = build(sources / "gpu/programs/scenes.cu", "-lcuda", "-lcufft")
    for name, scene in SCENES.items():
        if scene.recorded:
            record(name, program, scene.program or name, flags=scene.flags, env=scene.env)
