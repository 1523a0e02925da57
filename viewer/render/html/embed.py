"""Puts the page's markup, style and script together, as C++ strings between which the renderer writes its data."""

import argparse
import base64
import hashlib
import re
from pathlib import Path

NAMES = ("kPageBeforeText", "kPageBeforeData", "kPageAfterData")


def inline(element: str, files: list[Path]) -> tuple[str, str]:
    """The element with these files' contents, and the source by which a Content-Security-Policy allows just that."""
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    if f"</{element}" in text.lower() or "<!--" in text:
        raise SystemExit(f"the page's {element} holds text that would end its element")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return f"<{element}>{text}</{element}>", f"'sha256-{digest}'"


def literal(text: str) -> str:
    escaped = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in text.encode()]
    return "\n".join(f'"{"".join(escaped[at : at + 100])}"' for at in range(0, len(escaped), 100))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markup", type=Path, required=True)
    parser.add_argument("--styles", type=Path, nargs="+", required=True)
    parser.add_argument("--scripts", type=Path, nargs="+", required=True)
    parser.add_argument("--licence", type=Path, required=True, help="of the library that every page carries")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()

    style, style_source = inline("style", args.styles)
    script, script_source = inline("script", args.scripts)
    values = {
        "<!--STYLE-->": style,
        "<!--SCRIPT-->": script,
        "STYLE_SOURCE": style_source,
        "SCRIPT_SOURCE": script_source,
        "LICENCE_TEXT": args.licence.read_text(encoding="utf-8"),
    }
    parts = re.split("TEXT_REPORT|PACKED_DATA", args.markup.read_text(encoding="utf-8"))
    lines = ['#include "viewer/render/html/shell.h"', "using namespace std::string_view_literals;"]
    for index, name in enumerate(NAMES):
        filled = re.sub("|".join(values), lambda match: values[match[0]], parts[index])
        lines.append(f"const std::string_view culprit::{name} =\n{literal(filled)}sv;")
    args.output.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
