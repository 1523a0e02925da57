"""SIGKILL at random moments: each call that had returned is in the trace, and the trace opens."""

import os
import random
import signal
import struct
import subprocess
import time

from support import paths
from support.case import TIMEOUT_S, Case, repetitions

# Each thread counts its calls that have returned, in a file that outlives it. The threads' calls differ in name.
COUNTING = """
    #include <sys/mman.h>
    volatile long* shared;
    void* Launch(void*) { for (;; shared[1] = shared[1] + 1) OK(LAUNCH(kEmpty, nullptr)); }
    void* Get(void*) { for (;; shared[2] = shared[2] + 1) OK(cudaPeekAtLastError()); }
    int main() {
      alarm(60);
      shared = (long*)mmap(nullptr, 24, PROT_READ | PROT_WRITE, MAP_SHARED, open("counts", O_RDWR), 0);
      shared[0] = getpid();
      pthread_t thread;
      pthread_create(&thread, nullptr, Get, nullptr);
      Launch(nullptr);
    }"""


class KillsTest(Case):
    def shared(self):
        return struct.unpack("3q", (self.folder / "counts").read_bytes())

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.0002)

    def kill_once(self, program, victim, delay):
        (self.folder / "counts").write_bytes(bytes(24))
        # The pipe closes when the last of the processes is gone.
        launcher = subprocess.Popen(
            [paths.CULPRIT, "run", "-o", self.trace, "--", program],
            cwd=self.folder,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.wait_until(lambda: self.shared()[0] != 0)
        time.sleep(delay)
        if victim == "collector":
            launcher.kill()
            launcher.wait()
            time.sleep(delay)
        try:
            os.kill(self.shared()[0] if victim == "program" else -launcher.pid, signal.SIGKILL)
        except ProcessLookupError:
            self.assertEqual(victim, "collector")
        launcher.communicate(timeout=TIMEOUT_S)

    def test_random_moments(self):
        program = self.compile(COUNTING)
        chance = random.Random(1)
        for index in range(repetitions(24, 1002)):
            victim = ("program", "collector", "both")[index % 3]
            delay = 0.0002 * 1000 ** chance.random()  # from start-up to when chunks are being compacted
            with self.subTest(index=index, victim=victim, delay=delay):
                self.kill_once(program, victim, delay)
                threads = [thread for process in self.records(counts=True) for thread in process["counts"]]
                for api, returned in zip(("cudaLaunchKernel", "cudaPeekAtLastError"), self.shared()[1:], strict=True):
                    self.assertIn(sum(thread.get(api, 0) for thread in threads) - returned, (0, 1), api)
                report = self.report()
                self.assertEqual([finding for finding in report["findings"] if finding["severity"] != "note"], [])
                self.assertGreaterEqual(
                    sum(process["calls"] for process in report["processes"]), sum(self.shared()[1:])
                )
                if all(self.shared()):
                    self.assertEqual(self.records(counts=True)[0]["damage"], [])
            self.execute("rm", "-rf", self.trace)
