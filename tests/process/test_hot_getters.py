"""Getters that a program calls all the time are left out of its trace, unless they tell something."""

from support.case import SHARED, SHARED_AND_DRIVER, STATIC, Case

HEAT = "void Heat() { for (int i = 0, device; i < 1500; ++i) OK(cudaGetDevice(&device) || cudaGetLastError()); }\n"
BAD_DEVICE = 101


class HotGettersTest(Case):
    def calls(self, body, link=SHARED, env=None):
        self.run_preloaded(self.compile(HEAT + body, link=link), env=env)
        (process,) = self.records()
        return [(call["api"], call["result"]) for call in process["calls"] if call["api"].startswith("cuda")]

    def test_the_first_thousand_are_recorded_and_the_log_says_so(self):
        for cupti in (None, "off"):
            with self.subTest(cupti):
                self.trace = self.folder / f"trace-{cupti}"
                calls = self.calls("int main() { OK(cudaFree(nullptr)); Heat(); }", env={"CULPRIT_CUPTI": cupti})
                self.assertEqual(calls[1:], [("cudaGetDevice", 0), ("cudaGetLastError", 0)] * 500)
                for flags in (["--all"], ["--api", "cudaGet*"]):
                    self.assertIn("--all-calls", self.culprit("log", self.trace, *flags).stderr)
                self.assertNotIn("--all-calls", self.culprit("log", self.trace).stderr)

    def test_all_calls_keeps_them(self):
        self.assertEqual(len(self.calls("int main() { Heat(); }", env={"CULPRIT_ALL_CALLS": 1})), 3000)
        self.assertEqual(self.culprit("log", self.trace, "--all").stderr, "")

    def test_one_that_fails_is_recorded(self):
        calls = self.calls("int main() { Heat(); REQUIRE(cudaGetDevice(nullptr) == cudaErrorInvalidValue); }")
        self.assertEqual((calls[-1], calls.count(("cudaGetLastError", 0))), (("cudaGetDevice", 1), 500))

    def test_the_reading_of_an_error_is_recorded_in_either_runtime(self):
        fail = f"cudaSetDevice(9); REQUIRE(cudaGetLastError() == {BAD_DEVICE});"
        library = self.compile(
            f'extern "C" void Fail() {{ {fail} }}',
            "libclosed.so",
            STATIC,
            ["-shared", "-fPIC", "-Wl,--exclude-libs,ALL"],
        )
        body = f'extern "C" void Fail(); int main() {{ Heat(); Fail(); Heat(); {fail} Heat(); Fail(); Heat(); }}'
        calls = self.calls(body, [library, *SHARED])
        failure = [("cudaSetDevice", BAD_DEVICE), ("cudaGetLastError", BAD_DEVICE)]
        self.assertEqual([call for call in calls if call[1] != 0], failure * 3)
        self.assertEqual(calls.count(("cudaGetLastError", 0)), 500 + 3 * 1000)

    def test_the_drivers_description_of_an_error_is_recorded_once_a_call_has_failed(self):
        prelude = """
            #include "tests/standin/reported.h"
            #include <thread>
            void Describe(int error) { DRIVER_CALL(cuGetErrorString, {(CUresult)error}); }
            void Fail() { REQUIRE(cuMemFree(8) == CUDA_ERROR_INVALID_VALUE); }
        """
        for name, steps, described in (
            ("never", "Describe(1); Heat(); Describe(2);", [1]),
            ("when hot", "Heat(); Describe(2); Fail(); Describe(1); Heat(); Describe(3);", [1, 3]),
            ("before", "Fail(); Heat(); Describe(1);", [1]),
            ("beside a thread that may be inside it", "std::thread([] { Heat(); }).join(); Describe(2);", [2]),
        ):
            with self.subTest(name):
                self.trace = self.folder / name
                self.calls(f"{prelude} int main() {{ OK(cudaFree(nullptr)); {steps} }}", SHARED_AND_DRIVER)
                calls = self.records()[0]["calls"]
                self.assertEqual([call["value"] for call in calls if call["api"] == "cuGetErrorString"], described)

    def test_a_static_runtimes_description_of_an_error_is_recorded_once_a_call_has_failed(self):
        describe = 'extern "C" void Describe(int error) { cudaGetErrorString((cudaError_t)error); }'
        library = self.compile(describe, "libclosed.so", STATIC, ["-shared", "-fPIC", "-Wl,--exclude-libs,ALL"])
        body = """
            extern "C" void Describe(int error);
            int main() {
              OK(cudaFree(nullptr));
              Describe(1); Heat(); Describe(2);
              cudaGetErrorString((cudaError_t)3);  // the shared runtime's is never left out
              cudaSetDevice(9);
              Describe(4); cudaGetErrorString((cudaError_t)5);
            }"""
        self.calls(body, [library, *SHARED])
        calls = self.records()[0]["calls"]
        self.assertEqual([call["value"] for call in calls if call["api"] == "cudaGetErrorString"], [1, 3, 4, 5])
