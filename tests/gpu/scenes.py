"""How each scene of programs/ is run, and what culprit must find in it: live on a GPU, and in its recorded trace."""

from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass
class Scene:
    # One entry for each finding that is no note. "at" is text on its line, and "related" maps roles to such text;
    # "unrelated" is a role that it must lack; "says" are values that its words must give, and "unsaid" is one that they
    # must not; any other key is a field of the JSON.
    findings: list = field(default_factory=list)
    flags: tuple = ()
    status: int = 0
    env: dict = field(default_factory=dict)
    program: str = ""  # if it is not the scene's own name
    recorded: bool = True
    source: str = "markers"  # one that must have been in use


def fault(**more):
    return {"kind": "device-fault", "at": "// blame", "exact": True, **more}


def unmapped(access, *says, **more):
    return Scene([fault(exact=False, access=access, says=says, **more)], source="fault-report")


def refused(*says, recorded=False, **more):
    return Scene([fault(says=says, **more)], source="fault-report", recorded=recorded)


def stuck(*flags, **more):
    hang = {"kind": "hang", "at": "// blame", "related": {"waiting": "// waiting"}, **more}
    return Scene([hang], ("--hang-timeout", "1500ms", *flags), 143)


def leak(api, resource):
    return {"kind": "leak", "severity": "error", "api": api, "at": api, "resource": resource, "count": 1}


