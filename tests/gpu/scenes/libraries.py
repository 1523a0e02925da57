"""What the programs that use other people's libraries must give."""

from .matching import fault, matches, mismatches

KOKKOS = {
    "clean": [],
    "large": [{"kind": "hidden-sync", "at": "// weighs", "says": ["parallel_for<Weigh>", "HintLightWeight"]}],
    "temporary": [{"kind": "hidden-sync", "at": "// in each step", "says": ["making or destroying a View"]}],
    "pageable": [{"kind": "hidden-sync", "at": "// on an instance", "says": ["CudaHostPinnedSpace"]}],
    "leak": [{"kind": "leak", "at": "// lost", "count": 20, "says": ["last copy"]}],
    "copies": [{"kind": "slow-copy", "at": "// copies", "says": ["20 downloads", "CudaHostPinnedSpace"]}],
    "overrun": [fault(at="// gathers", says=["parallel_for<Gather::{lambda#1}> read just past", "extents"])],
    "unallocated": [fault(at="// gathers", says=["null pointer", "never allocated"])],
    "member": [fault(at="// clears", says=["host memory", "a class's member"])],
    "misaligned": [fault(at="// counts", says=["misaligned"], device="// on the GPU")],
    "beside": [{"kind": "device-fault", "suspect": "// weighs", "unsaid": "most likely parallel_for<Relax"}],
}
CUTLASS = {
    "clean": [],
    "null": [fault(at="// multiplies", says=["cutlass::Kernel<...>(...) read through a null pointer"])],
    "misaligned": [fault(at="// multiplies", says=["misaligned"])],
}
EIGEN = {
    "clean": [],
    "null": [fault(at="// assigns", says=["failed an assertion"])],
    "leak": [{"kind": "leak", "at": "// allocates"}],
}

# By workload: a header that it needs, nvcc's flags, and its ways.
COMPILED_IN = {
    "kokkos": ("Kokkos_Core.hpp", ("--extended-lambda", "-lkokkoscore"), KOKKOS),
    "cutlass": ("cutlass/cutlass.h", ("--expt-relaxed-constexpr",), CUTLASS),
    "eigen": ("Eigen/Core", ("--expt-relaxed-constexpr",), EIGEN),
}

# The ways of own_waits.py, each named after its package.
OWN_WAITS = ("openmm", "xgboost")


def own_wait_mismatches(report):
    wanted = {"kind": "hidden-sync", "at": "# waits", "says": ["waited only for its own work"]}
    excused = any(all(matches(finding, *item) for item in wanted.items()) for finding in report["findings"])
    return mismatches([], report) + ([] if excused else [f"no note like {wanted}"])
