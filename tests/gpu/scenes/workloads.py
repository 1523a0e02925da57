"""What culprit must find in the Python programs of workloads/: live on a GPU, and in their recorded traces."""

from pathlib import Path

from .matching import beside_bystander, fault, matches, mismatches, source

# What workloads/prefetch.py must give.
PREFETCH = [
    {"kind": "stream-race", "at": "non_blocking=True", "related": {"other": "@ batch"}, "says": ["record_stream"]}
]

# What workloads/reused_tensor.py must give.
REUSED_TENSOR = [fault(at="# overruns", related={"allocated": "# the temporary"}, says=["a tensor of 64 MiB"])]

# What workloads/resized_storage.py must give.
RESIZED_STORAGE = [fault(at="# reads null", exact=False, says=["most likely", "a tensor without memory"])]

# What workloads/freed_inputs.py must give, for each argument.
LATE_REPLAY = fault(kind="use-after-release", at="# too late", exact=False)
FREED_INPUTS = {
    "weight": [LATE_REPLAY | {"tied": "# first reads", "says": ["these 2 apart", "keep the memory"]}],
    "state": [LATE_REPLAY | {"tied": "# copies the state", "says": ["these 2 apart"]}],
    "batch": [
        LATE_REPLAY | {"related": {"captured": "# copies the batch"}, "says": ["most likely cudaMemcpyAsync", "pinned"]}
    ],
}

# What workloads/freed_operand.py must give.
FREED_OPERAND = [
    LATE_REPLAY | {"related": {"captured": "# multiplies"}, "says": ["most likely", "comes from freed_operand.py:12"]}
]

# What workloads/replaced_weight.py must give.
REPLACED_WEIGHT = [
    {"kind": "use-after-release", "at": "# too late", "related": {"allocated": "# the old weight"}, "says": ["256 MiB"]}
]

# What workloads/optional_null.py must give, for each argument.
OPTIONAL_NULL = {
    "first": [fault(at="launch(torch", exact=False, says=["most likely shift", "argument 2"])],
    "again": beside_bystander("# multiplies", "may be optional"),
    "replayed": beside_bystander("# multiplies", "may be optional"),
}

# What workloads/launchers.py must give, for each launcher and mistake.
LAUNCHERS = {
    **{
        (launcher, "overrun"): [fault(at="# asserts", related={"neighbour": f"# {launcher} launches"})]
        for launcher in (
            "raw",
            "elementwise",
            "reduction",
            "jit",
            "torch",
            "core",
            "triton",
            "compile",
            "numba",
            "pycuda",
        )
    },
    **{(launcher, "overrun"): [fault(at="# asserts", unrelated="neighbour")] for launcher in ("ufunc", "package")},
    **{
        (launcher, "null"): [fault(at=f"# {launcher} launches", exact=False, says=["most likely fill", "argument 2"])]
        for launcher in ("module", "torch")
    },
    **{
        (launcher, "swapped"): [fault(at=f"# {launcher} launches", says=["argument 2 = 1048576", "order and types"])]
        for launcher in ("torch", "core")
    },
}

# What the ways of workloads/generated_kernels.py must give.
GENERATED_KERNELS = {
    way: [fault(at=f"# {way} launches", unsaid="-lineinfo")] for way in ("jiterator", "elementwise", "jit", "pallas")
} | {
    "raw": [fault(at="# raw launches", says=["-lineinfo"])],
    "triton": [fault(at="# triton launches", says=["TRITON_DISABLE_LINE_INFO"], unsaid="-lineinfo")],
}


# The ways of workloads/raced_indices.py. Where the upload's stream is still busy, its kernel is a suspect too.
def raced(race, **more):
    return [{"kind": "device-fault", "related": {"race": race}, **more}, {"kind": "stream-race", "at": race}]


RACED_INDICES = {
    "upload": raced("# upload faults", at="# upload faults"),
    "derived": raced("# shifts", at="# derived faults", exact=True),
    "unchecked": raced("# unchecked faults", tied="# unchecked faults"),
    "reused": raced("# refills", at="# reused faults", exact=True),
    "replayed": raced("# hands over", says=["the graph reads"]),
    "unrelated": [
        {"kind": "device-fault", "at": "# unrelated faults", "unrelated": "race"},
        {"kind": "stream-race", "at": "# only races"},
    ],
}

