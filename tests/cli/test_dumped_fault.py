"""Dumps that a driver wrote, beside made-up traces: of bad(int*, int), of block_size.cu and traps.cuh in gpu/programs,
and of a graph's copy of 12 bytes.

The driver's own code images in them were zeroed, but for the symbols of its copying kernels, and the sources' folder renamed.
"""

import ctypes

from support import paths
from support.case import Case
from support.text_trace import write_trace

LAUNCHES = ["cudaLaunchKernel _Z3badPii on=s @bad", "cudaLaunchKernel other on=t"]
# From the arguments in the dumps.
SIZED_POINTER = f"null+{0x7FBCEBE00000}"
DESTINATION, SOURCE = f"null+{0x7FCAE0800004}", f"null+{0x7FCAE1600000}"


class DumpedFaultTest(Case):
    def faults(self, *lines, dump="warp-gone", kind="device-fault"):
        self.sites = write_trace(self.trace, list(lines))
        if dump:
            frame = (paths.SOURCE / f"tests/dumps/{dump}.zst").read_bytes()
            data = ctypes.create_string_buffer(1 << 20)
            size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(data, len(data), frame, len(frame))
            (self.trace / "gpu-dump-made-up-1").write_bytes(data.raw[:size])
        return [finding for finding in self.report()["findings"] if finding["kind"] == kind]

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

    def test_the_pointers_tell_launches_of_one_kernel_apart(self):
        sized = "cudaLaunchKernel _Z5sizedPix grid=6 block=64"
        launches = f"{sized} on=s args={SIZED_POINTER} @bad", f"{sized} on=t args=a"
        (fault,) = self.faults(*launches, "signal 6", dump="block-size")
        self.assertEqual((fault["site"]["line"], fault["exact"]), (self.sites["bad"], True))

    def test_but_not_if_none_has_them(self):
        sized = "cudaLaunchKernel _Z5sizedPix grid=6 block=64"
        (fault,) = self.faults(f"{sized} on=s args=a", f"{sized} on=t args=b", "signal 6", dump="block-size")
        self.assertIn("2 recent launches fit the dump", fault["evidence"])

    def replay_copies(self, *before_replay, kind="device-fault"):
        nodes = [
            f"cudaMemcpyAsync {DESTINATION} from={SOURCE} bytes=12 dir=d2d on=s @copy",
            f"cudaMemcpyAsync a from={SOURCE} bytes=12 dir=d2d on=s",
            f"cudaLaunchKernel other args={DESTINATION} on=s",
        ]
        capture = [
            "cudaStreamBeginCapture on=s",
            *nodes,
            "cudaStreamEndCapture g on=s",
            "cudaGraphInstantiate x from=g",
        ]
        lines = [f"cudaMalloc {SOURCE} bytes=4096", *capture, *before_replay, "cudaGraphLaunch x on=s @replay"]
        (fault,) = self.faults(*lines, "signal 6", dump="graph-copy", kind=kind)
        self.assertEqual(fault["message"], "cudaMemcpyAsync, in a graph replay, faulted: illegal address")
        self.assertNotIn("device_site", fault)
        return fault

    def test_the_drivers_own_kernel_stands_for_the_copy_with_its_addresses(self):
        fault = self.replay_copies()
        self.assertEqual((fault["kind"], fault["site"]["line"]), ("device-fault", self.sites["copy"]))

    def test_which_may_have_been_freed(self):
        fault = self.replay_copies(f"cudaFree {SOURCE}", kind="use-after-release")
        self.assertEqual((fault["kind"], fault["site"]["line"]), ("use-after-release", self.sites["replay"]))
        self.assertEqual([f["kind"] for f in self.report()["findings"] if f["severity"] == "error"], [fault["kind"]])

    def test_without_the_call_it_is_still_a_copy(self):
        (fault,) = self.faults("signal 6", dump="graph-copy")
        self.assertEqual(fault["message"], "a copy faulted: illegal address")
        self.assertNotIn("-lineinfo", fault["advice"])

    def test_the_programs_own_kernel_may_have_that_name(self):
        (fault,) = self.faults(
            "cudaLaunchKernel memcpy32_post unmangled on=s grid=1 block=1 @bad", "signal 6", dump="graph-copy"
        )
        self.assertEqual((fault["kernel"], fault["site"]["line"]), ("memcpy32_post", self.sites["bad"]))
        self.assertIn("-lineinfo", fault["advice"])

    def test_a_librarys_kernel_cannot_be_built_with_lines(self):
        launch = "cudaLaunchKernel memcpy32_post unmangled on=s grid=1 block=1 by=installed"
        (fault,) = self.faults(launch, "signal 6", dump="graph-copy")
        self.assertIn("an installed library's", fault["advice"])

    def test_nor_can_one_that_a_library_generates(self):
        launch = "cuLaunchKernel memcpy32_post unmangled on=s grid=1 block=1 by=installed entry=at::cuda::jit::launch"
        (fault,) = self.faults(launch, "signal 6", dump="graph-copy")
        self.assertIn("a library generated the kernel", fault["advice"])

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
