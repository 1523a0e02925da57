"""PyTorch's indexing operations get indices that another stream fills, or each stream has its own. All are valid."""

import sys

import torch

SIZE = 64

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
OPERATIONS = [
    lambda table, indices, ready: table[:, indices],  # index uses
    lambda table, indices, ready: table[ready, indices],  # second index uses
    lambda table, indices, ready: table.index_put((indices,), table),  # put uses
    lambda table, indices, ready: table.gather(1, indices[:, None]),  # gather uses
    lambda table, indices, ready: table.scatter(1, indices[:, None], table),  # scatter uses
    lambda table, indices, ready: table.scatter(1, indices[:, None], 2.0),  # fill uses
    lambda table, indices, ready: table.take(indices),  # take uses
]


def inputs():
    return torch.ones(SIZE, SIZE, device="cuda"), torch.zeros(SIZE, dtype=torch.long, device="cuda")


def hand_over(waits):
    table, ready = inputs()
    for operation in OPERATIONS:
        indices = torch.zeros_like(ready)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            indices.copy_(ready)  # fills
        if waits:
            main.wait_stream(side)
        operation(table, indices, ready)
        torch.cuda.synchronize()


def apart():
    """One thread serves both streams, so the other's pointers may be left on its stack."""
    for operation in OPERATIONS * 3:
        for stream in (main, side):
            with torch.cuda.stream(stream):
                table, indices = inputs()
                operation(table, indices, indices.clone())


hand_over(waits=True)  # loads the kernels, which would wait
if sys.argv[1] == "apart":
    apart()
else:
    hand_over(waits=sys.argv[1] == "waits")
torch.cuda.synchronize()
