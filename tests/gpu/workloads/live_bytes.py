"""At several points of a training run, prints PyTorch's count of live bytes and the one of `culprit memory`."""

import json
import os
import subprocess
import sys

import torch


def compare():
    command = [sys.argv[1], "memory", os.environ["CULPRIT_OUTPUT"], "--format", "json"]
    (process,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["processes"]
    print(torch.cuda.memory_allocated(), process["memory"][0]["now"]["block_bytes"])


model = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for step in range(20):
    optimizer.zero_grad()
    loss = model(torch.randn(8 + step, 64, 256, device="cuda")).square().mean()
    if step in (0, 19):
        compare()
    loss.backward()
    optimizer.step()
    if step in (0, 10):
        compare()

with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
    kept = torch.empty(1 << 20, dtype=torch.uint8, device="cuda")
print(1 << 20, sum(event.self_device_memory_usage for event in profile.events()))
