"""freed_inputs.py WAY: a graph is replayed after its input was freed, and the cache that held it was emptied."""

import sys

import torch

way = sys.argv[1]
batch = torch.ones(4096, 4096, pin_memory=True)
inputs = {"batch": batch, "weight": batch.cuda(), "state": batch.cuda()}
del batch


def step():
    batch = inputs["batch"].to("cuda", non_blocking=True)  # copies the batch
    scaled = batch * inputs["weight"]  # first reads the weight
    scaled += inputs["weight"]  # reads the weight again
    scaled += inputs["state"].clone()  # copies the state
    return scaled + inputs["state"]


step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
graph.replay()
torch.cuda.synchronize()
del inputs[way]
torch.cuda.empty_cache()
torch._C._host_emptyCache()
graph.replay()  # too late
torch.cuda.synchronize()
