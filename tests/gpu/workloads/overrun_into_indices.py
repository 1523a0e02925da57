"""A Triton kernel without a mask overruns its tensor into the next one, whose indices then fail an assertion."""

import torch
import triton
import triton.language as tl


@triton.jit
def fill(out, value, SIZE: tl.constexpr):
    tl.store(out + tl.arange(0, SIZE), value)


table = torch.ones(4096, 64, device="cuda")
scores = torch.empty(128, dtype=torch.int32, device="cuda")
indices = torch.zeros(64, dtype=torch.long, device="cuda")
fill[(1,)](scores, 1 << 20, 256)  # overruns
table[indices]  # asserts
torch.cuda.synchronize()
