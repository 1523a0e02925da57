"""Generates API descriptions, argument capture, wrappers and exports from functions.table and CUPTI's headers."""

import argparse
import json
import re
import sys
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

HERE = Path(__file__).parent
CALLBACK_IDS = 2048  # per domain; api.h has the same number
API_FLAGS = ["default-stream", "getter", "late-getter", "no-result", "peer-access", "outlives-context", "imported",
             "must-be-ready", "sized-by-driver", "loads-code", "starts-runtime", "gives-kernel", "green"]  # fmt: skip
FLAGS = {*API_FLAGS, "cupti-only"}
# A call of these means nothing without its stream.
STREAM_OPS = {"launch", "copy", "memset", "graph-launch", "signal", "wait-signal", "host-function", "enqueue",
              "sync-stream", "query-stream", "begin-capture", "reorder"}  # fmt: skip
PLAIN_OPS = {"other", "get-last-error", "peek-last-error"}
PLAIN_EXPORTS = [
    "InitializeInjection",
    "InitializeInjectionNvtx2",
    "InitializeInjectionNvtxExtension",
    "__asan_default_options",
]
CUPTI_EXPORTS = ["Subscribe", "Subscribe_v2", "Unsubscribe", "EnableCallback", "EnableDomain", "EnableAllDomains",
                 "GetCallbackState", "GetEnabledCallbacks", "Finalize"]  # fmt: skip
MAJORS = ["12", "13"]

Parameters = list[tuple[str, str]]  # type, name


@dataclass
class Row:
    patterns: list[str]
    op: str = "other"
    resource: str = "none"
    waits: str = "never"
    flags: set[str] = field(default_factory=set)
    fields: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Function:
    """One variant of a CUDA function, as CUPTI or the runtime's exports name it."""

    variant: str
    slot: int
    driver: bool
    parameters: Parameters | None = None
    row: Row = field(default_factory=lambda: Row([]))
    capture: str = ""
    declared: bool = False  # its parameters are from other_toolkits.txt

    @property
    def stream(self) -> str | None:
        return next((name for _, name in self.parameters or [] if name in ("stream", "hStream")), None)


def constant(word: str) -> str:
    return "k" + "".join(part.capitalize() for part in word.split("-"))


def public_name(variant: str) -> str:
    return re.sub(r"(_v\d+|_ptsz|_ptds)+$", "", variant).lstrip("_")


