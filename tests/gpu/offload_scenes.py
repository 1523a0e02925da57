"""How the programs with OpenMP's and OpenACC's directives are built, and what their ways must give, as in scenes.py."""


def finding(kind, at, *says, **more):
    return {"kind": kind, "at": at, "says": says, **more}


def fault(at, *says, **more):
    return [finding("device-fault", at, *says, exact=True, **more)]


def openmp(**of_compiler):
    return {
        "clean": [],
        "copies": [finding("slow-copy", "// sums", "40 uploads", "a data region")],
        "grows": [finding("growth", "// enters", "exit data")],
        "overrun": fault("// sums", "array sections"),
        "member": fault("// member", "host memory", "no clause maps"),
        "misaligned": fault("// misaligned", "misaligned", device="// on the GPU"),
        **of_compiler,
    }


OPENMP_BY_GCC = openmp(
    unmapped=fault("// unmapped", "null pointer", "no clause maps", unsaid="argument"),
    freed=fault("// freed", "had been freed", "keep the data", unsaid="argument"),
)
OPENMP_BY_CLANG = openmp(
    unmapped=fault("// unmapped", "host memory", "no clause maps", "the compiler has chosen"),
    freed=[finding("use-after-release", "// freed", "had been freed")],
)
OPENACC = {
    "clean": [],
    "waits": [finding("hidden-sync", at, "async", "pinned") for at in ("! pageable", "! beside a queue")],
    "overrun": fault("! shifts", "array sections", unsaid=" bytes"),
    "beside": [{"kind": "device-fault", "suspect": "! shifts", "unsaid": "most likely"}],
    "stop": fault("! stops", "STOP", unsaid="--gpu-dump"),
}

GCC = ("-g", "-O1", "-no-pie", "-foffload=nvptx-none", "-foffload-options=-misa=sm_80")
CLANG = ("-gline-tables-only", "-O2", "--offload-arch=native")
OFFLOADED = {
    "openmp_gcc": ("openmp.c", ("gcc", "-fopenmp", *GCC), OPENMP_BY_GCC),
    "openmp_clang": ("openmp.c", ("clang", "-fopenmp", *CLANG), OPENMP_BY_CLANG),
    "openacc_gcc": ("openacc.f90", ("gfortran", "-fopenacc", *GCC, "-foffload-options=-lgfortran"), OPENACC),
}
