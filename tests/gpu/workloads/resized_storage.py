"""A weight's storage was resized to nothing, as sharded training does, so its pointer is null.

The same graph holds a normalization without a bias, whose kernel has a null argument too.
"""

import torch

inputs = torch.ones(32, 256, device="cuda")
weight = torch.ones(32, 256, device="cuda")


def step():
    normal = torch.nn.functional.layer_norm(inputs, [256])
    return normal * weight  # reads null


step()
weight.untyped_storage().resize_(0)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
graph.replay()
torch.cuda.synchronize()
