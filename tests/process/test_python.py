"""Python stacks, on each supported CPython that `./setup test` has installed."""

import json
import sys
from pathlib import Path

from support import paths
from support.case import Case

VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")


class PythonTest(Case):
    def on_each_interpreter(self, check):
        installed = {version: paths.SOURCE / ".deps/python" / version / "bin/python3" for version in VERSIONS}
        for name, python in (installed | {"own": Path(sys.executable)}).items():
            with self.subTest(name):
                if not python.exists():
                    self.skipTest(f"{python} is missing; ./setup test installs it")
                self.trace = self.folder / name
                check(python)

    def test_stacks_are_what_the_interpreter_says(self):
        def check(python):
            expected = json.loads(self.run_preloaded(python, paths.SOURCE / "tests/process/python_stacks.py").stdout)
            (process,) = self.records()
            seen = {str(call["bytes"]): call["python"] for call in process["calls"] if call["api"] == "cudaMalloc"}
            self.assertGreater(len(expected), 3000)
            for size, frames in expected.items():
                self.assertEqual(seen[size], frames)

        self.on_each_interpreter(check)

    def test_site_is_the_scripts_line(self):
        script = self.write(
            "train.py",
            """
            import ctypes
            from support.cuda import runtime

            def step():
                runtime.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))

            step()
            """,
        )

        def check(python):
            self.run_traced(python, script)
            (leak,) = [finding for finding in self.report()["findings"] if finding["kind"] == "leak"]
            site = (leak["site"]["file"], leak["site"]["line"], leak["site"]["function"])
            self.assertEqual(site, (str(script), self.line_of(script, "cudaStreamCreate"), "step"))

        self.on_each_interpreter(check)

    def test_daemon_threads_that_outlive_the_interpreter(self):
        script = self.write(
            "daemons.py",
            """
            import threading, time
            from support.cuda import EMPTY, launch

            def work(depth):
                while depth == 0:
                    launch(EMPTY)
                work(depth - 1)

            launch(EMPTY)
            for _ in range(4):
                threading.Thread(target=work, args=(100,), daemon=True).start()
            time.sleep(0.05)
            """,
        )

        def check(python):
            self.run_preloaded(python, script)
            self.assertEqual(self.records()[0]["ended"], {})

        self.on_each_interpreter(check)

    def test_unknown_interpreter_gets_native_frames_and_one_remark(self):
        program = self.compile(
            """
            extern "C" const char* Py_GetVersion() { return "3.99.0 (main)"; }
            extern "C" void* PyGILState_GetThisThreadState() { return (void*)8; }
            extern "C" int Py_IsFinalizing() { return 0; }
            int main() {
              cudaStream_t stream;
              OK(cudaStreamCreate(&stream));  // leaked
            }""",
            flags=["-rdynamic"],
        )
        self.run_traced(program)
        report = self.report()
        self.assertEqual(report["findings"][0]["site"]["line"], self.line_of(program, "// leaked"))
        self.assertEqual(len([remark for remark in report["remarks"] if "3.99.0" in remark]), 1)
