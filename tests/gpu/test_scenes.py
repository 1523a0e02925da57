"""The scenes of programs/, live."""

import os
import signal
import subprocess
import time
import unittest

from gpu import CULPRIT, HERE, build, fresh_trace, needs_gpu, report_of, run_traced
from scenes.matching import mismatches
from scenes.programs import AT_VARIABLE, IN_CALLEE, PRIVATE_KERNELS, SCENES, WAYS


def program(*flags):
    return build(HERE / "programs/scenes.cu", "-lcuda", "-lcufft", *flags)


@needs_gpu
class SceneTest(unittest.TestCase):
    maxDiff = None

    def assert_gives(self, expected, name, *command):
        result, report = run_traced(name, *command)
        self.assertEqual(result.returncode, 0, result.stderr[:600])
        self.assertFalse(mismatches(expected, report))

    def test_scenes(self):
        for name, scene in SCENES.items():
            with self.subTest(name):
                result, report = run_traced(name, program(), scene.program or name, flags=scene.flags, env=scene.env)
                if scene.status is None:
                    self.assertNotEqual(result.returncode, 3, result.stderr[:600])
                else:
                    self.assertEqual(result.returncode, scene.status, result.stderr[:600])
                self.assertFalse(mismatches(scene.findings, report))
                self.assertIn(scene.source, report["processes"][0]["sources"])
                self.assertEqual(report["processes"][0]["rotated"], "--max-size" in scene.flags)

    def test_no_marker_parts_a_debug_builds_trigger_from_its_dependent_launch(self):
        for name in ("programmatic_launch", "fault_in_dependent_launch"):
            with self.subTest(name):
                self.assert_gives(SCENES[name].findings, f"{name}-G", program("-G"), name)

    def assert_builds_give(self, ways, name, builds=((), ("-G",), ("-rdc=true",))):
        for flags in builds:
            built = build(HERE / f"programs/{name}.cu", *flags)
            for way, expected in ways.items():
                with self.subTest(flags=flags, way=way):
                    self.assert_gives(expected, f"{name}-{way}{''.join(flags)}", built, way)

    def test_a_device_function_with_code_of_its_own_has_its_line(self):
        self.assert_builds_give(IN_CALLEE, "callee", builds=(("-G",), ("-rdc=true",)))

    def test_a_fault_at_a_device_array_names_it(self):
        self.assert_builds_give(AT_VARIABLE, "variables")

    def test_a_kernel_that_is_private_to_its_file_has_the_name_in_its_source(self):
        self.assert_builds_give(PRIVATE_KERNELS, "private_kernels")

    def test_a_fault_is_not_put_down_to_a_bystander(self):
        for name, ways in WAYS.items():
            for way, expected in ways.items():
                with self.subTest(name, way=way):
                    self.assert_gives(expected, f"{name}-{way}", build(HERE / f"programs/{name}.cu", "-lcublas"), way)

    def test_a_hang_shows_while_it_lasts_and_after_everything_is_killed(self):
        trace = fresh_trace("live_hang")
        command = [CULPRIT, "run", "-o", trace, "--", program(), "hang"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as launcher:
            report = {"findings": []}
            while launcher.poll() is None and not any(f["kind"] == "hang" for f in report["findings"]):
                time.sleep(0.3)
                report = report_of(trace)
            time.sleep(0.6)
            os.killpg(launcher.pid, signal.SIGKILL)
        (only,) = mismatches(SCENES["hang"].findings, report)
        self.assertRegex(only, r"^incomplete: \['process \d+ is still running[^']*'\]$")
        # The killed program outlives its launcher while the driver takes its context down.
        deadline = time.monotonic() + 30
        while (wrong := mismatches(SCENES["hang"].findings, report_of(trace))) and time.monotonic() < deadline:
            time.sleep(0.3)
        self.assertFalse(wrong)
