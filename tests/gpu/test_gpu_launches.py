"""A fault in a kernel that the GPU launched: its parent is a suspect, whichever kernel the evidence names."""

import itertools
import unittest

from gpu import HERE, build, needs_gpu, run_traced
from scenes.matching import matches


@needs_gpu
class KernelLaunchTest(unittest.TestCase):
    FLAGS = ("-rdc=true", "-lcudadevrt")

    @classmethod
    def setUpClass(cls):
        cls.program = build(HERE / "programs/gpu_launches.cu", "-cudart=shared", *cls.FLAGS)

    def fault(self, *words, flags=()):
        _, report = run_traced("-".join([type(self).__name__, *words]), self.program, *words, flags=flags)
        (fault,) = [finding for finding in report["findings"] if finding["severity"] != "note"]
        return fault

    def fault_of_parent(self, *words, flags=()):
        fault = self.fault(*words, flags=flags)
        self.assertIn("from the GPU", " ".join(fault["evidence"]))
        captured = matches(fault, "related", {"captured": "// blame"})
        self.assertTrue(captured or matches(fault, "suspect", "// blame"), fault)
        if "most likely" in fault["message"]:
            self.assertIn("most likely parent", fault["message"])
        return fault

    def test_the_parent_is_never_cleared(self):
        for kind, company in itertools.product(("assert", "misaligned", "far-away"), ("alone", "beside")):
            with self.subTest(kind=kind, company=company):
                fault = self.fault_of_parent(kind, company)
                self.assertNotIn("most likely", fault["message"])
                self.assertEqual(fault["exact"], company == "alone")
                if kind == "misaligned":
                    self.assertTrue(matches(fault, "device", "// device line"), fault)

    def test_nor_by_a_dump(self):
        self.assertFalse(self.fault_of_parent("far-away", "beside", flags=["--gpu-dump"])["exact"])

    def test_nor_by_a_marker_behind_it(self):
        for order in ((), ("tail",), ("detached",)):
            with self.subTest(order):
                self.fault_of_parent("far-away", "followed", *order, flags=["--graph-markers"])

    def test_the_instruction_clears_a_kernel_that_launches_nothing(self):
        self.assertTrue(self.fault_of_parent("misaligned", "stranger")["exact"])

    def test_a_parent_that_is_not_running_takes_nothing_from_the_evidence(self):
        for kind in ("assert", "misaligned"):
            with self.subTest(kind):
                fault = self.fault(kind, "by-host")
                self.assertTrue(matches(fault, "at", "// by the host"), fault)
                self.assertTrue(fault["exact"], fault)
                self.assertNotIn("from the GPU", " ".join(fault["evidence"]))


class GraphLaunchTest(KernelLaunchTest):
    FLAGS = ("-DBY_GRAPH",)


class LaunchableParentTest(KernelLaunchTest):
    FLAGS = ("-DBY_GRAPH", "-DOUTER_FLAGS=cudaGraphInstantiateFlagDeviceLaunch")
