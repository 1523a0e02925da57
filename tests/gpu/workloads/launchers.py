"""launchers.py LAUNCHER MISTAKE: the user's kernel is compiled while the program runs, and launched by installed code.

Under "overrun" it writes past its tensor into the next one, whose indices then fail an assertion. Under "null" it reads
an empty tensor, in a graph with a kernel of PyTorch's; under "swapped" it gets a number for a pointer.
The launchers "ufunc" and "package" run kernels that the user did not write, and the indices are wrong from the start.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import cupy
import numpy
import torch
import triton
import triton.language as tl
from cupyx import jit

launcher, mistake = sys.argv[1:]
BAD_INDEX = 1 << 20
SOURCE = """__global__ void fill(int* out, const int* value, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = *value;
}"""
UNTYPED = 'extern "C" ' + SOURCE


def view(tensor, n):
    memory = cupy.cuda.UnownedMemory(tensor.data_ptr(), 4 * n, tensor, 0)
    return cupy.ndarray(n, cupy.int32, cupy.cuda.MemoryPointer(memory, 0))


def words(out, value, n):
    return out.data_ptr(), value if isinstance(value, int) else value.data_ptr(), numpy.int32(n)


def by_raw():
    kernel = cupy.RawKernel(UNTYPED, "fill")
    return lambda *arguments: kernel((1,), (32,), words(*arguments))  # raw launches


def by_module():
    kernel = cupy.RawModule(code=SOURCE, name_expressions=["fill"]).get_function("fill")
    return lambda *arguments: kernel((1,), (32,), words(*arguments))  # module launches


def by_elementwise():
    kernel = cupy.ElementwiseKernel("raw int32 value", "raw int32 out", "out[i] = value[0]", "fill")
    return lambda out, value, n: kernel(view(value, 1), view(out, n), size=n)  # elementwise launches


def by_reduction():
    kernel = cupy.ReductionKernel("int32 value", "int32 out", "value", "a + b", "out = a", "0", "fill")

    def run(out, value, n):
        kernel(cupy.broadcast_to(view(value, 1), (n, 1)), view(out, n), axis=1)  # reduction launches

    return run


def by_jit():
    @jit.rawkernel()
    def fill(out, value, n):
        for i in range(jit.threadIdx.x, n, jit.blockDim.x):
            out[i] = value[0]

    return lambda out, value, n: fill((1,), (32,), (view(out, n), view(value, 1), numpy.uint32(n)))  # jit launches


def by_ufunc():
    return lambda out, value, n: cupy.negative(view(value, 1), out=view(out, len(out)))


def by_torch():
    kernel = torch.cuda._compile_kernel(UNTYPED if mistake == "swapped" else SOURCE, "fill")
    return lambda *arguments: kernel((1, 1, 1), (32, 1, 1), list(arguments))  # torch launches


def by_core():
    from cuda import core

    device = core.Device()
    device.set_current()
    kernel = core.Program(UNTYPED, "c++").compile("cubin").get_kernel("fill")
    stream, shape = core.LEGACY_DEFAULT_STREAM, core.LaunchConfig(grid=1, block=32)
    return lambda *arguments: core.launch(stream, shape, kernel, *words(*arguments))  # core launches


@triton.jit
def spread(out, value, SIZE: tl.constexpr):
    tl.store(out + tl.arange(0, SIZE), tl.load(value))


def by_triton():
    bound = spread[(1,)]
    return lambda out, value, n: bound(out, value, SIZE=n)  # triton launches


def by_compile():
    @torch.compile(dynamic=False)  # compile launches
    def run(*arguments):
        spread[(1,)](*arguments)

    return run


def by_package():
    folder = Path(scratch.name, "site-packages")
    folder.mkdir()
    (folder / "fused.py").write_text("import triton\nimport triton.language as tl\n@triton.jit\n" + spread.src)
    sys.path.append(str(folder))
    fused = importlib.import_module("fused")

    @torch.compile(dynamic=False)
    def run(out, value, n):
        fused.spread[(1,)](out, value, len(out))
        out.neg_()

    return run


def by_numba():
    numpy.row_stack = numpy.vstack  # numba-cuda 0.30 needs it, and NumPy 2.5 has dropped it
    from numba import cuda

    @cuda.jit
    def fill(out, value):
        if cuda.grid(1) < len(out):
            out[cuda.grid(1)] = value[0]

    return lambda out, value, n: fill.forall(n)(view(out, n), view(value, 1))  # numba launches


def by_pycuda():
    import pycuda.autoprimaryctx  # noqa: F401
    from pycuda import elementwise, gpuarray

    def array(tensor, n):
        return gpuarray.GPUArray(n, numpy.int32, gpudata=tensor.data_ptr())

    kernel = elementwise.ElementwiseKernel("int* out, int* value", "out[i] = value[0]", "fill")
    return lambda out, value, n: kernel(array(out, n), array(value, 1))  # pycuda launches


scratch = tempfile.TemporaryDirectory()
table = torch.ones(4096, 64, device="cuda")
scores = torch.empty(128, dtype=torch.int32, device="cuda")
indices = torch.full([64], BAD_INDEX if launcher in ("ufunc", "package") else 0, device="cuda")
value = torch.full([1], BAD_INDEX, dtype=torch.int32, device="cuda")
row = torch.ones(64, device="cuda")
launch = globals()[f"by_{launcher}"]()
launch(scores, value, 128)
table * row
torch.cuda.synchronize()
if mistake == "overrun":
    launch(scores, value, 256)
    table[indices]  # asserts
elif mistake == "swapped":
    launch(scores, BAD_INDEX, 128)
else:
    graph, empty = torch.cuda.CUDAGraph(), torch.empty(0, dtype=torch.int32, device="cuda")
    with torch.cuda.graph(graph), cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
        table * row
        launch(scores, empty, 128)
    graph.replay()
torch.cuda.synchronize()
