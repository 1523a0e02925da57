"""The samples of format version 2, recorded on a GPU by tests/gpu/test_records.py, open whole."""

from gpu.records import RecordChecks

from support import paths
from support.case import Case


class FormatTest(RecordChecks, Case):
    has_struct_offsets = False  # they are optional, and these traces lack them

    def process_of(self, name, _flags):
        trace = paths.SOURCE / f"tests/recorded/records_{name}"
        self.assertTrue((trace / "culprit-trace").read_text().startswith("culprit-trace 2\n"))
        (process,) = self.records(trace)
        self.assertEqual((process["damage"], process["lost"]), ([], 0))
        return process
