"""A trap, or an assertion that names no kernel, points to those whose device code holds it. The cubins are real."""

import itertools
import unittest

from support import paths
from support.case import SHARED_AND_DRIVER, Case, suspect_lines

CUBINS = paths.STANDIN.parent
ASSERTING = sorted(CUBINS.glob("asserts_*.cubin"))

# Each launch's arguments are a cubin and a kernel, or "-" for a kernel whose code culprit never sees. All three are in
# flight when the second meets its FAULT.
PROGRAM = """
    #include <map>
    #include "tests/standin/cubin_file.h"
    #include "tests/standin/kernel_module.h"
    Kernel* Load(char** words, int fault) {
      static std::map<std::string, CUmodule> modules;
      auto* kernel = new Kernel{words[1]};
      if (CUmodule& module = modules[words[0]]; *words[0] != '-') {
        if (module == nullptr) module = LoadCubin(words[0]);
        kernel->image = module;
      }
      OK(LAUNCH(*kernel, nullptr) || cudaDeviceSynchronize());
      kernel->fault = fault;
      kernel->global_error = 0x20;
      kernel->microseconds = fault != 0 ? 50'000 : 20'000'000;
      return kernel;
    }
    int main(int, char** argv) {
      cudaStream_t streams[3];
      for (cudaStream_t& stream : streams) OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      Kernel* kernels[] = {Load(argv + 1, 0), Load(argv + 3, FAULT), Load(argv + 5, 0)};
      OK(LAUNCH(*kernels[0], streams[0]));  // first
      OK(LAUNCH(*kernels[1], streams[1]));  // second
      OK(LAUNCH(*kernels[2], streams[2]));  // third
      REQUIRE(cudaStreamSynchronize(streams[1]) == FAULT);
      _exit(0);
    }"""


@unittest.skipUnless(ASSERTING, "nvcc was not found, so there is no device code")
class HeldCauseTest(Case):
    def setUp(self):
        super().setUp()
        self.program = self.compile(PROGRAM.replace("FAULT", self.FAULT), link=SHARED_AND_DRIVER)
        self.names = {self.line_of(self.program, f"// {word}"): word for word in ("first", "second", "third")}
        self.holder = CUBINS / "asserts_90.cubin"

    def leaders(self, first, second, third, **options):
        """The suspects that are shown first. None of the three is ever cleared."""
        self.trace = self.trace.with_name(self.trace.name + "+")
        self.run_preloaded(self.program, *first, *second, *third, **options)
        (self.fault,) = [finding for finding in self.report()["findings"] if finding["kind"] == "device-fault"]
        self.assertEqual((sorted(suspect_lines(self.fault)), self.fault["exact"]), (sorted(self.names), False))
        return {self.names[leader["site"]["line"]] for leader in self.fault.get("tied", [self.fault])}


