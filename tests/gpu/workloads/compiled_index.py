"""An index past the table fails an assertion in one of the Triton kernels that torch.compile has made."""

import torch


@torch.compile
def lookup(table, indices):
    return table[indices] + 1


@torch.compile
def squash(values):
    return values.sin() * 2


def step():
    rows = lookup(squash(table), indices)
    return squash(rows)


table = torch.ones(64, 64, device="cuda")
indices = torch.zeros(64, dtype=torch.long, device="cuda")
step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
indices.fill_(64)
graph.replay()
torch.cuda.synchronize()
