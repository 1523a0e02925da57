"""A training loop. With "profile" it also prints how many kernels CUPTI's activity records count in all of it."""

import contextlib
import sys

import torch
from torch.profiler import ProfilerActivity, profile

profiling = sys.argv[1:] == ["profile"]
with profile(activities=[ProfilerActivity.CUDA]) if profiling else contextlib.nullcontext() as profiler:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).cuda()
    tokens = torch.randn(4, 32, 128).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(10):
        with torch.cuda.nvtx.range(f"step {step}"):
            optimizer.zero_grad()
            with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
                loss = (model(tokens) - tokens).square().mean()
            loss.backward()
            optimizer.step()
            print(f"step {step}: loss {loss.item().hex()}")

if profiling:
    on_gpu = [event for event in profiler.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    print("kernels", sum(not event.name.startswith(("Memcpy", "Memset")) for event in on_gpu), file=sys.stderr)
