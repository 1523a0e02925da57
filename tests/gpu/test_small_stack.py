"""With the real driver and CUPTI, CUDA calls that fit a small stack still do under culprit."""

import unittest

from gpu import HERE, build, execute, needs_gpu, run_traced


@needs_gpu
class SmallStackTest(unittest.TestCase):
    def test_smallest_stack_that_cuda_itself_accepts(self):
        program = build(HERE.parent / "process/small_stack.cc", "-x", "cu", "-cudart=shared")
        for place in ("thread", "fiber", "signal"):
            with self.subTest(place):
                size = next(kib for kib in (16, 32, 64, 128) if execute(program, place, kib).returncode == 0)
                result, report = run_traced(f"stack-{place}", program, place, size)
                self.assertEqual(result.returncode, 0, f"{size} KiB")
                self.assertEqual(report["processes"][0]["launches"], 2)
