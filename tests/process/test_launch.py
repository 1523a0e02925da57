"""What `culprit run` hands to a program, and what it does with one that cannot be run or traced."""

import os
import shutil
import signal
import subprocess
import sys
import unittest

from support import paths
from support.background import BackgroundCase

ONE_CALL = "launch(EMPTY)"


class PassingThroughTest(BackgroundCase):
    def test_input_output_and_arguments(self):
        result = self.run_traced("sh", "-c", 'cat; printf "[%s]" "$@"', "sh", "", "a b", "--", "-o", input="text\n")
        self.assertEqual(result.stdout, "text\n[][a b][--][-o]")

    def test_exit_status(self):
        for script, status in (("exit 0", 0), ("exit 3", 3), ("exit 127", 127), ("kill -SEGV $$", 139)):
            with self.subTest(script):
                self.run_traced("sh", "-c", script, status=status)

    def test_the_program_is_given_what_the_launcher_was(self):
        def prepare():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        for probe in (
            ("grep", "-E", "^(SigBlk|SigIgn|NSpgid|NSsid)", "/proc/self/status"),
            ("ls", "/proc/self/fd"),
            (sys.executable, "-c", "import os; print(os.sched_getscheduler(0), os.nice(0))"),
        ):
            with self.subTest(probe):
                plain = self.execute(*probe, preexec_fn=prepare).stdout
                self.assertEqual(self.run_traced(*probe, preexec_fn=prepare).stdout, plain)

    def test_a_closed_error_pipe_leaves_the_status(self):
        launcher = self.start(["sh", "-c", "read line; exit 3"])
        launcher.stderr.close()
        launcher.stdin.close()
        self.assertEqual(launcher.wait(), 3)

    def test_the_users_preload_is_kept(self):
        result = self.run_traced("printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
        self.assertEqual(result.stdout, f"{paths.SHIM}:libm.so.6\n")

    def test_options_reach_the_shim_and_the_driver(self):
        flags = ("--gpu-dump", "--no-markers", "--graph-markers=4", "--all-calls", "--cupti", "lib/cupti.so")
        variables = dict(
            entry.split("=", 1) for entry in self.run_traced("env", "-0", flags=flags).stdout.split("\0")[:-1]
        )
        expected = {
            "CULPRIT_MARKERS": "0",
            "CULPRIT_GRAPH_MARKERS": "4",
            "CULPRIT_ALL_CALLS": "1",
            "CULPRIT_CUPTI": f"{self.folder}/lib/cupti.so",
            "CULPRIT_GPU_DUMP": "1",
            "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1",
            "CUDA_COREDUMP_FILE": f"{self.trace}/gpu-dump-%h-%p",
        }
        self.assertEqual({name: variables.get(name) for name in expected}, expected)
        self.assertNotIn("skip_abort", variables["CUDA_COREDUMP_GENERATION_FLAGS"].split(","))


class TraceFolderTest(BackgroundCase):
    def test_a_second_run_takes_a_sibling_name(self):
        self.run_traced(*self.python(ONE_CALL))
        self.assertIn(f"{self.trace}-2", self.run_traced(*self.python(ONE_CALL)).stderr)
        self.assertEqual([len(self.report(f"{self.trace}{end}")["processes"]) for end in ("", "-2")], [1, 1])

    def test_a_name_is_expanded_only_once(self):
        self.culprit("run", "-o", "100%%p", "--", *self.python(ONE_CALL))
        self.assertEqual(len(self.report(self.folder / "100%p")["processes"]), 1)

    def test_the_environment_can_name_it(self):
        self.culprit("run", "--", *self.python(ONE_CALL), env={"CULPRIT_OUTPUT": self.trace})
        self.assertEqual(len(self.report()["processes"]), 1)

    def test_the_program_is_not_started_without_one(self):
        place = self.write("file", "") / "trace"
        result = self.culprit("run", "-o", place, "--", "echo", "started", status=125)
        self.assertEqual(result.stdout, "")
        self.assertIn(str(place), result.stderr)


class MovedTreeTest(BackgroundCase):
    def install(self, name):
        for file, folder in ((paths.CULPRIT, "bin"), (paths.SHIM, "lib")):
            (self.folder / name / folder).mkdir(parents=True)
            shutil.copy(file, self.folder / name / folder)
        return self.folder / name / "bin/culprit"

    def test_through_a_link_into_a_folder_with_a_space(self):
        (self.folder / "link").symlink_to(self.install("my tools"))
        self.execute("./link", "run", "-o", self.trace, "--", *self.python(ONE_CALL))
        self.assertEqual(self.report()["processes"][0]["launches"], 1)

    def test_a_folder_that_the_loader_would_split_is_refused(self):
        self.assertIn("a:b", self.execute(self.install("a:b"), "run", "--", "true", status=125).stderr)

    def test_a_missing_shim_is_named(self):
        command = self.install("tools")
        (self.folder / "tools/lib/libculprit.so").unlink()
        self.assertIn("tools/lib/libculprit.so", self.execute(command, "run", "--", "true", status=125).stderr)


class BadProgramTest(BackgroundCase):
    def test_it_cannot_be_started(self):
        self.write("plain", "echo")
        self.write("orphan", "#!/no/such/interpreter").chmod(0o755)
        for program, status, named in (
            ("no-such-program", 127, "no-such-program"),
            ("plain", 127, "./plain"),
            ("./plain", 126, "./plain"),
            ("/tmp", 126, "/tmp"),
            ("./orphan", 127, "/no/such/interpreter"),
        ):
            with self.subTest(program):
                self.assertIn(named, self.run_traced(program, status=status).stderr)
                self.assertFalse(self.trace.exists())

    def test_a_folder_that_was_there_is_left(self):
        self.trace.mkdir()
        self.run_traced("no-such-program", status=127)
        self.assertEqual(list(self.trace.iterdir()), [])

    def test_a_static_one_runs_and_is_explained(self):
        for flag in ("-static", "-static-pie"):
            program = self.compile("int main() { return 4; }", link=(flag,))
            self.assertIn("-static", self.run_traced(program, status=4).stderr)
        self.assertNotIn("-static", self.run_traced("true").stderr)
        self.assertNotIn("-static", self.run_traced("/lib64/ld-linux-x86-64.so.2", shutil.which("true")).stderr)

    def test_a_32_bit_one_is_explained(self):
        self.write("old.s", ".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n")
        self.execute(paths.COMPILER, "-m32", "-nostdlib", "-static", "old.s", "-o", "old")
        self.assertIn("32-bit", self.run_traced("./old", status=None).stderr)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_a_setuid_one_is_explained(self):
        program = shutil.copy(shutil.which("id"), self.folder / "id")
        os.chown(program, 65534, -1)
        program.chmod(0o4755)
        if subprocess.check_output([program, "-u"]) == b"0\n":
            self.skipTest("setuid has no effect here")
        self.assertIn("setuid", self.run_traced(program).stderr)
