"""What can be known of tests/gpu's generated programs without a GPU: that they build, and that their judge can fail."""

import shutil
import sys
import unittest
from unittest import mock

from support import paths
from support.case import Case

sys.path.insert(0, str(paths.SOURCE / "tests/gpu"))
import overruns
import seeded_faults
from seeded.program import Program, main_file
from seeded.verdict import FAULTED, OFFENCES, RIGHT, judge

PROGRAMS = [Program(seed) for seed in range(60)]


def at(program, line, **fields):
    return {"site": {"file": f"/src/{program.file_name}", "line": line}} | fields


def offences(program, site, related=(), exact=False):
    related = [at(program, line, role=role) for role, line in related]
    fault = at(program, site, kind="device-fault", severity="error", exact=exact, related=related)
    return judge([program], FAULTED, {"complete": True, "findings": [fault]})[program.seed] & set(OFFENCES)


class SeededProgramsTest(Case):
    @unittest.skipUnless(shutil.which("nvcc") and paths.CUDA_MAJOR >= 13, "they need nvcc 13")
    def test_they_build(self):
        for program in PROGRAMS[:16]:
            self.write(program.file_name, "\n".join(program.lines))
        source = self.write("seeded.cu", main_file(PROGRAMS[:16]))
        include = f"-I{paths.SOURCE}/tests/gpu/seeded"
        self.execute("nvcc", "-ccbin", paths.COMPILER, "-std=c++17", "-arch=sm_90", include, "-c", source)

    @unittest.skipUnless(shutil.which("nvcc"), "it needs nvcc")
    def test_the_overruns_build(self):
        for name, *flags in overruns.SOURCES.values():
            source = paths.SOURCE / f"tests/gpu/programs/{name}.cu"
            self.execute("nvcc", "-ccbin", paths.COMPILER, "-std=c++17", "-arch=sm_90", *flags, "-c", source)

    def test_the_judge_of_an_overrun(self):
        def verdict(first, second, buffer, tied=(), evidence=()):
            related = [
                {"role": "suspect", "site": {"source": second}},
                {"role": "allocated", "site": {"source": buffer}},
            ]
            fault = {"site": {"source": first}, "exact": False, "message": "", "advice": "", "evidence": evidence}
            fault |= {"related": related, "tied": [{"site": {"source": line}} for line in tied]}
            return [text.partition(": ")[2] for text in overruns.judge({"findings": [fault]})]

        self.assertEqual(verdict("// blame", "a", "// overrun"), ["first alone", "right"])
        self.assertEqual(verdict("a", "// blame", "b"), ["behind an innocent one", "wrong"])
        self.assertEqual(verdict("a", "// blame", "b", tied="ac"), ["behind equals", "wrong"])
        self.assertEqual(verdict("a", "c", "b", evidence=["either may be"]), ["missing", "none, or one of two"])

    def test_the_judge_of_a_launch(self):
        program = next(p for p in PROGRAMS if p.planted and not p.simple and not p.replay_lines)
        (guilty,) = program.guilty_lines
        self.assertEqual(offences(program, guilty, exact=True), set())
        self.assertEqual(offences(program, 1, [("suspect", guilty)]), set())
        self.assertEqual(offences(program, 1, [("seen-at", guilty)]), {"true launch missing"})
        self.assertEqual(offences(program, 1, exact=True), {"true launch missing", "wrongly exact"})

    def test_the_judge_of_a_node(self):
        program = next(p for p in PROGRAMS if p.replay_lines)
        node, (replay,) = min(program.guilty_lines), program.replay_lines
        self.assertEqual(offences(program, node, [("replay", replay)], exact=True), set())
        self.assertEqual(offences(program, replay, [("captured", 1), ("captured", node)]), set())
        self.assertEqual(offences(program, replay), {"true launch missing"})
        self.assertIn("wrongly exact", offences(program, node, [("replay", 1)], exact=True))

    def test_a_warning_counts_against_the_program_that_it_names(self):
        clean = [program for program in PROGRAMS if not program.planted][:2]
        report = {"complete": True, "findings": [at(clean[1], 1, severity="warning"), at(clean[0], 1, severity="note")]}
        self.assertEqual(list(judge(clean, RIGHT, report).values()), [set(), {"warning where nothing was planted"}])
        self.assertEqual(list(judge(clean, FAULTED, report).values()), [{"wrong exit status"}] * 2)

    def test_programs_that_never_ran_are_no_pass(self):
        with mock.patch.object(seeded_faults, "build_batch"):
            self.assertEqual(seeded_faults.run(["--programs=2", "--seconds=0"]), {seeded_faults.NOT_RUN: [0, 1]})

    def test_no_program_is_started_once_the_gpu_is_gone(self):
        ending = (3, "seeded: error 100 from cudaMalloc(&device, sizeof results)\n")
        with (
            mock.patch.object(seeded_faults, "build_batch"),
            mock.patch.object(seeded_faults, "run_to_its_end", return_value=ending),
        ):
            found = seeded_faults.run(["--planted", "--programs=3", "--untraced"])
        self.assertEqual(found, {"wrong exit status": [0], seeded_faults.NOT_RUN: [1, 2]})
