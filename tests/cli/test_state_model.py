"""Seeded random programs, judged against a plain simulation of what CUDA promises. CULPRIT_SEEDS sets how many."""

import os
import random
import shutil

from support.case import Case, suspect_lines
from support.text_trace import write_trace

SEEDS = range(int(os.environ.get("CULPRIT_SEEDS", "50")))
STREAMS = {"0": "legacy", "b1": "blocking", "b2": "blocking", "n1": "non-blocking", "n2": "non-blocking"}


class Simulation:
    """Keeps, for each stream, the whole set of work that precedes its end."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = ["cudaStreamCreate b1 blocking", "cudaStreamCreate b2 blocking", "cudaMalloc a bytes=64"]
        self.past = {stream: set() for stream in STREAMS}
        self.events, self.before, self.stream_of, self.synced = {}, {}, {}, set()

    def enter(self, stream):
        for other, kind in STREAMS.items():
            if {kind, STREAMS[stream]} == {"legacy", "blocking"}:
                self.past[stream] |= self.past[other]

    def play(self, work_line):
        for _ in range(self.random.randint(4, 25)):
            stream, event, dice = self.random.choice([*STREAMS]), self.random.choice("ef"), self.random.random()
            if dice > 0.85 and event not in self.events:
                continue
            self.enter(stream)
            if dice < 0.55:
                work = f"w{len(self.before)}"
                self.before[work], self.stream_of[work] = self.past[stream] | self.synced, stream
                self.past[stream].add(work)
                self.lines.append(f"{work_line} on={stream} @{work}")
            elif dice < 0.6:
                self.synced |= self.past[stream]
                self.lines.append(f"cudaStreamSynchronize on={stream} until={self.progress(self.synced)}")
            elif dice <= 0.85:
                self.events[event] = set(self.past[stream])
                self.lines.append(f"cudaEventRecord {event} on={stream}")
            else:
                self.past[stream] |= self.events[event]
                self.lines.append(f"cudaStreamWaitEvent {event} on={stream}")

    def progress(self, finished):
        return ",".join(f"{stream}:{sum(self.stream_of[work] == stream for work in finished)}" for stream in STREAMS)


class StateModelTest(Case):
    def findings(self, lines, kind):
        shutil.rmtree(self.trace, ignore_errors=True)
        names = {line: name for name, line in write_trace(self.trace, lines).items()}
        return [finding for finding in self.report()["findings"] if finding["kind"] == kind], names

    def test_the_suspects_are_exactly_the_work_that_could_have_been_running(self):
        for seed in SEEDS:
            model = Simulation(seed)
            model.play("cudaLaunchKernel step")
            finished = set(model.synced)
            for work in [work for work in model.before if model.random.random() < 0.2]:
                finished |= {work} | model.before[work]
            running = {work for work in model.before if work not in finished and model.before[work] <= finished}
            if not running:
                continue
            ending = f"cudaDeviceSynchronize until={model.progress(finished)} error=cudaErrorIllegalAddress"
            (fault,), names = self.findings([*model.lines, ending], "device-fault")
            self.assertEqual({names[line] for line in suspect_lines(fault)}, running, f"seed {seed}")
            self.assertEqual(fault["exact"], len(running) == 1, f"seed {seed}")

    def test_the_races_are_exactly_the_writes_that_some_earlier_one_does_not_precede(self):
        for seed in SEEDS:
            model = Simulation(seed)
            model.play("cudaMemsetAsync a bytes=64")
            racing = {work for index, work in enumerate(model.before) if len(model.before[work]) < index}
            races, names = self.findings(model.lines, "stream-race")
            self.assertEqual({names[race["site"]["line"]] for race in races}, racing, f"seed {seed}")
