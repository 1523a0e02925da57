"""A Triton kernel reads past a temporary. The host runs ahead, so another tensor has that place by the fault."""

import torch
import triton
import triton.language as tl

SIZE = 1024


@triton.jit
def total(values, sums, SIZE: tl.constexpr):
    row = tl.program_id(0)
    tl.store(sums + row, tl.sum(tl.load(values + row * SIZE + tl.arange(0, SIZE))))


def step(sums, rows):
    values = torch.ones(16 * 1024, SIZE, device="cuda")  # the temporary
    total[(rows,)](values, sums, SIZE)  # overruns
    return values.data_ptr()


sums = torch.empty(1 << 20, device="cuda")
step(sums, 16 * 1024)
torch.cuda._sleep(1_000_000_000)
place = step(sums, 1 << 20)
later = torch.empty(8 * 1024, SIZE, device="cuda")
assert later.data_ptr() == place
torch.cuda.synchronize()