# The ways of workloads/indexing_streams.py.
INDEXING_STREAMS = {
    "races": [
        {"kind": "stream-race", "at": f"# {operation} uses", "related": {"other": "# fills"}}
        for operation in ("index", "second index", "put", "gather", "scatter", "fill", "take")
    ],
    "waits": [],
    "apart": [],
}

# The ways of workloads/compiled_host_code.py.
COMPILED_HOST_CODE = {"package": [], "library": [], "wrapper": []}

# What the ways of workloads/autotuned.py must give.
AUTOTUNED = {
    "triton": [fault(at="# launches", says=["spread read", "Triton's autotuner", "TRITON_PRINT_AUTOTUNING"])],
    "inductor": [fault(at="# compiled", says=["spread read", "Inductor's autotuner"], unsaid="TRITON_PRINT")],
    "later": [fault(at="# launches", says=["spread read"], unsaid="autotuner")],
}


# What the ways of workloads/copied_kernel.py must give.
def copied(line="# the body reads", file="copied_kernel.py", **words):
    return [fault(at="@torch.compile", device=line, device_file=file, **(words or {"unsaid": "its cache"}))]


COPIED_KERNEL = {
    "body": copied(),
    "helper": copied("# the helper reads"),
    "graph": copied(),
    "twin": copied(says=["twin_file.py, but its cache"]),
    "imported": copied(file="imported_file.py", says=["imported_file.py, but its cache"]),
}

# What the ways of workloads/pycuda_program.py must give.
A_NUMBER = ["no address", "argument 2 = 1048576", "order and types"]
PYCUDA = {
    "clean": [],
    "too_long": [
        {"kind": "failed-call", "at": "# too long", "says": ["into 24 bytes", "takes 20"], "unsaid": "registers"}
    ],
    "too_short": [fault(at="# too short", says=["8 bytes fewer", "number, order and sizes"], unsaid="allocation")],
    "number": [fault(at="# a number", says=A_NUMBER)],
    "prepared": [fault(at="# prepared", says=A_NUMBER)],
    "reduced": [fault(at="# reduces", says=["null pointer", "argument 3 = 0"])],
    "waits": [
        {"kind": "hidden-sync", "at": "source.get()", "says": ["get_async"]},
        {"kind": "hidden-sync", "at": "driver.Out(", "says": ["In, Out, InOut"]},
        {"kind": "hidden-sync", "at": "memcpy_dtoh_async", "says": ["pagelocked_empty"]},
        {"kind": "hidden-sync", "at": "from_device_like", "unsaid": "InOut"},
    ],
    "grows": [
        {"kind": "growth", "at": "# by itself", "unsaid": "pool"},
        {"kind": "growth", "at": "# from a pool", "says": ["a pool's, whose users"]},
    ],
}

# What workloads/bad_label.py must give.
BAD_LABEL = [fault(at="# asserts", exact=False, says=["most likely", "nll_loss"], related={"replay": "graph.replay"})]


def bad_index(operation):
    """What workloads/bad_index.py must give. The assertions of "index" and "take" lie in one module."""
    says = ["most likely", "holds no such assertion"]
    return [fault(at=f"# {operation} asserts", exact=False, says=says, related={"replay": "graph.replay"})]


# What workloads/compiled_index.py must give.
COMPILED_INDEX = [fault(at="@torch.compile", exact=False, says=["most likely", "add_index", "name of 1 of the 3"])]

# What the ways of workloads/bad_arguments.py must give.
BAD_ARGUMENTS = {
    "swapped": [fault(at="# swapped", says=["where argument 1 = 262144 leads", "order and types"])],
    "empty": [fault(at="# empty", says=["through a null pointer", "where argument 2 = 0 leads", "as Triton passes"])],
}

