"""What the variables that a kernel's code names tell about a fault. The cubins are real."""

import unittest

from support import paths
from support.case import SHARED_AND_DRIVER, Case

CUBINS = sorted(paths.STANDIN.parent.glob("variables_*.cubin"))

# The arguments: a cubin, the guilty kernel, a bystander, and the symbol and size of the variable below the page.
PROGRAM = """
    #include "tests/standin/cubin_file.h"
    #include "tests/standin/kernel_module.h"
    int main(int, char** argv) {
      constexpr uint64_t kVariable = uint64_t{1} << 40;
      StandinPlaceVariable(argv[4], kVariable, std::atoi(argv[5]));
      cudaStream_t busy, stream;
      OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
      OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      const CUmodule module = LoadCubin(argv[1]);
      Kernel& guilty = KernelIn(module, argv[2]);
      Kernel& bystander = KernelIn(module, argv[3]);
      bystander.microseconds = 20'000'000;
      guilty.microseconds = 50'000;
      guilty.fault = cudaErrorIllegalAddress;
      guilty.page = kVariable + (2 << 20);
      guilty.access = 1;
      OK(LAUNCH(bystander, busy));
      OK(LAUNCH(guilty, stream));
      REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
      _exit(0);
    }"""

# The arguments: a cubin and a kernel of it. The page lies just past a buffer that no argument points to, and far from
# the bystander's.
KEEPING_PROGRAM = """
    #include "tests/standin/cubin_file.h"
    #include "tests/standin/kernel_module.h"
    int main(int, char** argv) {
      constexpr size_t kBytes = 16 << 20;
      void *kept = nullptr, *far = nullptr;
      OK(cudaMalloc(&kept, kBytes));
      OK(cudaMalloc(&far, 512 << 20));  // so large that the page counts, whatever is mapped between them
      cudaStream_t busy, stream;
      OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
      OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      Kernel& guilty = KernelIn(LoadCubin(argv[1]), argv[2]);
      static Kernel bystander = {.name = "_Z5shiftPf", .microseconds = 20'000'000, .pointers = 1};
      guilty.microseconds = 50'000;
      guilty.fault = cudaErrorIllegalAddress;
      guilty.page = reinterpret_cast<uint64_t>(kept) + kBytes;
      guilty.access = 0;
      OK(LAUNCH(bystander, busy, &far));
      OK(LAUNCH(guilty, stream));
      REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
      _exit(0);
    }"""


def symbol_in(cubin, name):
    """A static variable's symbol has its file in front."""
    return next(text.decode() for text in cubin.read_bytes().split(b"\0") if text.endswith(name.encode()))


@unittest.skipUnless(CUBINS, "nvcc was not found, so there is no device code")
class FaultCase(Case):
    def setUp(self):
        super().setUp()
        self.program = self.compile(self.source, link=SHARED_AND_DRIVER)
        self.plain = paths.STANDIN.parent / "variables_90.cubin"

    def fault(self, *arguments):
        self.trace = self.trace.with_name(self.trace.name + "+")
        self.run_preloaded(self.program, *arguments)
        (fault,) = [finding for finding in self.report()["findings"] if finding["kind"] == "device-fault"]
        self.assertFalse(fault["exact"])
        return fault


class VariableTest(FaultCase):
    source = PROGRAM

    def assert_tells_nothing(self, fault):
        self.assertEqual(len(fault["tied"]), 2)
        self.assertNotIn("variable", " ".join(fault["evidence"]))

    def test_the_kernel_that_names_it_leads(self):
        uses = [
            ("stores", "histogram", 4096, "histogram (4 KiB)"),
            ("calls", "histogram", 4096, "histogram (4 KiB)"),
            ("weighs", "weights", 32, "weights (32 bytes)"),
            ("moves", "4mesh5nodesE", 512, "mesh::nodes (512 bytes)"),
        ]
        for cubin in CUBINS:
            for kernel, symbol, size, words in uses:
                with self.subTest(cubin=cubin.stem, kernel=kernel):
                    fault = self.fault(cubin, kernel, "prints", symbol_in(cubin, symbol), size)
                    self.assertEqual(fault["message"], f"most likely {kernel} wrote just past the end of a buffer")
                    self.assertIn(f"just past the end of the device variable {words}", fault["evidence"][0])

    def test_kernels_that_both_name_it_are_equals(self):
        fault = self.fault(self.plain, "stores", "calls", "histogram", 4096)
        self.assertEqual(len(fault["tied"]), 2)
        self.assertIn("the device variable histogram", fault["evidence"][0])

    def test_one_that_no_suspect_names_tells_nothing(self):
        for cubin in CUBINS:
            with self.subTest(cubin.stem):
                self.assert_tells_nothing(self.fault(cubin, "moves", "prints", "histogram", 4096))

    def test_nor_do_scalars_strings_and_cudas_own_tables(self):
        for symbol, size in (("counter", 8), ("$str", 44), ("__cudart_i2opi_f", 24)):
            with self.subTest(symbol):
                self.assert_tells_nothing(self.fault(self.plain, "prints", "moves", symbol, size))

    def test_nor_does_one_to_which_the_driver_gives_another_size(self):
        self.assert_tells_nothing(self.fault(self.plain, "stores", "prints", "histogram", 2048))


class KeptPointerTest(FaultCase):
    source = KEEPING_PROGRAM

    def is_equal(self, *arguments):
        return len(self.fault(*arguments).get("tied", [])) == 2

    def test_a_kernel_that_follows_a_kept_pointer_is_the_equal_of_a_distant_one(self):
        for cubin in CUBINS:
            for way in ("constant", "in_callee", "handed_on", "table", "plane", "global", "heap", "aligned_heap"):
                with self.subTest(cubin=cubin.stem, way=way):
                    self.assertTrue(self.is_equal(cubin, f"follows_{way}"))

    def test_one_that_reads_numbers_is_not(self):
        for cubin in CUBINS:
            for kernel in ("reads_numbers", "indexes_numbers", "hands_on_argument", "stores", "prints"):
                with self.subTest(cubin=cubin.stem, kernel=kernel):
                    self.assertFalse(self.is_equal(cubin, kernel))
