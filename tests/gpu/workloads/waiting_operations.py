"""Operations of PyTorch and CuPy that wait, each followed by the cure that culprit gives for it, if there is one.

A line that waits ends in what its finding must say. No other line may wait.
"""

import cupy
import torch
from torch.distributions import Normal
from torch.nn.functional import one_hot
from torch.utils.checkpoint import checkpoint

matrix = torch.eye(256, device="cuda")
batch = matrix.repeat(8, 1, 1)
ones = torch.ones(256, device="cuda")
spare = ones.clone()
ids = torch.arange(256, device="cuda")
host_ids = ids.cpu()
mask = ids > 9
pinned = ones.cpu().pin_memory()
weight = torch.nn.Parameter(ones.clone())
encoder = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(256, 4, 64), 1).cuda()
causal = torch.nn.Transformer.generate_square_subsequent_mask(256, device="cuda")
array = cupy.arange(256)


def scaled(fused):
    optimizer, scaler = torch.optim.Adam([weight], fused=fused), torch.amp.GradScaler()
    scaler.scale(weight.sum()).backward()
    return scaler, optimizer


def scaler_steps():
    scaler, optimizer = scaled(fused=False)
    scaler.step(optimizer)  # says: GradScaler's test | fused=True


def fused_scaler_steps():
    scaler, optimizer = scaled(fused=True)
    scaler.step(optimizer)


def offloads():
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        weight.square()  # says: save_on_cpu ( | checkpoint


def assigns():
    spare[3] = 2  # says: an assignment with a number | fill_


def factors_with_cusolver():
    torch.backends.cuda.preferred_linalg_library("cusolver")
    torch.linalg.lu_factor_ex(batch)


OPERATIONS = [
    scaler_steps,
    fused_scaler_steps,
    offloads,
    lambda: checkpoint(torch.square, weight, use_reentrant=False).sum().backward(),
    assigns,
    lambda: (spare[3].fill_(2), spare.index_fill_(0, ids, 2)),
    lambda: ones[[1, 2]],  # says: indexing with a list | make the index a tensor on the GPU
    lambda: ones[host_ids],  # says: indexing with a CPU tensor | make the index a tensor on the GPU
    lambda: ones[ids],
    lambda: ones[ids[5]],  # says: a GPU scalar as an index | i.view(1)
    lambda: ones[ids[5].view(1)],
    lambda: ones[mask],  # says: indexing with a boolean mask | torch.where
    lambda: ones.masked_fill(mask, ones[0]),  # says: masked_fill with a tensor | torch.where
    lambda: torch.where(mask, ones[0], ones.masked_fill(mask, 1)),
    lambda: spare.copy_(pinned),  # says: a copy between the host and the GPU | non_blocking=True
    lambda: spare.copy_(pinned, non_blocking=True),
    lambda: one_hot(ids),  # says: one_hot ( | num_classes
    lambda: one_hot(ids, 256),
    lambda: Normal(ones, ones),  # says: a distribution's check | validate_args=False
    lambda: Normal(ones, ones, validate_args=False).sample(),  # says: torch.normal with a tensor | rsample()
    lambda: Normal(ones, ones, validate_args=False).rsample(),
    lambda: encoder(matrix, causal),  # says: test for a causal mask | is_causal
    lambda: encoder(matrix, causal, is_causal=True),
    lambda: torch.linalg.inv(matrix),  # says: torch.linalg's check | inv_ex
    lambda: (torch.linalg.inv_ex(matrix), torch.linalg.solve_ex(matrix, ones), torch.linalg.cholesky_ex(matrix)),
    lambda: torch.linalg.lu_factor_ex(batch),  # says: on MAGMA | preferred_linalg_library
    factors_with_cusolver,
    lambda: torch.bincount(ids),  # says: inside bincount | the operator waits by itself
    lambda: torch.isin(ids, ids),  # says: inside isin | the operator waits by itself
    lambda: torch.argwhere(mask),  # says: inside argwhere | the operator waits by itself
    lambda: ones.sum().item(),  # says: .item() ( | keep the value on the GPU
    lambda: array[array > 9],  # says: indexing with a boolean mask | cupy.where
    lambda: cupy.nonzero(array),  # says: nonzero ( | cupy.where
    lambda: cupy.where(array > 9, array, 0),
    lambda: float(array[0]),  # says: reading a CuPy array | blocking=False
    lambda: cupy.histogram(array),  # says: inside histogram | the operator waits by itself
]

for operation in OPERATIONS:
    for cycles in (0, 200_000_000):  # the first round loads the modules
        torch.cuda._sleep(cycles)
        operation()
        torch.cuda.synchronize()
