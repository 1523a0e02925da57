"""What a gate makes of a run whose oldest calls were dropped for --max-size."""

import json

from support import paths
from support.samples import CommandCase, loud

PROGRAM = """
    #include <filesystem>
    // Until the launcher has compacted, and so has read, all but each lane's newest chunk.
    void AwaitLauncher() {
      for (int open = 3; open > 2; usleep(2000)) {
        open = 0;
        std::error_code ignored;
        for (const auto& file : std::filesystem::recursive_directory_iterator(getenv("CULPRIT_OUTPUT"), ignored)) {
          const std::string name = file.path().filename();
          open += (name.starts_with("0.") || name.starts_with("1.")) && !name.ends_with(".zst");
        }
      }
    }
    // Sizes that do not compress fill the trace sooner.
    void Work(bool in_step) {
      char* data;
      OK(cudaMalloc(reinterpret_cast<void**>(&data), 1 << 20));
      for (int i = 0; i < 240'000; ++i) {
        OK(cudaMemsetAsync(data + random() % 500'000, random() % 256, 1 + random() % 500'000, nullptr));
        if (i % 100 == 0) OK(cudaDeviceSynchronize());
        if (in_step && i % 20'000 == 0) AwaitLauncher();
      }
      OK(cudaDeviceSynchronize());
      OK(cudaFree(data));
    }
    int main(int, char** words) {
      void* data;
      OK(cudaMalloc(&data, 64));
      OK(LAUNCH(kSpin, nullptr));
      OK(cudaFree(data));  // early wait
      const bool stop = words[1] != nullptr;
      for (int i = 0; stop && i < 5000; ++i) OK(cudaDeviceSynchronize());
      AwaitLauncher();
      if (stop) kill(getppid(), SIGSTOP);
      Work(!stop);
      if (stop) kill(getppid(), SIGCONT);
      if (stop && words[1][0] == 'f') LAUNCH(kFault, nullptr), cudaDeviceSynchronize();
      cudaSetDevice(99), cudaGetLastError();  // late failure
    }"""
LIMIT = ("--max-size", "4MiB")


class RotatedGateTest(CommandCase):
    def test_a_launcher_that_fell_behind_does_not_vouch_and_finds_what_is_left(self):
        program = self.compile(PROGRAM)
        for argument, kinds in (("stop", ["hidden-sync"]), ("fault", ["device-fault", "hidden-sync"])):
            with self.subTest(argument):
                self.trace = self.folder / argument
                flags = [*LIMIT, "--fail-on", "error", "--format", "json=-"]
                live = json.loads(self.run_traced(program, argument, flags=flags, status=86).stdout)
                for report in (live, self.report()):
                    self.assertEqual(loud(report), kinds)
                    self.assertRegex(" ".join(report["caveats"]), "^culprit fell behind [^;]*; raise --max-size$")

    def test_a_rotated_trace_carries_the_findings_for_the_whole_run(self):
        program = self.compile(PROGRAM)
        result = self.culprit("run", "--suite", "suite", *LIMIT, "--format", "json=-", program)
        (self.trace,) = [path for path in (self.folder / "suite").iterdir() if path.is_dir()]
        live, later = json.loads(result.stdout), self.report()
        self.assertEqual((later["processes"][0]["rotated"], later["complete"]), (True, True))
        self.assertEqual(
            (loud(later), later["findings"], later["syncs"]), (["hidden-sync"], live["findings"], live["syncs"])
        )
        self.culprit("report", "suite", "--suite-only")
        self.culprit("report", "suite", "--fail-on", "hidden-sync", status=86)

        with self.subTest("calls keep their numbers"):
            (failure,) = [finding for finding in later["findings"] if finding["api"] == "cudaSetDevice"]
            self.assertRegex(
                self.culprit("log", self.trace, "--failed").stdout, rf"\b{failure['call']} .*cudaSetDevice"
            )
            self.culprit("report", self.trace, "--format", "html=page.html,perfetto=timeline.pftrace")

        with self.subTest("other options"):
            other = self.report(self.trace, "--own", "libother")
            self.assertEqual((loud(other), other["complete"]), (["hidden-sync"], False))
            self.culprit("report", self.trace, "--own", "libother", "--fail-on", "error", status=86)
            self.culprit("report", "suite", "--own", "libother", "--suite-only")

        with self.subTest("a damaged conclusion"):
            (file,) = self.trace.glob("*/conclusion")
            file.write_bytes(file.read_bytes()[:-1])
            self.culprit("report", "suite", "--suite-only", status=86)

    def test_a_stored_conclusion_stays_readable(self):
        report = self.report(paths.SOURCE / "tests/cli/data/conclusion")
        wait, failure, _ = report["findings"]
        self.assertEqual((report["complete"], report["processes"][0]["ending"]), (True, "exited"))
        self.assertEqual((wait["kind"], wait["severity"], wait["cause"]), ("hidden-sync", "warning", "free"))
        self.assertIn("early wait", wait["site"]["source"])
        self.assertEqual([(other["role"], other["kernel"]) for other in wait["related"]], [("waited-for", "spin()")])
        self.assertEqual((failure["error"], failure["count"]), ("cudaErrorInvalidDevice", 1))