class AssertionTest(HeldCauseTest):
    FAULT = "cudaErrorAssert"

    def test_kernels_that_call_no_assertion_go_to_the_back(self):
        for cubin in ASSERTING:
            with self.subTest(cubin.stem):
                self.assertEqual(self.leaders((cubin, "prints"), (cubin, "gathers"), (cubin, "fills")), {"second"})
                self.assertIn("most likely gathers", self.fault["message"])
                self.assertIn("the device code of 2 of the 3 suspects holds no such assertion", self.fault["evidence"])

    def test_so_do_those_with_another_condition_or_file(self):
        others = [(CUBINS / f"other_{part}.cubin", "scatters") for part in ("condition", "file")]
        self.assertEqual(self.leaders(others[0], (self.holder, "gathers"), others[1]), {"second"})

    def test_and_those_of_the_same_module_that_assert_the_same_on_another_line(self):
        for cubin in ASSERTING:
            with self.subTest(cubin.stem):
                self.assertEqual(self.leaders((cubin, "compares"), (cubin, "gathers"), (cubin, "fills")), {"second"})

    def test_a_line_that_is_computed_tells_nothing(self):
        cubin = CUBINS / "computed_line.cubin"
        self.assertEqual(self.leaders((cubin, "compares"), (cubin, "gathers"), (cubin, "fills")), {"first", "second"})

    def test_kernels_that_share_the_assertion_are_equals(self):
        kernels = [(self.holder, name) for name in ("fills", "gathers", "scatters")]
        self.assertEqual(self.leaders(*kernels), {"second", "third"})

    def test_a_kernel_whose_code_is_unknown_stays_in_front(self):
        leaders = self.leaders((self.holder, "gathers"), ("-", "unseen"), (self.holder, "fills"))
        self.assertEqual(leaders, {"first", "second"})

    def test_a_namesake_in_another_module_does_not_send_the_holder_back(self):
        leaders = self.leaders((CUBINS / "other_file.cubin", "gathers"), (self.holder, "gathers"), ("-", "unseen"))
        self.assertEqual(leaders, {"first", "second", "third"})

    def test_a_kernel_that_launches_work_may_launch_the_assertion(self):
        for name, kernel in itertools.product(("", "_debug", "_relocatable"), ("launcher", "by_callee", "by_pointer")):
            with self.subTest(name, kernel=kernel):
                cubin = CUBINS / f"launcher{name}.cubin"
                leaders = self.leaders((cubin, "plain"), (self.holder, "gathers"), (cubin, kernel))
                self.assertEqual(leaders, {"second", "third"})

    def test_so_may_its_namesake_from_before_its_module_was_loaded(self):
        leaders = self.leaders((self.holder, "fills"), (self.holder, "gathers"), (CUBINS / "launcher.cubin", "plain"))
        self.assertEqual(leaders, {"first", "second"})

    def test_an_assertion_that_is_found_nowhere_tells_nothing(self):
        other = CUBINS / "other_condition.cubin"
        leaders = self.leaders((other, "fills"), (other, "gathers"), ("-", "unseen"))
        self.assertEqual(leaders, {"first", "second", "third"})

    def test_it_goes_off_with_the_fault_report(self):
        kernels = [(self.holder, name) for name in ("prints", "gathers", "fills")]
        self.assertEqual(self.leaders(*kernels, env={"CULPRIT_FAULT_REPORT": "0"}), {"first", "second", "third"})


class TrapTest(HeldCauseTest):
    FAULT = "cudaErrorLaunchFailure"

    def trap_in(self, cubin):
        return self.leaders((cubin, "prints"), (cubin, "stops"), (cubin, "gathers"))

    def test_kernels_without_a_trap_go_to_the_back(self):
        for cubin in ASSERTING:
            with self.subTest(cubin.stem):
                self.assertEqual(self.trap_in(cubin), {"second"})
                self.assertEqual(self.fault["message"], "most likely stops executed a trap")
                self.assertIn("the device code of 2 of the 3 suspects holds no trap", self.fault["evidence"])
                self.assertRegex(self.fault["advice"], r"__trap\(\).*--gpu-dump")

    def test_a_kernel_that_calls_free_may_trap_in_the_drivers_code(self):
        kernels = [(self.holder, name) for name in ("stops", "frees", "prints")]
        self.assertEqual(self.leaders(*kernels), {"first", "second"})

    def test_a_stack_overflow_is_a_trap_only_in_a_debug_build(self):
        for cubin, kernel in itertools.product(ASSERTING, ("recurses", "allocates")):
            with self.subTest(cubin.stem, kernel=kernel):
                leaders = self.leaders((cubin, kernel), (cubin, "stops"), (cubin, "gathers"))
                self.assertEqual(leaders, {"first", "second"} if "debug" in cubin.stem else {"second"})

    def test_any_kernel_may_call_a_function_whose_address_is_taken(self):
        cubin = CUBINS / "stop_by_pointer.cubin"
        leaders = self.leaders((cubin, "fills"), (cubin, "stops"), (self.holder, "prints"))
        self.assertEqual(leaders, {"first", "second"})

    def test_the_code_of_an_architecture_with_other_opcodes_tells_nothing(self):
        image = bytearray(self.holder.read_bytes())
        image[8], image[0x30] = 7, 60  # EI_ABIVERSION, and the architecture in e_flags
        cubin = self.folder / "sm_60.cubin"
        cubin.write_bytes(image)
        self.assertEqual(self.trap_in(cubin), {"first", "second", "third"})
