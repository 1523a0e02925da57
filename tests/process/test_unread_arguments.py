"""A freed pointer counts only as an argument that the kernel's code reads. The cubins are real."""

import unittest

from support import paths
from support.case import SHARED_AND_DRIVER, Case

OPTIMIZED, DEBUG = (paths.BUILD / f"tests/shim/{name}_90.cubin" for name in ("unread", "unread_debug"))

# The arguments: which of the kernel's pointers is freed, how many the driver says it has, and a cubin for each launch.
PROGRAM = """
    #include "tests/standin/cubin_file.h"
    int main(int argc, char** argv) {
      void* pointers[4] = {};
      for (void*& pointer : pointers) OK(cudaMalloc(&pointer, 4000));  // so that none is another's end
      OK(cudaFree(pointers[std::atoi(argv[1])]));
      for (int i = 3; i < argc; ++i) {
        Kernel& kernel = KernelIn(LoadCubin(argv[i]), "plain_rur");
        kernel.pointers = std::atoi(argv[2]);
        kernel.microseconds = 0;
        OK(LAUNCH(kernel, nullptr, &pointers[0], &pointers[1], &pointers[2], &pointers[3]));
        OK(cudaDeviceSynchronize());
      }
    }"""


@unittest.skipUnless(OPTIMIZED.exists(), "nvcc was not found, so there is no device code")
class UnreadArgumentTest(Case):
    def setUp(self):
        super().setUp()
        self.program = self.compile(PROGRAM, link=SHARED_AND_DRIVER)

    def is_accused(self, freed, *cubins, count=3, **options):
        self.trace = self.trace.with_name(self.trace.name + "+")
        self.run_preloaded(self.program, freed, count, *cubins, **options)
        return any(finding["kind"] == "use-after-release" for finding in self.report()["findings"])

    def test_only_those_that_are_read_count(self):
        self.assertEqual([self.is_accused(freed, OPTIMIZED) for freed in range(3)], [True, False, True])

    def test_one_counts_if_any_kernel_of_that_name_reads_it(self):
        self.assertFalse(self.is_accused(1, OPTIMIZED, OPTIMIZED))
        self.assertTrue(self.is_accused(1, OPTIMIZED, DEBUG))
        self.assertTrue(self.is_accused(1, DEBUG, OPTIMIZED))

    def test_all_count_if_the_driver_disagrees_with_the_cubin(self):
        self.assertTrue(self.is_accused(1, OPTIMIZED, count=4))

    def test_and_without_the_fault_report(self):
        self.assertTrue(self.is_accused(1, OPTIMIZED, env={"CULPRIT_FAULT_REPORT": "0"}))
