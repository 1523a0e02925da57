"""A gate passes only if every process of the job was seen to its end."""

import json
import os
import signal
import unittest

from support import paths
from support.background import BackgroundCase
from support.samples import loud

# Its arguments are steps. Unless one of them releases it, it leaks a stream.
STEPS = """
    #include <sys/mman.h>
    #include <sys/resource.h>
    #include <sys/syscall.h>
    #ifdef GO
    [[gnu::used, gnu::section(".go.buildinfo")]] const char kBuildInfo[] = "Go buildinf:";
    #endif
    int main(int count, char** words) {
      cudaStream_t stream;
      for (int i = 1; i < count; ++i) {
        const auto is = [&](const char* word) { return strcmp(words[i], word) == 0; };
        if (is("start")) OK(cudaStreamCreate(&stream));
        if (is("release")) OK(cudaStreamDestroy(stream));
        if (is("fault")) LAUNCH(kFault, stream), cudaDeviceSynchronize();
        if (is("nap")) usleep(700'000);
        if (is("stay")) puts("staying"), fflush(stdout), close(1), close(2), pause();
        if (is("follow")) {
          const pid_t parent = getppid();
          puts("following"), fflush(stdout);
          while (getppid() == parent) usleep(10'000);
          usleep(200'000);
        }
        if (is("exec")) execvp(words[i + 1], words + i + 1);
        if (is("raw-exit")) syscall(SYS_exit_group, 3);
        if (is("kill")) raise(SIGKILL);
        if (is("nobody")) OK(setuid(65534));
        if (is("own-network")) OK(unshare(CLONE_NEWUSER | CLONE_NEWNET));
        if (is("no-descriptors")) {
          const rlimit limit = {3, 3};
          OK(setrlimit(RLIMIT_NOFILE, &limit));
        }
        if (is("map-device")) REQUIRE(mmap(0, 1, PROT_READ, MAP_SHARED, open("dev/nvidiactl", 0), 0) != MAP_FAILED);
      }
    }"""
KERNEL = tuple(int(part) for part in os.uname().release.split("-")[0].split(".")[:2])


class ChildrenCase(BackgroundCase):
    def setUp(self):
        super().setUp()
        self.compile(STEPS, "p")
        self.runs = 0

    def job(self, script, *flags, status):
        """The launcher's report on a shell script, in a new trace."""
        self.runs += 1
        self.trace = self.folder / f"trace{self.runs}"
        flags = ["--fail-on", "error", "--format", "json=-", *flags]
        return json.loads(self.run_traced("sh", "-c", f"exec >&2; {script}", flags=flags, status=status).stdout)


class OutlivingTest(ChildrenCase):
    def test_a_child_that_faults_after_the_command_has_ended(self):
        for script in ("./p start nap fault & sleep 0.2", "./p start release; (sleep 0.5; ./p start fault) &"):
            with self.subTest(script):
                report = self.job(script, status=86)
                self.assertEqual((loud(report), report["complete"]), (["device-fault"], True))

    def test_a_good_child_passes(self):
        self.job("./p start nap release &", status=0)

    def test_without_a_gate_a_helper_that_ends_with_the_command_is_seen_to_its_end(self):
        script = "mkfifo ready; ./p start release follow >ready 2>&- & read _ <ready"
        result = self.run_traced("sh", "-c", script, flags=["--format", "json=-"])
        self.assertEqual(json.loads(result.stdout)["caveats"], [])

    def test_and_one_that_stays_holds_nothing_up(self):
        launcher = self.start(["sh", "-c", "./p start stay & read _"])
        self.assertEqual(self.read_line(launcher.stdout), "staying")
        self.assertIn("is still running", self.finish(launcher, 0, "\n")[1])

    def lingering(self, script, *flags):
        launcher = self.start(["sh", "-c", script], flags=["--fail-on", "error", "--format", "json", *flags])
        self.assertEqual(self.read_line(launcher.stdout), "staying")
        return launcher

    def test_past_the_bound_the_gate_does_not_vouch(self):
        for number, steps in enumerate(("start stay", "stay")):  # the second has only loaded CUDA
            with self.subTest(steps):
                self.trace = self.folder / f"trace{number}"
                launcher = self.lingering(f"./p start release; ./p {steps} & read _", "--wait-for-children", "200ms")
                self.assertIn("is still running", self.finish(launcher, 86, "\n")[1])

    def test_a_report_on_a_running_process_passes_no_gate(self):
        self.lingering("./p start stay")
        self.assertIn("is still running", self.culprit("report", self.trace, "--fail-on", "error", status=86).stdout)

    def test_nor_does_one_between_two_processes_of_a_job(self):
        launcher = self.lingering("./p start release; echo staying; read _")
        self.assertIn("is still running", self.culprit("report", self.trace, "--fail-on", "error", status=86).stdout)
        self.finish(launcher, 0, "\n")
        self.culprit("report", self.trace, "--fail-on", "error")

    def test_a_daemon_without_cuda_fails_nothing(self):
        script = "./p start release; sleep 600 >&- 2>&- & echo staying"
        launcher = self.lingering(script, "--wait-for-children", "200ms")
        self.assertIn("(sleep) is still running", self.finish(launcher, 0)[1])

    def test_a_signal_ends_the_wait_and_keeps_the_report(self):
        launcher = self.lingering("./p start stay &", "--wait-for-children", "1h")
        self.assertIn("waiting up to", self.read_line(launcher.stderr))
        launcher.send_signal(signal.SIGTERM)
        self.assertIn("is still running", self.finish(launcher, 86)[1])


