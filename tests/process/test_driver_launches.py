"""The callbacks of the driver's launches are off only while the runtime's show every launch in full."""

from itertools import takewhile

from support import paths
from support.case import SHARED_AND_DRIVER, STATIC, Case

PRELUDE = """
    #include <thread>
    #include <vector>
    #include "tests/standin/reported.h"
    void Heat(int launches = 1100) { for (int i = 0; i < launches; ++i) OK(LAUNCH(kEmpty, nullptr)); }
    void LaunchByDriver() {
      OK(cuLaunchKernel((CUfunction)&kSpin, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    }
    void LookUp(uint32_t magic) {
      static uint32_t image[6];
      image[0] = magic;
      CUlibrary library;
      CUkernel kernel;
      OK(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
      OK(cuLibraryGetKernel(&kernel, library, "spin"));
    }
    constexpr uint32_t kAsTheRuntimes = 0x466243b1, kCubin = 0x464c457f;
"""
FIRST_USE = "void* none = nullptr; OK(LAUNCH(kStore, nullptr, &none));"

# Each is a way to a handle that the driver would launch, or a sign that the program has one.
WAYS = {
    "a module": "CUmodule module; DRIVER_CALL(cuModuleLoad, {&module});",
    "a library": "LookUp(kCubin);" + FIRST_USE,
    "a library like the runtime's": "LookUp(kAsTheRuntimes);",
    "that library, and a call in between": "LookUp(kAsTheRuntimes); OK(cudaDeviceSynchronize());" + FIRST_USE,
    "the runtime's library": "cudaLibrary_t library; RUNTIME_CALL(cudaLibraryLoadData_v12060, {&library});",
    "a function": "RUNTIME_CALL(cudaGetFuncBySymbol_v11000, {});",
    "a kernel": "RUNTIME_CALL(cudaGetKernel_v12000, {});",
    "a node": "RUNTIME_CALL(cudaGraphKernelNodeGetParams_v10000, {});",
    "the driver": "DRIVER_CALL(cuCtxGetApiVersion, {});",
    "a newer function": 'standin::Report(CUPTI_CB_DOMAIN_RUNTIME_API, 1000, "cudaGetNewer", 0);',
}


