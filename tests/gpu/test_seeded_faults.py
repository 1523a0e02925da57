"""Plants one fault at a random launch in each of 100 generated programs, and asks culprit which launch it was."""

import os
import random
import sys
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from gpu import WORK, build, needs_gpu, run_traced

PROGRAMS = 100
SEED = int(os.environ.get("CULPRIT_SEED", "1"))

# Every launch is of this one kernel with the same pointer, so that neither name nor arguments give the fault away.
PRELUDE = """
#include <cassert>
#include <cstdlib>
#include <thread>
#include <vector>
__global__ void work(char* data, int us, int fault) {
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < us * 1000LL);
  assert(fault != 1);
  *reinterpret_cast<int*>(data + (fault == 2 ? 1LL << 38 : fault == 3 ? us % 2 + 1 : 0)) = 1;
}
char* data;
cudaStream_t streams[4], capture;
cudaEvent_t events[4];
cudaGraph_t graph;
cudaGraphExec_t executable;
"""


class Program:
    def __init__(self, number):
        self.number = number
        self.random = random.Random(SEED * 1000 + number)
        simple = number % 5 == 0
        self.streams = 1 if simple else self.random.randint(1, 4)
        self.threads = 1 if simple else self.random.randint(1, 4)
        self.graph = self.random.random() < 0.3
        self.flags = ["--graph-markers"] if self.graph and self.random.random() < 0.5 else []
        self.nodes = self.random.randint(2, 8) if self.graph else 0
        self.launches = [self.random.randint(5, 15) for _ in range(self.threads)]
        in_graph = self.graph and self.random.random() < 0.7
        self.planted = self.random.randrange(self.nodes if in_graph else self.nodes + sum(self.launches))
        self.written = 0

    def launch(self, stream):
        planted = self.written == self.planted
        self.written += 1
        arguments = f"data, {self.random.choice([0, 20, 200, 1000])}, {self.random.randint(1, 3) if planted else 0}"
        return f"work<<<{self.random.randint(1, 4)}, 32, 0, {stream}>>>({arguments});" + " // planted" * planted

    def thread(self, index):
        stream = lambda: f"streams[{self.random.randrange(self.streams)}]"  # noqa: E731
        lines = []
        for _ in range(self.launches[index]):
            if self.random.random() < 0.15:
                lines += [
                    f"cudaEventRecord(events[{index}], {stream()}); cudaStreamWaitEvent({stream()}, events[{index}]);"
                ]
            lines.append(self.launch(stream()))
        if self.graph and index == 0:
            lines.insert(self.random.randrange(len(lines)), f"cudaGraphLaunch(executable, {stream()});")
        return ["threads.emplace_back([] {", *lines, "});"]

    def source(self):
        lines = [f"void Program{self.number}() {{", "std::vector<std::thread> threads;"]
        lines += [
            f"cudaStreamCreateWithFlags(&streams[{i}], {self.random.randint(0, 1)});" for i in range(self.streams)
        ]
        if self.graph:
            lines.append("cudaStreamBeginCapture(capture, cudaStreamCaptureModeGlobal);")
            lines += [self.launch("capture") for _ in range(self.nodes)]
            lines.append("cudaStreamEndCapture(capture, &graph); cudaGraphInstantiate(&executable, graph, 0);")
        for index in range(self.threads):
            lines += self.thread(index)
        return "\n".join([*lines, "for (auto& thread : threads) thread.join();", "}", ""])


MAIN = """
int main(int, char** argv) {
  void (*const programs[])() = {%s};
  cudaMalloc(&data, 4096);
  cudaStreamCreate(&capture);
  for (auto& event : events) cudaEventCreate(&event);
  programs[std::atoi(argv[1])]();
  return cudaDeviceSynchronize() == cudaSuccess ? 3 : 0;
}
"""


def judge(binary, program):
    result, report = run_traced(f"seeded{program.number}", binary, program.number, flags=program.flags)
    faults = [finding for finding in report["findings"] if finding["kind"] == "device-fault"]
    assert result.returncode == 0 and len(faults) == 1, f"program {program.number}: {result.stderr[-1500:]}"
    named = [faults[0], *(r for r in faults[0]["related"] if r["role"] in ("suspect", "captured"))]
    planted = ["// planted" in suspect["site"].get("source", "") for suspect in named]
    simple = program.streams == 1 and program.threads == 1 and not program.graph
    return {
        "among suspects": any(planted),
        "exact": faults[0]["exact"],
        "wrongly exact": faults[0]["exact"] and not planted[0],
        "simple": simple,
        "simple and exact": simple and faults[0]["exact"],
        "with a graph": program.graph,
    }


@needs_gpu
class SeededFaultTest(unittest.TestCase):
    def test_the_true_launch_is_a_suspect_and_no_other_is_exact(self):
        programs = [Program(number) for number in range(PROGRAMS)]
        names = ", ".join(f"Program{program.number}" for program in programs)
        (WORK / "seeded.cu").write_text(PRELUDE + "".join(program.source() for program in programs) + MAIN % names)
        binary = build(WORK / "seeded.cu")
        with ThreadPoolExecutor(4) as pool:
            verdicts = list(pool.map(lambda program: judge(binary, program), programs))
        counts = Counter(key for verdict in verdicts for key, holds in verdict.items() if holds)
        print(f"seed {SEED}, {PROGRAMS} programs:", {key: counts[key] for key in verdicts[0]}, file=sys.stderr)
        self.assertEqual([n for n, v in enumerate(verdicts) if not v["among suspects"] or v["wrongly exact"]], [])
        self.assertEqual(counts["simple and exact"], counts["simple"])
