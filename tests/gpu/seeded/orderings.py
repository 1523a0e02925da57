"""The documented ways to make one stream's later work follow another's earlier work.

Each function takes the thread, a chain and its next stream. Whatever a stream waits for was enqueued before the wait,
so no program can deadlock, however its streams share the GPU's channels.
"""

from seeded import graph_plans as plans
from seeded.executables import Executable
from seeded.source import Stream
from seeded.work import Probe, bystander, memset, step

LEGACY = Stream("cudaStreamLegacy", "legacy")


def recorded_event(thread, stream):
    """An event that covers the stream, and perhaps its whole context."""
    event = thread.event()
    forms = [f"cudaEventRecord({event}, {stream.name})"] * 3 + [f"cuEventRecord({event}, {stream.name})"]
    forms += [f"cuCtxRecordEvent(primary, {event})"]
    if stream.kind == "green":
        forms += [f"cuGreenCtxRecordEvent(green, {event})", f"cuCtxRecordEvent(green_context, {event})"]
    thread.call(thread.random.choice(forms))
    return event


def stream_waits_for_event(thread, chain, then):
    event = recorded_event(thread, chain.stream)
    thread.call(f"{thread.random.choice(['cuda', 'cu'])}StreamWaitEvent({then.name}, {event}, 0)")
    thread.drop_event(event)


def context_waits_for_event(thread, chain, then):
    event = recorded_event(thread, chain.stream)
    forms = [f"cuCtxWaitEvent(primary, {event})"]
    if then.kind == "green":
        forms += [f"cuGreenCtxWaitEvent(green, {event})", f"cuCtxWaitEvent(green_context, {event})"]
    thread.call(thread.random.choice(forms))
    thread.drop_event(event)
    bystander(thread, then)


def through_a_destroyed_stream(thread, chain, then):
    between = thread.new_stream(thread.random.choice(["blocking", "non-blocking"]))
    thread.order(chain.stream, between)
    chain.stream = between
    if thread.source.chance(0.5):
        step(thread, chain)
    event = thread.event()
    thread.call(f"cudaEventRecord({event}, {between.name})", f"cudaStreamDestroy({between.name})")
    thread.call(f"cudaStreamWaitEvent({then.name}, {event})")
    thread.drop_event(event)


def host_waits_for_event(thread, chain, _then):
    event = recorded_event(thread, chain.stream)
    forms = [f"OK(cudaEventSynchronize({event}));", f"while (!READY(cudaEventQuery({event}))) Pause();"]
    thread.write(thread.random.choice(forms))
    thread.drop_event(event)


def host_waits_for_stream(thread, chain, _then):
    on = chain.stream.name
    forms = [f"OK(cudaStreamSynchronize({on}));", f"while (!READY(cudaStreamQuery({on}))) Pause();"]
    thread.write(thread.random.choice(forms))


def host_waits_for_context(thread, chain, _then):
    forms = ["cudaDeviceSynchronize()", "cuCtxSynchronize()", "cuCtxSynchronize_v2(primary)"]
    thread.call(
        thread.random.choice(forms + ["cuCtxSynchronize_v2(green_context)"] * 2 * (chain.stream.kind == "green"))
    )


def host_waits_for_host_function(thread, chain, _then):
    word, on = f"pageable + {thread.source.slot()}", chain.stream.name
    forms = [f"cudaLaunchHostFunc({on}, Raise, {word})", f"cudaStreamAddCallback({on}, RaiseUnlessFailed, {word}, 0)"]
    thread.call(thread.random.choice(forms))
    thread.write(f"AwaitRaised({word}, {on});")


def host_waits_for_value(thread, chain, _then):
    word, on = f"pinned + {thread.source.slot()}", chain.stream.name
    thread.call(f"cuStreamWriteValue{thread.random.choice([32, 64])}({on}, Address({word}), kRaised, 0)")
    thread.write(f"AwaitRaised({word}, {on});")


def stream_waits_for_value(thread, chain, then):
    word, bits = f"Address({thread.source.spare()})", thread.random.choice([32, 64])
    thread.call(
        f"cuStreamWriteValue{bits}({chain.stream.name}, {word}, 1, 0)",
        f"cuStreamWaitValue{bits}({then.name}, {word}, 1, CU_STREAM_WAIT_VALUE_GEQ)",
    )


