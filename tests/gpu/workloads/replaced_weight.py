"""A graph is replayed after its weight has made way for a smaller tensor.

It reads the weight's second half, since the driver refills a gap only as far as its alignment allows.
"""

import torch

weight = torch.ones(2, 8192, 4096, device="cuda")  # the old weight
address = weight[1].data_ptr()
total = torch.zeros_like(weight[1])
total += weight[1]
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    total += weight[1]
graph.replay()
torch.cuda.synchronize()
del weight
torch.cuda.empty_cache()
smaller = [torch.empty(2048, 4096, device="cuda") for _ in range(64)]
(successor,) = [tensor for tensor in smaller if 0 <= address - tensor.data_ptr() < tensor.nbytes]
del smaller
torch.cuda.empty_cache()
graph.replay()  # too late
torch.cuda.synchronize()
