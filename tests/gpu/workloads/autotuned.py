"""An autotuned Triton kernel that reads far outside its tensor from the 65th element on.

Under "triton" and "inductor" it gets there with one of its configurations, while that autotuner tries them.
Under "later" all of them are sound, and a later launch starts too far in.
"""

import sys

import torch
import triton
import triton.language as tl

way = sys.argv[1]
sizes = (64, 32 if way == "later" else 128, 16)


@triton.autotune([triton.Config({"SIZE": size}) for size in sizes], key=[])
@triton.jit
def spread(out, value, first, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    tl.store(out + at, tl.load(value + (((first + at) // 64).to(tl.int64) << 36)))


def launch(out, value, first):  # compiled
    spread[(1,)](out, value, first)  # launches


out, value = torch.empty(128, device="cuda"), torch.ones(1, device="cuda")
(torch.compile(launch, dynamic=False) if way == "inductor" else launch)(out, value, 0)
launch(out, value, 64)
torch.cuda.synchronize()
