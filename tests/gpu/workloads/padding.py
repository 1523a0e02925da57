"""Correct: another stream copies between two large tensors, while this one trains on other memory.

Structs among PyTorch's arguments have numbers that their padding turns into addresses: a zero in a reduction, the
scale of a dropout, a clamp's limit. The padding holds halves of addresses in and around the threads' stacks.
"""

import torch

model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.Dropout(0.1), torch.nn.ReLU()).cuda()


def train(step):
    with torch.autocast("cuda", torch.bfloat16, enabled=step % 2 == 0):
        model(torch.randn(1024, 1024, device="cuda")).float().clamp(max=1.0).square().mean().backward()


train(0)  # starts the autograd thread, so that the next segment lies just below its stack
first, second = torch.empty(2, 5 << 30, dtype=torch.uint8, device="cuda")
side = torch.cuda.Stream()
for step in range(20):
    with torch.cuda.stream(side):
        first.copy_(second)
        second.copy_(first)
    train(step)
torch.cuda.synchronize()