SCENES = {
    "programmatic_launch": Scene(),
    "free_behind_trigger": Scene(
        [{"kind": "hidden-sync", "at": "// blame", "related": {"waited-for": "// waited for"}}], recorded=False
    ),
    "launch_completion_event": Scene(),
    "cooperative_launch": Scene(recorded=False),
    "capture_beside_launches": Scene(recorded=False),
    "green_context": Scene(),
    "sync_covers_green_stream": Scene(recorded=False),
    "two_contexts": Scene(),
    "full_queue": Scene(recorded=False),
    "fault_after_reset": Scene([fault(error="cudaErrorIllegalAddress")]),
    "fault_in_green_context": Scene([fault()], recorded=False),
    "fault_in_dependent_launch": Scene([{"kind": "device-fault", "exact": False, "suspect": "// dependent launch"}]),
    "fault_after_its_event": Scene([fault(at="// launch ahead")]),
    "fault_behind_early_event": Scene([{"kind": "device-fault", "exact": False, "tied": "// blame"}], recorded=False),
    "assert_beside_other_work": Scene([fault(error="cudaErrorAssert", says=["index < 4"])]),
    "assert_in_larger_grid": Scene([fault(exact=False, says=["most likely", "outside 1 of the 2"])]),
    "trap_in_graph": Scene(
        [fault(exact=False, says=["most likely", "executed a trap", "8 of the 9 suspects holds no trap"])],
        source="fault-report",
    ),
    "grid_sync_in_plain_launch": Scene(
        [fault(exact=False, says=["most likely", "executed a trap", "not cooperative"])], recorded=False
    ),
    "assert_in_overload": Scene([{"kind": "device-fault", "exact": False, "suspect": "// blame"}]),
    "assert_in_unnamed_namespace": Scene([fault()], recorded=False),
    "fault_beside_other_work": Scene([{"kind": "device-fault", "exact": False, "suspect": "// blame"}]),
    "fault_before_event": Scene([fault()]),
    "fault_in_forked_graph": Scene([fault(at="// replay", exact=False, related={"captured": "// blame"})]),
    "fault_in_marked_graph": Scene(
        [fault(related={"replay": "// replay"})], ("--graph-markers",), program="fault_in_forked_graph"
    ),
    "fault_in_blocking_launch": Scene([fault()], env={"CUDA_LAUNCH_BLOCKING": "1"}),
    "fault_after_rotation": Scene([fault()], ("--graph-markers", "--max-size", "4MiB"), recorded=False),
    "hang": stuck(exact=True),
    "hang_in_full_queue": replace(stuck(says=["markers take up to half"]), recorded=False),
    "hang_in_shared_channels": replace(stuck(says=["share 8 channels"]), recorded=False),
    "hang_in_marked_branches": replace(stuck("--graph-markers", says=["branches share 8 channels"]), recorded=False),
    "write_past_end": unmapped(
        "write", "just past the end", "argument 1", "66 MiB", related={"allocated": "// the buffer"}
    ),
    "read_through_null": unmapped("read", "null pointer", "argument 1", address="0x0"),
    "read_through_cut_pointer": unmapped(
        "read", "most likely", "cut to 32 bits", related={"allocated": "// the buffer"}
    ),
    "read_through_negative_pointer": unmapped("read", "is 0xffffffff", related={"allocated": "// the buffer"}),
    "read_through_null_with_offset": replace(unmapped("read", "most likely", "argument 1 is 0x9c40"), recorded=False),
    "read_of_low_host_memory": replace(unmapped("read", "most likely", "not pinned", "argument 1 is"), recorded=False),
    "atomic_below_buffer": unmapped("atomic", "8 GiB below", "32-bit"),
    "write_to_host_memory": unmapped("write", "not pinned"),
    "read_of_freed_memory": unmapped("read", "freed", kind="use-after-release", related={"released": "// freed"}),
    "read_after_context": unmapped(
        "read", "with its context", kind="use-after-release", related={"released": "// destroyed"}
    ),
    "read_of_graph_memory": unmapped("read", "a graph's memory", related={"allocated": "// the buffer"}),
    "read_after_unload": replace(unmapped("read", "while its module is loaded"), recorded=False),
    "write_to_read_only": replace(unmapped("write", "read-only"), recorded=False),
    "read_without_access": replace(unmapped("read", "cuMemSetAccess"), recorded=False),
    "read_of_variable_by_name": unmapped("read", "not pinned", "cudaGetSymbolAddress"),
    "read_after_failed_allocation": unmapped(
        "read", "cudaErrorMemoryAllocation", related={"null-allocation": "// unchecked"}
    ),
    "stale_pointer_in_table": Scene(
        [{"kind": "device-fault", "suspect": "// blame", "says": ["nothing tells these 2 apart", "stale pointer"]}],
        source="fault-report",
    ),
    "misaligned_read": refused("misaligned", "6 bytes into argument 1", device="// reads", recorded=True),
    "misaligned_write": refused("misaligned", device="// writes"),
    "misaligned_atomic": refused("misaligned", device="// adds"),
    "read_outside_shared": refused("shared memory", device="// reads"),
    "write_outside_shared": refused("shared memory", device="// writes", recorded=True),
    "atomic_outside_shared": refused("shared memory", device="// adds"),
    "misaligned_in_shared": refused("misaligned", "shared memory", device="// writes"),
    "write_outside_stack": refused("local arrays", device="// writes", recorded=True),
    "read_at_wild_address": refused("0x1000000000000000", "too large", device="// reads", recorded=True),
    "write_below_null": replace(unmapped("write", "null pointer", "argument 1"), recorded=False),
    "stack_overflow": refused("cudaLimitStackSize", recorded=True),
    "fault_before_reset": Scene([fault(device="// writes", says=["no call reported"])], source="fault-report"),
    "fault_ahead_of_host_function": Scene([{"kind": "device-fault", "suspect": "// blame"}]),
    "fault_by_word": Scene([fault()], source="progress-words"),
    "fault_in_unwaited_copy": Scene([fault()], recorded=False, source="progress-words"),
    "fault_among_transfers": Scene([fault()], recorded=False, source="progress-words"),
    "trap_behind_memset": Scene([fault()], ("--no-fault-report",), source="progress-words"),
    "fault_in_memset": Scene([fault(kind="use-after-release")], source="progress-words"),
    "fault_in_memset_ahead_of_dependent_launch": Scene(
        [fault(kind="use-after-release")], recorded=False, source="progress-words"
    ),
    "hang_by_word": replace(stuck(exact=True), source="progress-words"),
    "wait_by_word": Scene(
        [{"kind": "hidden-sync", "at": "// blame", "count": 5, "related": {"waited-for": "// waited for"}}],
        source="progress-words",
    ),
    "fault_ahead_of_dependent_launch": Scene([{"kind": "device-fault", "at": "// blame"}], source="progress-words"),
    "leak_everything": Scene(
        [
            leak("cudaMallocPitch", "device-memory"),
            leak("cudaMallocAsync", "device-memory"),
            leak("cudaHostRegister", "pinned-memory"),
            leak("cudaMallocArray", "array"),
            leak("cudaCreateTextureObject", "texture"),
            leak("cudaCreateSurfaceObject", "surface"),
            leak("cuMemCreate", "virtual-memory"),
            leak("cuMemAddressReserve", "virtual-memory"),
            leak("cuMemMap", "virtual-memory"),
            leak("cuModuleLoadData", "module"),
        ]
    ),
    "leak_until_reset": Scene([{"kind": "leak", "severity": "warning", "at": "// blame"}]),
    "leak_fft_plans": Scene([{"kind": "leak", "resource": "library-handle", "count": 2, "at": "// blame"}]),
    "out_of_memory": Scene(
        [{"kind": "failed-call", "at": "// blame", "related": {"holder": "// holder"}, "says": ["32 TiB", "256 MiB"]}],
        status=1,
    ),
    "invalid_device": Scene([{"kind": "failed-call", "error": "cudaErrorInvalidDevice", "says": ["77"]}], status=1),
    "too_many_registers": Scene([{"kind": "failed-call", "at": "// blame", "says": ["1024", "65536"]}]),
    "padded_arguments": Scene(
        [{"kind": "failed-call", "at": "// blame", "says": ["into 16 bytes", "takes 12"], "unsaid": "registers"}]
    ),
    "detached_context": Scene(),
    "free_on_other_stream": Scene(
        [{"kind": "use-after-release", "at": "// blame", "related": {"released": "cudaFreeAsync"}}]
    ),
    "launch_after_free": Scene(
        [{"kind": "use-after-release", "at": "// blame", "count": 1, "related": {"released": "cudaFree"}}]
    ),
    "gpu_times": Scene(
        [{"kind": "hidden-sync", "at": "// blame", "count": 5, "ranges": ["step"], "idle_over_ms": 4 * 8}],
        ("--gpu-times",),
    ),
}

