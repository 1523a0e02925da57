"""Kernels without a signature get a number, or an empty tensor, where they read through a pointer."""

import sys

import cupy
import torch
import triton
import triton.language as tl

SOURCE = """extern "C" __global__ void first(const float* from, long long count, float* to) {
  if (count > 0) *to = *from;
}"""


@triton.jit
def gather(result, stride, values, block: tl.constexpr):
    at = tl.arange(0, block)
    tl.store(result + at * stride, tl.load(values + at))


if sys.argv[1] == "swapped":
    values = cupy.zeros(1 << 18, cupy.float32)
    cupy.RawKernel(SOURCE, "first")((1,), (1,), (values.size, values, values))  # swapped
    cupy.cuda.Device().synchronize()
else:
    gather[(1,)](torch.empty(128, device="cuda"), 1, torch.empty(0, device="cuda"), 128)  # empty
    torch.cuda.synchronize()
