"""A dependent launch that starts early untraced does so under culprit too."""

import itertools
import unittest

from gpu import HERE, build, execute, needs_gpu, run_traced


@needs_gpu
class DependentsTest(unittest.TestCase):
    def test_no_call_between_the_two_launches_brings_a_marker_between_them(self):
        program = build(HERE / "programs/dependents.cu", "-lcuda")
        untraced = execute(program)
        self.assertEqual(untraced.returncode, 0, untraced.stderr)
        self.assertIn("untimed event", untraced.stdout.splitlines())
        self.assertNotIn("timed event", untraced.stdout.splitlines())
        for flags, arguments in itertools.product(((), ("--light",)), ((), ("words",))):
            with self.subTest(flags=flags, arguments=arguments):
                result, _ = run_traced("dependents", program, *arguments, flags=flags)
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertEqual(result.stdout, untraced.stdout)
