"""The callbacks of the runtime's launches are off only while its wrappers record the same."""

from support.case import SHARED_AND_DRIVER, STATIC, Case

PRELUDE = """
    #include <thread>
    #include <vector>
    #include "tests/standin/reported.h"
    void Heat(int launches = 1100) { for (int i = 0; i < launches; ++i) OK(LAUNCH(kEmpty, nullptr)); }
    void UseTheDriver() { OK(cudaFree(nullptr)); DRIVER_CALL(cuCtxGetApiVersion, {}); }
    void LaunchAsAStaticRuntime() {
      RUNTIME_CALL(cudaLaunchKernel_v7000, {&kSpin}, [] {
        OK(cuLaunchKernel((CUfunction)&kSpin, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
      });
    }
"""


class RuntimeLaunchesTest(Case):
    def launches(self, body, link=SHARED_AND_DRIVER, env=None):
        """The launches of a program, and whether the runtime's callbacks were ever off."""
        self.trace = self.folder / f"trace-{len(list(self.folder.glob('trace-*')))}"
        self.run_preloaded(self.compile(PRELUDE + body, link=link), env=env)
        (process,) = self.records()
        calls = [call for call in process["calls"] if call["op"] == "OP_LAUNCH"]
        self.assertEqual([call for call in calls if not call["returned"]], [])
        return calls, process["sources"].get("launches_by_wrappers", False)

    def test_a_launch_is_recorded_alike_with_and_without_them(self):
        calls, off = self.launches("""
            int main() {
              UseTheDriver();
              cudaStream_t stream;
              OK(cudaStreamCreate(&stream));
              for (uintptr_t i = 1; i <= 1500; ++i) OK(LAUNCH(kStore, stream, &i));
            }""")
        self.assertTrue(off)
        self.assertEqual([call["arguments"] for call in calls], [[0, i] for i in range(1, 1501)])
        alike = {(c["api"], c["kernel"], c["context"], c["stream"]["id"], *c["modules"]) for c in calls}
        self.assertEqual(len(alike), 1, alike)
        self.assertEqual((calls[0]["api"], calls[0]["kernel"]), ("cudaLaunchKernel", "_Z5storePi"))

    def test_they_stay_on_where_the_wrappers_would_not_do(self):
        hot = "int main() { UseTheDriver(); Heat(); }"
        cases = {
            "a thousand launches": ("int main() { UseTheDriver(); Heat(1000); }", SHARED_AND_DRIVER, {}),
            "the driver's are off": ("int main() { Heat(2200); }", SHARED_AND_DRIVER, {}),
            "a static runtime": (hot, STATIC, {}),
            "all calls": (hot, SHARED_AND_DRIVER, {"CULPRIT_ALL_CALLS": 1}),
            "GPU times": (hot, SHARED_AND_DRIVER, {"CULPRIT_GPU_TIMES": 1}),
        }
        for name, (body, link, env) in cases.items():
            with self.subTest(name):
                self.assertFalse(self.launches(body, link, env)[1])

    def test_a_late_kernel_is_loaded_by_calls_of_its_own_and_has_its_arguments(self):
        calls, off = self.launches("""
            constexpr Kernel kOfAnotherModule{"_Z5otherPi", 0, cudaSuccess, 1, 1};
            int main() {
              uintptr_t value = 7;
              UseTheDriver();
              Heat();
              for (int i = 0; i < 2; ++i) OK(LAUNCH(kOfAnotherModule, nullptr, &value));
            }""")
        self.assertTrue(off)
        self.assertEqual([(call["kernel"], call["arguments"]) for call in calls[-2:]], [("_Z5otherPi", [0, 7])] * 2)
        (process,) = self.records()
        self.assertEqual(process["calls"][-3]["api"], "cuLibraryGetKernel")

    def test_a_static_runtime_that_loads_code_gets_them_back_for_good(self):
        calls, off = self.launches("""
            int main() {
              UseTheDriver();
              Heat();
              CUkernel kernel;
              DRIVER_CALL(cuLibraryGetKernel, {&kernel, nullptr, "spin"});
              LaunchAsAStaticRuntime();
              Heat();
              LaunchAsAStaticRuntime();
            }""")
        self.assertTrue(off)
        self.assertEqual([call["api"] for call in calls if call["kernel"] == "_Z4spinv"], ["cudaLaunchKernel"] * 2)

    def test_an_unannounced_launch_is_the_drivers_and_brings_them_back(self):
        calls, _ = self.launches(
            "int main() { UseTheDriver(); Heat(); for (int i = 0; i < 2; ++i) LaunchAsAStaticRuntime(); }"
        )
        self.assertEqual(
            [(call["api"], call["kernel"]) for call in calls[-2:]],
            [("cuLaunchKernel", "_Z4spinv"), ("cudaLaunchKernel", "_Z4spinv")],
        )

    def test_a_refused_launch_is_a_stale_error_with_the_kernels_limits(self):
        calls, off = self.launches("""
            int main() {
              UseTheDriver();
              for (int i = 0; i < 1100; ++i) OK(LAUNCH(kEmpty, nullptr) || cudaGetLastError());
              cudaLaunchKernel(&kEmpty, 1, 2000, nullptr, 0, nullptr);
              Heat(1);
              REQUIRE(cudaGetLastError() == cudaErrorInvalidValue);
              DRIVER_CALL(cuGetErrorString, {});
            }""")
        self.assertEqual((off, calls[-2]["api"], calls[-2]["limits"]["max_threads"]), (True, "cudaLaunchKernel", 1024))
        self.assertIn("stale-error", [finding["kind"] for finding in self.report()["findings"]])
        (process,) = self.records()
        self.assertEqual(process["calls"][-1]["api"], "cuGetErrorString")

    def test_a_launch_has_the_context_of_the_device_that_was_set_last(self):
        calls, off = self.launches(
            """
            int main() {
              UseTheDriver();
              for (int i = 0; i < 1500; ++i) OK(cudaSetDevice(i % 2) || LAUNCH(kEmpty, nullptr));
            }""",
            env={"STANDIN_GPUS": 2},
        )
        self.assertEqual((off, [call["context"] for call in calls]), (True, [1, 2] * 750))

    def test_threads_that_meet_new_kernels_lose_no_launch(self):
        calls, off = self.launches("""
            int main() {
              static std::vector<Kernel> kernels(4 * 5, kStore);
              UseTheDriver();
              Heat();
              std::vector<std::jthread> threads;
              for (int thread = 0; thread < 4; ++thread) threads.emplace_back([thread] {
                uintptr_t value = 7;
                for (int i = 0; i < 5 * 1200; ++i) OK(LAUNCH(kernels[5 * thread + i / 1200], nullptr, &value));
              });
            }""")
        self.assertTrue(off)
        self.assertEqual([call.get("arguments") for call in calls if call["kernel"] != "_Z5emptyv"], [[0, 7]] * 24000)
