"""bitsandbytes synchronizes the device after each parameter's update, and reads no value."""

import bitsandbytes
import torch

model = torch.nn.Sequential(torch.nn.Linear(2048, 4096), torch.nn.Linear(4096, 2048)).cuda()
optimizer = bitsandbytes.optim.Adam8bit(model.parameters())
batch = torch.randn(16384, 2048, device="cuda")
for _ in range(20):
    model(batch).square().mean().backward()
    optimizer.step()
