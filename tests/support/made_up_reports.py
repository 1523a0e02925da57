"""What a pool and the driver's fault report add to a made-up process. Each takes a statement's word, site and options."""

from support.made_up_process import argument_key

PAGE_BYTES = 4096
ACCESSES = {"read": 0, "write": 1, "atomic": 2}
WARP_ERRORS = {
    "misaligned": 0x0500000F,
    "shared": 0x0C00000E,
    "far-shared": 0x0C00000B,
    "operand": 0x0001000B,
    "unnamed": 0x0001000E,
    "local": 0x0401000E,
    "not-global": 0x00010010,
    "no-block": 0x00010022,
    "overflow": 0x0300000E,
    "wild": 0x0128000E,
    "arrival": 0x00020021,
    "unknown": 0x77,
}
CLUSTER_ERRORS = {"not-running": 0x101, "outside": 0x102, "unknown": 0x77}


def write_block(process, kind, site, options, **fields):
    if not process.tensors:
        process.definitions.append({"sources": {"tensors": 1}})
    process.time += 1000
    process.write(1, kind, {"stack": process.stack(site, options), "live_bytes": process.live_bytes, **fields})


def tensor(process, name, site, options):
    process.live_bytes += int(options["bytes"])
    block = {"address": process.address(options["at"]), "bytes": int(options["bytes"])}
    write_block(process, "block_made", site, options, **block)
    process.tensors[name] = block


def drop(process, name, site, options):
    process.live_bytes -= process.tensors[name]["bytes"]
    write_block(process, "block_freed", site, options, **process.tensors[name])


def refuse(process, size, site, options):
    write_block(process, "block_refused", site, options, bytes=int(size), reserved_bytes=int(options["reserved"]))


def unseen_tensor(process, size, _site, _options):
    process.live_bytes += int(size)


def changed_source(process, work, _site, _options):
    name, _, ticket = work.partition(":")
    process.write(1, "changed_source", {"stream": process.streams[name].id, "ticket": int(ticket)})


def launched(process, name):
    (kernel,) = [each["kernel"]["id"] for each in process.definitions if name in each.get("kernel", {}).get("name", "")]
    return kernel


def follows_pointers(process, kernel, _site, _options):
    process.definitions.append({"pointer_followers": {"kernels": [launched(process, kernel)]}})


def launches_work(process, kernel, _site, _options):
    process.definitions.append({"gpu_launcher": {"kernel": launched(process, kernel)}})


def unread(process, kernel, _site, options):
    places = [word.partition(":") for word in options["words"].split(",")]
    keys = [argument_key(int(index), offset or None) for index, _, offset in places]
    process.definitions.append({"unread_words": {"kernel": launched(process, kernel), "keys": keys}})


def variable(process, name, _site, options):
    """For the report that follows at once."""
    kernel = launched(process, options["of"])
    place = {"address": process.address(options["at"]), "bytes": int(options["bytes"])}
    process.definitions.append(
        {"used_variable": {"report_ns": process.time + 1, "kernel": kernel, "name": name, **place}}
    )


def report(process, **fields):
    process.definitions.append({"fault_report": {"time_ns": process.time + 1, "source": 1, **fields}})


def page_fault(process, place, _site, options):
    (access,) = [number for name, number in ACCESSES.items() if name in options]
    report(process, page=process.address(place) // PAGE_BYTES * PAGE_BYTES, access=access, on_host="on-host" in options)


def bad_instruction(process, kernel, _site, options):
    (error,) = [number for name, number in WARP_ERRORS.items() if name in options]
    proof = {"kernel": process.kernel(kernel, options)["kernel"], "context": process.context(options)}
    if "non-callers" in options:
        others = [launched(process, name) for name in options["non-callers"].split(",")]
        proof = {"function": kernel, "non_callers": others, "context": proof["context"]}
    report(process, pc=0x1000, warp_error=error, address=process.address(options.get("at", "null")), **proof)


def cluster_error(process, cause, _site, options):
    """No kernel that it names has a cluster size of its own. The fault has also stopped a warp."""
    process.definitions.append(
        {"kernels_without": {"cluster": [launched(process, k) for k in options["plain"].split(",")]}}
    )
    report(process, cluster_error=CLUSTER_ERRORS[cause], trap=True)


STATEMENTS = {
    function.__name__.replace("_", "-"): function
    for function in (
        tensor,
        drop,
        refuse,
        unseen_tensor,
        changed_source,
        variable,
        follows_pointers,
        launches_work,
        unread,
        page_fault,
        bad_instruction,
        cluster_error,
    )
}
