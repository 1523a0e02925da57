"""A test case that talks to `culprit run` while it is running."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time

from support import paths
from support.case import TIMEOUT_S, Case


class BackgroundCase(Case):
    def python(self, text, name="program.py"):
        """The command that runs this text, with the usual modules and the stand-in runtime imported."""
        script = self.write(name, text)
        prelude = "import ctypes, os, signal, subprocess, sys, time\nfrom support.cuda import *\n"
        script.write_text(prelude + script.read_text(encoding="utf-8"), encoding="utf-8")
        return [sys.executable, "-u", script]

    def start(self, command, flags=(), env=None, before=(), **options):
        """Starts `culprit run` as the leader of a new session, all of which is killed when the test ends."""
        words = [str(word) for word in (*before, paths.CULPRIT, "run", "-o", self.trace, *flags, "--", *command)]
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        launcher = subprocess.Popen(
            words, cwd=self.folder, env=self.environment(env), bufsize=0, start_new_session=True, **options
        )
        self.addCleanup(self.end, launcher)
        return launcher

    def end(self, launcher):
        with contextlib.suppress(ProcessLookupError), launcher:
            os.killpg(launcher.pid, signal.SIGKILL)

    def read_line(self, stream):
        self.assertTrue(select.select([stream], [], [], TIMEOUT_S)[0], "nothing was written")
        return stream.readline().decode().strip()

    def finish(self, launcher, status, text=""):
        """Gives the program the text and the end of its input; returns the rest of its output, and culprit's."""
        output, errors = launcher.communicate(text.encode(), timeout=TIMEOUT_S)
        self.assertEqual(launcher.returncode, status, errors.decode())
        return output.decode(), errors.decode()

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_S
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline, "it did not happen")
            time.sleep(0.05)
        return result
