"""Dumps that a driver wrote, beside made-up traces: of bad(int*, int), and of block_size.cu and traps.cuh in gpu/programs.

The driver's own code images in them were zeroed, and the sources' folder renamed.
"""

import ctypes

from support import paths
from support.case import Case
from support.text_trace import write_trace

LAUNCHES = ["cudaLaunchKernel _Z3badPii on=s @bad", "cudaLaunchKernel other on=t"]


class DumpedFaultTest(Case):
    def faults(self, *lines, dump="warp-gone"):
        self.sites = write_trace(self.trace, list(lines))
        if dump:
            frame = (paths.SOURCE / f"tests/dumps/{dump}.zst").read_bytes()
            data = ctypes.create_string_buffer(1 << 20)
            size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(data, len(data), frame, len(frame))
            (self.trace / "gpu-dump-made-up-1").write_bytes(data.raw[:size])
        return [finding for finding in self.report()["findings"] if finding["kind"] == "device-fault"]

    def test_it_settles_a_fault_among_streams(self):
        (fault,) = self.faults(*LAUNCHES, "cudaDeviceSynchronize error=cudaErrorLaunchFailure")
        self.assertEqual((fault["site"]["line"], fault["exact"]), (self.sites["bad"], True))
        self.assertEqual(fault["device_site"]["site"]["line"], 7)

    def test_a_fault_that_no_call_reported_is_found_among_finished_work_but_not_proven(self):
        (fault,) = self.faults(*LAUNCHES, "cudaDeviceSynchronize until=all", "cudaLaunchKernel other on=s", "signal 6")
        self.assertEqual((fault["site"]["line"], fault["exact"], fault["related"]), (self.sites["bad"], False, []))

    def test_without_its_launch_the_site_is_the_device_line(self):
        (fault,) = self.faults("cudaLaunchKernel other on=t", "signal 6")
        self.assertEqual((fault["kernel"], fault["site"]["line"]), ("bad(int*, int)", 7))

    def test_a_launch_of_single_threads_may_have_run_in_the_dumped_shape(self):
        sized = "cudaLaunchKernel _Z5sizedPix"
        clusters, other = f"{sized} on=s grid=3 block=1 @bad", f"{sized} on=t grid=6 block=32"
        (fault,) = self.faults(clusters, other, "signal 6", dump="block-size")
        self.assertEqual((fault["site"]["line"], fault["exact"]), (self.sites["bad"], True))

    def test_but_not_if_another_was_launched_in_that_shape(self):
        sized = "cudaLaunchKernel _Z5sizedPix"
        single, same = f"{sized} on=s grid=3 block=1", f"{sized} on=t grid=6 block=64 @bad"
        (fault,) = self.faults(single, same, "signal 6", dump="block-size")
        self.assertEqual((fault["site"]["line"], fault["exact"]), (self.sites["bad"], True))

    def test_a_trap_has_its_kernel_and_line(self):
        (fault,) = self.faults("signal 6", dump="trap")
        self.assertEqual((fault["kernel"], fault["site"]["line"]), ("require_positive(int)", 5))
        self.assertRegex(fault["message"], "trap$")
        self.assertRegex(fault["advice"], "^the kernel stopped itself.*cooperative$")

    def test_and_so_has_one_that_a_call_reported(self):
        launch = "cudaLaunchKernel _Z16require_positivei on=s grid=1 block=1"
        (fault,) = self.faults(launch, "cudaDeviceSynchronize error=cudaErrorLaunchFailure", dump="trap")
        self.assertEqual(fault["message"], "require_positive(int) executed a trap")
        self.assertRegex(fault["advice"], "^the kernel stopped itself.*cooperative$")

    def test_a_dump_that_shows_no_fault_is_named(self):
        write_trace(self.trace, ["signal 6"])
        (self.trace / "gpu-dump-made-up-1").write_bytes(b"cut short")
        (caveat,) = self.report()["caveats"]
        self.assertRegex(caveat, "can find no fault.*gpu-dump-made-up-1")

    def test_an_abort_without_a_dump_is_no_fault(self):
        self.assertEqual(self.faults(*LAUNCHES, "signal 6", dump=None), [])
