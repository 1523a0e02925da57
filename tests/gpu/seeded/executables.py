"""Executable graphs: their instantiation, updates and replays."""

from seeded import graph_plans as plans
from seeded.graph_building import GraphBuilder, kernel_parameters
from seeded.source import GUILTY_REPLAY, PLANTED
from seeded.work import Launch


class Executable:
    """With `guilty`, one of the kernels that its first replay runs has the fault."""

    def __init__(self, thread, parts, guilty=False):
        self.thread, self.source, self.parts, self.guilty = thread, thread.source, parts, guilty
        self.seed = thread.random.random()
        self.name = self.source.variable("cudaGraphExec_t", "executable")
        if guilty:
            self.plant(parts)
        self.graph = GraphBuilder(thread.builder, self.seed).build(parts)
        self.instantiated = self.graph
        if self.is_flat() and self.source.chance(0.2):
            self.source.features.add("graph: cloned")
            self.instantiated = self.source.variable("cudaGraph_t", "clone")
            thread.builder.call(f"cudaGraphClone(&{self.instantiated}, {self.graph})")
        thread.builder.call(f"cudaGraphInstantiate(&{self.name}, {self.instantiated}, 0)")

    def is_flat(self):
        return not any(isinstance(part, plans.Child | plans.Conditional) for part in self.parts)

    def plant(self, parts):
        self.thread.random.choice(plans.launches_run(parts)).launch.plant(self.source)
        self.guilty = True

    def replay(self, chain):
        comment = f"  {GUILTY_REPLAY}" if self.guilty else ""
        self.guilty = False
        call = self.thread.random.choice(["cudaGraphLaunch", "cudaGraphLaunch", "cuGraphLaunch"])
        self.thread.write(f"OK({call}({self.name}, {chain.stream.name}));{comment}")
        chain.value = plans.advance(self.parts, chain.value)

    def update(self, guilty):
        """Changes a flat graph's later replays, which leaves those in flight as they were."""
        steps = [part for part in self.parts if isinstance(part, plans.Step) and part.node]
        if steps and self.instantiated == self.graph and self.source.chance(0.6):
            self.edit(self.thread.random.choice(steps), guilty)
            return
        self.source.features.add("graph: updated")
        self.parts = plans.with_other_launches(self.source, self.parts)
        if guilty:
            self.plant(self.parts)
        newer = GraphBuilder(self.thread.builder, self.seed).build(self.parts)
        self.thread.write(f"{{ cudaGraphExecUpdateResultInfo r; OK(cudaGraphExecUpdate({self.name}, {newer}, &r)); }}")
        self.thread.drop(f"cudaGraphDestroy({newer})")

    def edit(self, step, guilty):
        node = f"{self.name}, {step.node}"
        if not guilty and self.source.chance(0.3):
            self.source.features.add("graph: node disabled")
            self.thread.call(f"cudaGraphNodeSetEnabled({node}, 0)")
            self.parts = [part for part in self.parts if part is not step]
            return
        self.source.features.add("graph: node edited")
        step.launch = Launch(self.source, step.launch.cell)
        if guilty:  # both the line that added the node and the one that changed it are a right answer
            step.launch.plant(self.source)
            self.thread.builder.lines[step.line] += f"  {PLANTED}"
            self.guilty = True
        forms = [
            f"{kernel_parameters(step.launch, 'cudaKernelNodeParams p')} OK(cudaGraphExecKernelNodeSetParams({node}, &p));",
            f"cudaGraphNodeParams p{{cudaGraphNodeTypeKernel}}; {kernel_parameters(step.launch, 'p.kernel')}"
            f" OK(cudaGraphExecNodeSetParams({node}, &p));",
        ]
        self.thread.write(f"{{ {self.thread.random.choice(forms)} }}{step.launch.comment}")

    def drop(self):
        self.thread.drop(f"cudaGraphExecDestroy({self.name})")
        for graph in sorted({self.graph, self.instantiated}):
            self.thread.drop(f"cudaGraphDestroy({graph})")


def replay_a_graph(thread, chain, guilty=False):
    executable = Executable(thread, plans.draw_plan(thread.source, chain.cell), guilty)
    for _ in range(thread.random.randint(1, 2)):
        executable.replay(chain)
    executable.drop()


def replay_an_updated_graph(thread, chain, guilty=False):
    guilty_before = guilty and thread.source.chance(0.3)
    executable = Executable(thread, plans.draw_plan(thread.source, chain.cell, plans.FLAT), guilty_before)
    if guilty_before or thread.source.chance(0.7):
        executable.replay(chain)
    executable.update(guilty and not guilty_before)
    executable.replay(chain)
    executable.drop()
