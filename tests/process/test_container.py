"""culprit as the first process of a container that is restarted, so that host name and pids repeat."""

from support import paths
from support.case import Case

CONTAINER = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc")


class ContainerTest(Case):
    def test_each_start_keeps_its_own_trace(self):
        if self.execute(*CONTAINER, "true", status=None).returncode != 0:
            self.skipTest("this machine allows no namespaces")
        program = self.compile("""
            int main(int, char** argv) {
              REQUIRE(getppid() == 1);
              if (fork() == 0) _exit(fork() < 0);  // leaves an orphan for the first process to reap
              for (int i = 0; i < atoi(argv[1]); ++i) OK(LAUNCH(kEmpty, nullptr));
              OK(LAUNCH(kFault, nullptr));  // faults
              return cudaDeviceSynchronize() == cudaSuccess ? 0 : 7;
            }""")
        for launches in (1, 2):
            self.execute(*CONTAINER, paths.CULPRIT, "run", "-o", self.trace, "--", program, launches, status=7)
        for launches, trace in ((1, self.trace), (2, self.folder / "trace-2")):
            report = self.report(trace)
            self.assertEqual([process["launches"] for process in report["processes"]], [launches + 1])
            self.assertEqual(report["findings"][0]["site"]["line"], self.line_of(program, "// faults"))
            self.assertTrue((trace / "first-fault.txt").exists())
