"""A site is the user's own line: through inlining, in a separate debug file, without one, and in a claimed library."""

from support import paths
from support.case import Case

LEAKS = """
    [[gnu::always_inline]] inline void MakeEvent() {
      cudaEvent_t event;
      OK(cudaEventCreate(&event));  // inlined
    }

    int main() {
      cudaEvent_t event;
      MakeEvent();  // caller
      OK(cudaEventCreate(&event));
    }"""

# The stack is the same below Make, whose frame is found through a word that it has saved.
REALIGNED = """
    [[gnu::noinline]] void Make(int bytes) {
      alignas(128) volatile char aligned[128];
      static_cast<volatile char*>(__builtin_alloca(bytes))[0] = aligned[0] = 0;
      cudaEvent_t event;
      OK(cudaEventCreate(&event));
    }

    int main(int count, char**) {
      OK(cudaFree(nullptr));
      for (int i = 0; i < count + 2; ++i) {
        Make(count);
        Make(count);
      }
    }"""


class SiteTest(Case):
    def leaks(self, *options):
        findings = [finding for finding in self.report(self.trace, *options)["findings"] if finding["kind"] == "leak"]
        return sorted(findings, key=lambda finding: finding["call"])

    def test_inlined_frames_from_a_separate_debug_file(self):
        program = self.compile(LEAKS, flags=["-O2"])
        self.execute("objcopy", "--only-keep-debug", program, "program.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program)
        self.run_traced(program)
        own = [
            (frame["function"], frame["line"])
            for frame in self.leaks()[0]["stack"]
            if frame.get("file", "").endswith("program.cc")
        ]
        self.assertEqual(
            [line for _, line in own], [self.line_of(program, "// inlined"), self.line_of(program, "// caller")]
        )
        self.assertIn("MakeEvent", own[0][0])

    def test_callers_of_a_realigned_frame_stay_apart(self):
        self.run_preloaded(self.compile(REALIGNED, flags=["-O1", "-mforce-drap"]))
        calls = [call for call in self.records()[0]["calls"] if call["api"] == "cudaEventCreate"]
        stacks = [call["stack"] for call in calls]
        self.assertEqual(stacks, stacks[:2] * 3)
        self.assertNotEqual(stacks[0], stacks[1])

    def test_a_stripped_binary_keeps_its_sites_apart(self):
        program = self.compile(LEAKS, flags=["-O2", "-s"])
        self.run_traced(program)
        first, second = self.leaks()
        self.assertEqual((first["site"]["module"], second["site"]["module"]), (str(program), str(program)))
        self.assertNotEqual(first["site"]["offset"], second["site"]["offset"])

    def test_the_trace_keeps_its_lines_when_the_program_is_gone(self):
        program = self.compile(LEAKS)
        self.run_traced(program)
        program.unlink()
        (self.folder / "program.cc").unlink()
        self.assertIn("// inlined", self.leaks()[0]["site"]["source"])

    def test_own_claims_a_library_without_lines(self):
        text = 'extern "C" void make() { cudaEvent_t event; OK(cudaEventCreate(&event)); }'
        library = self.compile(text, name="libclosed.so", flags=["-shared", "-fPIC", "-s"])
        program = self.compile('extern "C" void make();\nint main() { make(); }', link=(library, "-lcudart"))
        self.run_traced(program)
        self.assertEqual(self.leaks()[0]["site"]["function"], "main")
        self.assertEqual(self.leaks("--own", "libclosed")[0]["site"]["function"], "make")

    def test_lines_that_a_library_got_from_its_toolchain_do_not_make_it_the_users(self):
        text = 'extern "C" void make() { cudaEvent_t event; OK(cudaEventCreate(&event)); }'
        parts = {
            "gcc/libgcc/libgcc2.c": ("int multiply(int a) { return a * a; }", "main"),
            "switch.s": ('.section .note.GNU-stack,""\n.text\nret\n', "main"),
            "helper.c": ("int multiply(int a) { return a * a; }", "make"),
        }
        (self.folder / "gcc/libgcc").mkdir(parents=True)
        for name, (source, function) in parts.items():
            with self.subTest(name):
                self.trace = self.folder / f"{name}.trace"
                self.execute(paths.COMPILER, "-g", "-fPIC", "-c", self.write(name, source), "-o", "part.o")
                library = self.compile(text, name="libclosed.so", flags=["-shared", "-fPIC", "-g0", "part.o"])
                self.run_traced(
                    self.compile('extern "C" void make();\nint main() { make(); }', link=(library, "-lcudart"))
                )
                self.assertEqual(self.leaks()[0]["site"]["function"], function)

    def test_an_elapsed_time_that_was_not_ready_has_a_stack(self):
        program = self.compile(
            """
            #include "tests/standin/tools_hook.h"
            int main() {
              cudaEvent_t event;
              OK(cudaEventCreate(&event) || LAUNCH(kStuck, nullptr) || cudaEventRecord(event));
              REQUIRE(cudaEventQuery(event) == cudaErrorNotReady);
              float ms;
              const cuEventElapsedTime_params parameters{&ms, event, event};
              const auto id = CUPTI_DRIVER_TRACE_CBID_cuEventElapsedTime;
              const auto early = [] { return CUDA_ERROR_NOT_READY; };
              standin::Reported({CUPTI_CB_DOMAIN_DRIVER_API, id, "cuEventElapsedTime"}, &parameters, early);  // early
              _Exit(0);
            }""",
            link=["-lcudart", "-lcuda"],
        )
        self.run_traced(program)
        (failure,) = [finding for finding in self.report()["findings"] if finding["kind"] == "failed-call"]
        self.assertEqual(failure["api"], "cuEventElapsedTime")
        self.assertIn(self.line_of(program, "// early"), [frame.get("line") for frame in failure["stack"]])
