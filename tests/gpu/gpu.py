"""Runs programs under culprit on a real GPU. CULPRIT names the command, and CULPRIT_KEEP a folder for the traces."""

import functools
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
CULPRIT = os.environ.get("CULPRIT", str(HERE.parents[1] / "build/bin/culprit"))
_scratch = tempfile.TemporaryDirectory(prefix="culprit-gpu-")
WORK = Path(os.environ.get("CULPRIT_KEEP", _scratch.name)).resolve()
WORK.mkdir(parents=True, exist_ok=True)
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-np", 2)
UCX_SETTINGS = {"opal_cuda_support": 1, "pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
CUDA_AWARE_MPIRUN = (*MPIRUN, *(word for setting in UCX_SETTINGS.items() for word in ("--mca", *setting)))
EMPTY_REGIONS = {".c": "int main() {\n#pragma omp target\n{}\n}\n", ".f90": "!$acc serial\n!$acc end serial\nend\n"}


def has_gpu():
    listing = shutil.which("nvidia-smi") and subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False)
    return bool(listing) and b"GPU" in listing.stdout


needs_gpu = unittest.skipUnless(has_gpu(), "there is no GPU")


def execute(*command, env=None, text=""):
    words = [str(word) for word in command]
    variables = os.environ | (env or {})
    return subprocess.run(
        words, env=variables, input=text, capture_output=True, text=True, errors="replace", timeout=300, check=False
    )


@functools.cache
def build(source, *flags):
    program = Path(tempfile.mkdtemp(prefix="build-", dir=WORK)) / source.stem
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    command = ["nvcc", "-std=c++17", "-O1", "-g", "-lineinfo", "-arch=native", source, "-o", program, *flags]
    command += ["-Xlinker", f"-rpath={toolkit}/lib64"]
    result = execute(*command)
    assert result.returncode == 0, result.stderr
    return program


@functools.cache
def build_with(header, source, *flags):
    """Skips the test where nvcc does not find the header. CPATH and LIBRARY_PATH tell it where a library lies."""
    probe = f"#if !__has_include(<{header}>)\n#error missing\n#endif\n"
    if execute("nvcc", "-E", "-x", "c++", "-", text=probe).returncode != 0:
        raise unittest.SkipTest(f"needs {header}")
    return build(source, *flags)


@functools.cache
def build_offloaded(source, *compiler):
    """Skips the test where the compiler is missing, or was installed without its part for NVIDIA's GPUs."""
    program = Path(tempfile.mkdtemp(prefix="build-", dir=WORK)) / source.stem
    result = execute("env", *compiler, source, "-o", program)
    if result.returncode != 0:
        probe = program.with_name(f"probe{source.suffix}")
        probe.write_text(EMPTY_REGIONS[source.suffix])
        if execute("env", *compiler, probe, "-o", program).returncode != 0:
            raise unittest.SkipTest(result.stderr)
    assert result.returncode == 0, result.stderr
    return program


def build_for_mpi(source):
    """Skips the test without an Open MPI that takes device memory."""
    if "mpi_built_with_cuda_support:value:true" not in execute("env", "ompi_info", "--parsable", "--all").stdout:
        raise unittest.SkipTest("needs a CUDA-aware Open MPI")
    return build_with("mpi.h", source, "-lmpi", "-lcuda")


def fresh_trace(name):
    shutil.rmtree(WORK / f"{name}.trace", ignore_errors=True)
    return WORK / f"{name}.trace"


def report_of(trace):
    result = execute(CULPRIT, "report", trace, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def run_traced(name, *command, flags=(), env=None):
    """Returns the finished process and the JSON report."""
    trace = fresh_trace(name)
    return execute(CULPRIT, "run", "-o", trace, *flags, "--", *command, env=env), report_of(trace)
