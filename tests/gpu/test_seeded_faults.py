"""Holds culprit to 500 generated programs. CULPRIT_SEED=N tries the Nth 500."""

import os
import re
import unittest

import seeded_faults
from gpu import execute, needs_gpu

PROGRAMS = 500


@needs_gpu
class SeededFaultTest(unittest.TestCase):
    def test_no_innocent_is_exact_no_guilty_is_missing_and_no_alarm_is_false(self):
        if int(re.search(r"release (\d+)", execute("nvcc", "--version").stdout)[1]) < 13:
            self.skipTest("the programs use calls of CUDA 13")
        first = (int(os.environ.get("CULPRIT_SEED", "1")) - 1) * PROGRAMS
        self.assertEqual(seeded_faults.run([f"--programs={PROGRAMS}", f"--first-seed={first}"]), {})
