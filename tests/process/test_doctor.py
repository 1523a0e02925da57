"""`culprit doctor`, on the stand-ins."""

import ctypes
import resource
import shutil
import unittest

from support import paths
from support.case import Case

UNTESTED = dict.fromkeys(("markers", "words", "fault-report", "self-test"), "untested")


def has_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


class DoctorTest(Case):
    def complaints(self, *flags, command=paths.CULPRIT, **options):
        """The grades other than ok, by the check's name. The machine's own devices are no part of the test."""
        lines = self.execute(command, "doctor", *flags, **options).stdout.splitlines()
        grades = {line.split()[1]: line.split()[0] for line in lines if not line.startswith(" ")}
        self.assertIn("self-test", grades)
        return {name: grade for name, grade in grades.items() if grade != "ok" and name != "permissions"}

    def test_a_sound_machine_and_nothing_left_behind(self):
        self.assertEqual(self.complaints("--strict", env={"TMPDIR": self.folder}), {})
        self.assertEqual(list(self.folder.iterdir()), [])

    @unittest.skipIf(has_driver(), "this machine has a driver")
    def test_no_driver(self):
        expected = {"driver": "problem", "cupti": "untested"} | UNTESTED
        self.assertEqual(self.complaints(env={"LD_LIBRARY_PATH": None}), expected)
        self.complaints("--strict", env={"LD_LIBRARY_PATH": None}, status=86)

    def test_no_cupti(self):
        expected = {"cupti": "problem"} | UNTESTED
        self.assertEqual(self.complaints("--cupti", "/no/such/libcupti.so"), expected)

    def test_interfaces_that_are_missing_or_off(self):
        self.assertEqual(self.complaints(env={"STANDIN_WORDS": "missing"}), {"words": "warning"})
        self.assertEqual(self.complaints(env={"CULPRIT_FAULT_REPORT": 0}), {"fault-report": "warning"})

    def test_another_tool(self):
        self.assertEqual(self.complaints(env={"CUDA_INJECTION64_PATH": "libm.so.6"})["other-tools"], "problem")

    def test_no_place_for_a_trace(self):
        place = self.write("file", "") / "trace"
        self.assertEqual(self.complaints(env={"CULPRIT_OUTPUT": place}), {"trace-folder": "problem"})

    def test_a_file_size_limit(self):
        complaints = self.complaints(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))
        self.assertEqual(complaints, {"shared-memory": "warning"})

    def test_a_shim_that_is_missing_or_damaged(self):
        for folder in ("bin", "lib"):
            (self.folder / folder).mkdir()
        command = shutil.copy(paths.CULPRIT, self.folder / "bin")
        self.assertEqual(self.complaints(command=command)["installation"], "problem")
        self.write("lib/libculprit.so", "no library")
        self.assertEqual(self.complaints(command=command)["installation"], "problem")
