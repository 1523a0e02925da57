"""Jobs under a real srun, on the stand-ins."""

from support import paths
from support.slurm import SlurmCase

PROGRAM = """
    int main(int, char** argv) {
      const int rank = atoi(getenv("SLURM_PROCID"));
      cudaStream_t stream;
      OK(cudaStreamCreate(&stream));  // leaked
      OK(LAUNCH(kEmpty, stream));
      OK(cudaStreamSynchronize(stream));  // last
      if (argv[1] == nullptr) return 0;
      if (rank != 2 || strcmp(argv[1], "stall") == 0) pause();
      usleep(1'500'000);
      OK(LAUNCH(kFault, stream));  // blame
      return cudaStreamSynchronize(stream) == cudaSuccess ? 0 : 1;
    }"""
SRUN = ("srun", "--nodes=2", "--ntasks=4", "--kill-on-bad-exit")


class SlurmTest(SlurmCase):
    def setUp(self):
        super().setUp()
        self.program = self.compile(PROGRAM)

    def inside(self, *arguments, flags=()):
        return [*SRUN, paths.CULPRIT, "run", "-o", "trace-%j", *flags, "--", self.program, *arguments]

    def assert_whole_job_leaks(self, trace):
        report = self.report(trace)
        self.assertEqual((sorted(p["rank"] for p in report["processes"]), report["complete"]), ([0, 1, 2, 3], True))
        (leak,) = [finding for finding in report["findings"] if finding["severity"] != "note"]
        self.assertEqual((leak["site"]["line"], leak["count"]), (self.line_of(self.program, "// leaked"), 4))

    def test_the_ranks_of_a_step_share_a_trace_and_the_next_step_has_its_own(self):
        step = " ".join(map(str, self.inside()))
        self.execute("sbatch", "--wait", "--nodes=2", "--ntasks=4", "--wrap", f"{step} && {step}")
        traces = sorted(self.folder.glob("trace-*"))
        self.assertEqual(len(traces), 2)
        for trace in traces:
            self.assert_whole_job_leaks(trace)

    def test_around_srun_and_with_the_bare_shim(self):
        self.run_traced(*SRUN, self.program)
        self.assert_whole_job_leaks(self.trace)
        self.execute(*SRUN, "env", f"LD_PRELOAD={paths.SHIM}", "CULPRIT_OUTPUT=bare", self.program)
        self.assert_whole_job_leaks(self.folder / "bare")

    def test_the_rank_that_faulted_leads_after_slurm_has_ended_the_others(self):
        self.assertNotEqual(self.execute(*self.inside("fault"), status=None).returncode, 0)
        (trace,) = self.folder.glob("trace-*")
        report = self.report(trace)
        (fault,) = [finding for finding in report["findings"] if finding["severity"] != "note"]
        blamed = (fault["site"]["line"], fault["exact"], report["processes"][fault["process"]]["rank"])
        self.assertEqual(blamed, (self.line_of(self.program, "// blame"), True, 2))

    def test_a_job_that_stalls_on_the_host_is_ended_and_shows_each_last_line(self):
        self.assertNotEqual(
            self.execute(*self.inside("stall", flags=("--hang-timeout", "2s")), status=None).returncode, 0
        )
        (trace,) = self.folder.glob("trace-*")
        report = self.report(trace)
        self.assertEqual(report["findings"][0]["kind"], "hang")
        lines = [process["last_call"]["site"]["line"] for process in report["processes"]]
        self.assertEqual(lines, [self.line_of(self.program, "// last")] * 4)
