"""How the programs with OpenMP's and OpenACC's directives are built, and what their ways must give."""

from .matching import fault


def openmp(**of_compiler):
    return {
        "clean": [],
        "copies": [{"kind": "slow-copy", "at": "// sums", "says": ["40 uploads", "a data region"]}],
        "grows": [{"kind": "growth", "at": "// enters", "says": ["exit data"]}],
        "overrun": [fault(at="// sums", says=["array sections"])],
        "member": [fault(at="// member", says=["host memory", "no clause maps"])],
        "misaligned": [fault(at="// misaligned", says=["misaligned"], device="// on the GPU")],
        **of_compiler,
    }


OPENMP_BY_GCC = openmp(
    unmapped=[fault(at="// unmapped", says=["null pointer", "no clause maps"], unsaid="argument")],
    freed=[fault(at="// freed", says=["had been freed", "keep the data"], unsaid="argument")],
)
OPENMP_BY_CLANG = openmp(
    unmapped=[fault(at="// unmapped", says=["host memory", "no clause maps", "the compiler has chosen"])],
    freed=[{"kind": "use-after-release", "at": "// freed", "says": ["had been freed"]}],
)
OPENACC = {
    "clean": [],
    "waits": [
        {"kind": "hidden-sync", "at": at, "says": ["async", "pinned"]} for at in ("! pageable", "! beside a queue")
    ],
    "overrun": [fault(at="! shifts", says=["array sections"], unsaid=" bytes")],
    "beside": [{"kind": "device-fault", "suspect": "! shifts", "unsaid": "most likely"}],
    "stop": [fault(at="! stops", says=["STOP"], unsaid="--gpu-dump")],
}

GCC = ("-g", "-O1", "-no-pie", "-foffload=nvptx-none", "-foffload-options=-misa=sm_80")
CLANG = ("-gline-tables-only", "-O2", "--offload-arch=native")
OFFLOADED = {
    "openmp_gcc": ("openmp.c", ("gcc", "-fopenmp", *GCC), OPENMP_BY_GCC),
    "openmp_clang": ("openmp.c", ("clang", "-fopenmp", *CLANG), OPENMP_BY_CLANG),
    "openacc_gcc": ("openacc.f90", ("gfortran", "-fopenacc", *GCC, "-foffload-options=-lgfortran"), OPENACC),
}
