"""A dump that a driver wrote, of the kernel bad(int*, int), beside a made-up trace."""

import ctypes

from support import paths
from support.case import Case
from support.text_trace import write_trace

LAUNCHES = ["cudaLaunchKernel _Z3badPii on=s @bad", "cudaLaunchKernel other on=t"]


class DumpedFaultTest(Case):
    def faults(self, *lines, dump=True):
        self.sites = write_trace(self.trace, list(lines))
        if dump:
            frame = (paths.SOURCE / "tests/dumps/warp-gone.zst").read_bytes()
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

    def test_an_abort_without_a_dump_is_no_fault(self):
        self.assertEqual(self.faults(*LAUNCHES, "signal 6", dump=False), [])
