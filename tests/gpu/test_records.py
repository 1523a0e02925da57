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


def launches_of(process, fields=("api", "kernel", "context")):
    """Of each one's arguments, all but addresses, which differ between runs."""
    launches = (call for call in process["calls"] if call["op"] == "OP_LAUNCH")
    return Counter(
        (*(call[field] for field in fields), *call["shape"], *(v for v in call.get("arguments", []) if v < 4096))
        for call in launches
    )


@needs_gpu
class RecordsTest(RecordChecks, unittest.TestCase):
    def process_of(self, name, flags):
        return recorded(f"records_{name}", build(HERE / "programs/records.cu", "-lcuda"), name, flags=flags)

    def test_no_launch_is_lost_once_the_drivers_callbacks_have_been_off(self):
        program = build(HERE / "programs/late_launches.cu", "-lcuda", "-lcublas", "-lcufft", "-lcurand")
        for way in ("function", "cublas", "cufft", "curand", "threads"):
            with self.subTest(way):
                process = recorded(f"late_{way}", program, way)
                launches = launches_of(process)
                self.assertTrue(process["sources"].get("runtime_launches_only"))
                self.assertGreater(launches.total(), 3 * 1200 + 1)
                self.assertEqual(launches, launches_of(recorded(f"all_{way}", program, way, flags=["--all-calls"])))

    def test_nor_once_the_runtimes_have(self):
        libraries = ("-lcuda", "-lcublas", "-lcufft", "-lcurand", "-cudart=shared")
        program = build(HERE / "programs/late_launches.cu", *libraries)
        for way in ("function", "cublas", "cufft", "curand", "green", "threads-beside-driver"):
            with self.subTest(way):
                process = recorded(f"wrapped_{way}", program, way)
                full = recorded(f"unwrapped_{way}", program, way, flags=["--all-calls"])
                self.assertTrue(process["sources"].get("launches_by_wrappers"))
                # A launch that begins as another thread switches the callbacks off has the driver's name.
                fields = ("kernel", "context") + ("api",) * ("threads" not in way)
                self.assertEqual(launches_of(process, fields), launches_of(full, fields))