# What programs/variables.cu must give, for each argument.
OVERRUN = [fault(exact=False, says=["most likely", "outside a buffer", "end of the device variable histogram (8 MiB)"])]
AT_VARIABLE = {
    "overrun": OVERRUN,
    "graph": OVERRUN,
    "misaligned": [{"kind": "device-fault", "at": "// blame", "says": ["bytes into the device variable histogram"]}],
}


def beside_bystander(line, says):
    return [{"kind": "device-fault", "tied": line, "says": ["nothing tells these 2 apart", says]}]


IN_CLUSTER = ["most likely", "1 of the 2 suspects ran without clusters"]
BEFORE_FIELD = [fault(exact=False, says=["most likely relax", "before the start"], related={"allocated": "cudaMalloc"})]

# What these programs of programs/ must give, for each argument.
WAYS = {
    "batched": {
        "freed": beside_bystander("// blame", "stale pointer"),
        "null": beside_bystander("// blame", "may be optional"),
    },
    "hidden_inputs": {
        way: beside_bystander(f"// by {way}", "may be optional")
        for way in ("library", "untyped", "unnamed", "constant", "heap")
    },
    "stale_inputs": {
        way: beside_bystander(f"// by {way}", "stale pointer")
        for way in ("member", "variable", "integer", "texture", "list", "stack", "result")
    },
    "bulk_inputs": {
        "table": beside_bystander("// by table", "stale pointer"),
        "constant": beside_bystander("// by constant", "stale pointer"),
        "argument": [{"kind": "use-after-release", "at": "// by argument", "says": ["argument 1"]}],
    },
    "unread_inputs": {
        "streams": BEFORE_FIELD,
        "graph": BEFORE_FIELD,
        "freed": [{"kind": "use-after-release", "at": "// blame", "says": ["most likely relax"]}],
        "harmless": [],
    },
    "replaced_buffer": {
        way: [
            {
                "kind": "use-after-release",
                "at": "// replay",
                "tied": f"// by {way}",
                "related": {"released": "// freed"},
                "says": ["these 2 apart", "64 MiB"],
            }
        ]
        for way in ("copy", "kernel")
    },
    "causes": {
        "ended_block": [fault(exact=False, says=[*IN_CLUSTER, "not running", "sync the cluster"])],
        "outside_block": [fault(exact=False, says=[*IN_CLUSTER, "outside the shared memory of another block"])],
        "outside_block_in_graph": [fault(exact=False, says=[*IN_CLUSTER, "in a graph replay"])],
        "no_such_block": [fault(device="// no_such_block", says=["not in its cluster", "rank"])],
        "bad_arrival": [fault(device="// bad_arrival", says=["its barrier does not allow"])],
        "last_arrival": [{"kind": "device-fault", "suspect": "// blame", "says": ["its barrier does not allow"]}],
        "bulk_misaligned": [fault(device="// fetches", says=["misaligned address in shared memory", "16 bytes"])],
        "bulk_outside": [fault(device="// fetches", says=["outside its shared memory"])],
        "barrier_outside": [
            fault(device="// barrier_outside", says=["outside its shared memory", "barrier's address"])
        ],
        "bulk_barrier_outside": [fault(device="// signals", says=["outside its shared memory"])],
        "shared_below_zero": [
            fault(device="// reads shared", says=["outside its shared memory", "which is below zero"])
        ],
        "shared_in_cluster": [fault(device="// reads shared", says=["outside its shared memory"])],
        "before_shared": [{"kind": "device-fault", "tied": "// blame", "says": ["start of a shared array"]}],
        "below_stack": [fault(device="// reads anywhere", says=["outside its thread's stack"])],
        "behind_stack": [{"kind": "device-fault", "tied": "// blame", "says": ["an illegal address", "local array"]}],
        "empty_map": [fault(device="cp_async_bulk_tensor(", says=["illegal instruction", "tensor map"])],
        "address_space": [fault(device="// address_space", says=["wrong address space", "__ldg"])],
        "stray_to_shared": [fault(device="// reads anywhere", says=["an illegal address", "such an array"])],
        "stray_to_local": [fault(device="// reads anywhere", says=["an illegal address", "such an array"])],
        "stray_as_global": [fault(device="// address_space", says=["an illegal address", "hence its error"])],
        "outside_surface": [fault(device="// outside", says=["outside a surface", "x counts bytes"])],
        "misaligned_in_surface": [fault(device="// misaligned", says=["misaligned place in a surface"])],
        "double_free": [{"kind": "device-fault", "tied": "// blame", "says": ["executed a trap"]}],
    },
}

