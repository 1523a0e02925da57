"""Beside a profiler in the program, both see all. Under a tool that has CUPTI, culprit says what it cannot see."""

import importlib.util
import os
import shutil
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

from gpu import CULPRIT, HERE, WORK, build, execute, fresh_trace, needs_gpu, report_of, run_traced

NSYS = os.environ.get("NSYS", "nsys")
CUPTI_FILES = [path for path in os.environ.get("CUPTI_FILES", "").split(":") if path]


@needs_gpu
class ProfilerTest(unittest.TestCase):
    def check_profiler(self, name, *modules):
        for module in modules:
            if not importlib.util.find_spec(module):
                self.skipTest(f"{module} is not installed")
        command = (sys.executable, HERE / "workloads/profiled.py", name)
        env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        with ThreadPoolExecutor() as pool:
            runs = list(
                pool.map(lambda switch: run_traced(f"{name}-{switch}", *command, switch, env=env), ("on", "off"))
            )
        for result, report in runs:
            self.assertEqual(result.returncode, 0, result.stderr[-1500:])
            self.assertTrue(report["complete"], result.stderr[-1500:])
            self.assertIn("markers", report["processes"][0]["sources"])
        profiled, plain = (report["processes"][0]["launches"] for _, report in runs)
        self.assertGreaterEqual(plain, 50)
        self.assertEqual(profiled, plain)
        return runs[0][0].stdout

    def test_torch_profiler(self):
        self.check_profiler("torch", "torch")

    def test_tritons_proton(self):
        output = self.check_profiler("proton", "torch", "triton")
        alone = execute(sys.executable, HERE / "workloads/profiled.py", "proton", "on")
        self.assertEqual(output, alone.stdout, "whether NVTX ranges name its scopes")

    def test_jax_profiler(self):
        self.check_profiler("jax", "jax")

    def test_a_client_that_switches_callbacks_hides_no_threads_launches(self):
        program = build(HERE / "workloads/switching_client.cu", "-lcuda", "-ldl")
        result, report = run_traced("switching", program)
        if result.returncode == 2:
            self.skipTest("libcupti.so cannot be loaded")
        self.assertEqual(result.returncode, 0, result.stderr[-1500:])
        self.assertEqual(report["processes"][0]["launches"], 40)

    def test_client_of_any_cupti_file(self):
        """CUPTI_FILES adds files of other versions, with colons between them."""
        program = build(HERE / "workloads/cupti_client.cu", "-cudart=shared", "-ldl")
        for path in ["libcupti.so", *CUPTI_FILES]:
            alone = execute(program, path)
            for flags in ([], ["--cupti", path]):
                with self.subTest(path=path, flags=flags):
                    if alone.returncode == 2:
                        self.skipTest(f"{path} cannot be loaded")
                    self.assertIn("40 callbacks, 20 records", alone.stdout)
                    result, report = run_traced("client", program, path, flags=flags)
                    self.assertEqual(result.returncode, 0, result.stdout + result.stderr[-1500:])
                    self.assertIn("40 callbacks, 20 records", result.stdout)
                    if flags:  # otherwise an older file may answer, which has fewer functions
                        self.assertEqual(result.stdout, alone.stdout)
                    self.assertEqual(report["processes"][0]["launches"], 50)


@needs_gpu
class OtherToolTest(unittest.TestCase):
    def check_under(self, name, *tool):
        program = build(HERE.parent / "benchmarks/launches.cu", "-cudart=shared")
        trace = fresh_trace(name)
        result = execute(*tool, CULPRIT, "run", "-o", trace, "--", program, "empty", text="\n\n")
        self.assertEqual(result.returncode, 0, result.stdout[-500:] + result.stderr[-500:])
        report = report_of(trace)
        self.assertFalse(report["complete"])
        self.assertEqual(report["processes"][0]["sources"], ["interposition"])
        self.assertEqual(report["processes"][0]["launches"], 4000)

    @unittest.skipUnless(shutil.which("compute-sanitizer"), "there is no compute-sanitizer")
    def test_compute_sanitizer(self):
        self.check_under("sanitizer", "compute-sanitizer", "--target-processes", "all")

    @unittest.skipUnless(shutil.which(NSYS), "there is no nsys; NSYS names one")
    def test_nsight_systems(self):
        self.check_under("nsys", NSYS, "profile", "-t", "cuda", "-s", "none", "-f", "true", "-o", WORK / "nsys")
