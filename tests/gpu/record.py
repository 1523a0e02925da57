"""Records the traces that tests/recorded lacks, on a GPU: record.py [DESTINATION]"""

import os
import shutil
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from gpu import CUDA_AWARE_MPIRUN, HERE, WORK, build, build_for_mpi, build_offloaded, build_with, run_traced
from scenes.directives import OFFLOADED
from scenes.libraries import COMPILED_IN, GRAPH_LAYERS, HALO, JAX_WAITS, OWN_WAITS, WARP
from scenes.programs import IN_CALLEE, ONE_CHANNEL, SCENES, WAYS
from scenes.workloads import (
    AUTOTUNED,
    BAD_ARGUMENTS,
    COMPILED_HOST_CODE,
    COPIED_KERNEL,
    FREED_INPUTS,
    GENERATED_KERNELS,
    INDEXING_STREAMS,
    LAUNCHERS,
    MISTAKES,
    OPTIONAL_NULL,
    PRIVATE_STREAM,
    PYCUDA,
    RACED_INDICES,
    TIMED,
    WAITING,
)

destination = Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE.parent / "recorded"


def compiled(source, *flags):
    """A program that is built only once a trace needs it."""
    return cache(lambda: build(source, *flags))


def record(name, *command, **options):
    if (HERE.parent / "recorded" / name).exists():
        return  # it stands for the release that wrote it
    run_traced(name, *(word() if callable(word) else word for word in command), **options)
    shutil.rmtree(destination / name, ignore_errors=True)
    shutil.copytree(
        WORK / f"{name}.trace", destination / name, ignore=shutil.ignore_patterns("first-fault*", "report*")
    )


# A trace holds the paths of its sources and of culprit. Record with an installed one; the sources are copied.
with tempfile.TemporaryDirectory(prefix="culprit-") as copy:
    sources = Path(shutil.copytree(HERE.parent, Path(copy) / "tests", ignore=shutil.ignore_patterns("recorded")))
    os.chdir(copy)
    record("demo", compiled(sources / "demo/demo.cu"))
    record("training", sys.executable, sources / "gpu/workloads/count_kernels.py")
    record("prefetch", sys.executable, sources / "gpu/workloads/prefetch.py")
    record("padding", sys.executable, sources / "gpu/workloads/padding.py")
    record("bad_label", sys.executable, sources / "gpu/workloads/bad_label.py")
    record("bad_index", sys.executable, sources / "gpu/workloads/bad_index.py", "index")
    record("compiled_index", sys.executable, sources / "gpu/workloads/compiled_index.py")
    record("reused_tensor", sys.executable, sources / "gpu/workloads/reused_tensor.py")
    record("resized_storage", sys.executable, sources / "gpu/workloads/resized_storage.py")
    for way in FREED_INPUTS:
        record(f"freed_{way}", sys.executable, sources / "gpu/workloads/freed_inputs.py", way)
    record("freed_operand", sys.executable, sources / "gpu/workloads/freed_operand.py")
    record("replaced_weight", sys.executable, sources / "gpu/workloads/replaced_weight.py")
    library = compiled(sources / "gpu/workloads/optional_null.cu", "-shared", "-Xcompiler=-fPIC")
    for way in OPTIONAL_NULL:
        record(f"null_{way}", sys.executable, sources / "gpu/workloads/optional_null.py", library, way)
    for way in BAD_ARGUMENTS:
        record(f"arguments_{way}", sys.executable, sources / "gpu/workloads/bad_arguments.py", way)
    for way in LAUNCHERS:
        record("_".join(["launcher", *way]), sys.executable, sources / "gpu/workloads/launchers.py", *way)
    for way in AUTOTUNED:
        record(f"autotuned_{way}", sys.executable, sources / "gpu/workloads/autotuned.py", way)
    for way in COPIED_KERNEL:
        record(f"copied_{way}", sys.executable, sources / "gpu/workloads/copied_kernel.py", way, copy)
    for way in PYCUDA:
        record(f"pycuda_{way}", sys.executable, sources / "gpu/workloads/pycuda_program.py", way)
    for way in WARP:
        record(f"warp_{way}", sys.executable, sources / "gpu/workloads/warp_program.py", way)
    for name, ways in (
        ("graph_layers", GRAPH_LAYERS),
        ("jax_waits", JAX_WAITS),
        ("generated_kernels", GENERATED_KERNELS),
        ("compiled_host_code", COMPILED_HOST_CODE),
        ("private_stream", PRIVATE_STREAM),
        ("raced_indices", RACED_INDICES),
        ("indexing_streams", INDEXING_STREAMS),
    ):
        for way in ways:
            record(f"{name}_{way}", sys.executable, sources / f"gpu/workloads/{name}.py", way)
    record("ignored_stream", sys.executable, sources / "gpu/workloads/ignored_stream.py")
    record("quantized_optimizer", sys.executable, sources / "gpu/workloads/quantized_optimizer.py")
    for name, (source, compiler, ways) in OFFLOADED.items():
        for way in ways:
            record(f"{name}_{way}", partial(build_offloaded, sources / "gpu/workloads" / source, *compiler), way)
    for name, (header, flags, ways) in COMPILED_IN.items():
        for way in ways:
            record(f"{name}_{way}", partial(build_with, header, sources / f"gpu/workloads/{name}.cu", *flags), way)
    for way in HALO:
        record(f"halo_{way}", *CUDA_AWARE_MPIRUN, partial(build_for_mpi, sources / "gpu/workloads/halo.cu"), way)
    for way in OWN_WAITS:
        record(f"own_waits_{way}", sys.executable, sources / "gpu/workloads/own_waits.py", way)
    for way in MISTAKES:
        record(f"mistake_{way}", sys.executable, sources / "gpu/workloads/mistakes.py", way)
    for way in TIMED:
        record(f"timed_{way}", sys.executable, sources / "gpu/workloads/timed.py", way)
    for name in WAITING:
        record(name, sys.executable, sources / f"gpu/workloads/{name}.py")
    record("loading_line", compiled(sources / "gpu/programs/loading_line.cu"), env=ONE_CHANNEL)
    record("variable_overrun", compiled(sources / "gpu/programs/variables.cu"), "overrun")
    record("small_buffers", compiled(sources / "gpu/programs/overruns.cu"), 358)
    record("reduction_beside", compiled(sources / "gpu/programs/overruns.cu"), 309)
    callee = compiled(sources / "gpu/programs/callee.cu", "-G")
    for way in IN_CALLEE:
        record(f"callee_{way}", callee, way)
    launcher = compiled(sources / "gpu/programs/gpu_launches.cu", "-DBY_GRAPH")
    record("launched_graph", launcher, "misaligned", "beside")
    record("launched_past_marker", launcher, "far-away", "followed", flags=["--graph-markers"])
    for name, ways in WAYS.items():
        program = compiled(sources / f"gpu/programs/{name}.cu", "-lcublas")
        for way in ways:
            record(f"{name}_{way}", program, way)
    program = compiled(sources / "gpu/programs/scenes.cu", "-lcuda", "-lcufft")
    for name, scene in SCENES.items():
        if scene.recorded:
            record(name, program, scene.program or name, flags=scene.flags, env=scene.env)
