"""warp_program.py WAY: a mistake that Warp's users make, or under "clean" its everyday idioms."""

import sys

import numpy
import warp as wp

WAY = sys.argv[1]
COUNT = 1 << 20
wp.config.quiet = True
wp.config.lineinfo = WAY != "without_lines"
if WAY == "checked":
    wp.config.mode = "debug"


@wp.kernel
def scale(values: wp.array(dtype=float), factor: float):
    values[wp.tid()] *= factor


@wp.kernel
def gather(out: wp.array(dtype=float), table: wp.array(dtype=float), first: int):
    out[wp.tid()] = table[first + wp.tid()]


@wp.kernel
def narrow(out: wp.array(dtype=float), wide: wp.array(dtype=wp.float64)):
    out[wp.tid()] = float(wide[wp.tid()])  # on the GPU


source, result = wp.ones(COUNT, dtype=float), wp.zeros(COUNT, dtype=float)


def clean():
    weights, out = (wp.ones(COUNT, dtype=float, requires_grad=True) for _ in range(2))
    with wp.ScopedCapture() as capture:
        with wp.Tape() as tape:
            wp.launch(gather, COUNT, [out, weights, 0])
        tape.backward(grads={out: source})
    for _ in range(50):
        wp.capture_launch(capture.graph)
        wp.launch(scale, COUNT, [wp.clone(out), 0.5])


def overrun():
    out, table = wp.empty(32 * COUNT, dtype=float), wp.empty(16 * COUNT, dtype=float)
    wp.launch(gather, 32 * COUNT, [out, table, 0])  # gathers


def far():
    wp.launch(gather, COUNT, [result, source, 400 * COUNT])  # far


def none():
    wp.launch(gather, COUNT, [result, None, 0])  # none


def misaligned():
    shifted = wp.array(ptr=source.ptr + 4, shape=100, dtype=wp.float64)
    wp.launch(narrow, 100, [result, shifted])  # narrows


def backward():
    lost = wp.array(ptr=source.ptr + 2, shape=100, dtype=float)
    wp.launch(gather, 100, [result, source, 0], adj_inputs=[lost, result, 0], adjoint=True)  # backward


def copies():
    host = numpy.ones(32 * COUNT, numpy.float32)
    for _ in range(20):
        wp.launch(scale, COUNT, [wp.array(host), 2.0])  # copies


wp.launch(scale, COUNT, [source, 2.0])
globals()[{"without_lines": "misaligned", "checked": "far"}.get(WAY, WAY)]()
wp.launch(scale, COUNT, [result, 2.0])
wp.synchronize()
