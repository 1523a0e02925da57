"""Training with activation checkpointing."""

import torch
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
torch.backends.cuda.enable_mem_efficient_sdp(False)  # its gradients differ from run to run
layers = torch.nn.ModuleList(torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(3)).cuda()
optimizer = torch.optim.AdamW(layers.parameters())
for step in range(40):
    optimizer.zero_grad()
    hidden = torch.randn(8, 128, 256, device="cuda")
    for layer in layers:
        hidden = checkpoint(layer, hidden, use_reentrant=False)
    loss = hidden.square().mean()
    loss.backward()
    optimizer.step()
    if step % 10 == 0:
        print(loss.item().hex(), torch.cuda.memory_allocated())
print("peak", torch.cuda.max_memory_allocated())
