"""One program, drawn from its seed.

A program advances a few chains, in phases of one thread or several, and checks their values and those of its probes at
the end. Between its steps a chain moves to other streams by one of the orderings, and decoys are strewn in. So it is
correct, leaks nothing, and has no hidden wait that is worth a warning. Three in five then get one fault.
"""

import random

from seeded import orderings
from seeded.decoys import decoy
from seeded.executables import replay_a_graph, replay_an_updated_graph
from seeded.source import GUILTY_REPLAY, PLANTED, Chain, Source, Stream, Thread
from seeded.work import Probe, bystander, perhaps_memsets, step

LONG_US = 20_000  # outlasts the launch that faults


class Program:
    def __init__(self, seed, alike=False):
        self.seed = seed
        self.file_name = f"program{seed}.cuh"
        self.source = Source(random.Random(seed), alike)
        self.planted = seed % 5 < 3
        self.simple = seed % 15 == 0  # one stream, one thread and no graph, so the answer must be exact
        self.graphs = not self.simple and self.source.chance(0.6)
        self.graph_markers = self.graphs and self.source.chance(0.3)
        self.main = Thread(self.source)
        self.write()
        self.lines = [f"void Program{seed}() {{", *self.source.declarations, *self.main.lines, "}"]
        self.guilty_lines = {number for number, line in enumerate(self.lines, 1) if line.endswith(PLANTED)}
        self.replay_lines = {number for number, line in enumerate(self.lines, 1) if line.endswith(GUILTY_REPLAY)}
        assert bool(self.guilty_lines) == self.planted and self.source.slots < 1000

    def write(self):
        source, main = self.source, self.main
        self.create_streams()
        chains = [
            Chain(source.slot(), source.stream()) for _ in range(1 if self.simple else source.random.randint(2, 4))
        ]
        phases = source.random.randint(1, 3)
        guilty_phase = source.random.randrange(phases) if self.planted else None
        for phase in range(phases):
            if not self.simple and source.chance(0.3):
                self.in_threads(chains, phase == guilty_phase)
            else:
                self.act(main, chains, source.random.randint(3, 8), phase == guilty_phase)
        main.call("cudaDeviceSynchronize()", "cudaMemcpy(results, device, sizeof results, cudaMemcpyDeviceToHost)")
        source.expectations += [f"results[{chain.slot}] == {chain.value}u" for chain in chains]
        main.write(*(f"EXPECT({expectation});" for expectation in source.expectations))
        main.call(*reversed(source.releases))

    def create_streams(self):
        source, main = self.source, self.main
        defaults = [Stream(source.random.choice(["nullptr", "cudaStreamLegacy"]), "legacy")]
        defaults.append(Stream("cudaStreamPerThread", "per-thread"))
        kinds = [source.random.choice(["blocking", "non-blocking"]) for _ in range(source.random.randint(1, 4))]
        if self.simple:
            kinds, defaults = ([], defaults[:1]) if source.chance(0.3) else (kinds[:1], [])
        elif source.chance(0.25):
            main.write("StartGreenContext();")
            source.releases.append("cuGreenCtxDestroy(green)")
            kinds += ["green"] * source.random.randint(1, 2)
        for kind in kinds:
            stream = main.new_stream(kind)
            source.streams.append(stream)
            source.releases.append(f"cudaStreamDestroy({stream.name})")
        # From here on a stream's own progress words can be trusted. All of these advance one word, so they must not overlap.
        for stream in source.streams:
            main.write(f"Launches({stream.name}, 3);")
            main.call(f"cudaStreamSynchronize({stream.name})")
        source.streams += [stream for stream in defaults if len(source.streams) < 2 or source.chance(0.6)]
        source.features |= {f"{stream.kind} stream" for stream in source.streams}

    def in_threads(self, chains, guilty):
        """Each chain goes to a thread of its own and back. An event carries it where the stream is a thread's."""
        source, main = self.source, self.main
        source.features.add("threads")
        guilty_chain = source.random.choice(chains) if guilty else None
        threads, returns = [], []

        def carry(chain, giver):
            if chain.stream.kind != "per-thread":
                return []
            event = giver.event()
            giver.call(f"cudaEventRecord({event}, cudaStreamPerThread)")
            source.releases.append(f"cudaEventDestroy({event})")
            chain.stream = source.stream()
            return [f"cudaStreamWaitEvent({chain.stream.name}, {event})"]

        for chain in chains:
            threads.append(thread := Thread(source, main))
            thread.call(*carry(chain, main))
            self.act(thread, [chain], source.random.randint(2, 4), chain is guilty_chain)
            returns += carry(chain, thread)
        main.write("InThreads({")
        for thread in threads:
            main.write("[&] {", *thread.lines, "},")
        main.write("});")
        main.call(*returns)

    def act(self, thread, chains, count, guilty):
        source = self.source
        guilty_turn = source.random.randrange(count) if guilty else None
        for turn in range(count):
            chain = source.random.choice(chains)
            action = source.random.choice(["step", "move", "move", "move", "decoy", "bystander", "graph"])
            perhaps_memsets(thread, chain.stream, 0.3 if self.simple or action == "step" else 0.05)
            if self.simple:
                step(thread, chain, turn == guilty_turn)
            elif turn == guilty_turn:
                self.plant(thread, chain)
            elif action == "move":
                orderings.move(thread, chain, self.other_stream(chain), self.graphs)
            elif action == "decoy":
                probe = Probe(thread, chain)
                decoy(thread, chain.stream)
                probe.read(thread, chain.stream)
            elif action == "bystander":
                bystander(thread, source.stream(), 3000)
            elif action == "graph" and self.graphs and chain.stream.kind != "green":
                source.random.choice([replay_a_graph, replay_an_updated_graph])(thread, chain)
            else:
                step(thread, chain)

    def other_stream(self, chain):
        return self.source.stream(lambda stream: stream != chain.stream)

    def plant(self, thread, chain):
        """Innocent work is in flight or queued all around the fault, and decoys follow before it is raised."""
        source = self.source
        if source.chance(0.6):
            bystander(thread, self.other_stream(chain), LONG_US)
        earlier = thread.event()
        thread.call(f"cudaEventRecord({earlier}, {chain.stream.name})")
        then = self.other_stream(chain)
        if not self.graphs or chain.stream.kind == "green" or source.chance(0.25):
            perhaps_memsets(thread, chain.stream)
            step(thread, chain, guilty=True)
        elif then.kind != "green" and source.chance(0.35):
            source.draw(orderings.BY_GRAPH)(thread, chain, then, guilty=True)
            chain.stream = then
        else:
            source.random.choice([replay_a_graph, replay_a_graph, replay_an_updated_graph])(thread, chain, guilty=True)
        for _ in range(source.random.randint(1, 4)):
            if source.chance(0.15):
                thread.call(f"cudaEventSynchronize({earlier})")
            else:
                decoy(thread, chain.stream)
            if source.chance(0.5):
                bystander(thread, source.stream(), LONG_US)
        thread.drop_event(earlier)


def main_file(programs):
    """The file that builds these programs into one. Its arguments are the seeds to run."""
    lines = ['#include "prelude.cuh"', *(f'#include "{program.file_name}"' for program in programs)]
    lines += ["int RunSeed(int seed) {", "switch (seed) {"]
    lines += [f"case {program.seed}: return Run(Program{program.seed});" for program in programs]
    lines += ["}", "return 2;", "}", "int main(int count, char** words) {", "int status = kRight;"]
    lines += ["for (int i = 1; i < count && status == kRight; ++i) status = RunSeed(std::atoi(words[i]));"]
    return "\n".join([*lines, "return status;", "}", ""])
