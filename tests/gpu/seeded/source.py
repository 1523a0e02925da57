"""The text of one program while it is being written: its lines, variables, streams and memory."""

import random
from dataclasses import dataclass, field

PLANTED = "// planted"
GUILTY_REPLAY = "// the replay that faults"
SLOT_WORDS = 16


@dataclass(frozen=True)
class Stream:
    name: str
    kind: str  # legacy, per-thread, blocking, non-blocking or green

    @property
    def blocks(self):
        """Whether it and the legacy stream wait for each other."""
        return self.kind in ("legacy", "per-thread", "blocking")


@dataclass
class Chain:
    """A word that kernels advance one after another, and the stream that holds the latest of them."""

    slot: int
    stream: Stream
    value: int = 0

    @property
    def cell(self):
        return f"device + {self.slot}"


@dataclass
class Source:
    random: random.Random
    alike: bool = False  # two kernels and one buffer, so that evidence can tell little
    fault: str = ""
    streams: list = field(default_factory=list)
    declarations: list = field(default_factory=list)
    expectations: list = field(default_factory=list)
    releases: list = field(default_factory=list)
    features: set = field(default_factory=set)
    slots: int = 0

    def chance(self, probability):
        return self.random.random() < probability

    def variable(self, kind, stem, value=""):
        name = f"{stem}{len(self.declarations)}"
        self.declarations.append(f"{kind} {name}{{{value}}};")
        return name

    def slot(self):
        """The index of 64 bytes that nothing else uses, in any of the kinds of memory."""
        self.slots += 1
        return self.slots * SLOT_WORDS

    def spare(self):
        return f"device + {self.slot()}"

    def draw(self, choices):
        """One of the functions, whose name becomes a feature of the program."""
        chosen = self.random.choice(choices)
        self.features.add(chosen.__name__.replace("_", " "))
        return chosen

    def stream(self, fits=lambda stream: True):
        return self.random.choice([stream for stream in self.streams if fits(stream)])

    @property
    def has_green(self):
        return any(stream.kind == "green" for stream in self.streams)


class Thread:
    """Writes the lines of one host thread.

    A context-wide call from any thread breaks a capture, so a thread that runs beside others has its graphs built
    beforehand, by `builder`.
    """

    def __init__(self, source, builder=None):
        self.source = source
        self.random = source.random
        self.lines = []
        self.builder = builder or self

    @property
    def alone(self):
        return self.builder is self

    def write(self, *lines):
        self.lines += lines

    def call(self, *calls):
        self.lines += [f"OK({call});" for call in calls]

    def event(self):
        event = self.source.variable("cudaEvent_t", "event")
        flags = self.random.choice(["cudaEventDisableTiming", "cudaEventDefault"])
        self.call(f"cudaEventCreateWithFlags(&{event}, {flags})")
        return event

    def drop(self, release):
        """Releases something that work may still be using: at once, so that its handle is reused, or at the end."""
        if self.source.chance(0.5):
            self.call(release)
        else:
            self.source.releases.append(release)

    def drop_event(self, event):
        self.drop(f"cudaEventDestroy({event})")

    def new_stream(self, kind):
        stream = Stream(self.source.variable("cudaStream_t", kind.replace("-", "_")), kind)
        if kind == "green":
            self.call(f"cuGreenCtxStreamCreate(&{stream.name}, green, CU_STREAM_NON_BLOCKING, 0)")
        else:
            flags = "cudaStreamDefault" if kind == "blocking" else "cudaStreamNonBlocking"
            self.call(f"cudaStreamCreateWithFlags(&{stream.name}, {flags})")
        return stream

    def order(self, first, then):
        event = self.event()
        self.call(f"cudaEventRecord({event}, {first.name})", f"cudaStreamWaitEvent({then.name}, {event})")
        self.drop_event(event)
