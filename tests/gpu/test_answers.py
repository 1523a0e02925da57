"""Markers make no stream seem busy whose work has finished. Untraced, the program prints nothing."""

import unittest

from gpu import HERE, build, needs_gpu, run_traced


@needs_gpu
class AnswersTest(unittest.TestCase):
    def test_a_finished_stream_is_idle(self):
        program = build(HERE / "programs/answers.cu")
        for flags in ((), ("--light",), ("--no-progress-words",)):
            for env in ({}, {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}, {"CUDA_LAUNCH_BLOCKING": "1"}):
                with self.subTest(flags=flags, env=env):
                    result, _ = run_traced("answers", program, flags=flags, env=env)
                    self.assertEqual(result.returncode, 0, result.stderr)
                    self.assertEqual(result.stdout, "")
