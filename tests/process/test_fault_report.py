"""The driver's fault report, from its ioctl to the finding's words. The stand-in reports what each test plants."""

import unittest

from support import paths
from support.case import SHARED_AND_DRIVER, Case

CUBINS = sorted(paths.STANDIN.parent.glob("sm_*.cubin"))
KERNELS = paths.SOURCE / "tests/standin/kernels.cu"

# An innocent kernel is in flight on another stream, with a buffer of its own.
PROGRAM = """
    #include "tests/standin/cubin_file.h"
    #include "tests/standin/kernel_module.h"
    cudaStream_t busy, stream;
    char *other, *data;
    Kernel innocent{"_Z8innocentPf", 20'000'000, cudaSuccess, 1};
    Kernel guilty{"_Z6guiltyPf", 50'000, cudaErrorIllegalAddress, 1};
    uint64_t At(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
    int main(int, char** argv) {
      OK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking) || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      OK(cudaMalloc(reinterpret_cast<void**>(&other), 1 << 20));
      OK(cudaMalloc(reinterpret_cast<void**>(&data), 66 << 20));  // allocated
      OK(LAUNCH(kEmpty, stream) || cudaDeviceSynchronize());
      BODY;
    }
"""
PAGE_FAULT = """
    OK(LAUNCH(innocent, busy, &other));
    OK(LAUNCH(guilty, stream, &data));  // blame
    return cudaStreamSynchronize(stream) != cudaErrorIllegalAddress"""


class FaultReportTest(Case):
    def fault(self, body, *arguments, **options):
        self.program = self.compile(PROGRAM.replace("BODY", body), link=SHARED_AND_DRIVER)
        return self.rerun(*arguments, **options)

    def rerun(self, *arguments, **options):
        self.trace = self.trace.with_name(self.trace.name + "+")
        self.run_traced(self.program, *arguments, **options)
        (finding,) = [f for f in self.report()["findings"] if f["severity"] != "note"]
        return finding

    def assert_leads(self, finding):
        self.assertEqual((finding["site"]["line"], finding.get("tied")), (self.line_of(self.program, "// blame"), None))


class TrapTest(FaultReportTest):
    TRAPS = "guilty.fault = cudaErrorLaunchFailure; guilty.global_error = 0x20;"
    BESIDE_COPY = """
        OK(LAUNCH(guilty, stream, &data));  // blame
        OK(cudaMemsetAsync(other, 0, 1 << 20, stream));
        return cudaStreamSynchronize(stream) == cudaSuccess"""

    def test_it_clears_a_memset_which_gives_the_same_error(self):
        finding = self.fault(self.TRAPS + self.BESIDE_COPY, flags=["--no-markers"])
        self.assertEqual((finding["message"], finding["exact"]), ("guilty(float*) executed a trap", True))
        self.assertFalse(self.rerun(flags=["--no-markers", "--no-fault-report"])["exact"])

    def test_a_freed_argument_is_not_said_to_have_been_used(self):
        finding = self.fault(f"OK(cudaFree(data)); {self.TRAPS} {self.BESIDE_COPY}")
        self.assertEqual(finding["message"], "guilty(float*) was given memory that had been released")
        self.assertIn("guilty(float*) executed a trap", finding["evidence"])

    def test_beside_another_error_or_cause_the_bit_says_nothing(self):
        for other in ("guilty.fault = cudaErrorIllegalAddress", "guilty.warp_error = 0x17", "guilty.access = 1"):
            with self.subTest(other):
                self.assertNotIn("trap", self.fault(f"{self.TRAPS} {other}; {self.BESIDE_COPY}")["message"])


class ClusterTest(FaultReportTest):
    # A warp that such a fault stops looks like one that has executed a trap.
    FAULTS = "guilty.fault = cudaErrorLaunchFailure; guilty.global_error = 0x20; guilty.cluster_error = 0x102;"
    BESIDE_INNOCENT = """
        CUlaunchAttribute pairs{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
        pairs.value.clusterDim = {2, 1, 1};
        const CUlaunchConfig config{2, 1, 1, 32, 1, 1, 0, stream, &pairs, argv[1] != nullptr ? 1U : 0U};
        void* arguments[] = {&data};
        OK(LAUNCH(innocent, busy, &other));
        OK(cuLaunchKernelEx(&config, (CUfunction)&guilty, arguments, nullptr));  // blame
        return cudaStreamSynchronize(stream) == cudaSuccess"""

    def test_a_launch_that_asks_for_clusters_leads_and_no_trap_is_named(self):
        finding = self.fault(self.FAULTS + self.BESIDE_INNOCENT, "in-pairs")
        self.assert_leads(finding)
        self.assertRegex(finding["message"], "^most likely guilty.* outside the shared memory of another block")
        self.assertEqual(len(self.rerun()["tied"]), 2)

    def test_so_does_a_kernel_that_requires_them(self):
        self.assert_leads(self.fault(f"guilty.cluster_width = 2; {self.FAULTS} {self.BESIDE_INNOCENT}"))

    def test_two_in_clusters_are_equals(self):
        finding = self.fault(f"innocent.cluster_width = 2; {self.FAULTS} {self.BESIDE_INNOCENT}", "in-pairs")
        self.assertEqual(len(finding["tied"]), 2)


