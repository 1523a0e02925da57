"""The fuzzers' first inputs, made from the text traces and from what was recorded on a GPU."""

import ctypes
import struct
import tempfile
from pathlib import Path

from cli.test_text_traces import LIGHT, cases

from support import paths, wire
from support.text_trace import write_trace

MAX_BYTES = 8_000

# As in trace_input.h.
CHOICES, LOSSES, NOTES, SYMBOLS, DEFINITIONS, CHECKPOINT, SECOND_PROCESS = 1, 2, 3, 4, 5, 10, 16
LANES = {"0.0": DEFINITIONS, "1.0": 6, "2.0": 7, "3.0": 8, "1.1": 9}

# What few of the small traces have. Mutations then find the calls that can refer to it.
RARE_DEFINITIONS = [
    {"interpreter": {"version": "3.12", "minor": 12, "supported": True}},
    {"python_code": {"id": 1, "file": "/src/train.py", "name": "step", "first_line": 3, "line_table": "\x08\x01"}},
    {"python_code": {"id": 2, "file": "/site-packages/torch/autograd/graph.py", "name": "_engine_run_backward"}},
    {"python_stack": {"id": 1, "frames": [2, 1, 1, 4]}},
]
HORIZON = {"horizon": {"time_ns": 1, "lane": 1_000_001, "starts": [1, 0, 1]}}


def decompress(file):
    packed, plain = file.read_bytes(), ctypes.create_string_buffer(1 << 20)
    size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(plain, len(plain), packed, len(packed))
    assert size >= 0, file
    return plain.raw[:size]


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def fields(message):
    """Cuts a message, all of whose fields have a length, into one message for each."""

    def read(at):
        end = next(i for i in range(at, len(message)) if message[i] < 0x80) + 1
        return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(message[at:end])), end

    start = 0
    while start < len(message):
        length, body = read(read(start)[1])
        yield message[start : body + length]
        start = body + length


def trace_parts(trace):
    symbols = [part for file in trace.glob("symbols-*") for part in fields(decompress(file))]
    parts = [(SYMBOLS, part) for part in symbols]
    for shift, process in zip(
        (0, SECOND_PROCESS), sorted(path for path in trace.iterdir() if path.is_dir()), strict=False
    ):
        for file in sorted(process.iterdir()):
            lane = LANES.get(file.name.removesuffix(".zst"))
            if lane is not None:
                payload = decompress(file) if file.suffix == ".zst" else file.read_bytes()[16:]
                parts += [(shift + lane, record) for record in fields(payload)]
            elif file.name in ("notes", "losses"):
                parts.append((shift + (NOTES if file.name == "notes" else LOSSES), file.read_bytes()))
    return parts


def traces(scratch):
    for number, (_, lines, rules) in enumerate(cases()):
        sparse = number % 7 == 0 and ["only-with-markers"] not in rules
        write_trace(scratch / f"case{number}", lines, LIGHT if sparse else 1)
        yield scratch / f"case{number}"
    yield from sorted(path for path in (paths.SOURCE / "tests/recorded").iterdir() if path.is_dir())


def trace_seeds():
    newest = int((paths.SOURCE / "shim/protocol/layout.h").read_text().split("kFormatVersion = ")[1].split(";")[0])
    with tempfile.TemporaryDirectory() as scratch:
        for number, trace in enumerate(traces(Path(scratch))):
            parts = trace_parts(trace)
            if number % 8 == 0:
                parts += [(DEFINITIONS, wire.encode("Record", record)) for record in RARE_DEFINITIONS]
            if number % 16 == 1:
                parts += [(CHECKPOINT, record) for file, record in parts if file == LANES["1.0"]][:6]
                parts.append((DEFINITIONS, wire.encode("Record", HORIZON)))
            version = int((trace / "culprit-trace").read_text().split()[1])
            choices = bytes([newest - version, number * 7 % 32])
            seed = b"".join(
                varint(file << 3 | 2) + varint(len(data)) + data for file, data in [(CHOICES, choices), *parts]
            )
            if len(seed) <= MAX_BYTES:
                yield trace.name, seed


CUBIN, CALLERS, SMS, GRIDS, BLOCKS, WARPS, THREADS, PARAMETERS = 7, 8, 11, 12, 13, 14, 15, 18  # as in dump_file.h
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
FIRST_USER_TYPE = 0x80000000


def dump_seeds():
    """The recorded dump, cut down to its one code image and the SM that faulted; and the same with a living warp."""
    recorded = decompress(paths.SOURCE / "tests/dumps/warp-gone.zst")
    (headers_at,) = struct.unpack_from("<Q", recorded, 0x28)
    (count,) = struct.unpack_from("<H", recorded, 0x3C)
    sections = [SECTION_HEADER.unpack_from(recorded, headers_at + i * SECTION_HEADER.size) for i in range(count)]
    tables = [(s[1] - FIRST_USER_TYPE, recorded[s[4] : s[4] + s[5]], s[9]) for s in sections]
    (image,) = [body for table, body, _ in tables if table == CUBIN and body.startswith(b"\x7fELF")]
    ((sms, stride),) = [(body, stride) for table, body, stride in tables if table == SMS]
    sm = next(sms[at : at + stride] for at in range(0, len(sms), stride) if any(sms[at + 8 : at + 12]))
    (pc,) = struct.unpack_from("<Q", sm, 16)

    def dump(*parts):
        """Each part is a table, the number of its parent's section, and its one entry."""
        body, headers = b"", bytes(SECTION_HEADER.size)
        for table, parent, entry in parts:
            headers += SECTION_HEADER.pack(
                0, FIRST_USER_TYPE + table, 0, 0, 64 + len(body), len(entry), parent, 0, 1, len(entry)
            )
            body += entry + bytes(-len(entry) % 8)
        header = bytearray(recorded[:64])
        struct.pack_into("<Q", header, 0x28, 64 + len(body))
        struct.pack_into("<HH", header, 0x3C, len(parts) + 1, 0)
        return bytes(header) + body + headers

    yield "warp-gone", dump((CUBIN, 0, image), (SMS, 0, sm))
    yield (
        "living-warp",
        dump(
            (CUBIN, 0, image),
            (SMS, 0, sm),
            (GRIDS, 0, struct.pack("<4Q40x6I", 7, 0, 0, pc, 4, 1, 1, 32, 1, 1)),
            (PARAMETERS, 3, b"argument"),
            (BLOCKS, 2, struct.pack("<Q3I4x", 7, 3, 0, 0)),
            (WARPS, 5, struct.pack("<Q5I4x", pc, 0, 1, 1, 0, 1)),
            (THREADS, 6, struct.pack("<2Q5I4x", pc, 0, 0, 5, 0, 0, 14)),
            (CALLERS, 7, struct.pack("<2QI4x", 0, pc, 0)),
        ),
    )


def write_seeds(reader, folder):
    """Also copies the inputs that once crashed this reader."""
    crashers = [(file.name, file.read_bytes()) for file in Path(__file__).parent.glob(f"crashers/{reader}-*")]
    for name, seed in [*(trace_seeds() if reader == "trace" else dump_seeds()), *crashers]:
        (folder / name).write_bytes(seed)
