"""Writes the schema's enums and field numbers, and CUDA's error names, as plain C++ that needs no protobuf library."""

import argparse
import re
from pathlib import Path


def constant(name: str) -> str:
    return "k" + "".join(word.capitalize() for word in name.split("_"))


def wire_header(schema: str) -> str:
    schema = re.sub(r"//.*", "", schema)
    lines = ["#pragma once", "#include <cstdint>", "namespace culprit::wire {"]
    for name, body in re.findall(r"^enum (\w+) \{(.*?)^\}", schema, re.DOTALL | re.MULTILINE):
        prefix = re.sub(r"(?<!^)([A-Z])", r"_\1", name).upper() + "_"
        values = (f"{constant(key.removeprefix(prefix))} = {n}" for key, n in re.findall(r"(\w+) = (\d+);", body))
        lines.append(f"enum class {name} : uint8_t {{ {', '.join(values)} }};")
    for name, body in re.findall(r"^message (\w+) \{(.*?)^\}", schema, re.DOTALL | re.MULTILINE):
        fields = (f"{constant(key)} = {n}" for key, n in re.findall(r"(\w+) = (\d+)", body))
        lines.append(f"struct {name} {{ enum Field : uint32_t {{ {', '.join(fields)} }}; }};")
    return "\n".join([*lines, "}", ""])


def errors_header(include: Path) -> str:
    lines = ["#pragma once", "#include <cstdint>", "namespace culprit::protocol {"]
    lines.append("struct ErrorName { uint32_t code; const char* name; };")
    for table, header, pattern in (
        ("kRuntimeErrors", "driver_types.h", r"cudaSuccess|cudaError\w+"),
        ("kDriverErrors", "cuda.h", r"CUDA_SUCCESS|CUDA_ERROR_\w+"),
    ):
        text = (include / header).read_text(errors="replace")
        rows = (
            f'{{{code}, "{name}"}}' for name, code in re.findall(rf"^\s*({pattern})\s*=\s*(\d+)", text, re.MULTILINE)
        )
        lines.append(f"inline constexpr ErrorName {table}[] = {{ {', '.join(rows)} }};")
    return "\n".join([*lines, "}", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--include", type=Path, required=True, help="the toolkit's headers")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "wire.h").write_text(wire_header(Path(__file__).with_name("trace.proto").read_text()))
    (args.output / "error_names.h").write_text(errors_header(args.include))


if __name__ == "__main__":
    main()
