"""A program under `culprit run` gets each signal once, whoever sends it and to whom."""

import fcntl
import os
import pty
import shutil
import signal
import subprocess
import termios
from pathlib import Path

from support.background import BackgroundCase

# Real-time signals queue, and are taken after all others, so this one says that nothing more is on its way.
LAST = signal.SIGRTMIN + 1

# Names each signal that it receives.
ECHO = """
    runtime.cudaDeviceSynchronize()
    print(os.getpid())
    while (number := signal.sigwait(heard)) != signal.SIGRTMIN + 1:
        print(int(number))
"""
HEARD = (
    "heard = [1, 2, 3, 10, 15, signal.SIGRTMIN, signal.SIGRTMIN + 1]; signal.pthread_sigmask(signal.SIG_BLOCK, heard)"
)


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


class SignalTest(BackgroundCase):
    def start_echo(self, first="pass", **options):
        launcher = self.start(self.python(f"    {HEARD}\n    {first}{ECHO}"), **options)
        self.program = int(self.read_line(launcher.stdout))
        return launcher

    def assert_heard_once(self, launcher, number):
        self.assertEqual(self.read_line(launcher.stdout), str(int(number)))
        launcher.send_signal(LAST)
        self.assertEqual(self.finish(launcher, 0)[0], "")

    def start_on_terminal(self):
        terminal, line = pty.openpty()
        launcher = self.start_echo(stdin=line, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(line)
        keyboard = os.fdopen(terminal, "wb", buffering=0)
        self.addCleanup(keyboard.close)
        return launcher, keyboard

    def test_to_the_launcher_alone(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            with self.subTest(number):
                launcher = self.start_echo()
                launcher.send_signal(number)
                self.assert_heard_once(launcher, number)

    def test_to_the_whole_group(self):
        for number in (signal.SIGINT, signal.SIGRTMIN):
            with self.subTest(number):
                launcher = self.start_echo()
                os.killpg(launcher.pid, number)
                self.assert_heard_once(launcher, number)

    def test_to_a_group_that_the_program_has_left(self):
        launcher = self.start_echo("os.setpgid(0, 0)")
        os.killpg(launcher.pid, signal.SIGTERM)
        self.assert_heard_once(launcher, signal.SIGTERM)

    def test_from_the_keyboard(self):
        for key, number in ((b"\x03", signal.SIGINT), (b"\x1c", signal.SIGQUIT)):
            with self.subTest(number):
                launcher, keyboard = self.start_on_terminal()
                keyboard.write(key)
                self.assert_heard_once(launcher, number)

    def test_a_hang_up_which_only_the_sessions_leader_gets(self):
        launcher, keyboard = self.start_on_terminal()
        keyboard.close()
        self.assert_heard_once(launcher, signal.SIGHUP)

    def test_stop_and_continue(self):
        # The kernel does not stop a group whose parent is in another session, so a parent stays in this one.
        parent = self.python("subprocess.run(sys.argv[1:], preexec_fn=os.setpgrp)", "parent.py")
        shell = self.start_echo(before=parent)
        launcher = os.getpgid(self.program)
        os.kill(launcher, signal.SIGTSTP)
        self.wait_until(lambda: state(launcher) == state(self.program) == "T")
        os.kill(launcher, signal.SIGCONT)
        os.kill(launcher, LAST)
        self.assertEqual(self.finish(shell, 0)[0], "")

    def test_a_fatal_one_still_gives_the_report(self):
        program = self.python("launch(FAULT); runtime.cudaDeviceSynchronize(); print(); time.sleep(600)")
        launcher = self.start(program, flags=("--format", "json"))
        self.read_line(launcher.stdout)
        os.killpg(launcher.pid, signal.SIGTERM)
        self.assertIn("error[device-fault]", self.finish(launcher, 143)[1])

    def test_ctrl_c_ends_a_shell_loop_if_it_ends_the_program(self):
        loop = ["bash", "-c", 'for _ in 1 2; do "$@"; done; echo the loop went on', "bash"]
        for handler, status, rest in (("signal.SIG_DFL", -signal.SIGINT, ""), ("lambda *_: sys.exit()", 0, "went on")):
            with self.subTest(handler):
                program = self.python(
                    f"signal.signal(signal.SIGINT, {handler}); launch(EMPTY); print(); sys.stdin.read()"
                )
                shell = self.start(
                    program, before=loop, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
                )
                self.read_line(shell.stdout)
                os.killpg(shell.pid, signal.SIGINT)
                output, errors = self.finish(shell, status)
                self.assertEqual(output.strip().removeprefix("the loop "), rest)
                self.assertIn("no errors or warnings", errors)

    def test_a_crash_of_the_launcher_waits_for_the_program(self):
        launcher = self.start(self.python("launch(EMPTY); print(); sys.exit(int(input()))"))
        self.read_line(launcher.stdout)
        self.wait_until(lambda: list(self.trace.glob("*/notes")))
        launcher.send_signal(signal.SIGBUS)
        self.assertIn(str(self.trace), self.read_line(launcher.stderr))
        self.finish(launcher, 7, "7\n")

    def test_as_process_one_it_reaps_orphans(self):
        container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        if (
            not shutil.which("unshare")
            or subprocess.run([*container, "true"], capture_output=True, check=False).returncode
        ):
            self.skipTest("no pid namespace can be made here")
        program = self.python("""
            runtime.cudaDeviceSynchronize()
            orphan = int(subprocess.check_output("sleep 0.1 & echo $!", shell=True))
            while os.path.exists(f"/proc/{orphan}"):
                time.sleep(0.01)
            sys.exit(5 * os.getppid())
        """)
        self.finish(self.start(program, before=container), 5)
