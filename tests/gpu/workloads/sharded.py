"""One rank trains under DistributedDataParallel and under both versions of FSDP, which use side streams."""

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision, MixedPrecisionPolicy, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy


def new_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4))).cuda()


def train(model):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(40):
        optimizer.zero_grad()
        loss = model(torch.randn(256, 1024, device="cuda")).float().square().mean()
        loss.backward()
        optimizer.step()
    print(loss.item().hex())


dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=torch.device("cuda", 0))
train(torch.nn.parallel.DistributedDataParallel(new_model()))
policy = ModuleWrapPolicy({torch.nn.Linear})
train(FullyShardedDataParallel(new_model(), auto_wrap_policy=policy, mixed_precision=MixedPrecision(torch.bfloat16)))
model = new_model()
for module in (*model, model):
    fully_shard(module, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
train(model)
dist.destroy_process_group()
