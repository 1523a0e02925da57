"""Correct: another stream fills the tensors at each multiple of 4 GiB, while this one trains on other memory."""

import torch

MIB = 1 << 20
WINDOW = 4096 * MIB


def take(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def train(step):
    with torch.autocast("cuda", torch.bfloat16, enabled=step % 2 == 0):
        layer(torch.randn(1024, 1024, device="cuda")).float().square().mean().backward()


layer = torch.nn.Linear(1024, 1024, device="cuda")
train(0)  # padding holds parts of addresses from these threads' stacks, and the next segment lies just below those
end = take(2 * WINDOW + 64 * MIB).data_ptr()  # the pool keeps this segment, and hands it out from its start
fillers, at_boundaries = [], []
for _ in range(2):
    gap = -end % WINDOW
    fillers.append(take(gap))
    at_boundaries.append(take(24 * MIB))
    assert at_boundaries[-1].data_ptr() % WINDOW == 0
    end += gap + 24 * MIB

side = torch.cuda.Stream()
for step in range(20):
    with torch.cuda.stream(side):
        for tensor in at_boundaries:
            tensor.fill_(step)
    train(step)
torch.cuda.synchronize()
