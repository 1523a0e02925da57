"""Launches, copies and memsets, each by every call that can make it."""

from seeded.source import PLANTED

# How many kernels and buffers launches draw from; prelude.cuh has as many.
KERNELS = BUFFERS = 16

# Each kind of fault: the kernel's argument, and what else the guilty launch gets wrong.
FAULTS = {
    "assertion": ("kAssert", {}),
    "trap": ("kTrap", {}),
    "grid too large": ("kByThread", {"blocks": 1 << 23}),
    "endless loop": ("kWalk", {}),
    "index wraps": ("kWrap", {}),
    "index below zero": ("kBelowZero", {}),
    "misaligned": ("kMisaligned", {}),
    "shared memory": ("kShared", {}),
    "stack overflow": ("kDeep", {}),
    "null pointer": ("kFirstWord", {"buffer": "(unsigned*)nullptr"}),
    "freed memory": ("kFirstWord", {"buffer": "freed"}),
    "host memory": ("kFirstWord", {"buffer": "pageable"}),
}
# For launches that are all alike: these go wrong on the one buffer that all share, or far from any.
FAULTS_AMONG_ALIKE = {name: FAULTS[name] for name in ("assertion", "trap")} | {
    "far away": ("kFarAway", {}),
    "misaligned": ("kOddByte", {}),
}


class Launch:
    def __init__(self, source, cell, us=None):
        draw = source.random
        self.cell = cell
        self.number = draw.randrange(2 if source.alike else KERNELS)
        self.kernel = f"stir{self.number}"
        self.buffer = f"buffers[{draw.randrange(1 if source.alike else BUFFERS)}]"
        self.blocks = draw.randint(1, 4)
        self.add = draw.randint(1, 1000)
        self.us = draw.choice([0, 20, 200, 200, 1000]) if us is None else us
        self.fault = "kNone"

    def plant(self, source):
        faults = FAULTS_AMONG_ALIKE if source.alike else FAULTS
        source.fault = source.random.choice(list(faults))
        self.fault, mistakes = faults[source.fault]
        vars(self).update(mistakes)
        self.us = source.random.choice([0, 200, 3000, 10_000, 10_000])

    @property
    def arguments(self):
        return f"{self.cell}, {self.add}, {self.us}, {self.fault}, {self.buffer}"

    @property
    def comment(self):
        return "" if self.fault == "kNone" else f"  {PLANTED}"

    def advance(self, value):
        return (value * 31 + self.add) % 2**32

    def enqueue(self, thread, stream):
        kernel, blocks, on = self.kernel, self.blocks, stream.name
        held = f"Arguments a{{{self.arguments}}};"
        forms = [f"{kernel}<<<{blocks}, 32, 0, {on}>>>({self.arguments});"] * 3 + [
            f"{{ {held} OK(cudaLaunchKernel((void*){kernel}, {blocks}, 32, a.addresses, 0, {on})); }}",
            f"{{ cudaLaunchConfig_t c{{{blocks}, 32, 0, {on}}}; OK(cudaLaunchKernelEx(&c, {kernel}, {self.arguments})); }}",
        ]
        if stream.kind != "green":  # a function's handle belongs to the primary context
            shape = f"{blocks}, 1, 1, 32, 1, 1, 0"
            forms.append(
                f"{{ {held} OK(cuLaunchKernel(functions[{self.number}], {shape}, {on}, a.addresses, nullptr)); }}"
            )
        thread.write(thread.random.choice(forms) + self.comment)


def step(thread, chain, guilty=False, us=None):
    launch = Launch(thread.source, chain.cell, us)
    if guilty:
        launch.plant(thread.source)
    launch.enqueue(thread, chain.stream)
    chain.value = launch.advance(chain.value)


def bystander(thread, stream, us=None):
    """A kernel on memory of its own."""
    Launch(thread.source, thread.source.spare(), us).enqueue(thread, stream)


def perhaps_memsets(thread, stream, probability=0.3):
    """Not in a capture. They lead culprit to expect a launch next, and so to leave out the last one's marker."""
    if thread.source.chance(probability):
        thread.source.features.add("paired memsets")
        thread.write(f"ClearInTurns({thread.source.spare()}, {stream.name});")


def plain_copy(to, source, kind, on):
    return f"OK(cudaMemcpyAsync({to}, {source}, 64, {kind}, {on}));"


def driver_copy(to, source, _kind, on):
    return f"OK(cuMemcpyAsync(Address({to}), Address({source}), 64, {on}));"


