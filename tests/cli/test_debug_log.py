"""The log of what culprit itself did."""

from support import paths
from support.samples import CommandCase


class DebugLogTest(CommandCase):
    def test_it_is_off_unless_asked_for(self):
        for value in (None, "", "0"):
            self.assertNotIn("culprit[", self.run_traced("true", env={"CULPRIT_DEBUG_LOG": value}).stderr)
        self.assertIn("culprit[", self.run_traced("true", env={"CULPRIT_DEBUG_LOG": "1"}).stderr)

    def test_it_names_the_launch_and_the_cupti(self):
        log = self.trouble(flags=["--debug-log", "--light"]).stderr
        self.assertIn("setting CULPRIT_MARKERS=16\n", log)
        self.assertRegex(log, r"started .* as process \d+")
        self.assertIn(f"CUPTI live ({paths.STANDIN}/libcupti", log)

    def test_it_gives_the_reason_for_a_fallback(self):
        self.trouble(flags=["--cupti", "off"])
        log = self.culprit("report", self.trace, "--debug-log").stderr
        self.assertIn("only interposed calls are seen (off)", log)

    def test_it_says_how_far_the_collector_lags(self):
        program = self.compile("""
            int main() {
              kill(getppid(), SIGSTOP);
              for (int i = 0; i < 60000; ++i) OK(LAUNCH(kEmpty, nullptr));
              kill(getppid(), SIGCONT);
              while (access("log", F_OK) != 0 || system("grep -q behind log") != 0) usleep(10'000);
            }""")
        self.run_traced(program, flags=["--debug-log=log"])
        self.assertRegex((self.folder / "log").read_text(), r"the collector is [\d.]+ \S*s behind, at call \d+")

    def test_a_file_is_appended_to_and_stays_closed_to_the_program(self):
        self.write("log", "earlier\n")
        result = self.run_traced("ls", "-l", "/proc/self/fd", "two\nlines", env={"CULPRIT_DEBUG_LOG": "log"}, status=2)
        self.assertNotIn(str(self.folder / "log"), result.stdout)
        first, *lines = (self.folder / "log").read_text().splitlines()
        self.assertEqual((first, {line[:8] for line in lines}), ("earlier", {"culprit["}))
