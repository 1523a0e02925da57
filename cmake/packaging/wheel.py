"""Packs an installed tree as a wheel, so that pip unpacks it into an environment's own bin, lib and share."""

import argparse
import base64
import csv
import hashlib
import io
import stat
import zipfile
from pathlib import Path


def digest(data: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def headers(fields: dict[str, str]) -> bytes:
    return "".join(f"{name}: {value}\n" for name, value in fields.items()).encode()


def tree_files(tree: Path, stem: str) -> dict[str, bytes]:
    files = {}
    for path in sorted(tree.rglob("*")):
        if path.is_file():
            place = path.relative_to(tree)
            name = f"scripts/{place.name}" if place.parts[0] == "bin" else f"data/{place}"
            files[f"{stem}.data/{name}"] = path.read_bytes()
    return files


def write_wheel(wheel: Path, files: dict[str, bytes], record_name: str) -> None:
    record = io.StringIO()
    rows = [(name, digest(data), str(len(data))) for name, data in files.items()]
    csv.writer(record, lineterminator="\n").writerows([*rows, (record_name, "", "")])
    wheel.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in (files | {record_name: record.getvalue().encode()}).items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if ".data/scripts/" in name else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("output", type=Path, help="the folder for the wheel")
    for option in ("--version", "--summary", "--platform"):
        parser.add_argument(option, required=True)
    given = parser.parse_args()

    stem = f"culprit-{given.version}"
    tag = f"py3-none-{given.platform}"
    files = tree_files(given.tree, stem)
    files[f"{stem}.dist-info/METADATA"] = headers(
        {
            "Metadata-Version": "2.1",
            "Name": "culprit",
            "Version": given.version,
            "Summary": given.summary,
            "License": "Apache-2.0",
        }
    )
    files[f"{stem}.dist-info/WHEEL"] = headers(
        {"Wheel-Version": "1.0", "Generator": "culprit", "Root-Is-Purelib": "false", "Tag": tag}
    )
    wheel = given.output / f"{stem}-{tag}.whl"
    write_wheel(wheel, files, f"{stem}.dist-info/RECORD")
    print(wheel)


if __name__ == "__main__":
    main()
