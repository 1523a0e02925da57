"""Writes the calls that build a graph from its plan: by capture, by hand, or by both in turn."""

import random

from seeded.graph_plans import Branch, Child, Conditional, HostFunction, Record, RoundTrip, Step, Wait


def kernel_parameters(launch, name):
    return (
        f"Arguments a{{{launch.arguments}}}; {name} = {{(void*){launch.kernel}, {launch.blocks}, 32, 0, a.addresses}};"
    )


class GraphBuilder:
    """Two builders with one seed give plans of one shape the same nodes in the same order, as an update needs."""

    def __init__(self, thread, seed):
        self.thread, self.source = thread, thread.source
        self.random = random.Random(seed)
        self.capturing = set()

    def build(self, parts):
        graph = self.source.variable("cudaGraph_t", "graph")
        if self.random.random() < 0.45:
            self.source.features.add("graph: captured")
            stream = self.idle_stream()
            mode = self.random.choice(["Global", "ThreadLocal", "Relaxed"])
            self.thread.call(f"cudaStreamBeginCapture({stream.name}, cudaStreamCaptureMode{mode})")
            self.capture(stream, parts)
            self.thread.call(f"cudaStreamEndCapture({stream.name}, &{graph})")
        else:
            self.thread.call(f"cudaGraphCreate(&{graph}, 0)")
            self.fill(graph, parts)
        return graph

    def idle_stream(self):
        """One that is not capturing; it may well have work in flight."""
        fit = [s for s in self.source.streams if s.kind not in ("legacy", "green") and s not in self.capturing]
        if fit and self.source.chance(0.7):
            return self.source.random.choice(fit)
        stream = self.thread.new_stream("non-blocking")
        self.source.releases.append(f"cudaStreamDestroy({stream.name})")
        return stream

    def fill(self, graph, parts, last=None):
        """Adds the parts to a graph that exists, some by hand and some by capturing into it. Then calls `last`."""
        tail = self.source.variable("Nodes", "tail")
        while parts or last:
            count = self.random.randint(1, max(1, len(parts)))
            now, parts = parts[:count], parts[count:]
            if now and self.random.random() < 0.6:
                self.source.features.add("graph: built by hand")
                for part in now:
                    self.add(graph, tail, part)
                continue
            self.source.features.add("graph: captured into")
            stream = self.idle_stream()
            after = f"{tail}.data(), nullptr, {tail}.size()"
            self.thread.call(
                f"cudaStreamBeginCaptureToGraph({stream.name}, {graph}, {after}, cudaStreamCaptureModeGlobal)"
            )
            self.capture(stream, now)
            if last and not parts:
                self.thread.write(last(stream))
                last = None
            self.thread.write(f"{tail} = TailOf({stream.name});")
            self.thread.write(f"{{ cudaGraph_t same; OK(cudaStreamEndCapture({stream.name}, &same)); }}")

    def capture(self, stream, parts):
        thread, on, branches = self.thread, stream.name, []
        self.capturing.add(stream)
        for part in parts:
            match part:
                case Step(launch):
                    launch.enqueue(thread, stream)
                case Branch(launch):
                    branches.append(side := self.idle_stream())
                    self.capturing.add(side)
                    self.order(stream, side)
                    launch.enqueue(thread, side)
                case RoundTrip(cell, spare):
                    thread.call(
                        f"cudaMemcpyAsync({spare}, {cell}, 4, cudaMemcpyDeviceToDevice, {on})",
                        f"cudaMemsetAsync({cell}, 0, 4, {on})",
                        f"cudaMemcpyAsync({cell}, {spare}, 4, cudaMemcpyDeviceToDevice, {on})",
                    )
                case HostFunction():
                    thread.call(f"cudaLaunchHostFunc({on}, Nothing, nullptr)")
                case Record(event):
                    thread.call(f"cudaEventRecordWithFlags({event}, {on}, cudaEventRecordExternal)")
                case Wait(event):
                    thread.call(f"cudaStreamWaitEvent({on}, {event}, cudaEventWaitExternal)")
                case Child() | Conditional():
                    graph, tail = self.source.variable("cudaGraph_t", "open"), self.source.variable("Nodes", "tail")
                    thread.write(f"{tail} = TailOf({on}, &{graph});")
                    self.add(graph, tail, part)
                    after = f"{tail}.data(), nullptr, {tail}.size()"
                    thread.call(f"cudaStreamUpdateCaptureDependencies({on}, {after}, cudaStreamSetCaptureDependencies)")
        for side in branches:
            self.order(side, stream)
        self.capturing -= {stream, *branches}

    def order(self, first, then):
        event = self.thread.event()
        self.thread.call(f"cudaEventRecord({event}, {first.name})", f"cudaStreamWaitEvent({then.name}, {event})")
        self.source.releases.append(f"cudaEventDestroy({event})")

    def node(self, graph, tail, kind, generic, typed=None, comment="", follow=True):
        """Adds one node, by cudaGraphAddNode or by the call for its type, and returns its variable.

        `generic` fills in the parameters `p`. `typed` is that call's name, its preparations and its last arguments.
        """
        node = self.source.variable("cudaGraphNode_t", "node")
        start = f"&{node}, {graph}, {tail}.data()"
        if typed and self.random.random() < 0.5:
            name, prepare, last = typed
            text = f"{prepare} OK(cudaGraphAdd{name}({start}, {tail}.size(), {last}));"
        else:
            text = f"cudaGraphNodeParams p{{cudaGraphNodeType{kind}}}; {generic[0]}"
            text += f" OK(cudaGraphAddNode({start}, nullptr, {tail}.size(), &p)); {' '.join(generic[1:])}"
        self.thread.write(f"{{ {text} }}" + f" {tail} = {{{node}}};" * follow + comment)
        return node

    def add(self, graph, tail, part):
        def node(*arguments, **options):
            return self.node(graph, tail, *arguments, **options)

        def copy(to, source):
            typed = ("MemcpyNode1D", "", f"{to}, {source}, 16, cudaMemcpyDeviceToDevice")
            node("Memcpy", [f"p.memcpy.copyParams = Pitched({to}, {source}, 1, 1);"], typed)

        match part:
            case Step(launch) | Branch(launch):
                typed = ("KernelNode", kernel_parameters(launch, "cudaKernelNodeParams p"), "&p")
                generic = [kernel_parameters(launch, "p.kernel")]
                added = node("Kernel", generic, typed, launch.comment, follow=isinstance(part, Step))
                part.node, part.line = added, len(self.thread.lines) - 1
            case RoundTrip(cell, spare):
                copy(spare, cell)
                values = f"{{{cell}, 0, 0, 4, 1, 1}};"
                node("Memset", [f"p.memset = {values}"], ("MemsetNode", f"cudaMemsetParams p{values}", "&p"))
                copy(cell, spare)
            case HostFunction():
                node("Host", ["p.host.fn = Nothing;"], ("HostNode", "cudaHostNodeParams p{Nothing};", "&p"))
            case Record(event):
                node("EventRecord", [f"p.eventRecord.event = {event};"], ("EventRecordNode", "", event))
            case Wait(event):
                node("WaitEvent", [f"p.eventWait.event = {event};"], ("EventWaitNode", "", event))
            case Child(parts, moved=True):
                node("Graph", [f"p.graph = {{{self.build(parts)}, cudaGraphChildGraphOwnershipMove}};"])
            case Child(parts):
                child = self.build(parts)
                node("Graph", [f"p.graph.graph = {child};"], ("ChildGraphNode", "", child))
                self.thread.drop(f"cudaGraphDestroy({child})")
            case Conditional():
                self.add_conditional(graph, tail, part)

    def add_conditional(self, graph, tail, part):
        handle = self.source.variable("cudaGraphConditionalHandle", "condition")
        bodies = self.source.variable("cudaGraph_t*", "bodies")
        value = 1 if part.kind == "While" else part.value
        # A default is assigned once for each replay, so a loop that lies inside another needs a kernel to restart it.
        by_kernel = part.kind == "While" or self.random.random() < 0.5
        default = "0, 0" if by_kernel else f"{value}, cudaGraphCondAssignDefault"
        self.thread.call(f"cudaGraphConditionalHandleCreate(&{handle}, {graph}, {default})")
        if by_kernel:
            held = f"unsigned value = {value}; void* a[] = {{&{handle}, &value}};"
            self.node(graph, tail, "Kernel", [f"{held} p.kernel = {{(void*)decide, 1, 1, 0, a}};"])
        parameters = f"p.conditional = {{{handle}, cudaGraphCondType{part.kind}, {len(part.bodies)}}};"
        self.node(graph, tail, "Conditional", [parameters, f"{bodies} = p.conditional.phGraph_out;"])

        def repeat(stream):
            return f"repeat<<<1, 1, 0, {stream.name}>>>({handle}, {self.source.spare()}, {part.value});"

        for index, body in enumerate(part.bodies):
            self.fill(f"{bodies}[{index}]", body, repeat if part.kind == "While" else None)
