"""What the shim reads from the real runtime and driver. PRINT_RECORDS names tests/support/print_records.cc's program."""

import json
import os
import unittest

from gpu import HERE, WORK, build, execute, needs_gpu, run_traced
from records import RecordChecks

PRINT_RECORDS = os.environ.get("PRINT_RECORDS", str(HERE.parents[1] / "build/tests/print_records"))


@needs_gpu
class RecordsTest(RecordChecks, unittest.TestCase):
    def process_of(self, name, flags):
        result, _ = run_traced(f"records_{name}", build(HERE / "programs/records.cu", "-lcuda"), name, flags=flags)
        self.assertEqual(result.returncode, 0, result.stderr[:600])
        (process,) = json.loads(execute(PRINT_RECORDS, WORK / f"records_{name}.trace").stdout)
        return process