def copy_2d(to, source, kind, on):
    return f"OK(cudaMemcpy2DAsync({to}, 32, {source}, 32, 16, 2, {kind}, {on}));"


def copy_3d(to, source, _kind, on):
    return f"{{ auto c = Pitched({to}, {source}, 1, 2); OK(cudaMemcpy3DAsync(&c, {on})); }}"


def batch_copy(to, source, _kind, on):
    lists = f"void* to[] = {{{to}, {to} + 8}}; const void* from[] = {{{source}, {source} + 8}};"
    rest = "size_t sizes[] = {32, 32}, first = 0; cudaMemcpyAttributes how{cudaMemcpySrcAccessOrderStream};"
    return f"{{ {lists} {rest} OK(cudaMemcpyBatchAsync(to, from, sizes, 2, &how, &first, 1, {on})); }}"


def batch_copy_3d(to, source, _kind, on):
    return f"{{ auto c = PitchedInBatch({to}, {source}); OK(cudaMemcpy3DBatchAsync(1, &c, 0, {on})); }}"


def copy(thread, to, source, direction, stream):
    """Copies at least the first word of a slot, between kinds of memory that make no call wait."""
    forms = [plain_copy, plain_copy, driver_copy, copy_2d, copy_3d]
    # Driver 580 crashes in a batch copy of pool memory on a green context's stream, with or without culprit.
    if stream.kind != "legacy" and not (stream.kind == "green" and "block" in to + source):
        forms += [batch_copy, batch_copy_3d]
    kind = thread.random.choice([f"cudaMemcpy{direction}", "cudaMemcpyDefault"])
    thread.write(thread.source.draw(forms)(to, source, kind, stream.name))


def memset(thread, to, stream):
    """Returns the value of the first word."""
    byte, on = thread.random.randint(1, 255), stream.name
    forms = [
        f"cudaMemsetAsync({to}, {byte}, 64, {on})",
        f"cudaMemset2DAsync({to}, 32, {byte}, 16, 2, {on})",
        f"cuMemsetD32Async(Address({to}), {byte * 0x01010101}u, 16, {on})",
    ]
    thread.call(thread.random.choice(forms + [f"cudaMemset({to}, {byte}, 64)"] * (stream.kind == "legacy")))
    return byte * 0x01010101


class Probe:
    """Bytes that are written on a chain's stream, and later read and overwritten on the stream that it has then.

    If nothing ordered the two, the program's result would be wrong and culprit would be right to warn.
    """

    def __init__(self, thread, chain, places=("device", "device", "pool", "pinned")):
        source, draw, on = thread.source, thread.random, chain.stream
        self.place = draw.choice(places)
        source.features.add(f"{self.place} memory")
        if self.place == "pool":
            self.bytes = source.variable("unsigned*", "block")
            thread.call(f"cudaMallocAsync(&{self.bytes}, 128, {on.name})")
            Launch(source, f"{self.bytes} + 16").enqueue(thread, on)
        else:
            self.bytes = f"{self.place} + {source.slot()}"
        how = "chain" if self.place == "pinned" else draw.choice(["chain", "memset", "memset", "pinned", "pageable"])
        if how == "chain":
            self.value = chain.value
            copy(thread, self.bytes, chain.cell, "DeviceToHost" if self.place == "pinned" else "DeviceToDevice", on)
        elif how == "memset":
            self.value = memset(thread, self.bytes, on)
        else:
            self.value = source.slot()
            if how == "pinned":
                copy(thread, self.bytes, f"pinned + {self.value}", "HostToDevice", on)
            else:  # so small an upload is staged, and waits for nothing
                thread.write(plain_copy(self.bytes, f"pageable + {self.value}", "cudaMemcpyHostToDevice", on.name))

    def read(self, thread, stream):
        source, slot = thread.source, thread.source.slot()
        if self.place == "pinned":
            to, direction = "device", "HostToDevice"
        else:
            to = thread.random.choice(["device", "pinned", "registered"])
            direction = "DeviceToDevice" if to == "device" else "DeviceToHost"
        copy(thread, f"{to} + {slot}", self.bytes, direction, stream)
        source.expectations.append(f"{'results' if to == 'device' else to}[{slot}] == {self.value}u")
        if self.place != "pinned" and source.chance(0.5):
            memset(thread, self.bytes, stream)
        if self.place == "pool" and source.chance(0.75):
            thread.call(f"cudaFreeAsync({self.bytes}, {stream.name})")
        elif self.place == "pool":  # which waits for no other stream
            thread.call(f"cudaStreamSynchronize({stream.name})", f"cudaFree({self.bytes})")
