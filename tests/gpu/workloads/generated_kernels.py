"""A fault whose instruction is known, in a kernel without lines. The argument names what compiles the kernel."""

import os
import sys


def jiterator():
    import torch

    look = torch.cuda.jiterator._create_jit_fn("template <typename T> T look(T a) { return *(const int*)a; }")
    values = torch.zeros(256, device="cuda")
    return look(torch.full([256], values.data_ptr() + 1, device="cuda"))  # jiterator launches


def elementwise():
    import cupy

    body = "out = *(const float*)((const char*)&values[0] + offset)"
    look = cupy.ElementwiseKernel("raw float32 values, int64 offset", "float32 out", body, "look")
    return look(cupy.ones(1024, cupy.float32), cupy.ones(256, cupy.int64))  # elementwise launches


def jit():
    import cupy
    from cupyx import jit

    @jit.rawkernel()
    def look(indices):
        tile = jit.shared_memory(cupy.int32, 256)
        tile[jit.threadIdx.x] = indices[0]
        jit.syncthreads()
        indices[jit.threadIdx.x] = tile[indices[jit.threadIdx.x]]

    indices = cupy.full(256, 100_000, cupy.int32)
    look[1, 256](indices)  # jit launches
    return indices


def pallas():
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_ENABLE_X64": "1"}
    import jax
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    def look(indices, values, out):
        out[...] = values[indices[...]]

    values = jax.numpy.ones((1 << 29) + 256)  # its offsets have 64 bits only above 4 GiB
    shape = jax.ShapeDtypeStruct((256,), values.dtype)
    call = pallas.pallas_call(look, out_shape=shape, compiler_params=triton.CompilerParams())
    return call(jax.numpy.full(256, 1 << 57), values).block_until_ready()  # pallas launches


def raw():
    import cupy

    source = 'extern "C" __global__ void look(char* bytes) {\n  *(int*)(bytes + 1) = 0;\n}'
    values = cupy.ones(256)
    cupy.RawKernel(source, "look")((1,), (1,), (values,))  # raw launches
    return values


def triton():
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    import torch
    import triton.language as tl
    from triton import jit

    @jit
    def look(bytes):
        tl.store(bytes, tl.load((bytes + 1).to(tl.pointer_type(tl.int32))).to(tl.int8))

    values = torch.ones(256, dtype=torch.int8, device="cuda")
    look[(1,)](values)  # triton launches
    return values


print(globals()[sys.argv[1]]().sum())
