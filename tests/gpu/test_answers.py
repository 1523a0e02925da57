"""Markers make no stream seem busy whose work has finished. Untraced, the program prints nothing."""

import subprocess
import unittest

from gpu import HERE, build, needs_gpu, run_traced


@needs_gpu
class AnswersTest(unittest.TestCase):
    def assert_idle(self):
        program = build(HERE / "programs/answers.cu")
        for flags in ((), ("--light",), ("--no-progress-words",)):
            for env in ({}, {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}, {"CUDA_LAUNCH_BLOCKING": "1"}):
                with self.subTest(flags=flags, env=env):
                    result, _ = run_traced("answers", program, flags=flags, env=env)
                    self.assertEqual(result.returncode, 0, result.stderr)
                    self.assertEqual(result.stdout, "")

    def test_a_finished_stream_is_idle(self):
        self.assert_idle()

    def test_it_is_while_another_process_keeps_the_gpu_busy(self):
        program = build(HERE / "programs/neighbour.cu")
        with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as neighbour:
            self.assertEqual(neighbour.stdout.readline(), "busy\n")
            self.assert_idle()
        self.assertEqual(neighbour.returncode, 0)
