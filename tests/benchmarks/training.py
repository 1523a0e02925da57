"""Prints the median time of a training step, in nanoseconds: training.py launch-bound|gpu-bound STEPS"""

import statistics
import sys
import time

import torch

width, layers, batch = {"launch-bound": (256, 6, 4), "gpu-bound": (1024, 12, 64)}[sys.argv[1]]
steps = int(sys.argv[2])

torch.manual_seed(0)
with torch.device("cuda"):
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    tokens = torch.randn(batch, 256, width)
optimizer = torch.optim.AdamW(model.parameters())

times = []
for _ in range(steps + min(steps, 5)):
    start = time.perf_counter_ns()
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(tokens).square().mean()
    loss.backward()
    optimizer.step()
    torch.cuda.synchronize()
    times.append(time.perf_counter_ns() - start)
print("median_ns", statistics.median(times[-steps:]))
