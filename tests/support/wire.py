"""Writes the files of a trace from dictionaries, with the field numbers that the schemas give."""

import re
import struct

from support import paths

_SCHEMA = "".join(
    (paths.SOURCE / name).read_text() for name in ("shim/protocol/trace.proto", "collector/ingest/notes.proto")
)
_SCHEMA = re.sub(r"//.*", "", _SCHEMA)
ENUMS = {name: int(number) for name, number in re.findall(r"\b([A-Z_]+) = (\d+);", _SCHEMA)}
_FIELDS = {
    message: {name: (kind, int(number)) for kind, name, number in re.findall(r"(\w+) (\w+) = (\d+)", body)}
    for message, body in re.findall(r"^message (\w+) \{(.*?)^\}", _SCHEMA, re.DOTALL | re.MULTILINE)
}


def _varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def encode(message, fields):
    """None stands for an absent field."""
    out = b""
    for name, values in fields.items():
        kind, number = _FIELDS[message][name]
        for value in [] if values is None else values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out += _varint(number << 3) + _varint(value)
            else:
                body = encode(kind, value) if isinstance(value, dict) else value.encode()
                out += _varint(number << 3 | 2) + _varint(len(body)) + body
    return out


def _crc_entry(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC = [_crc_entry(byte) for byte in range(256)]


def write_lane(folder, lane, records):
    """One chunk, so at most 1 MiB."""
    payload = b"".join(encode("Record", record) for record in records)
    checksum = 0xFFFFFFFF
    for byte in payload:
        checksum = checksum >> 8 ^ _CRC[(checksum ^ byte) & 0xFF]
    (folder / f"{lane}.0").write_bytes(struct.pack("<4sIII", b"CLPT", 2, len(payload), checksum) + payload)


def write_symbols(trace, symbols):
    """As a zstd frame of one stored block."""
    data = encode("Symbols", symbols)
    header = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(data)) + struct.pack("<I", len(data) << 3 | 1)[:3]
    (trace / "symbols-made-up").write_bytes(header + data)
