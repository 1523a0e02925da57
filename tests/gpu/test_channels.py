"""Markers hold up no other stream, however few channels the streams share. Untraced, the program prints nothing."""

import unittest

from gpu import HERE, build, needs_gpu, run_traced
from scenes.matching import mismatches
from scenes.programs import ONE_CHANNEL


@needs_gpu
class ChannelsTest(unittest.TestCase):
    def assert_meet(self, connections, *flags):
        program = build(HERE / "programs/meeting.cu")
        env = {"CUDA_DEVICE_MAX_CONNECTIONS": str(connections)}
        result, report = run_traced(f"meeting-{connections}{''.join(flags)}", program, flags=flags, env=env)
        self.assertEqual(result.returncode, 0, result.stderr)
        # Among threads that launch at once, the driver may pick a blocked channel although others are not.
        excused = {"threads"} if connections >= 4 else set()
        self.assertLessEqual(set(result.stdout.splitlines()), excused)
        self.assertFalse(mismatches([], report))
        return report["processes"][0]["sources"]

    def test_kernels_that_wait_for_each_other_all_run(self):
        for connections in (1, 2, 3, 4, 8, 16, 32):
            with self.subTest(connections=connections):
                self.assertIn("progress-words", self.assert_meet(connections))

    def test_they_do_with_markers_alone(self):
        for flag in ("--no-progress-words", "--light"):
            for connections in (1, 8):
                with self.subTest(flag, connections=connections):
                    self.assertNotIn("progress-words", self.assert_meet(connections, flag))

    def test_they_do_amid_any_work_if_each_stream_has_a_channel(self):
        program = build(HERE / "programs/mixed_meetings.cu")
        seeds = 1000  # of 4,000, one is held up untraced too
        for flags in ((), ("--no-progress-words",), ("--light",)):
            for connections in (2, 3, 4, 8, 32):
                with self.subTest(flags=flags, connections=connections):
                    env = {"CUDA_DEVICE_MAX_CONNECTIONS": str(connections)}
                    result, _ = run_traced("mixed-meetings", program, connections, seeds, flags=flags, env=env)
                    self.assertEqual(result.returncode, 0, result.stderr)
                    self.assertEqual(result.stdout, "")

    def test_a_wait_behind_work_whose_marker_was_left_out_is_no_pass(self):
        program = build(HERE / "programs/loading_line.cu")
        _, report = run_traced("loading-line", program)
        self.assertFalse(mismatches([{"kind": "hidden-sync", "at": "// blame", "count": 2}], report))
        _, report = run_traced("loading-line-crowded", program, env=ONE_CHANNEL)
        self.assertRegex("".join(mismatches([], report)), r"^incomplete: .*1 call may have hidden a sync")