class UntracedTest(ChildrenCase):
    def check_missing(self, child, reason):
        live = self.job(f"./p start release; {child}", status=86)
        (caveat,) = live["caveats"]
        self.assertRegex(caveat, f"is not in the trace.*{reason}")
        self.assertEqual(self.report()["caveats"], [caveat])

    @unittest.skipUnless(os.geteuid() == 0, "only root can become another user")
    def test_a_child_of_another_user(self):
        self.folder.chmod(0o755)
        self.check_missing("./p nobody start fault", "Permission denied")
        self.folder.chmod(0o777)  # so that it steps aside into a trace of its own
        self.check_missing("./p nobody start fault", "trace2-2")

    def test_a_child_that_is_told_to_write_elsewhere(self):
        self.check_missing("CULPRIT_OUTPUT=/dev/null/trace ./p start fault", "Not a directory")
        self.check_missing("CULPRIT_OUTPUT=elsewhere ./p start fault", "elsewhere")

    def test_a_child_without_descriptors(self):
        report = self.job("./p start release; ./p no-descriptors start fault; true", status=86)
        self.assertIn("is not in the trace", " ".join(report["caveats"]))

    def test_a_child_that_has_lost_the_variables(self):
        (self.folder / "dev").mkdir()
        self.write("dev/nvidiactl", "what a context maps")
        cleared = f"env -i LD_LIBRARY_PATH={paths.STANDIN} ./p"
        self.check_missing(f"{cleared} start map-device nap nap", "without culprit's variables")
        self.job(f"./p start map-device nap release; {cleared} nap", status=0)

    def test_a_child_that_has_lost_only_the_launchers_id_is_judged(self):
        report = self.job("./p start release; env -u CULPRIT_LAUNCHER ./p start fault", status=86)
        self.assertEqual(loud(report), ["device-fault"])

    def test_it_fails_a_test_of_a_suite_that_seems_to_use_no_cuda(self):
        self.culprit("run", "--suite", "suite", "env", "CULPRIT_OUTPUT=/dev/null/trace", "./p", "start", status=86)


class LeaksOfChildrenTest(ChildrenCase):
    def endings(self, script, status):
        report = self.job(script, status=status)
        self.assertEqual(loud(report), ["leak:stream"] if status == 86 else [])
        self.assertEqual(self.report()["processes"], report["processes"])
        keys = ("ending", "exit_by", "exit_status", "signal")
        return [tuple(process[key] for key in keys if key in process) for process in report["processes"]]

    def test_an_exec_is_an_orderly_end(self):
        for then in ("true", "./p kill"):
            self.assertEqual(self.endings(f"./p start exec {then}; true", 86), [("exited", "exec", 0)])
        self.assertEqual(len(self.endings("./p start exec ./p start release", 86)), 2)
        self.endings("./p start release exec true; true", 0)

    def test_an_exec_under_a_bare_preload(self):
        self.run_preloaded("./p", "start", "exec", "true")
        self.assertEqual(loud(self.report()), ["leak:stream"])

    def test_an_exec_that_failed_is_none(self):
        self.endings("./p start exec ./absent kill; true", 0)

    @unittest.skipUnless(KERNEL >= (6, 16), "this kernel keeps no status for those who are not the parent")
    def test_a_raw_exit_is_told_from_a_kill(self):
        self.assertEqual(self.endings("./p start raw-exit; true", 86), [("exited", 3)])
        self.assertEqual(self.endings("./p start kill; true", 0), [("signalled", 9)])

    def without_pidfd(self):
        """The step that puts a process out of the launcher's reach, as an older kernel does."""
        if self.execute("./p", "own-network", status=None).returncode != 0:
            self.skipTest("no network namespace can be made here")
        return "own-network"

    def test_a_zombie_tells_its_status_on_any_kernel(self):
        step = self.without_pidfd()
        self.assertEqual(self.endings(f"./p {step} start nap raw-exit & exec sleep 2", 86), [("exited", 3)])
        self.assertEqual(self.endings(f"./p {step} start nap kill & exec sleep 2", 0), [("signalled", 9)])

    def test_where_nobody_knows_only_a_go_program_is_presumed_to_have_exited(self):
        step = self.without_pidfd()
        self.compile(STEPS, "go", flags=["-DGO"])
        self.assertIn(
            self.endings(f"./go {step} start nap raw-exit; true", 86), ([("exited", "presumption", 0)], [("exited", 3)])
        )
        self.endings(f"./p {step} start nap kill; true", 0)