def legacy_stream(thread, chain, then):
    if "legacy" not in (chain.stream.kind, then.kind):
        if thread.source.chance(0.5):
            bystander(thread, LEGACY)
        else:
            memset(thread, thread.source.spare(), LEGACY)


def blocking_download(thread, chain, _then):
    """It waits for other streams only as far as the kernel before it had to, so the wait is no finding."""
    chain.stream, slot = LEGACY, thread.source.slot()
    step(thread, chain)
    thread.call(f"cudaMemcpy(pageable + {slot}, {chain.cell}, 4, cudaMemcpyDeviceToHost)")
    thread.source.expectations.append(f"pageable[{slot}] == {chain.value}u")


def pageable_download_from_an_idle_stream(thread, chain, _then):
    on, slot = chain.stream.name, thread.source.slot()
    thread.call("cudaDeviceSynchronize()" if chain.stream.blocks else f"cudaStreamSynchronize({on})")
    thread.call(f"cudaMemcpyAsync(pageable + {slot}, {chain.cell}, 4, cudaMemcpyDeviceToHost, {on})")
    thread.source.expectations.append(f"pageable[{slot}] == {chain.value}u")


def graph_event(thread):
    event = thread.builder.event()
    thread.source.releases.append(f"cudaEventDestroy({event})")
    return event


def graph_records_event(thread, chain, then, guilty=False):
    event = graph_event(thread)
    parts = [*plans.draw_plan(thread.source, chain.cell, plans.FLAT), plans.Record(event)]
    if thread.source.chance(0.5):
        parts.append(plans.draw_part(thread.source, chain.cell, "branch", 0))
    executable = Executable(thread, parts, guilty)
    executable.replay(chain)
    thread.call(f"cudaStreamWaitEvent({then.name}, {event})")
    executable.drop()


def graph_waits_for_event(thread, chain, then, guilty=False):
    event = graph_event(thread)
    parts = [plans.Wait(event), *plans.draw_plan(thread.source, chain.cell, plans.FLAT)]
    executable = Executable(thread, parts, guilty)
    thread.call(f"cudaEventRecord({event}, {chain.stream.name})")
    chain.stream = then
    executable.replay(chain)
    executable.drop()


def replays_of_one_executable(thread, chain, then, guilty=False):
    executable = Executable(thread, plans.draw_plan(thread.source, chain.cell), guilty)
    executable.replay(chain)
    chain.stream = then
    executable.replay(chain)
    executable.drop()


BY_GRAPH = [graph_records_event, graph_waits_for_event, replays_of_one_executable]
ALWAYS = [
    stream_waits_for_event,
    stream_waits_for_event,
    context_waits_for_event,
    through_a_destroyed_stream,
    host_waits_for_event,
    host_waits_for_stream,
    host_waits_for_context,
    host_waits_for_host_function,
    host_waits_for_value,
    stream_waits_for_value,
]

# Driver 580 read the source of a small upload from pinned memory too early where only the legacy stream's rule or
# cuCtxWaitEvent ordered it after the download that wrote that source. So only these orderings guard such a pair.
HONOURED_BY_UPLOADS = [
    stream_waits_for_event,
    host_waits_for_event,
    host_waits_for_stream,
    host_waits_for_context,
    host_waits_for_host_function,
    host_waits_for_value,
]


def move(thread, chain, then, graphs):
    """Takes the chain to another stream. Work follows there at once, since some of the orderings bind only that."""
    source, first = thread.source, chain.stream
    ways = list(ALWAYS)
    if first.blocks and then.blocks:
        ways += [legacy_stream] * 4
    if thread.alone:  # else another thread could give these calls something to wait for
        ways += [pageable_download_from_an_idle_stream] + [blocking_download] * first.blocks
    if graphs and "green" not in (first.kind, then.kind):
        ways += BY_GRAPH * 2
    step(thread, chain, us=thread.random.choice([200, 1000, 2000]))
    way = source.draw(ways)
    probe = Probe(thread, chain) if way in HONOURED_BY_UPLOADS else Probe(thread, chain, ("device", "pool"))
    way(thread, chain, then)
    chain.stream = then
    probe.read(thread, then)