class DriverLaunchesTest(Case):
    def launches(self, body, link=STATIC, env=None):
        """The launches of a program, and whether the driver's callbacks were ever off."""
        self.trace = self.folder / f"trace-{len(list(self.folder.glob('trace-*')))}"
        self.run_preloaded(self.compile(PRELUDE + body, link=link), env=env)
        (process,) = self.records()
        calls = [call for call in process["calls"] if call["op"] == "OP_LAUNCH"]
        return calls, process["sources"].get("runtime_launches_only", False)

    def test_a_launch_is_recorded_alike_with_and_without_them(self):
        body = """
            int main() {
              for (uintptr_t i = 1; i <= 1500; ++i) OK(LAUNCH(kStore, nullptr, &i));
            }"""
        for link in (STATIC, SHARED_AND_DRIVER):
            with self.subTest(link[0]):
                calls, off = self.launches(body, link)
                self.assertTrue(off)
                self.assertEqual(
                    [(call["api"], call["kernel"], call["arguments"]) for call in calls],
                    [("cudaLaunchKernel", "_Z5storePi", [0, i]) for i in range(1, 1501)],
                )

    def test_they_stay_on_for_a_thousand_launches_and_for_all_calls(self):
        self.assertFalse(self.launches("int main() { Heat(1000); }")[1])
        self.assertFalse(self.launches("int main() { Heat(); }", env={"CULPRIT_ALL_CALLS": 1})[1])

    def test_they_go_off_only_once_other_threads_that_used_cuda_have_ended(self):
        for ending, off in (("", False), ("finish.release(); other.join();", True)):
            with self.subTest(ending):
                body = f"""
                    #include <semaphore>
                    int main() {{
                      static std::binary_semaphore launched(0), finish(0);
                      std::thread other([] {{ Heat(1); launched.release(); finish.acquire(); }});
                      launched.acquire();
                      Heat(); {ending} Heat();
                      _exit(0);
                    }}"""
                self.assertEqual(self.launches(body)[1], off)

    def test_a_late_kernel_has_its_arguments_from_its_first_launch_on(self):
        calls, off = self.launches("""
            constexpr Kernel kOfAnotherModule{"_Z5otherPi", 0, cudaSuccess, 1, 1};
            int main() {
              uintptr_t value = 7;
              Heat();
              for (int i = 0; i < 2; ++i) OK(LAUNCH(kStore, nullptr, &value));
              Heat();
              for (int i = 0; i < 2; ++i) OK(LAUNCH(kOfAnotherModule, nullptr, &value));
            }""")
        self.assertTrue(off)
        late = [(call["kernel"], call["arguments"]) for call in calls if call["kernel"] != "_Z5emptyv"]
        self.assertEqual(late, [("_Z5storePi", [0, 7])] * 2 + [("_Z5otherPi", [0, 7])] * 2)

    def test_the_runtimes_own_loading_lets_them_go_off(self):
        self.assertTrue(self.launches(f"int main() {{ Heat(9); LookUp(kAsTheRuntimes); {FIRST_USE} Heat(); }}")[1])

    def test_the_start_of_a_real_runtime_lets_them_go_off(self):
        (recorded,) = self.records(paths.SOURCE / "tests/recorded/fault_by_word")
        start = takewhile(lambda call: not call["api"].startswith("cuda"), recorded["calls"])
        names = {call["api"] for call in start}
        self.assertIn("cuDeviceGet", names)
        calls = "".join(f"DRIVER_CALL({name}, {{}});" for name in names - {"cuDeviceTotalMem"})
        body = f"int main() {{ OK(cudaFree(nullptr)); {calls} DRIVER_CALL(cuDeviceTotalMem_v2, {{}}); Heat(); }}"
        self.assertTrue(self.launches(body)[1])

    def test_a_launch_through_the_driver_is_seen_long_after_any_way_to_a_handle(self):
        cases = "".join(f"if (way == {number}) {{ {code} }}" for number, code in enumerate(WAYS.values()))
        body = f"""
            int main(int, char** arguments) {{
              const int way = atoi(arguments[1]);
              Heat(); {cases} Heat();
              LaunchByDriver();
            }}"""
        program = self.compile(PRELUDE + body, link=STATIC)
        for number, name in enumerate(WAYS):
            with self.subTest(name):
                self.trace = self.folder / f"trace-{number}"
                self.run_preloaded(program, number, env={"STANDIN_NEWER_CUPTI": 1})
                (process,) = self.records()
                self.assertTrue(process["sources"]["runtime_launches_only"])
                last = process["calls"][-1]
                self.assertEqual((last["api"], last["kernel"]), ("cuLaunchKernel", "_Z4spinv"))

    def test_a_refused_launch_of_a_known_kernel_has_its_limits(self):
        calls, off = self.launches("""
            int main() {
              Heat();
              REQUIRE(cudaLaunchKernel(&kEmpty, 1, 2000, nullptr, 0, nullptr) == cudaErrorInvalidValue);
            }""")
        self.assertEqual((off, calls[-1]["kernel"], calls[-1]["limits"]["max_threads"]), (True, "_Z5emptyv", 1024))

    def test_a_name_is_learnt_again_after_a_reset(self):
        calls, _ = self.launches("""
            int main() {
              static Kernel kernel{"_Z3onev"};
              for (int i = 0; i < 1100; ++i) OK(LAUNCH(kernel, nullptr));
              OK(cudaDeviceSynchronize() || cudaDeviceReset());
              kernel.name = "_Z3twov";
              for (int i = 0; i < 3; ++i) OK(LAUNCH(kernel, nullptr));
            }""")
        self.assertEqual([call["kernel"] for call in calls], ["_Z3onev"] * 1100 + ["_Z3twov"] * 3)

    def test_a_name_is_learnt_again_after_its_library_was_closed(self):
        for name in ("one", "two"):
            self.compile(f'Kernel kernel{{"{name}"}};', f"{name}.so", (), ["-shared", "-fPIC"])
        calls, off = self.launches("""
            int main() {
              Heat();
              Kernel* first = nullptr;
              for (const char* path : {"./one.so", "./two.so"}) {
                void* library = dlopen(path, RTLD_NOW);
                auto* kernel = (Kernel*)dlsym(library, "kernel");
                REQUIRE(kernel == (first = first != nullptr ? first : kernel));
                // As a runtime that leaves its code loaded would, which gives the second kernel a new handle.
                static Kernel copies[2], *copy = copies;
                *copy = {strdup(kernel->name)};
                RUNTIME_CALL(cudaLaunchKernel_v7000, {kernel}, [] {
                  OK(cuLaunchKernel((CUfunction)copy++, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
                });
                OK(dlclose(library));
              }
            }""")
        self.assertEqual((off, [call["kernel"] for call in calls[-2:]]), (True, ["one", "two"]))

    def test_threads_that_meet_new_kernels_lose_no_arguments(self):
        calls, off = self.launches("""
            int main() {
              static std::vector<Kernel> kernels(4 * 5, kStore);
              Heat();
              std::vector<std::jthread> threads;
              for (int thread = 0; thread < 4; ++thread) threads.emplace_back([thread] {
                uintptr_t value = 7;
                for (int i = 0; i < 5 * 1200; ++i) OK(LAUNCH(kernels[5 * thread + i / 1200], nullptr, &value));
              });
            }""")
        self.assertTrue(off)
        self.assertEqual([call.get("arguments") for call in calls if call["kernel"] != "_Z5emptyv"], [[0, 7]] * 24000)