class AddressTest(FaultReportTest):
    def test_an_overrun_leads_and_names_its_buffer(self):
        finding = self.fault(f"guilty.page = At(data) + (66 << 20); guilty.access = 1; {PAGE_FAULT}")
        self.assert_leads(finding)
        self.assertEqual((finding["access"], finding["exact"]), ("write", False))
        self.assertEqual(finding["message"], "most likely guilty(float*) wrote just past the end of a buffer")
        self.assertIn("argument 1: 66 MiB", finding["evidence"][0])
        (allocated,) = [related for related in finding["related"] if related["role"] == "allocated"]
        self.assertEqual(allocated["site"]["line"], self.line_of(self.program, "// allocated"))

    def test_host_memory_is_known_by_being_readable(self):
        finding = self.fault(
            f"data = new char[1 << 20]; guilty.page = At(data + 8192) & ~4095; guilty.access = 0; {PAGE_FAULT}"
        )
        self.assert_leads(finding)
        self.assertIn("read from host memory that is not pinned", finding["message"])

    def test_without_a_usable_report_the_suspects_are_equals(self):
        self.fault(f"guilty.page = At(data) + (66 << 20); guilty.access = 1; {PAGE_FAULT}")
        ways = [{"env": {"STANDIN_REPORT": way}} for way in ("longer", "no-page")] + [{"flags": ["--no-fault-report"]}]
        for options in ways:
            with self.subTest(options):
                finding = self.rerun(**options)
                self.assertNotIn("address", finding)
                self.assertEqual([equal["kernel"] for equal in finding["tied"]], ["innocent(float*)", "guilty(float*)"])
                self.assertEqual("fault-report" in self.report()["processes"][0]["sources"], "env" in options)

    def test_a_fault_that_no_call_reports_is_found(self):
        finding = self.fault("""
            guilty.access = 1;
            data = nullptr;
            OK(LAUNCH(guilty, stream, &data));  // blame
            usleep(700'000)""")
        self.assert_leads(finding)
        self.assertEqual((finding["address"], finding["exact"]), ("0x0", True))
        self.assertIn("through a null pointer", finding["message"])


@unittest.skipUnless(CUBINS, "there is no nvcc")
class InstructionTest(FaultReportTest):
    # The arguments: a cubin, the PC's offset, and the words of the function's object that hold its address.
    BODY = """
        Kernel& plain = KernelIn(LoadCubin(argv[1]), "plain");
        Kernel& nested = KernelIn(LoadCubin(argv[1]), "nested");
        plain.microseconds = 20'000'000;
        nested.fault = cudaErrorMisalignedAddress;
        nested.warp_error = 0x501000f;
        nested.pc = 0x7f0000100000 + std::atoi(argv[2]);
        for (int word = 0; word < 4; ++word) {
          if (argv[3][word] == 'y') plain.code[word] = 0x7f0000200000, nested.code[word] = 0x7f0000100000;
          if (argv[3][word] == 's') plain.code[word] = 0x7f0000100000, nested.code[word] = 0x7f0000200000;
          if (argv[3][word] == 'o') plain.code[word] = 0x7f0000100000 - 128, nested.code[word] = 0x7f0000100000;
        }
        OK(cuLaunchKernel(CUfunction(&plain), 1, 1, 1, 1, 1, 1, 0, busy, nullptr, nullptr));
        OK(cuLaunchKernel(CUfunction(&nested), 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));  // blame
        return cudaStreamSynchronize(stream) != cudaErrorMisalignedAddress"""

    def test_the_pc_proves_the_kernel_wherever_its_address_is_kept(self):
        self.fault(self.BODY, CUBINS[0], 16, "y---")
        for layout in ("y---", "---y", "oy-y"):
            with self.subTest(layout):
                finding = self.rerun(CUBINS[0], 16, layout)
                self.assert_leads(finding)
                self.assertEqual((finding["exact"], finding["device_site"]["site"]["file"]), (True, str(KERNELS)))

    def test_layouts_that_are_missing_or_contradict_prove_nothing(self):
        self.fault(self.BODY, CUBINS[0], 16, "y---")
        for layout in ("----", "ys--", "o---"):
            with self.subTest(layout):
                finding = self.rerun(CUBINS[0], 16, layout)
                self.assertEqual((finding["exact"], len(finding["tied"]), finding.get("device_site")), (False, 2, None))
                self.assertIn("misaligned", finding["message"])

    def test_lines_lead_through_inlined_and_called_functions(self):
        self.fault(self.BODY, CUBINS[0], 16, "y---")
        for cubin in CUBINS:
            with self.subTest(cubin.name):
                # The stand-in keeps the PC in the function's object too, where an aligned one would pass for its start.
                offsets = [offset for offset in range(32, 256, 16) if offset != 128]
                sites = [self.rerun(cubin, offset, "y---")["device_site"]["site"] for offset in offsets]
                found = {(site["function"].split("(")[0], site.get("source", "").split("// ")[-1]) for site in sites}
                self.assertLessEqual({("Inlined", "inlined"), ("Called", "called")}, found)

    def test_an_installed_kernels_line_is_never_a_built_in_functions_and_can_be_claimed(self):
        cubin = paths.STANDIN.parent / "installed.cubin"
        self.fault(self.BODY, cubin, 16, "y---")
        lines = {"nothing": set(), "fused": set()}
        for offset in range(16, 128, 16):
            self.rerun(cubin, offset, "y---")
            for claimed, seen in lines.items():
                site = self.report(self.trace, "--own", claimed)["findings"][0]["device_site"]["site"]
                seen.add((site["file"].split("site-packages/")[-1], site["line"]))
        kernel, helper = ("fused/nested.cu", 20), ("sums/add.cuh", 10)
        self.assertEqual((lines["nothing"] - {kernel}, lines["fused"]), ({helper}, {kernel}))
