"""Many threads, forks under load, and calls from awkward places; also with the shim built under the sanitizers."""

from collections import Counter

from support import paths
from support.case import Case, repetitions

PROGRAMS = paths.BUILD / "tests/process"


class CrowdsTest(Case):
    program = PROGRAMS / "crowd"
    variables = {}

    def play(self, *scene):
        self.assertEqual(self.run_preloaded(self.program, *scene, env=self.variables).stderr, "")
        processes = self.records(counts=True)
        for process in processes:
            self.assertEqual((process["damage"], process["lost"], process["ended"]), ([], 0, {}))
        return processes, sum((Counter(thread) for process in processes for thread in process["counts"]), Counter())

    def test_busy_threads(self):
        _, calls = self.play("busy")
        self.assertEqual((calls["cudaLaunchKernel"], calls["cudaFree"]), (6000, 2000))

    def test_busy_threads_mark_each_others_streams(self):
        self.variables = self.variables | {"CULPRIT_MARKERS": 16}
        self.test_busy_threads()

    def test_a_thousand_threads_at_once(self):
        (process,), calls = self.play("thousand")
        self.assertEqual((calls["cudaLaunchKernel"], calls["cudaStreamSynchronize"]), (1000, 1000))
        self.assertEqual(process["lanes"], 1000)

    def test_a_thousand_threads_in_turn_share_a_lane(self):
        (process,), calls = self.play("churn")
        self.assertEqual((calls["cudaLaunchKernel"], len(process["counts"]), process["lanes"]), (1000, 1000, 1))

    def test_fork_under_load(self):
        forks = repetitions(200, 4000)
        processes, calls = self.play("forks", forks)
        self.assertEqual((len(processes), calls["cudaMemset"]), (forks + 1, forks))

    def test_destructors_and_host_callbacks(self):
        _, calls = self.play("corners")
        expected = {"cudaEventCreate": 2, "cudaEventDestroy": 2, "cudaLaunchKernel": 1, "cudaPeekAtLastError": 1}
        self.assertEqual({name: calls[name] for name in expected}, expected)


class AddressSanitizerTest(CrowdsTest):
    program = PROGRAMS / "crowd_address"
    # The shim destroys no state, on purpose.
    variables = {"LD_PRELOAD": PROGRAMS / "address/libculprit.so", "ASAN_OPTIONS": "detect_leaks=0"}
    test_fork_under_load = None  # gcc's sanitizers do not unlock their allocator in a forked child


class ThreadSanitizerTest(CrowdsTest):
    program = PROGRAMS / "crowd_thread"
    variables = {"LD_PRELOAD": PROGRAMS / "thread/libculprit.so"}
    test_fork_under_load = None

    def run_preloaded(self, *command, **options):
        # gcc 12's runtime cannot start under the wider address randomization of newer kernels.
        options["env"] = self.preloading(options["env"])
        variables = [f"LD_PRELOAD={options['env'].pop('LD_PRELOAD')}"]
        return self.execute("setarch", "--addr-no-randomize", "env", *variables, *command, **options)


class LoaderTest(Case):
    def test_call_on_a_fiber_has_its_stack(self):
        self.run_preloaded(PROGRAMS / "crowd", "fiber")
        self.assertEqual(self.records()[0]["calls"][-1]["modules"][1], "crowd")

    def test_library_constructor_starts_cuda_before_the_shims(self):
        library = self.compile(
            "void* data; int early = cudaMalloc(&data, 64);[[gnu::destructor]] void Late() { cudaFree(data); }",
            "libearly.so",
            flags=["-shared", "-fPIC"],
        )
        program = self.compile(
            "extern int early; int main() { OK(early || LAUNCH(kEmpty, 0)); }", link=[library, "-lcudart"]
        )
        self.run_preloaded(program)
        (process,) = self.records()
        calls = [call["api"] for call in process["calls"] if call["api"].startswith("cuda")]
        self.assertEqual(calls, ["cudaMalloc", "cudaLaunchKernel", "cudaFree"])
        self.assertEqual((process["sources"]["cupti"], process["ended"]), ("CUPTI_STATE_LIVE", {}))

    def test_library_that_takes_an_unloaded_ones_address(self):
        work = 'extern "C" void Work() { OK(cudaFree(nullptr)); }'
        plugins = [self.compile(work, name, flags=["-shared", "-fPIC"]) for name in ("a.so", "b.so")]
        host = self.compile(
            """
            int main(int count, char** words) {
              for (int i = 1; i < count; ++i) {
                void* library = dlopen(words[i], RTLD_NOW);
                ((void (*)())dlsym(library, "Work"))();
                OK(dlclose(library));
              }
              REQUIRE(dlerror() == nullptr);
            }""",
            link=[],
        )
        self.run_preloaded(host, *plugins * 3)
        callers = [call["modules"][1] for call in self.records()[0]["calls"] if call["api"] == "cudaFree"]
        self.assertEqual(callers, ["a.so", "b.so"] * 3)
