"""A label past the last class fails an assertion among the kernels of a graph."""

import torch

layer = torch.nn.Linear(64, 10).cuda()
inputs = torch.ones(32, 64, device="cuda")
labels = torch.zeros(32, dtype=torch.long, device="cuda")


@torch.no_grad()
def step():
    scores = layer(inputs).relu().log_softmax(1)
    loss = torch.nn.functional.nll_loss(scores, labels)  # asserts
    return loss * 2


step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
labels.fill_(10)
graph.replay()
torch.cuda.synchronize()
