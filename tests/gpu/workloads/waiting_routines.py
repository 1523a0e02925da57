"""Reads that PyTorch makes for itself, in the backward pass, a layer or an optimizer, beside reads that are the user's.

A line that waits ends in what its finding must say. No other line may wait.
"""

import torch
from torch.nn.functional import gaussian_nll_loss
from torch.nn.utils import clip_grad_norm_

ones = torch.ones(256, device="cuda")
ids = torch.arange(256, device="cuda")
mask = ids > 9
host = ones.cpu()
rows = ones.view(4, 64)
weight = torch.nn.Parameter(ones.clone())
averaging, usual = (torch.nn.BatchNorm1d(64, momentum=momentum).cuda() for momentum in (None, 0.1))


def busy(value):
    """What the caller does next finds the GPU busy."""
    torch.cuda._sleep(cycles)
    return value


class Logged(torch.autograd.Function):
    @staticmethod
    def forward(context, values):
        return values.clone()

    @staticmethod
    def backward(context, gradient):
        gradient.sum().item()  # says: .item() ( | keep the value on the GPU
        return gradient


def detects_anomalies():
    with torch.autograd.set_detect_anomaly(True):
        busy(weight.square().sum()).backward()  # says: anomaly detection's test | check_nan=False
    torch.cuda.synchronize()
    with torch.autograd.set_detect_anomaly(True, check_nan=False):
        busy(weight.square().sum()).backward()


def searches():
    optimizer = torch.optim.LBFGS([weight])
    optimizer.step(lambda: busy(0.0))  # says: inside LBFGS.step | waits by itself


OPERATIONS = [
    detects_anomalies,
    searches,
    lambda: busy(Logged.apply(weight).sum()).backward(),
    lambda: busy(weight.prod()).backward(),  # says: inside ProdBackward0 | waits by itself
    lambda: busy(weight.cumprod(0).sum()).backward(),  # says: inside cumprod_backward | waits by itself
    lambda: busy(weight[mask].sum()).backward(),  # says: indexing with a boolean mask | torch.where
    lambda: busy(weight.cpu().sum()).backward(),  # says: a copy between the host and the GPU
    lambda: busy(averaging)(rows),  # says: momentum=None ( | give it a momentum
    lambda: busy(usual)(rows),
    lambda: busy(torch.nn.Linear(4, 4)).cuda(),  # says: .cuda() (
    lambda: gaussian_nll_loss(ones, ones, busy(ones)),  # says: inside gaussian_nll_loss | waits by itself
    lambda: clip_grad_norm_(busy(weight), 1, error_if_nonfinite=True),  # says: clipping's test | error_if_nonfinite
    lambda: clip_grad_norm_(busy(weight), 1),
    lambda: busy(torch.optim.SGD([weight], lr=ones[0] / 100)).step(),  # says: SGD with a GPU tensor | fused=True
    lambda: busy(torch.optim.SGD([weight], lr=ones[0] / 100, fused=True)).step(),
    lambda: busy(ones)[: ids[5]],  # says: as a size or a slice's bound | keep that number on the host
    lambda: busy(ones).new_zeros(ids[5]),  # says: as a size or a slice's bound | keep that number on the host
    lambda: busy(ones) * (ids < ids[5]),
    lambda: torch.tensor([busy(ones)[0], ones[1]]),  # says: from a list of GPU scalars | torch.stack
    lambda: torch.stack([busy(ones)[0], ones[1]]),
    lambda: torch.as_tensor(busy([1, 2]), device="cuda"),  # says: making a GPU tensor from Python values
    lambda: busy(ones).to(host.device),  # says: .to(device) ( | read only after an event
    lambda: f"{busy(ones)[0]:.3f}",  # says: reading a GPU scalar | keep the value on the GPU
]

weight.sum().backward()
for operation in OPERATIONS:
    for cycles in (0, 200_000_000):  # noqa: B007 - busy() reads it; the first round loads the modules
        operation()
        torch.cuda.synchronize()
