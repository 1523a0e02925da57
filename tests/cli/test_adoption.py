"""A project outside this one adopts the installed culprit, with the files and commands that docs/ci.md shows."""

import json
import os
import re
import shutil
from xml.etree import ElementTree

from support import paths
from support.samples import CommandCase

DOCS = (paths.SOURCE / "docs/ci.md").read_text()

PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(solver CXX)
enable_testing()
find_package(GTest REQUIRED)
include_directories("{paths.CUDA_INCLUDE}")
link_directories("{paths.STANDIN}")
link_libraries(cudart cuda)
add_executable(solver solver.cc)
add_executable(unit_tests unit_tests.cc)
target_link_libraries(unit_tests GTest::gtest_main)
"""
SOLVER = """
    #include <cuda_runtime_api.h>
    int main() {
      cudaStream_t old_debt;
      cudaStreamCreate(&old_debt);
      /* more */
    }"""
UNIT_TESTS = """
    #include <cuda_runtime_api.h>
    #include <gtest/gtest.h>
    void MakeEvent() { cudaEvent_t event; cudaEventCreate(&event); }
    TEST(Cpu, Adds) { EXPECT_EQ(1 + 1, 2); }
    TEST(GpuDeathTest, Aborts) { EXPECT_DEATH((MakeEvent(), abort()), ""); }
    TEST(Gpu, Waits) { EXPECT_EQ(cudaDeviceSynchronize(), 0); }
    TEST(Gpu, Leaks) { MakeEvent(); }
    TEST(Gpu, LeaksToo) { MakeEvent(); }"""


def block(language, holding):
    """The example in the docs that holds this text."""
    (text,) = [text for text in re.findall(rf"```{language}\n(.*?)```", DOCS, re.DOTALL) if holding in text]
    return text


def commands(example):
    return "\n".join(re.findall(r"^ *- (?:run: )?((?:cmake|ctest|culprit) .*)$", example, re.MULTILINE))


class AdoptionTest(CommandCase):
    def shell(self, script, status=0):
        self.assertTrue(script)
        prefix = self.folder / "moved prefix"
        env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "CXX": paths.COMPILER, "CMAKE_GENERATOR": "Ninja"}
        return self.execute("sh", "-ec", script, cwd=self.project, env=env, status=status, timeout=500)

    def job(self, script, status):
        """Returns the tests that failed, and the new findings as GitHub would annotate them."""
        output = self.shell(script, status).stdout
        results = json.loads((self.project / "build/culprit-traces/culprit.sarif").read_text())["runs"][0]["results"]
        places = [r["locations"][0]["physicalLocation"] for r in results if r.get("baselineState") != "unchanged"]
        annotated = sorted(f"{place['artifactLocation']['uri']}:{place['region']['startLine']}" for place in places)
        return sorted(re.findall(r"\d+ - (\S+) \(Failed\)", output)), annotated

    def test_adopt_baseline_new_leak_red_fix_green(self):
        self.execute("cmake", "--install", paths.BUILD, "--prefix", "prefix")
        shutil.move(self.folder / "prefix", self.folder / "moved prefix")
        self.project = self.folder / "project"
        (self.project / ".git").mkdir(parents=True)
        self.write("project/CMakeLists.txt", PROJECT + block("cmake", "culprit_add_test"))
        self.write("project/solver.cc", SOLVER)
        self.write("project/unit_tests.cc", UNIT_TESTS)
        github, gitlab = commands(block("yaml", "upload-sarif")), commands(block("yaml", "artifacts:"))

        # Adopting: each leaking test fails, and those without CUDA pass.
        self.assertEqual(
            self.job(github, 8), (["Gpu.Leaks", "Gpu.LeaksToo", "solver"], ["solver.cc:4", "unit_tests.cc:3"])
        )
        red = ElementTree.parse(self.project / "build/culprit-traces/culprit.xml").findall(".//testcase[failure]")
        self.assertEqual(
            sorted(case.get("name").split(":")[0] for case in red), ["Gpu.Leaks", "Gpu.LeaksToo", "solver"]
        )

        self.shell(block("sh", "build/culprit-traces --write-baseline"))
        self.assertEqual(self.job(gitlab, 0), ([], []))

        leaking = "\n// moved down\n" + SOLVER.replace("/* more */", "void* data;\ncudaMalloc(&data, 64);\n/* more */")
        self.write("project/solver.cc", leaking)
        self.assertEqual(self.job(gitlab, 8), (["solver"], ["solver.cc:8"]))

        self.write("project/solver.cc", leaking.replace("/* more */", "cudaFree(data);"))
        self.assertEqual(self.job(github, 0), ([], []))
        self.shell("ctest --test-dir build --no-tests=error -R Cpu")

        # A suppression is unused only if no test of the suite uses it.
        rule = "[[suppress]]\ntest = '{}'\nreason = 'known'\n"
        self.write(
            "project/culprit.toml", "unused-suppressions = 'fail'\n" + rule.format("solver") + rule.format("Gpu.Leaks")
        )
        self.assertEqual(self.job(gitlab, 8), (["Gpu.LeaksToo"], ["unit_tests.cc:3"]))
        self.write(
            "project/culprit.toml", "unused-suppressions = 'fail'\n" + rule.format("*") + rule.format("Gpu.Waits")
        )
        self.assertEqual(self.job(gitlab, 8), (["culprit.suite"], []))


class SuiteTest(CommandCase):
    def test_no_cuda_is_judged_over_the_suite(self):
        self.culprit("run", "--suite", "100%t", "--fail-on", "leak", "true")
        self.culprit("report", "100%t", "--suite-only", status=86)
        self.culprit("run", "--suite", "100%t", *self.script("runtime.cudaDeviceSynchronize()"))
        self.culprit("report", "100%t", "--suite-only")

    def test_a_leak_outside_a_googletest_body_is_named_by_the_filter(self):
        leak = self.script("runtime.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))")
        for name in ("Sizes/Pool.Grows/1", "Pool.*"):
            self.culprit("run", "--suite", "suite", *leak, f"--gtest_filter={name}", status=86)
        self.assertEqual(self.report("suite")["findings"][0]["tests"], ["Sizes/Pool.Grows/1"])

    def test_a_test_that_could_not_be_traced_is_not_excused(self):
        self.write("static.cc", "int main() {}")
        self.execute(paths.COMPILER, "-static", "static.cc", "-o", "static")
        self.culprit("run", "--suite", "suite", "./static", status=86)

    def test_the_settings_in_the_docs_are_read(self):
        self.trouble("stream", flags=["--write-baseline", "culprit-baseline.json"])
        self.write("culprit.toml", block("toml", "[thresholds]"))
        self.assertEqual([finding["known"] for finding in self.report()["findings"]], [True])

    def test_pytest_names_the_test_that_poisoned_the_context(self):
        tests = """
            def test_fine(): assert runtime.cudaDeviceSynchronize() == 0
            def test_poison(): assert launch(FAULT) == 0
            def test_victim(): assert runtime.cudaDeviceSynchronize() == 0
            def test_second_victim(): assert runtime.cudaDeviceSynchronize() == 0"""
        self.script(tests, "test_gpu.py")
        result = self.run_traced(
            self.python_with("pytest"), "-m", "pytest", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, status=1
        )
        self.assertEqual(self.report()["findings"][0]["tests"], ["test_gpu.py::test_poison"])
        self.assertIn("test_gpu.py::test_poison", result.stderr)
