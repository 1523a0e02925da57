"""What the shim reads from real cubins: their toolkit, which kernels trigger a dependent launch, and GPU launches."""

import itertools
import unittest

from support import paths
from support.case import SHARED_AND_DRIVER, Case, suspect_lines

CUBINS = sorted(paths.STANDIN.parent.glob("sm_*.cubin"))
LAUNCHER = paths.STANDIN.parent / "launcher.cubin"

# Arguments: the cubin, the first kernel, and whether the second launch is a programmatic one.
PROGRAM = """
    #include "tests/standin/cubin_file.h"
    int main(int, char** words) {
      OK(cudaFree(nullptr));
      const auto first = (CUfunction)&KernelIn(LoadCubin(words[1]), words[2]);
      CUlaunchAttribute early{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
      early.value.programmaticStreamSerializationAllowed = atoi(words[3]);
      const CUlaunchConfig config{1, 1, 1, 32, 1, 1, 0, nullptr, &early, 1};
      OK(cuLaunchKernel(first, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));  // first launch
      OK(cuLaunchKernelEx(&config, (CUfunction)&kFault, nullptr, nullptr));  // second launch
      REQUIRE(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
    }"""


@unittest.skipUnless(CUBINS, "nvcc was not found, so there is no device code")
class DeviceCodeTest(Case):
    def setUp(self):
        super().setUp()
        self.program = self.compile(PROGRAM, link=SHARED_AND_DRIVER)
        self.first, self.second = (self.line_of(self.program, f"// {word} launch") for word in ("first", "second"))

    def traced(self, cubin, kernel, programmatic, **options):
        self.trace = self.folder / f"{cubin.stem}-{kernel}-{programmatic}"
        self.run_preloaded(self.program, cubin, kernel, int(programmatic), **options)
        return self.report()

    def suspects(self, *arguments):
        (fault,) = [finding for finding in self.traced(*arguments)["findings"] if finding["kind"] == "device-fault"]
        return sorted(suspect_lines(fault)), fault["exact"]

    def test_no_marker_parts_a_trigger_from_its_dependent_launch(self):
        for cubin in CUBINS:
            with self.subTest(cubin.stem):
                self.assertEqual(self.suspects(cubin, "triggers", True), ([self.first, self.second], False))

    def test_nor_one_in_a_function_that_the_kernel_calls(self):
        for name, kernel in (
            ("kernels_debug", "triggers"),
            *itertools.product(("trigger_whole", "trigger_relocatable"), ("by_name", "by_pointer")),
        ):
            with self.subTest(name, kernel=kernel):
                cubin = LAUNCHER.with_stem(name)
                self.assertEqual(self.suspects(cubin, kernel, True), ([self.first, self.second], False))

    def test_a_kernel_that_calls_no_such_function_gets_its_marker(self):
        self.assertEqual(self.suspects(LAUNCHER.with_stem("kernels_debug"), "plain", True), ([self.second], True))

    def test_a_kernel_without_the_trigger_gets_its_marker(self):
        for cubin in CUBINS:
            with self.subTest(cubin.stem):
                self.assertEqual(self.suspects(cubin, "plain", True), ([self.second], True))

    def test_the_marker_is_made_up_for_before_an_ordinary_launch(self):
        self.assertEqual(self.suspects(CUBINS[0], "triggers", False), ([self.second], True))

    def second_may_launch(self, cubin, **options):
        return "from the GPU" in " ".join(self.traced(cubin, "plain", False, **options)["findings"][0]["evidence"])

    def test_code_that_launches_work_itself_counts_for_no_other_kernel(self):
        self.assertFalse(self.second_may_launch(LAUNCHER))

    def test_unless_it_does_not_say_which_kernels_do(self):
        externs, unknown = b"\x04\x0f\x04\x00", b"\x04\xff\x04\x00"  # an attribute's format, number and size
        cubin = self.folder / "silent.cubin"
        cubin.write_bytes(LAUNCHER.read_bytes().replace(externs, unknown))
        self.assertTrue(self.second_may_launch(cubin))

    def test_or_the_fault_report_is_off(self):
        self.assertTrue(self.second_may_launch(LAUNCHER, env={"CULPRIT_FAULT_REPORT": "0"}))
        self.assertFalse(self.second_may_launch(CUBINS[0], env={"CULPRIT_FAULT_REPORT": "0"}))

    @unittest.skipIf(paths.CUDA_MAJOR < 13, "older cubins do not name their toolkit")
    def test_the_toolkit_is_named(self):
        (process,) = self.traced(CUBINS[0], "plain", False)["processes"]
        self.assertRegex(process["runtime_version"], rf"^{paths.CUDA_MAJOR}\.\d+$")

    def test_a_damaged_cubin_is_survived(self):
        damaged = bytearray(CUBINS[0].read_bytes())
        headers = int.from_bytes(damaged[0x28:0x30], "little")  # e_shoff
        damaged[headers:] = b"\xff" * (len(damaged) - headers)
        cubin = self.folder / "damaged.cubin"
        cubin.write_bytes(damaged)
        self.assertEqual(self.suspects(cubin, "plain", False), ([self.second], True))
