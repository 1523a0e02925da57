"""A test case with a scratch folder, in which it runs programs traced and reads their reports."""

import json
import os
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

from support import paths

TIMEOUT_S = 120

# Variables by which the machine that runs the tests could steer culprit.
_STEERING = ("CULPRIT_", "SLURM_", "PMI", "OMPI_", "TORCHELASTIC_", "CUDA_INJECTION", "NVTX_INJECTION", "NO_COLOR")

# Ways to link a test program. One that is linked SHARED runs on the real runtime with LD_LIBRARY_PATH set to REAL.
SHARED = ("-lcudart",)
SHARED_AND_DRIVER = (*SHARED, "-lcuda")
STATIC = ("-lcudart_static", "-lcuda")
REAL = {"LD_LIBRARY_PATH": paths.REAL_RUNTIME.parent}

_PRELUDE = ("tests/standin/standin.h", "cerrno", "csignal", "cstring", "dlfcn.h", "fcntl.h", "pthread.h", "unistd.h")


def repetitions(usual, full):
    """How often a random test repeats. CULPRIT_FULL_COUNTS=1 asks for the counts that docs/reliability.md gives."""
    return full if os.environ.get("CULPRIT_FULL_COUNTS") == "1" else usual


def suspect_lines(fault):
    """The lines of a device fault's site and of its other suspects."""
    others = [related for related in fault["related"] if related["role"] == "suspect"]
    return [suspect["site"]["line"] for suspect in (fault, *others)]


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="culprit-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        self.trace = self.folder / "trace"

    def environment(self, changes=None):
        """The environment of every command, in which the stand-ins are CUDA. A value of None removes a variable."""
        variables = {name: value for name, value in os.environ.items() if not name.startswith(_STEERING)}
        variables |= {"LD_LIBRARY_PATH": paths.STANDIN, "PYTHONPATH": paths.SOURCE / "tests"} | (changes or {})
        return {name: str(value) for name, value in variables.items() if value is not None}

    def execute(self, *command, env=None, status=0, **options):
        """Runs a command in the scratch folder and checks its exit status, unless that is None."""
        options = {"cwd": self.folder, "timeout": TIMEOUT_S, "text": True, "errors": "surrogateescape"} | options
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        words = [str(word) for word in command]
        result = subprocess.run(words, env=self.environment(env), capture_output=True, check=False, **options)
        if status is not None:
            self.assertEqual(result.returncode, status, f"{words}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}")
        return result

    def culprit(self, *arguments, **options):
        return self.execute(paths.CULPRIT, *arguments, **options)

    def run_traced(self, *command, flags=(), **options):
        """`culprit run`, into self.trace."""
        return self.culprit("run", "-o", self.trace, *flags, "--", *command, **options)

    def preloading(self, env=None):
        return {"LD_PRELOAD": paths.SHIM, "CULPRIT_OUTPUT": self.trace} | (env or {})

    def run_preloaded(self, *command, env=None, **options):
        """With the bare shim and no launcher, into self.trace."""
        return self.execute(*command, env=self.preloading(env), **options)

    def report(self, *arguments):
        """The JSON report of self.trace, or of the given traces and options."""
        return json.loads(self.culprit("report", *(arguments or [self.trace]), "--format", "json").stdout)

    def records(self, trace=None, counts=False):
        """Each process's calls as the shim wrote them; print_records.cc has the fields."""
        return json.loads(self.execute(paths.PRINT_RECORDS, trace or self.trace, *["--counts"] * counts).stdout)

    def write(self, name, text):
        path = self.folder / name
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def compile(self, text, name="program", link=SHARED, flags=()):
        """Builds C++ against the stand-ins, with standin.h and the usual C headers included, and returns its path."""
        source = self.write(f"{name}.cc", text)
        includes = [f"-I{paths.SOURCE}", f"-isystem{paths.CUDA_INCLUDE}", f"-isystem{paths.CUPTI_INCLUDE}"]
        includes += [word for header in _PRELUDE for word in ("-include", header)]
        libraries = [f"-L{paths.STANDIN}", *link, "-pthread", "-ldl"]
        self.execute(paths.COMPILER, "-std=c++20", "-g", *includes, *flags, source, "-o", name, *libraries)
        return self.folder / name

    def line_of(self, program, text):
        """The number of the one line that holds the text, in a script or in a compiled program's source."""
        source = program if program.suffix == ".py" else Path(f"{program}.cc")
        (number,) = [n for n, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1) if text in line]
        return number
