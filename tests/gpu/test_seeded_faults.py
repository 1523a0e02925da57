"""Holds culprit to generated programs. CULPRIT_SEED=N tries the Nth set."""

import os
import re
import unittest

import overruns
import seeded_faults
from gpu import execute, needs_gpu

PROGRAMS = 500
OVERRUNS = 200
SET = int(os.environ.get("CULPRIT_SEED", "1")) - 1


@needs_gpu
class SeededFaultTest(unittest.TestCase):
    def test_no_innocent_is_exact_no_guilty_is_missing_and_no_alarm_is_false(self):
        if int(re.search(r"release (\d+)", execute("nvcc", "--version").stdout)[1]) < 13:
            self.skipTest("the programs use calls of CUDA 13")
        self.assertEqual(seeded_faults.run([f"--programs={PROGRAMS}", f"--first-seed={SET * PROGRAMS}"]), {})

    def test_an_overrun_among_everyday_buffers_seldom_puts_the_wrong_launch_or_buffer_first(self):
        self.sweep("overruns")

    def test_nor_does_a_bad_pointer_that_is_kept_in_memory(self):
        self.sweep("kept_pointers")

    def sweep(self, source):
        counts = overruns.run(source, range(SET * OVERRUNS, (SET + 1) * OVERRUNS))
        self.assertEqual((counts["launch: missing"], counts["the program failed"]), (0, 0), counts)
        self.assertLess(
            counts["launch: behind an innocent one"] + counts["launch: behind equals"], OVERRUNS / 10, counts
        )
        self.assertLess(counts["buffer: wrong"], OVERRUNS / 10, counts)
        self.assertGreater(counts["launch: first alone"], OVERRUNS / 8, counts)
