"""What a graph does, apart from how it is built: a list of parts that run one after another."""

from dataclasses import dataclass

from seeded.work import Launch


@dataclass
class Step:
    """Advances the chain."""

    launch: Launch
    node: str | None = None  # once added by hand: the variable that holds it, and the index of that line
    line: int = 0


@dataclass
class Branch:
    """A kernel on memory of its own, beside the parts that follow."""

    launch: Launch


@dataclass
class RoundTrip:
    """Copies the chain's word away, clears it, and copies it back."""

    cell: str
    spare: str


@dataclass
class HostFunction:
    pass


@dataclass
class Record:
    event: str


@dataclass
class Wait:
    event: str


@dataclass
class Child:
    parts: list
    moved: bool


@dataclass
class Conditional:
    kind: str  # If, While or Switch
    value: int  # the condition; for While, the number of rounds
    bodies: list

    def parts_run(self):
        if self.kind == "While":
            return self.bodies[0] * self.value
        index = self.value if self.kind == "Switch" else 1 - self.value
        return self.bodies[index] if index < len(self.bodies) else []


# What may be drawn where. CUDA allows no conditional node in a child graph, and no host node in a conditional body.
FLAT = ("step", "step", "branch", "round trip", "host function")
ANY = (*FLAT, "child", "moved child", "conditional", "conditional")
IN_CHILD = ("step", "step", "branch", "round trip")
IN_BODY = (*IN_CHILD, "child", "conditional")


def draw_plan(source, cell, kinds=ANY, depth=0):
    draw = source.random
    parts = [draw_part(source, cell, draw.choice(kinds), depth) for _ in range(draw.randint(0, 2 if depth else 4))]
    if not parts or source.chance(0.7) or not launches_run(parts):
        parts.insert(draw.randint(0, len(parts)), Step(Launch(source, cell)))
    return parts


def draw_part(source, cell, kind, depth):
    draw = source.random
    source.features.add(f"graph: {kind}")
    if kind in ("child", "moved child"):
        return Child(draw_plan(source, cell, IN_CHILD, depth + 1), kind == "moved child")
    if kind == "conditional":
        form, bodies = draw.choice([("If", 1), ("If", 2), ("While", 1), ("Switch", 3)])
        value = draw.choice([0, 1, 1] if form == "If" else [1, 2, 3] if form == "While" else [0, 1, 2, 3])
        inner = IN_CHILD if depth else IN_BODY
        return Conditional(form, value, [draw_plan(source, cell, inner, depth + 1) for _ in range(bodies)])
    if kind == "branch":
        return Branch(Launch(source, source.spare(), draw.choice([200, 1000, 3000])))
    if kind == "round trip":
        return RoundTrip(cell, source.spare())
    return HostFunction() if kind == "host function" else Step(Launch(source, cell))


def launches_run(parts):
    """The steps and branches that one replay runs, in order."""
    found = []
    for part in parts:
        if isinstance(part, Step | Branch):
            found.append(part)
        elif isinstance(part, Child | Conditional):
            found += launches_run(part.parts if isinstance(part, Child) else part.parts_run())
    return found


def advance(parts, value):
    for part in launches_run(parts):
        value = part.launch.advance(value) if isinstance(part, Step) else value
    return value


def with_other_launches(source, parts):
    """A flat plan of the same shape, with which an executable graph can be updated."""
    return [type(p)(Launch(source, p.launch.cell)) if isinstance(p, Step | Branch) else p for p in parts]
