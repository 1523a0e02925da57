"""Optimizers that read their counters back from the GPU, most of them after a checkpoint, and the same ones cured.

A line that waits ends in what its finding must say. No other line may wait.
"""

import io

import torch
from torch.optim import ASGD, Adagrad, Adam, Adamax, AdamW, NAdam, RAdam, RMSprop

weight = torch.nn.Parameter(torch.ones(256, device="cuda"))
weight.sum().backward()
rate = torch.tensor(0.01, device="cuda")


def resumed(kind, location="cuda", **settings):
    optimizer, file = kind([weight], **settings), io.BytesIO()
    optimizer.step()
    torch.save(optimizer.state_dict(), file)
    file.seek(0)
    optimizer.load_state_dict(torch.load(file, map_location=location))
    return optimizer


def cured(optimizer):
    state = optimizer.state[weight]
    state |= {key: state[key].cpu() for key in ("step", "mu_product") if key in state}
    return optimizer


STEPS = [
    (resumed(Adam), lambda o: o.step()),  # says: an optimizer's counter | to the host
    (resumed(AdamW, foreach=False), lambda o: o.step()),  # says: an optimizer's counter | to the host
    (resumed(RAdam), lambda o: o.step()),  # says: an optimizer's counter | to the host
    (resumed(Adagrad), lambda o: o.step()),  # says: an optimizer's counter | to the host
    (resumed(NAdam, "cpu"), lambda o: o.step()),  # says: an optimizer's counter | mu_product
    (ASGD([weight]), lambda o: o.step()),  # says: ASGD's use of its counters | capturable=True
    (ASGD([weight], foreach=False), lambda o: o.step()),  # says: ASGD's use of its counters | capturable=True
    (Adamax([weight], lr=rate), lambda o: o.step()),  # says: or setting on the GPU | as numbers
    *((cured(resumed(kind)), lambda o: o.step()) for kind in (Adam, RAdam, Adagrad, NAdam)),
    (cured(resumed(AdamW, foreach=False)), lambda o: o.step()),
    *((ASGD([weight], foreach=foreach, capturable=True), lambda o: o.step()) for foreach in (True, False)),
    (resumed(Adam, "cpu"), lambda o: o.step()),
    (resumed(Adam, fused=True), lambda o: o.step()),
    (resumed(RMSprop), lambda o: o.step()),
    (Adamax([weight], lr=0.01), lambda o: o.step()),
]

for optimizer, step in STEPS:
    for cycles in (0, 200_000_000):  # the first round loads the modules
        torch.cuda._sleep(cycles)
        step(optimizer)
        torch.cuda.synchronize()
