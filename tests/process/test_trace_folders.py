"""Which processes share a trace's folder, and that it can be made under any umask."""

import os
import shutil
import stat
import time

from support import paths
from support.case import Case

WORK = "int main() { void* data; OK(cudaMalloc(&data, 64)); }"
NOBODY = 65534


def torchrun(rank, size=2, restarts=0):
    """One rank on each node, with torchrun's default id and port."""
    job = {"TORCHELASTIC_RUN_ID": "none", "MASTER_ADDR": "head", "MASTER_PORT": 29500, "LOCAL_WORLD_SIZE": 1}
    return job | {"RANK": rank, "WORLD_SIZE": size, "TORCHELASTIC_RESTART_COUNT": restarts}


def torchrun_in_slurm(rank):
    return torchrun(rank) | {"SLURM_JOB_ID": 5, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2}


def pmix(rank):
    return {"PMIX_NAMESPACE": "prterun-head-1@1", "PMIX_RANK": rank}


class JobTest(Case):
    def setUp(self):
        super().setUp()
        self.program = self.compile(WORK)

    def start(self, *ranks):
        for env in ranks:
            self.run_preloaded(self.program, env=env)

    def ranks(self):
        """The ranks in each of the trace's siblings."""
        traces = sorted(self.folder.glob(f"{self.trace.name}*"))
        return [sorted(process["rank"] for process in self.report(trace)["processes"]) for trace in traces]

    def test_successive_runs_get_a_trace_each(self):
        for launcher in (torchrun, torchrun_in_slurm, pmix):
            for name, run in (("preloaded", self.run_preloaded), ("run", self.run_traced)):
                with self.subTest(launcher.__name__, way=name):
                    self.trace = self.folder / f"{launcher.__name__}.{name}"
                    for rank in (0, 1, 1, 0, 0, 1):
                        run(self.program, env=launcher(rank))
                    self.assertEqual(self.ranks(), [[0, 1]] * 3)

    def test_ranks_that_start_at_once_agree(self):
        script = f"for rank in 0 1 2 3 4 5; do RANK=$rank LD_PRELOAD={paths.SHIM} {self.program} & done; wait"
        for _ in range(3):
            self.execute("sh", "-c", script, env=torchrun(0, 6) | {"CULPRIT_OUTPUT": self.trace})
        self.assertEqual(self.ranks(), [list(range(6))] * 3)

    def test_children_stay_with_their_rank(self):
        for rank in (0, 1, 0, 1):
            self.run_preloaded("sh", "-c", f"{self.program}; {self.program}; true", env=torchrun(rank))
        self.assertEqual(self.ranks(), [[0, 0, 1, 1]] * 2)

    def test_restarted_ranks_stay_with_their_run(self):
        self.start(torchrun(0), torchrun(1), torchrun(0, restarts=1), torchrun(1, restarts=1))
        self.assertEqual(self.ranks(), [[0, 0, 1, 1]])

    def test_a_rank_that_an_earlier_run_lacked_does_not_join_it(self):
        self.start(torchrun(0), torchrun(0), torchrun(1), torchrun(2, size=3))
        self.assertEqual(self.ranks(), [[0], [0, 1], [2]])

    def test_nor_when_it_comes_first_but_much_later(self):
        self.start(torchrun(0))
        os.utime(self.trace / "culprit-trace", (time.time() - 700,) * 2)
        self.start(torchrun(1), torchrun(0))
        self.assertEqual(self.ranks(), [[0], [0, 1]])

    def test_a_removed_trace_gives_its_name_to_the_next_run(self):
        self.start(*map(torchrun, (0, 1, 0, 1)))
        shutil.rmtree(self.trace)
        self.start(torchrun(1), torchrun(0))
        self.assertEqual(self.ranks(), [[0, 1]] * 2)


class UmaskTest(Case):
    def test_any_umask(self):
        program = self.compile("""
            #include <sys/stat.h>
            int main() {
              void* data;
              OK(cudaMalloc(&data, 64));
              printf("%o", umask(0));
            }""")
        # Permissions do not bind root, and another user may not be able to read the build.
        for folder, files in (("bin", [paths.CULPRIT]), ("lib", [paths.SHIM, *paths.STANDIN.glob("*.so.*")])):
            (self.folder / folder).mkdir()
            for file in files:
                shutil.copy(file, self.folder / folder)
        self.folder.chmod(0o777)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        for mask in (0o177, 0o277, 0o777):
            for way in ("run", "preloaded"):
                with self.subTest(way, mask=oct(mask)):
                    trace = self.folder / f"{way}{mask}/deep/trace"
                    env = {"LD_LIBRARY_PATH": self.folder / "lib", "CULPRIT_OUTPUT": trace}
                    command = [self.folder / "bin/culprit", "run", "--", program] if way == "run" else [program]
                    env["LD_PRELOAD"] = self.folder / "lib/libculprit.so" if way == "preloaded" else None
                    self.assertEqual(self.execute(*command, env=env, umask=mask, **user).stdout, f"{mask:o}")
                    self.assertEqual(list(trace.parent.iterdir()), [trace])
                    for path in [trace, *trace.rglob("*")]:
                        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o700 if path.is_dir() else 0o600, path)
                    report = self.report(trace)
                    self.assertTrue(report["complete"])
                    self.assertEqual([finding["kind"] for finding in report["findings"]], ["leak"])