def data_lines(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def read_rows() -> list[Row]:
    rows: list[Row] = []
    heading: list[str] = []
    for line in data_lines(HERE / "functions.table"):
        if line.startswith(("operation ", "resource ")):  # protocol/generate.py reads these
            continue
        if line.startswith("["):
            heading = line.strip("[]").split()
            continue
        names, *fields = line.split()
        row = Row(names.split(","), heading[0], fields=[(f.partition("=")[0], f.partition("=")[2]) for f in fields])
        for word in heading[1:]:
            if word in FLAGS:
                row.flags.add(word)
            elif word.startswith("waits="):
                row.waits = word.removeprefix("waits=")
            else:
                row.resource = word
        rows.append(row)
    return rows


def read_without_row() -> list[str]:
    return [pattern for line in data_lines(HERE / "without_row.txt") for pattern in line.split()]


def split_parameters(text: str) -> Parameters:
    return [(kind.strip(), member) for kind, member in re.findall(r"([^;]*?)(\w+);", text)]


def read_headers(include: Path) -> list[Function]:
    structs: dict[str, Parameters] = {}
    for header in ("generated_cuda_runtime_api_meta.h", "generated_cuda_meta.h"):
        for name, body in re.findall(r"struct (\w+)_params_st \{(.*?)\}", (include / header).read_text(), re.DOTALL):
            if re.search(r"CUDA_(MEMCPY|ARRAY)\w*_v1", body):  # from before CUDA 3.2; the headers leave them empty
                continue
            structs[name] = split_parameters(body)
    functions = []
    for driver, header in ((False, "cupti_runtime_cbid.h"), (True, "cupti_driver_cbid.h")):
        for name, number in re.findall(r"_TRACE_CBID_(_*cu\w+)\s*=\s*(\d+)", (include / header).read_text()):
            functions.append(Function(name, int(number) + CALLBACK_IDS * driver, driver, structs.get(name)))
    return functions


def read_other_toolkits() -> list[Function]:
    functions = []
    for line in data_lines(HERE / "other_toolkits.txt"):
        name, number, parameters = line.split(maxsplit=2)
        driver = not name.startswith("cuda")
        slot = int(number) + CALLBACK_IDS * driver
        functions.append(Function(name, slot, driver, split_parameters(parameters), declared=True))
    return functions


def read_functions(include: Path) -> list[Function]:
    """The headers' functions, and those that a program built with another toolkit may call."""
    functions = {function.slot: function for function in read_headers(include)}
    types = set(re.findall(r"\w+", "".join(path.read_text() for path in include.glob("generated_cuda*_meta.h"))))
    for other in read_other_toolkits():
        if not all(set(re.findall(r"\w+", kind)) <= types for kind, _ in other.parameters or []):
            other.parameters, other.declared = None, False  # this toolkit lacks one of its types
        if other.slot not in functions or functions[other.slot].parameters is None:
            functions[other.slot] = other
    return sorted(functions.values(), key=lambda function: function.slot)


def capture_body(function: Function, row: Row) -> str:
    names = [name for _, name in function.parameters or []]
    entry: list[str] = []
    returned: list[str] = []
    helpers: list[str] = []
    is_getter = "getter" in row.flags or "late-getter" in row.flags
    for key, expression in row.fields + ([("stream", function.stream)] if function.stream and not is_getter else []):
        chosen = next((name for name in expression.split("|") if name in names), expression)
        if chosen.endswith("|"):
            continue
        if key in ("node", "direction"):
            chosen = f"{'NodeKind' if key == 'node' else 'Direction'}::{chosen}"
        code = re.sub(rf"(?<![\w.>])({'|'.join(names)})\b", r"p.\1", chosen)
        if key == "with":
            helpers.append(code.replace("(", "(out, returned, ", 1) + ";")
        else:
            (returned if code.startswith("*") else entry).append(f"Assign(out.{key}, {code});")
    if not entry + returned + helpers:
        return ""
    return f"if (returned) {{ {' '.join(returned)} }} else {{ {' '.join(entry)} }} {' '.join(helpers)}"


def needs_parameters(row: Row) -> bool:
    optional = row.op == "sync-context"  # the variants without parameters concern the current context
    return (bool(row.fields) and not optional) or row.op in STREAM_OPS


def without_parameters(row: Row) -> Row:
    """What can still be said of a call whose arguments cannot be read."""
    if not needs_parameters(row):
        return row
    harmless = row.op in ("other", "query-event")
    return Row(row.patterns, "other" if harmless else "unknown")


def apply_rows(functions: list[Function], rows: list[Row]) -> list[str]:
    """Returns the patterns that match nothing."""
    unused = []
    for row in rows:
        for pattern in row.patterns:
            matches = [f for f in functions if fnmatchcase(public_name(f.variant), pattern) and not f.row.patterns]
            if not matches and row.op != "unknown":  # which is what a function newer than the headers is anyway
                unused.append(pattern)
            for function in matches:
                if function.parameters is not None:
                    function.row, function.capture = row, capture_body(function, row)
                elif not function.variant.startswith("__"):  # glue is reported under its public name
                    function.row = without_parameters(row)
    return unused


def description(function: Function, capture: int) -> str:
    row = function.row
    flags = {
        "driver": function.driver,
        "takes_stream": bool(function.capture and function.stream) or any("LaunchConfig" in e for _, e in row.fields),
        "per_thread": bool(re.search("_pt(sz|ds)", function.variant)),
        **{flag.replace("-", "_"): flag in row.flags for flag in API_FLAGS},
        "plain": not function.capture and row.op in PLAIN_OPS,
        "glue": function.variant.startswith("__"),
    }
    return (
        f"{{.capture = {capture}, .slot = {function.slot}, "
        f".op = Op::{constant(row.op)}, .resource = Resource::{constant(row.resource)}, "
        f".waits = Waits::{constant(row.waits)}, "
        + ", ".join(f".{name} = {str(value).lower()}" for name, value in flags.items())
        + f', .name = {{"{public_name(function.variant)}"}}}}'
    )


def parameters_header(functions: list[Function]) -> str:
    lines = ["#pragma once", "#include <cupti.h>"]
    for function in functions:
        if function.declared:
            members = " ".join(f"{kind} {name};" for kind, name in function.parameters or [])
            lines.append(f"struct {function.variant}_params {{ {members} }};")
    return "\n".join([*lines, ""])


def table_source(functions: list[Function]) -> str:
    lines = [
        '#include "shim/api/parameters.h"',
        '#include "shim/api/read_nodes.h"',
        "namespace culprit::shim {",
        "namespace {",
    ]
    captures = ["nullptr"]
    apis = []
    for function in functions:
        apis.append(description(function, len(captures) if function.capture else 0))
        if function.capture:
            captures.append(f"Capture_{function.variant}")
            lines.append(
                f"void Capture_{function.variant}(const void* raw, bool returned, Arguments& out) {{ "
                f"[[maybe_unused]] const auto& p = *static_cast<const {function.variant}_params*>(raw); {function.capture} }}"
            )
    lines += ["}", f"constinit const Capture kCaptures[] = {{{', '.join(captures)}}};"]
    lines += ["constinit const Api kApis[] = {", *(api + "," for api in apis), "};"]
    position = {function.slot: index + 1 for index, function in enumerate(functions)}
    positions = ",".join(str(position.get(slot, 0)) for slot in range(max(position) + 1))
    lines.append(f"constinit const std::array<uint16_t, kApiSlots> kApiPositions = {{{positions}}};")
    lines.append(f"static_assert(kCallbackIds == {CALLBACK_IDS});")
    lines.append(f"constexpr const char* kWithoutRow[] = {{{', '.join(map(json.dumps, read_without_row()))}}};")
    lines.append("std::span<const Api> AllApis() { return kApis; }")
    lines.append("std::span<const char* const> FunctionsWithoutRow() { return kWithoutRow; }")
    return "\n".join([*lines, "}", ""])


def describe_export(name: str, functions: list[Function]) -> Function:
    """Returns the function that describes an export, adding one where CUPTI's cannot serve."""
    wanted = name.lstrip("_")
    known = [f for f in functions if not f.driver and re.sub(r"_v\d{4,}$", "", f.variant) == wanted]
    if known and "cupti-only" not in known[-1].row.flags:
        # A wrapper with the wrong signature would break the program.
        if len({len(f.parameters or []) for f in known if f.capture}) > 1:
            sys.exit(f"functions.table: {wanted} has several signatures, so its row must be cupti-only")
        return known[-1]
    row = without_parameters(known[-1].row) if known else Row([])
    functions.append(Function(wanted, max(2 * CALLBACK_IDS, functions[-1].slot + 1), driver=False, row=row))
    return functions[-1]


def wrapper(name: str, major: str, index: int, function: Function) -> str:
    own = f"culprit_{name}_{major}"
    target = f'Target{{{index}, {function.slot}, {{"{name}"}}, {{"libcudart.so.{major}"}}}}'
    if function.capture and function.parameters:
        declared = ", ".join(f"{kind} {member}" for kind, member in function.parameters)
        passed = ", ".join(member for _, member in function.parameters)
        head, body = f"uint64_t {own}({declared})", f"Forward<{function.variant}_params>"
    elif "getter" in function.row.flags:
        if len(function.parameters or []) > 2:
            sys.exit(f"functions.table: {name} has too many parameters for a getter's wrapper")
        head, body, passed = f"uint64_t {own}(uint64_t first, uint64_t second)", "ForwardGetter", "first, second"
    else:
        head, body, passed = f"uint64_t {own}(CULPRIT_ANY_PARAMETERS)", "ForwardAny", "CULPRIT_ANY_ARGUMENTS"
    hot = "[[gnu::hot, gnu::flatten]] " if body == "ForwardGetter" or function.row.op == "launch" else ""
    return (
        f"CULPRIT_WRAPPER {hot}{head} {{ static constexpr Target kTarget = {target}; "
        f"return {body}(kTarget, __builtin_return_address(0), {passed}); }}\n"
        f'asm(".symver {own},{name}@libcudart.so.{major}");'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--include", type=Path, required=True, help="CUPTI's headers")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    functions = read_functions(args.include)
    for pattern in apply_rows(functions, read_rows()):
        print(f"functions.table: this toolkit has no {pattern}", file=sys.stderr)

    wrappers = [
        '#include "shim/api/parameters.h"',
        '#include "shim/intercept/forward.h"',
        "using namespace culprit::shim;",
    ]
    exported: dict[str, list[str]] = {major: [] for major in MAJORS}
    for name, *majors in map(str.split, data_lines(HERE / "runtime_exports.txt")):
        if "glue" not in majors:
            function = describe_export(name, functions)
            for major in majors:
                wrappers.append(wrapper(name, major, len(wrappers), function))
                exported[major].append(name)
    wrappers.append(f"static_assert({len(wrappers)} <= kMaxWrappers);")

    # Our own node comes first: the loader lets unversioned references bind to the first node, hidden or not.
    script = [f"CULPRIT_1 {{ global: {'; '.join(PLAIN_EXPORTS)}; local: *; }};"]
    script.append("GLIBC_2.2.5 { global: _exit; _Exit; dlclose; dlsym; };")  # programs ask for them by libc's version
    script.append("GLIBC_2.34 { global: dlclose; dlsym; };")
    for major, names in exported.items():
        script.append(f"libcudart.so.{major} {{ global: {'; '.join(names)}; }};")
        script.append(f"libcupti.so.{major} {{ global: {'; '.join('cupti' + name for name in CUPTI_EXPORTS)}; }};")

    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "parameters.h").write_text(parameters_header(functions))
    (args.output / "table.cc").write_text(table_source(functions))
    (args.output / "wrappers.cc").write_text("\n".join([*wrappers, ""]))
    (args.output / "exports.map").write_text("\n".join([*script, ""]))


if __name__ == "__main__":
    main()
