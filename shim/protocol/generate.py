"""Writes the schema's enums and field numbers, the table's traits and CUDA's error names as C++ without protobuf."""

import argparse
import re
from pathlib import Path


def constant(name: str) -> str:
    return "k" + "".join(word.capitalize() for word in re.split("[_-]", name))


def wire_header(schema: str) -> str:
    schema = re.sub(r"//.*", "", schema)
    lines = ["#pragma once", "#include <cstdint>", "namespace culprit::wire {"]
    for name, body in re.findall(r"^enum (\w+) \{(.*?)^\}", schema, re.DOTALL | re.MULTILINE):
        prefix = re.sub(r"(?<!^)([A-Z])", r"_\1", name).upper() + "_"
        values = [f"{constant(key.removeprefix(prefix))} = {n}" for key, n in re.findall(r"(\w+) = (\d+);", body)]
        lines.append(f"inline constexpr unsigned k{name}Count = {len(values)};")
        lines.append(f"enum class {name} : uint8_t {{ {', '.join(values)} }};")
    for name, body in re.findall(r"^message (\w+) \{(.*?)^\}", schema, re.DOTALL | re.MULTILINE):
        fields = (f"{constant(key)} = {n}" for key, n in re.findall(r"(\w+) = (\d+)", body))
        lines.append(f"struct {name} {{ enum Field : uint32_t {{ {', '.join(fields)} }}; }};")
    return "\n".join([*lines, "}", ""])


def trait_rows(table: str) -> str:
    """The rows of traits.h's two arrays. A value without a row, or a column without a member, does not compile."""
    lines = []
    for word, enum in (("operation", "Op"), ("resource", "Resource")):
        lines.append(f"constexpr {enum}Traits RowOf(wire::{enum} value) {{ {enum}Traits row; switch (value) {{")
        rows = re.findall(rf"^{word} (\S+)(.*)", table, re.MULTILINE)
        for name, columns in rows:
            lines.append(f"case wire::{enum}::{constant(name)}:")
            for column in columns.split():
                member, _, value = column.replace("-", "_").partition("=")
                lines.append(f"row.{member} = {f'decltype(row.{member})::{constant(value)}' if value else 'true'};")
            lines.append("break;")
        lines.append("} return row; }")
        values = ", ".join(f"RowOf(wire::{enum}{{{number}}})" for number in range(len(rows)))
        lines.append(f"inline constexpr {enum}Traits k{enum}Traits[] = {{ {values} }};")
        lines.append(f"static_assert(std::size(k{enum}Traits) == wire::k{enum}Count);")
    return "\n".join([*lines, ""])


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


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that a new row in the table does not rebuild the collector."""
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--include", type=Path, required=True, help="the toolkit's headers")
    parser.add_argument("--table", type=Path, required=True, help="functions.table")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    write(args.output / "wire.h", wire_header(Path(__file__).with_name("trace.proto").read_text()))
    write(args.output / "trait_rows.inc", trait_rows(args.table.read_text()))
    write(args.output / "error_names.h", errors_header(args.include))


if __name__ == "__main__":
    main()
