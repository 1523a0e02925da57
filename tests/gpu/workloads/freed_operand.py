"""A graph is replayed after a matrix product's operand was freed. From sm_90 on, cuBLAS reaches it by a tensor map."""

import torch

weights = torch.ones(128, 1, 512, dtype=torch.bfloat16, device="cuda")
values = torch.ones(128, 512, 128, dtype=torch.bfloat16, device="cuda")
keys = torch.ones_like(values)


def step(operand):
    context = torch.bmm(weights * 2, keys)
    context += torch.bmm(weights, operand)  # multiplies
    return context.relu()


step(values)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step(values)
graph.replay()
torch.cuda.synchronize()
del values
torch.cuda.empty_cache()
graph.replay()  # too late
torch.cuda.synchronize()
