"""A prefetcher that waits for its upload, but never calls record_stream."""

import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
host = [torch.full((2048, 2048), float(k)).pin_memory() for k in range(4)]
weights = torch.eye(2048, device="cuda")


def fetch(step):
    with torch.cuda.stream(side):
        return host[step % 4].to("cuda", non_blocking=True)


means, batch = [], fetch(0)
for step in range(12):
    main.wait_stream(side)
    means.append((weights @ weights @ batch).mean())
    batch = None
    batch = fetch(step + 1)
print(sum(mean != step % 4 for step, mean in enumerate(torch.stack(means).tolist())), "batches were wrong")
