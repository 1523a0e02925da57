"""Waits inside the compiled operators of other packages, beside reads that only pass through other native code.

A line that waits ends in what its finding must say. No other line may wait.
"""

import numpy
import torch
from torchaudio.functional import rnnt_loss
from torchvision import io, ops

ones = torch.ones(256, device="cuda")
boxes = torch.rand(256, 4, device="cuda").cumsum(1)
image = torch.zeros(3, 64, 64, dtype=torch.uint8, device="cuda")
file = io.encode_jpeg(image.cpu())
logits = torch.zeros(1, 4, 5, 8, device="cuda")
labels = torch.ones(1, 4, dtype=torch.int32, device="cuda")
length = torch.full([1], 4, dtype=torch.int32, device="cuda")


def busy(value):
    """What the caller does next finds the GPU busy."""
    torch.cuda._sleep(cycles)
    return value


OPERATIONS = [
    lambda: ops.nms(busy(boxes), ones, 0.5),  # says: inside nms | waits by itself
    lambda: torch.ops.torchvision.nms(busy(boxes), ones, 0.5),  # says: inside torchvision | waits by itself
    lambda: ops.box_area(busy(boxes)),
    lambda: io.encode_jpeg(busy(image)),  # says: inside encode_jpeg | waits by itself
    lambda: rnnt_loss(busy(logits), labels, length, length),  # says: waits by itself
    lambda: torch.ops.aten.nonzero(busy(ones)),  # says: nonzero_static
    lambda: numpy.zeros(busy(length)[0]),  # says: reading a GPU scalar
]

for operation in OPERATIONS:
    for cycles in (0, 200_000_000):  # noqa: B007 - busy() reads it; the first round loads the modules
        operation()
        torch.cuda.synchronize()
