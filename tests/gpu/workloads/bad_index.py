"""bad_index.py OPERATION: that operation's index fails an assertion in a graph that has many kernels with assertions."""

import sys

import torch

layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).cuda().eval()
table = torch.ones(64, 64, device="cuda")
indices = {name: torch.zeros(64, dtype=torch.long, device="cuda") for name in ("index", "scatter", "take", "label")}


@torch.no_grad()
def step():
    rows = layer(table[None])[0]
    rows = rows[:, indices["index"]]  # index asserts
    rows = rows.relu().scatter(1, indices["scatter"][:, None], 1.0)  # scatter asserts
    rows = layer(rows[None])[0]
    loss = torch.nn.functional.cross_entropy(rows, indices["label"])  # label asserts
    return loss + rows.take(indices["take"]).sum()  # take asserts


step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
indices[sys.argv[1]].fill_(1 << 20)
graph.replay()
torch.cuda.synchronize()
