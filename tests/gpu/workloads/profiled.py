"""Runs the same work with and without a profiler, twice: profiled.py proton|jax|torch on|off

Exits with 3 if the profiler did not see the GPU's work.
"""

import contextlib
import pathlib
import sys
import tempfile


def require(seen):
    if not seen:
        sys.exit(3)


@contextlib.contextmanager
def proton(folder):
    import triton.profiler

    triton.profiler.start(f"{folder}/profile")
    with sys.modules["torch"].cuda.nvtx.range("named-by-nvtx"):
        yield
    triton.profiler.finalize()
    text = next(folder.iterdir()).read_text()
    require("elementwise" in text and "time (ns)" in text)
    print("named-by-nvtx" in text)


@contextlib.contextmanager
def jax(folder):
    import jax.profiler

    with jax.profiler.trace(str(folder)):
        yield
    planes = jax.profiler.ProfileData.from_file(str(next(folder.rglob("*.xplane.pb")))).planes
    lines = [line for plane in planes if plane.name.startswith("/device:GPU") for line in plane.lines]
    require(sum(event.duration_ns > 0 for line in lines for event in line.events) >= STEPS)


@contextlib.contextmanager
def torch(_folder):
    import torch.profiler

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        yield
    require(sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events()) >= STEPS)


def jax_work():
    import jax.numpy

    values = jax.numpy.ones(1024)
    for _ in range(STEPS):
        values = values * 2
    values.block_until_ready()


def torch_work():
    import torch

    values = torch.ones(1024, device="cuda")
    for _ in range(STEPS):
        values.mul_(2)
    torch.cuda.synchronize()


STEPS = 10
name, switch = sys.argv[1:]
profile, work = {"proton": (proton, torch_work), "jax": (jax, jax_work), "torch": (torch, torch_work)}[name]
if switch == "off":
    profile = contextlib.nullcontext
work()
for _ in range(2):
    with tempfile.TemporaryDirectory() as scratch, profile(pathlib.Path(scratch)):
        work()
    work()
