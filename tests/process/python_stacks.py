"""Makes CUDA calls from many kinds of Python frames, and prints what the interpreter says each call's stack was."""

import asyncio
import ctypes
import functools
import json
import sys
import threading

from support.cuda import runtime

stacks = {}
lock = threading.Lock()


def note():
    frame, frames = sys._getframe(1), []
    while frame is not None:
        code = frame.f_code
        frames.append([code.co_filename, frame.f_lineno, getattr(code, "co_qualname", code.co_name)])
        frame = frame.f_back
    with lock:
        stacks[len(stacks) + 1] = frames[:256]
        return ctypes.c_size_t(len(stacks))


def probe(*_):
    """The allocation's size says which stack is its own."""
    return runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), note())


def generator():
    yield probe()
    try:
        yield from (probe() for _ in range(2))
    finally:
        probe()


async def coroutine():
    await asyncio.sleep(0)
    probe()


def recurse(depth):
    return recurse(depth - 1) if depth else probe()


class Model:
    probe()

    def __init__(self):
        probe()

    def __call__(self, *_):
        probe()

    def __getitem__(self, _):
        probe()

    @property
    def größe(self):
        return probe()

    def 前向(self):
        return probe()

    def __del__(self):
        probe()


def hot():
    # Often enough for the interpreter to specialize the calls, which from 3.13 on puts shim frames under __init__.
    for _ in range(100):
        model = Model()
        model(
            model[0],
            model.größe,
            model.前向(),
        )


def generated():
    # Each code object dies at once, and the next one takes its address.
    for i in range(60):
        exec(compile("probe()", f"/cache/{i:04}/triton/generated_kernel.py", "exec"))
    for i in range(60):
        exec(f"def f{i:04}_with_the_same_ending(): probe()\nf{i:04}_with_the_same_ending()", {"probe": probe})
    for i in range(30):
        exec("x = 0\n" * 20 + "\n" * i + "x = 1\n" * 10 + "probe()\n" + "\n" * (30 - i) + "x = 2\n" * 20)
    exec(compile("\n" * 5000 + "x = 1\n" * 3000 + "probe()", "/tmp/\U0001f600.py", "exec"))


probe()
list(generator())
asyncio.run(coroutine())
recurse(400)
sorted([1], key=functools.partial(probe))
[probe() for _ in range(2)]
hot()
generated()
threads = [threading.Thread(target=hot) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps(stacks))
