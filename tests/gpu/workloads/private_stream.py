"""torchvision decodes on a stream of its own, into a block that was just freed. The caller "races" or "waits"."""

import sys

import torch
from torchvision import io

file = io.encode_jpeg(torch.zeros(3, 256, 256, dtype=torch.uint8))
io.decode_jpeg(file, device="cuda")
old = torch.ones(3, 256, 256, dtype=torch.uint8, device="cuda")
new = old + 1
torch.cuda._sleep(1)
torch.cuda.synchronize()

torch.cuda._sleep(200_000_000)
torch.add(old, 2, out=new)
del old
if sys.argv[1] == "waits":
    torch.cuda.current_stream().synchronize()
io.decode_jpeg(file, device="cuda")  # decodes
torch.cuda.synchronize()
print("right" if (new == 3).all() else "corrupted")
