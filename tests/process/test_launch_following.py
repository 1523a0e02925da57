"""What `culprit run` does with the trace while the program is running."""

import json
import os
import signal
from pathlib import Path

from support import paths
from support.background import BackgroundCase

HANG = """
    launch(Kernel(b"_Z5stuckv", 100_000_000))
    print(os.getpid())
    runtime.cudaDeviceSynchronize()
"""

# As much of NVML as a sick card needs.
NVML = """
    extern "C" {
    int nvmlInit_v2() { return 0; }
    int nvmlDeviceGetHandleByPciBusId_v2(const char* id, const void** device) { *device = id; return *id == 0; }
    int nvmlDeviceGetTotalEccErrors(void*, int uncorrected, int, uint64_t* n) { *n = uncorrected ? 3 : 40; return 0; }
    int nvmlDeviceGetCurrentClocksThrottleReasons(void*, uint64_t* reasons) { *reasons = 8; return 0; }
    int nvmlDeviceGetTemperature(void*, int, unsigned*) { return 15; }
    }
"""


def kinds(report):
    return [finding["kind"] for finding in report["findings"] if finding["severity"] == "error"]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class FollowingTest(BackgroundCase):
    def live_report(self, *command, flags=(), **options):
        """The report that the launcher itself made."""
        self.run_traced(*command, flags=("--format", "json", *flags), **options)
        return json.loads((self.trace / "report.json").read_text())

    def notes(self):
        (file,) = self.trace.glob("*/notes")
        schema = ("-I", paths.SOURCE, "--decode=culprit.pb.Notes", paths.SOURCE / "collector/ingest/notes.proto")
        with file.open("rb") as data:
            return " ".join(self.execute(paths.PROTOC, *schema, stdin=data).stdout.split())

    def test_children_and_execs_give_the_report_that_the_trace_does(self):
        program = self.python("""
            runtime.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))
            for _ in range(20000):
                launch(EMPTY)
            if len(sys.argv) == 1:
                subprocess.run([sys.executable, sys.argv[0], "child"], check=True)
                os.execv(sys.executable, [sys.executable, sys.argv[0], "again"])
        """)
        live = self.live_report(*program)
        self.assertEqual([process["launches"] for process in live["processes"]], [20000] * 3)
        self.assertEqual(live, self.report())
        self.assertEqual([chunk for chunk in self.trace.glob("*/[0-9]*") if chunk.suffix != ".zst"], [])

    def test_the_signal_that_ended_the_program_is_kept(self):
        self.run_traced(*self.python("runtime.cudaDeviceSynchronize(); os.abort()"), status=134)
        self.assertIn("ended { signal: 6 }", self.notes())

    def test_the_trace_reads_without_the_program(self):
        program = self.compile("int main() {\n cudaStream_t stream;\n cudaStreamCreate(&stream);\n}")
        self.run_traced(program)
        program.unlink()
        self.assertEqual(self.report()["findings"][0]["site"]["line"], 3)

    def test_a_child_that_outlives_the_program_keeps_recording(self):
        child = self.python("launch(EMPTY); print(); input(); launch(EMPTY)")
        program = self.python("subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE).stdout.readline()", "parent.py")
        launcher = self.start([*program, *child], flags=("--format", "json"))
        self.assertEqual(launcher.wait(), 0)
        (process,) = json.loads((self.trace / "report.json").read_text())["processes"]
        self.assertEqual((process["ending"], process["launches"]), ("running", 1))
        self.finish(launcher, 0, "\n")
        self.assertEqual(self.report()["processes"][0]["launches"], 2)

    def test_a_process_whose_first_thread_has_left_is_still_running(self):
        program = self.compile("""
            void* Work(void*) {
              usleep(500'000);
              OK(LAUNCH(kEmpty, nullptr));
              exit(0);
            }
            int main() {
              OK(LAUNCH(kEmpty, nullptr));
              usleep(300'000);
              pthread_t thread;
              pthread_create(&thread, nullptr, Work, nullptr);
              pthread_exit(nullptr);
            }""")
        self.assertEqual(self.live_report("sh", "-c", f"{program}; true")["processes"][0]["launches"], 2)

    def test_another_ranks_process_is_left_alone(self):
        job = {"CULPRIT_RUN_ID": "job"}
        other = self.start(self.python("launch(EMPTY); print(); input(); launch(EMPTY)", "other.py"), env=job)
        self.read_line(other.stdout)
        self.run_traced(*self.python("launch(EMPTY)"), flags=("--format", "json"), env=job)
        (own,) = self.trace.glob("report*.json")
        self.assertEqual(len(json.loads(own.read_text())["processes"]), 1)
        self.finish(other, 0, "\n")
        self.assertEqual(sorted(process["launches"] for process in self.report()["processes"]), [1, 2])

    def test_the_first_fault_is_stored_while_the_program_lingers(self):
        self.compile(NVML, name="libnvidia-ml.so.1", link=(), flags=("-shared", "-fPIC"))
        program = self.python("launch(FAULT); runtime.cudaDeviceSynchronize(); input()")
        launcher = self.start(program, env={"LD_LIBRARY_PATH": f"{paths.STANDIN}:{self.folder}"})
        self.assertIn("device-fault", self.read_line(launcher.stderr))
        self.assertEqual(kinds(json.loads((self.trace / "first-fault.json").read_text())), ["device-fault"])
        self.assertIn("uncorrected_ecc_errors: 3 corrected_ecc_errors: 40 throttle_reasons: 8 lost: true", self.notes())
        self.finish(launcher, 0, "\n")

    def test_a_hang_ends_the_program(self):
        report = self.live_report(*self.python(HANG), flags=("--hang-timeout", "500ms"), status=143)
        self.assertEqual(kinds(report), ["hang"])
        self.assertEqual(report["findings"][0]["kernel"], "stuck()")
        self.assertEqual(kinds(self.report()), ["hang"])

    def test_a_hang_ends_a_child_that_ignores_the_request(self):
        child = self.python("    signal.signal(signal.SIGTERM, signal.SIG_IGN)" + HANG)
        launcher = self.start(["sh", "-c", '"$@"; true', "sh", *child], flags=("--hang-timeout", "500ms"))
        pid = int(self.read_line(launcher.stdout))
        self.assertEqual(launcher.wait(), 143)
        self.assertFalse(is_alive(pid))

    def test_a_long_wait_for_a_gpu_that_advances_is_no_hang(self):
        program = self.python("""
            for _ in range(60):
                launch(SPIN)
            runtime.cudaDeviceSynchronize()
        """)
        self.assertEqual(kinds(self.live_report(*program, flags=("--hang-timeout", "2s"))), [])

    def test_a_hang_shows_after_everything_was_killed(self):
        launcher = self.start(self.python(HANG))
        pid = int(self.read_line(launcher.stdout))
        self.wait_until(lambda: kinds(self.report()) == ["hang"])
        for _ in range(2):  # the notes that are being written may be from just before
            notes = self.notes()
            self.wait_until(lambda notes=notes: self.notes() != notes)
        os.killpg(launcher.pid, signal.SIGKILL)
        self.wait_until(lambda: not is_alive(pid))
        self.assertEqual(kinds(self.report()), ["hang"])
