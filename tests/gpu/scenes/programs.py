"""How each scene of programs/ is run, and what culprit must find in it: live on a GPU, and in its recorded trace."""

from dataclasses import dataclass, field, replace

from .matching import beside_bystander, fault


@dataclass
class Scene:
    findings: list = field(default_factory=list)  # as in matching.py
    flags: tuple = ()
    status: int = 0
    env: dict = field(default_factory=dict)
    program: str = ""  # if it is not the scene's own name
    recorded: bool = True
    source: str = "markers"  # one that must have been in use


def unmapped(access, *says, **more):
    return Scene([fault(exact=False, access=access, says=says, **more)], source="fault-report")


def refused(*says, recorded=False, **more):
    return Scene([fault(says=says, **more)], source="fault-report", recorded=recorded)


def stuck(*flags, beside=(), **more):
    hang = {"kind": "hang", "at": "// blame", "related": {"waiting": "// waiting"}, **more}
    return Scene([hang, *beside], ("--hang-timeout", "1500ms", *flags), 143)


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
    "hang_by_race": stuck(
        related={"waiting": "// waiting", "race": "// blame"}, beside=[{"kind": "stream-race", "at": "// blame"}]
    ),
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