# The ways of workloads/timed.py: the warnings of each, and why its line "# waits" gets only a note.
TIMES_WORK = ([], "in order to time the work")
TIMED = {
    **dict.fromkeys(("autotune", "do_bench", "cudnn", "timer", "cupy_benchmark", "profiler"), TIMES_WORK),
    **dict.fromkeys(("capture", "compiled_graphs"), ([], "one-off set-up")),
    "distributed": TIMES_WORK,
    "pinned_ahead": ([], None),
    "cupy_ahead": ([], None),
    "cupy_keeps": ([{"kind": "growth", "at": "empty_pinned"}], None),
    "saves": ([{"kind": "hidden-sync", "at": "torch.save", "says": ["save less often"]}], None),
    "work_waits": ([{"kind": "hidden-sync", "at": "linalg.inv"}], None),
}


def timed_mismatches(way, report):
    warnings, reason = TIMED[way]
    wanted = {"kind": "hidden-sync", "severity": "note", "at": "# waits", "says": [reason], "ranges": []}
    excused = not reason or any(all(matches(f, *each) for each in wanted.items()) for f in report["findings"])
    return mismatches(warnings, report) + ([] if excused else [f"no note like {wanted}"])


WAIT_STREAM = "call wait_stream() on this stream, with the other one, before this line"
# What the ways of workloads/private_stream.py give while torchvision's decoder does not wait for its caller's stream.
PRIVATE_STREAM = {
    "races": [{"kind": "stream-race", "at": "# decodes", "says": ["decode_jpeg's own, synchronize() the other"]}],
    "waits": [],
}

# What workloads/ignored_stream.py gives while torchvision's operator launches on the default stream.
IGNORED_STREAM = [
    {
        "kind": "stream-race",
        "at": "# convolves",
        "says": ["deform_conv2d ran on the default stream though another was current, call it only on the default"],
    }
]

# What the ways of workloads/mistakes.py must give.
MISTAKES = {
    way: [{"kind": kind, "at": "# blame", **more}]
    for way, kind, more in [
        ("capture_checks", "capture-invalidated", {"says": ["a distribution's check", "validate_args=False"]}),
        ("capture_prints", "capture-invalidated", {"says": ["printing a"], "advice": "move it out of the capture"}),
        ("capture_cold", "capture-invalidated", {"says": ["in cublasCreate", "run this line once before"]}),
        ("pins_twice", "stale-error", {"related": {"seen-at": "# innocent"}, "says": ["slot until cudaGetLastError"]}),
        ("broadcasts", "failed-call", {"says": ["4 TiB", "unintended broadcast"]}),
        ("times_early", "failed-call", {"error": "cudaErrorNotReady", "says": ["synchronize the later one"]}),
        ("prefetches_early", "stream-race", {"says": [" through cache_utils.py:"], "advice": WAIT_STREAM}),
        ("prefetches_in_one_line", "stream-race", {"says": [WAIT_STREAM, "belongs in it, at cache_utils.py:"]}),
        ("cupy_races", "stream-race", {"says": ["record an event after the first"]}),
        ("cupy_refills", "host-race", {"says": ["record an event after the copy, and synchronize it"]}),
        ("cupy_downloads", "slow-copy", {"says": ["cupyx.empty_pinned"]}),
    ]
}


WAITING = ("waiting_operations", "waiting_routines", "waiting_optimizers", "waiting_extensions")


def operation_mismatches(name, report):
    """Of one of these workloads, whose GPU is busy for 0.1 s ahead of each operation."""
    script = (Path(__file__).parents[1] / f"workloads/{name}.py").read_text()
    wanted = {
        line.strip(): line.split("# says: ")[1].split(" | ") for line in script.splitlines() if "# says: " in line
    }
    waits = [f for f in report["findings"] if f.get("cause") == "library-sync" and f["waited_ns"] > 50e6]
    found = [(source(f["site"]).strip(), f) for f in waits]
    wrong = [(line, f) for line, f in found if line not in wanted or not matches(f, "says", wanted[line])]
    missing = [f"no wait at {line}" for line in wanted if line not in dict(found)]
    return missing + [f"{line}: {f['message']}; {f['advice']}" for line, f in wrong]
