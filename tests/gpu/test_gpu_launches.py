"""A fault in a kernel that the GPU launched: its parent is a suspect, whichever kernel the evidence names."""

import itertools
import unittest

from gpu import HERE, build, needs_gpu, run_traced
from scenes import matches

WAYS = {"kernel": ("-rdc=true", "-lcudadevrt"), "graph": ("-DBY_GRAPH",)}


@needs_gpu
class GpuLaunchTest(unittest.TestCase):
    def fault(self, program, *words, flags=()):
        _, report = run_traced("-".join(["gpu_launches", *words]), program, *words, flags=flags)
        (fault,) = [finding for finding in report["findings"] if finding["severity"] != "note"]
        self.assertIn("from the GPU", " ".join(fault["evidence"]))
        self.assertNotIn("most likely", fault["message"])
        captured = matches(fault, "related", {"captured": "// blame"})
        self.assertTrue(captured or matches(fault, "suspect", "// blame"), fault)
        return fault

    def test_the_parent_is_never_cleared(self):
        for way, flags in WAYS.items():
            program = build.__wrapped__(HERE / "programs/gpu_launches.cu", "-cudart=shared", *flags)
            for kind, company in itertools.product(("assert", "misaligned", "far-away"), ("alone", "beside")):
                with self.subTest(way=way, kind=kind, company=company):
                    fault = self.fault(program, kind, company)
                    self.assertEqual(fault["exact"], company == "alone")
                    if kind == "misaligned":
                        self.assertTrue(matches(fault, "device", "// device line"), fault)
            with self.subTest(way=way, dump=True):
                self.assertFalse(self.fault(program, "far-away", "beside", flags=["--gpu-dump"])["exact"])
