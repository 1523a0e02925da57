"""Correct calls that look as if they proved, ordered or waited for something, and do not. Each takes a stream."""

from seeded.work import copy


def query_of_the_legacy_stream(thread, _stream):
    thread.write("READY(cudaStreamQuery(nullptr));")


def single_query(thread, _stream):
    thread.write(f"READY(cudaStreamQuery({thread.source.stream().name}));")


def empty_copy(thread, stream):
    operands = "pageable, device, 0, cudaMemcpyDeviceToHost"
    forms = [
        f"cudaMemcpy({operands})",
        f"cudaMemcpyAsync({operands}, {stream.name})",
        "cudaMemcpy2D(pageable, 32, device, 32, 16, 0, cudaMemcpyDeviceToHost)",
        "cudaMemset(device, 0, 0)",
    ]
    thread.call(thread.random.choice(forms))


def blocking_call_that_does_not_block(thread, _stream):
    to, source = thread.source.spare(), thread.source.spare()
    forms = [
        f"cudaMemcpy({to}, {source}, 64, cudaMemcpyDeviceToDevice)",
        f"cudaMemcpy({to}, {source}, 64, cudaMemcpyDefault)",
        f"cudaMemset({to}, 1, 64)",
        "cudaFree(nullptr)",
    ]
    thread.call(thread.random.choice(forms))


def download_that_does_not_block(thread, stream):
    to = f"{thread.random.choice(['pinned', 'registered'])} + {thread.source.slot()}"
    if stream.kind != "green" and thread.source.chance(0.3):
        thread.call(f"cudaMemcpyFromSymbolAsync({to}, symbol, 64, 0, cudaMemcpyDeviceToHost, {stream.name})")
    else:
        copy(thread, to, thread.source.spare(), "DeviceToHost", stream)


def small_pageable_upload(thread, stream):
    thread.call(f"cudaMemcpyAsync({thread.source.spare()}, pageable, 64, cudaMemcpyHostToDevice, {stream.name})")


def event_that_was_never_recorded(thread, stream):
    event = thread.event()
    forms = [f"cudaStreamWaitEvent({stream.name}, {event})"] * 2
    thread.call(thread.random.choice([*forms, f"cudaEventSynchronize({event})", f"cudaEventQuery({event})"]))
    if thread.source.chance(0.5):  # too late for that wait
        thread.call(f"cudaEventRecord({event}, {thread.source.stream().name})")
    thread.drop_event(event)


def sync_of_a_new_stream(thread, _stream):
    stream = thread.new_stream("non-blocking")
    thread.call(f"cudaStreamSynchronize({stream.name})", f"cudaStreamDestroy({stream.name})")


def free_of_pool_memory(thread, _stream):
    stream, block = thread.new_stream("non-blocking"), thread.source.variable("void*", "block")
    thread.call(f"cudaMallocAsync(&{block}, 128, {stream.name})", f"cudaStreamSynchronize({stream.name})")
    thread.call(f"cudaFree({block})", f"cudaStreamDestroy({stream.name})")


def interleaved_rows(thread, stream):
    """Two unordered writes whose spans overlap, though their bytes do not."""
    rows, other = thread.source.spare(), thread.source.stream()
    thread.call(
        f"cudaMemset2DAsync({rows}, 32, 1, 16, 2, {stream.name})",
        f"cudaMemcpy2DAsync({rows} + 4, 32, pinned, 32, 16, 2, cudaMemcpyHostToDevice, {other.name})",
    )


def wait_for_the_green_context_alone(thread, _stream):
    if thread.source.chance(0.5):
        thread.call("cuCtxSynchronize_v2(green_context)")
        return
    event = thread.event()
    thread.call(f"cuCtxRecordEvent(green_context, {event})", f"cudaEventSynchronize({event})")
    thread.drop_event(event)


ALWAYS = [
    query_of_the_legacy_stream,
    query_of_the_legacy_stream,
    single_query,
    empty_copy,
    empty_copy,
    blocking_call_that_does_not_block,
    download_that_does_not_block,
    small_pageable_upload,
    event_that_was_never_recorded,
    sync_of_a_new_stream,
    free_of_pool_memory,
    interleaved_rows,
]


def decoy(thread, stream):
    thread.source.draw(ALWAYS + [wait_for_the_green_context_alone] * 3 * thread.source.has_green)(thread, stream)
