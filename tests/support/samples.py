"""Small programs with known findings, for the tests of the command."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
import textwrap

from support import paths
from support.case import TIMEOUT_S, Case

# Its arguments pick what goes wrong.
TROUBLE = """
    void MakeStream() {
      cudaStream_t stream;
      OK(cudaStreamCreate(&stream));  // leaks a stream
    }
    void MakeEvent() {
      cudaEvent_t event;
      OK(cudaEventCreate(&event));  // leaks an event
    }
    void Step() {
      void* data;
      OK(cudaMalloc(&data, 4096));
      OK(LAUNCH(kSpin, nullptr));
      OK(cudaFree(data));  // waits
    }
    int main(int argc, char** argv) {
      OK(LAUNCH(kEmpty, nullptr));
      OK(cudaDeviceSynchronize());
      for (int i = 1; i < argc; ++i) {
        const auto is = [&](const char* word) { return strcmp(argv[i], word) == 0; };
        if (is("stream")) MakeStream();
        if (is("event")) MakeEvent();
        if (is("sync")) Step();
        if (is("probe")) cudaSetDevice(99), cudaGetLastError();
        if (is("fault")) {
          LAUNCH(kFault, nullptr);  // faults
          cudaDeviceSynchronize();
        }
        if (is("die")) raise(SIGKILL);
        if (is("exit7")) return 7;
      }
    }"""

# Makes as many calls as its argument says, with one hidden sync among them.
LONG_RUN = """
    int main(int, char** argv) {
      void* data;
      OK(cudaMalloc(&data, 4096));
      for (int i = 0, calls = atoi(argv[1]); i < calls; ++i) {
        cudaPeekAtLastError();
        if (i % 200 == 0) usleep(1000);  // so that the calls fill the timeline on a fast host too
        if (i != calls / 3) continue;
        OK(LAUNCH(kSpin, nullptr));
        OK(cudaFree(data));
      }
    }"""

_IMPORTS = "import ctypes; from support.cuda import *\n"


def loud(report):
    """The errors and warnings, as KIND or KIND:RESOURCE."""
    findings = [finding for finding in report["findings"] if finding["severity"] != "note"]
    return sorted(":".join(filter(None, [finding["kind"], finding.get("resource")])) for finding in findings)


class CommandCase(Case):
    def environment(self, changes=None):
        return super().environment({"PYTHONPATH": paths.SOURCE / "tests", "COLUMNS": None} | (changes or {}))

    def trouble(self, *words, flags=(), status=0):
        """Traces TROUBLE into self.trace. The program is self.program."""
        self.program = self.folder / "program"
        if not self.program.exists():
            self.compile(TROUBLE)
        return self.run_traced(self.program, *words, flags=flags, status=status)

    def script(self, text, name="script.py"):
        """The command that runs this Python, in which support.cuda is imported."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_IMPORTS + textwrap.dedent(text), encoding="utf-8", errors="surrogateescape")
        return [sys.executable, path]

    def python_with(self, package):
        """The set-up script installs packages for the system's Python, which need not be the one that runs the tests."""
        for python in (sys.executable, "/usr/bin/python3"):
            if os.path.exists(python) and self.execute(python, "-c", f"import {package}", status=None).returncode == 0:
                return python
        return self.skipTest(f"the Python package {package} is not installed")

    def on_terminal(self, *arguments, columns=80, env=None):
        """The bytes that culprit writes to a terminal of this width."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        environment = self.environment({"TERM": "xterm"} | (env or {}))
        streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
        process = subprocess.Popen([paths.CULPRIT, *arguments], cwd=self.folder, env=environment, **streams)
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # EIO, once the other end is closed
            while piece := os.read(ours, 65536):
                shown += piece
        process.wait(TIMEOUT_S)
        return shown
