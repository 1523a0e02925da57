"""Under a tool that has CUPTI, culprit falls back to interposition and says what it cannot see."""

import os
import shutil
import unittest

from gpu import CULPRIT, HERE, WORK, build, execute, fresh_trace, needs_gpu, report_of

NSYS = os.environ.get("NSYS", "nsys")


@needs_gpu
class OtherToolTest(unittest.TestCase):
    def check_under(self, name, *tool):
        program = build(HERE.parent / "benchmarks/launches.cu", "-cudart=shared")
        trace = fresh_trace(name)
        result = execute(*tool, CULPRIT, "run", "-o", trace, "--", program, "empty", text="\n\n")
        self.assertEqual(result.returncode, 0, result.stdout[-500:] + result.stderr[-500:])
        report = report_of(trace)
        self.assertFalse(report["complete"])
        self.assertEqual(report["processes"][0]["sources"], ["interposition"])
        self.assertEqual(report["processes"][0]["launches"], 4000)

    @unittest.skipUnless(shutil.which("compute-sanitizer"), "there is no compute-sanitizer")
    def test_compute_sanitizer(self):
        self.check_under("sanitizer", "compute-sanitizer", "--target-processes", "all")

    @unittest.skipUnless(shutil.which(NSYS), "there is no nsys; NSYS names one")
    def test_nsight_systems(self):
        self.check_under("nsys", NSYS, "profile", "-t", "cuda", "-s", "none", "-f", "true", "-o", WORK / "nsys")
