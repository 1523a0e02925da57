"""One rank of a job on a single GPU. With "fault", rank 1 indexes out of range while the others wait for the GPU."""

import os
import sys

import torch
import torch.distributed as dist

rank = int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
matrix = torch.ones(4096, 4096, device="cuda")
torch.mm(matrix, matrix)[0, 0].item()
for _ in range(5):
    torch.mm(matrix, matrix)[0, 0].item()  # every rank

if sys.argv[1] == "nccl":  # NCCL refuses two ranks on one GPU
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4096, 8).cuda())
    for _ in range(3):
        model(matrix).sum().backward()
    dist.all_reduce(matrix)
    torch.cuda.synchronize()
    dist.destroy_process_group()

if sys.argv[1] == "fault":
    dist.init_process_group("gloo")
    dist.barrier()
    if rank == 1:
        matrix[torch.tensor([5000], device="cuda")]  # blame
    else:
        torch.cuda._sleep(20_000_000_000)  # about ten seconds: stands for a collective that rank 1 never joins
    torch.cuda.synchronize()
