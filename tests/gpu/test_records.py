"""What the shim reads from the real runtime and driver. PRINT_RECORDS names tests/support/print_records.cc's program."""

import json
import os
import unittest
from collections import Counter

from gpu import HERE, WORK, build, execute, needs_gpu, run_traced
from records import RecordChecks

PRINT_RECORDS = os.environ.get("PRINT_RECORDS", str(HERE.parents[1] / "build/tests/print_records"))


def recorded(name, *command, flags=()):
    result, _ = run_traced(name, *command, flags=flags)
    assert result.returncode == 0, result.stderr[:600]
    (process,) = json.loads(execute(PRINT_RECORDS, WORK / f"{name}.trace").stdout)
    return process


def late_launches(*flags):
    return build(HERE / "programs/late_launches.cu", "-lcuda", "-lcublas", "-lcufft", "-lcurand", *flags)


def launches_of(process):
    """Of each one's arguments, all but addresses, which differ between runs."""
    launches = (call for call in process["calls"] if call["op"] == "OP_LAUNCH")
    return Counter(
        (call["api"], call["kernel"], *call["shape"], *(value for value in call.get("arguments", []) if value < 4096))
        for call in launches
    )


@needs_gpu
class RecordsTest(RecordChecks, unittest.TestCase):
    def process_of(self, name, flags):
        return recorded(f"records_{name}", build(HERE / "programs/records.cu", "-lcuda"), name, flags=flags)

    def test_no_launch_is_lost_once_the_drivers_callbacks_have_been_off(self):
        program = late_launches()
        for way in ("function", "cublas", "cufft", "curand", "threads"):
            with self.subTest(way):
                process = recorded(f"late_{way}", program, way)
                launches = launches_of(process)
                self.assertTrue(process["sources"].get("runtime_launches_only"))
                self.assertGreater(launches.total(), 3 * 1200 + 1)
                self.assertEqual(launches, launches_of(recorded(f"all_{way}", program, way, flags=["--all-calls"])))

    def test_nor_when_callbacks_go_off_in_the_middle_of_other_threads_calls(self):
        program = late_launches("-cudart=shared")
        process = recorded("hot_getters", program, "threads")
        self.assertTrue(process["sources"].get("getters_left_out"))
        self.assertEqual(
            launches_of(process), launches_of(recorded("all_getters", program, "threads", flags=["--all-calls"]))
        )