# What programs/callee.cu must give, under -G or -rdc=true.
IN_CALLEE = {
    "alone": [fault(device="// writes", says=["misaligned"])],
    "beside": [fault(exact=False, device="// writes", says=["most likely", "holds no call"])],
    "pointer": [fault(exact=False, device="// stores", says=["most likely"])],
    "trap": [fault(exact=False, says=["most likely", "holds no trap"])],
}

# What programs/private_kernels.cu must give, also under -G or -rdc=true.
PRIVATE_KERNELS = {
    "in_file": [fault(kernel="in_file(int)")],
    "in_namespace": [fault(kernel="(anonymous namespace)::in_namespace(int)")],
    "in_template": [fault(kernel="void in_template<int>(int)")],
}

# With this, the long kernel of programs/loading_line.cu gets no marker.
ONE_CHANNEL = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}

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


WAITING = ("waiting_operations", "waiting_routines", "waiting_optimizers")


def operation_mismatches(name, report):
    """Of one of these workloads, whose GPU is busy for 0.1 s ahead of each operation."""
    script = (Path(__file__).parent / f"workloads/{name}.py").read_text()
    wanted = {
        line.strip(): line.split("# says: ")[1].split(" | ") for line in script.splitlines() if "# says: " in line
    }
    waits = [f for f in report["findings"] if f.get("cause") == "library-sync" and f["waited_ns"] > 50e6]
    found = [(source(f["site"]).strip(), f) for f in waits]
    wrong = [(line, f) for line, f in found if line not in wanted or not matches(f, "says", wanted[line])]
    missing = [f"no wait at {line}" for line in wanted if line not in dict(found)]
    return missing + [f"{line}: {f['message']}; {f['advice']}" for line, f in wrong]


def source(site):
    return (site or {}).get("source", "")


def matches(finding, key, wanted):
    related = finding.get("related", [])
    if key == "at":
        return wanted in source(finding["site"])
    if key == "device":
        return wanted in source(finding.get("device_site", {}).get("site"))
    if key == "device_file":
        return finding["device_site"]["site"]["file"].endswith(wanted)
    if key == "related":
        return all(
            any(r["role"] == role and text in source(r["site"]) for r in related) for role, text in wanted.items()
        )
    if key == "unrelated":
        return all(r["role"] != wanted for r in related)
    if key == "suspect":
        return any(wanted in source(s["site"]) for s in [finding, *(r for r in related if r["role"] == "suspect")])
    if key == "tied":
        return any(wanted in source(equal["site"]) for equal in finding.get("tied", []))
    if key == "says":
        return all(value in " ".join([finding["message"], *finding["evidence"], finding["advice"]]) for value in wanted)
    if key == "unsaid":
        return not matches(finding, "says", [wanted])
    if key == "idle_over_ms":
        return finding.get("gpu_idle_ns", 0) > wanted * 1e6
    return finding.get(key) == wanted


def mismatches(expected, report):
    """What is wrong with the report, in words."""
    loud = [finding for finding in report["findings"] if finding["severity"] != "note"]
    rotated = any(process["rotated"] for process in report["processes"])
    wrong = [] if report["complete"] or rotated else [f"incomplete: {report['caveats']}"]
    for wanted in expected:
        found = [f for f in loud if all(matches(f, key, value) for key, value in wanted.items())]
        if len(found) == 1:
            loud.remove(found[0])
        else:
            wrong.append(f"{len(found)} findings like {wanted}")
    return wrong + [f"unexpected {f['kind']}: {f['message']} {f['evidence']} at {source(f['site'])}" for f in loud]
