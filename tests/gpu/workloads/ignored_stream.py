"""torchvision's deformable convolution launches on the default stream, whichever is current."""

import torch
from torchvision import ops

layer = ops.DeformConv2d(3, 8, 3).cuda().requires_grad_(False)
image = torch.ones(1, 3, 32, 32, device="cuda")
offsets = torch.zeros(1, 18, 30, 30, device="cuda")  # ready in time, so that the race cannot fault
layer(image, offsets)
torch.cuda.synchronize()

with torch.cuda.stream(torch.cuda.Stream()):
    layer(image, offsets)  # convolves
torch.cuda.synchronize()
