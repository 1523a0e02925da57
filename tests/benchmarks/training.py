"""training.py launch-bound|gpu-bound: for each line of input, does a training step and prints its nanoseconds."""

import os
import sys
import time
from pathlib import Path

import torch

width, layers, batch = {"launch-bound": (256, 6, 4), "gpu-bound": (1024, 12, 160)}[sys.argv[1]]

torch.manual_seed(0)
with torch.device("cuda"):
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    tokens = torch.randn(batch, 256, width)
optimizer = torch.optim.AdamW(model.parameters())


def pin_threads():
    """Gives this thread and the autograd thread a core each. A thread that wanders adds more noise than a tool adds."""
    *_, second, _, first = sorted(os.sched_getaffinity(0))  # neighbours may be one core's two threads
    os.sched_setaffinity(0, {first})
    for task in Path("/proc/self/task").iterdir():
        if (task / "comm").read_text().startswith("pt_autograd"):
            os.sched_setaffinity(int(task.name), {second})


for step, _ in enumerate(sys.stdin):
    start = time.perf_counter_ns()
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(tokens).square().mean()
    loss.backward()
    optimizer.step()
    torch.cuda.synchronize()
    print("ns", time.perf_counter_ns() - start, flush=True)
    if step == 0:
        pin_threads()
