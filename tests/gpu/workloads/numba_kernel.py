"""A Numba kernel's fourth argument is an array at a bad address: "null", "freed" or "misaligned"."""

import sys

import numpy

numpy.row_stack = numpy.vstack  # numba-cuda 0.30 needs it, and NumPy 2.5 has dropped it

from numba import cuda  # noqa: E402

LENGTH = 1 << 20


@cuda.jit
def busy(done):
    for _ in range(200):
        cuda.nanosleep(1_000_000)
    done[0] = 1


@cuda.jit(lineinfo=True)
def blend(scale, grid, cell, weights, out, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = scale * grid[cell] + weights[i]  # reads


def floats(shape):
    return cuda.device_array(shape, numpy.float32)


def address(array):
    return array.__cuda_array_interface__["data"][0]


done, grid, out, weights = floats(1), floats((8, 8)), floats(LENGTH), floats(16 * LENGTH)
ours, other = cuda.stream(), cuda.stream()
blend[1, 1, ours](2.0, grid, (1, 2), weights, out, 1)
busy[1, 1, other](done)
cuda.synchronize()

start = {"null": 0, "freed": address(weights), "misaligned": address(weights) + 2}[sys.argv[1]]
view = cuda.from_cuda_array_interface({"shape": (LENGTH,), "typestr": "<f4", "data": (start, False), "version": 3})
if sys.argv[1] == "freed":
    del weights
    cuda.current_context().memory_manager.deallocations.clear()
busy[1, 1, other](done)
blend[LENGTH // 256, 256, ours](2.0, grid, (1, 2), view, out, LENGTH)  # blame
cuda.synchronize()
