"""A model under torch.compile, which generates Triton kernels and replays them in CUDA graphs."""

import torch

torch.manual_seed(0)
torch._inductor.config.deterministic = True  # autotuning would pick other kernels, and so other roundings, in each run
model = torch.nn.Sequential(
    torch.nn.Linear(256, 512), torch.nn.GELU(), torch.nn.LayerNorm(512), torch.nn.Linear(512, 1)
).cuda()
compiled = torch.compile(model, mode="reduce-overhead")
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
inputs = torch.randn(128, 256, device="cuda")
losses = []
for _ in range(30):
    optimizer.zero_grad()
    loss = compiled(inputs).square().mean()
    loss.backward()
    optimizer.step()
    losses.append(loss.detach())
torch.cuda.synchronize()
print([value.hex() for value in torch.stack(losses).tolist()])
