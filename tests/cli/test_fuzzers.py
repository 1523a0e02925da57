"""A short run of each fuzzer, the same every time, after its seeds and the inputs that once crashed it."""

import shutil

from fuzz.seeds import write_seeds

from support import paths
from support.case import Case


class FuzzersTest(Case):
    def fuzz(self, reader, mutants):
        seeds, last = self.folder / "seeds", self.folder / "last-input"
        seeds.mkdir()
        write_seeds(reader, seeds)
        fuzzer = paths.BUILD / f"tests/fuzz/{reader}_fuzzer"
        result = self.execute(fuzzer, mutants, last, *sorted(seeds.iterdir()), env={"TMPDIR": self.folder}, status=None)
        if result.returncode != 0:
            kept = shutil.copy(last, paths.BUILD / f"{reader}-crash")
            self.fail(f"status {result.returncode}; to repeat it: {fuzzer} 0 /dev/null {kept}\n{result.stderr[-4000:]}")
        self.assertIn(f" {mutants} mutants passed", result.stdout)

    def test_traces(self):
        self.fuzz("trace", 10_000)

    def test_dumps(self):
        self.fuzz("dump", 20_000)
