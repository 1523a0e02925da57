"""A server of two worker processes, which share weights through CUDA IPC and answer requests by replaying a graph."""

import torch
import torch.multiprocessing as mp


def forward(weights, state):
    for weight in weights:
        state = torch.tanh(state @ weight)
    return state.sum()


def serve(weights, requests, answers):
    state = torch.zeros(64, 1024, device="cuda")
    forward(weights, state)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        answer = forward(weights, state)
    for request in iter(requests.get, None):
        state.fill_(request / 100)
        graph.replay()
        answers.put((request, answer.item().hex()))


def main():
    torch.manual_seed(0)
    context = mp.get_context("spawn")
    weights = torch.randn(32, 1024, 1024, device="cuda") / 32
    requests, answers = context.Queue(), context.Queue()
    workers = [context.Process(target=serve, args=(weights, requests, answers)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for request in [*range(200), None, None]:
        requests.put(request)
    print(sorted(answers.get(timeout=120) for _ in range(200)))
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
