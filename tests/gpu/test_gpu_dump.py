"""A GPU dump names the kernel and its line, tells concurrent streams apart, and always ends the process."""

import signal
import unittest

from gpu import HERE, build, needs_gpu, run_traced


@needs_gpu
class GpuDumpTest(unittest.TestCase):
    def finding(self, runtime, scene):
        program = build(HERE / "programs/scenes.cu", "-lcuda", "-lcufft", f"-cudart={runtime}")
        result, report = run_traced(f"dump_{scene}_{runtime}", program, scene, flags=["--gpu-dump"])
        self.assertEqual(result.returncode, 128 + signal.SIGABRT, result.stderr[-1500:])
        (finding,) = [finding for finding in report["findings"] if finding["severity"] != "note"]
        return finding

    def fault(self, runtime, scene="fault_beside_other_work", kernel="store(int*, long long, int)"):
        finding = self.finding(runtime, scene)
        self.assertEqual((finding["kind"], finding["kernel"]), ("device-fault", kernel))
        self.assertIn("// device line", finding["device_site"]["site"]["source"])
        return finding

    def test_static_runtime(self):
        self.fault("static")

    def test_shared_runtime(self):
        finding = self.fault("shared")
        self.assertIn("// blame", finding["site"]["source"])
        self.assertFalse([related for related in finding["related"] if related.get("kernel", "").startswith("spin")])

    def test_the_pointers_tell_launches_of_one_kernel_apart(self):
        finding = self.fault("shared", "read_beside_same_launch", "hand_over(int const*, int*, int)")
        self.assertIn("// blame", finding["site"]["source"])
        self.assertNotIn("suspect", [related["role"] for related in finding["related"]])

    def test_a_graphs_copy_that_the_driver_runs_as_a_kernel(self):
        finding = self.finding("shared", "copy_of_freed_memory_in_graph")
        (node,) = [related for related in finding["related"] if related["role"] == "captured"]
        self.assertEqual(finding["kind"], "use-after-release")
        self.assertIn("// blame", node["site"]["source"])

    def test_a_trap(self):
        self.fault("static", "trap_in_graph", "require_positive(int)")

    def test_a_trap_in_a_header_beside_another_kernel(self):
        finding = self.fault("shared", "grid_sync_in_plain_launch", "sync_grid()")
        self.assertIn("// blame", finding["site"]["source"])

    def test_a_kernel_with_its_own_block_size_keeps_its_launch(self):
        program = build(HERE / "programs/block_size.cu", "-cudart=shared")
        _, report = run_traced("dump_block_size", program, flags=["--gpu-dump"])
        (finding,) = [finding for finding in report["findings"] if finding["severity"] != "note"]
        self.assertIn("// blame", finding["site"]["source"])
        self.assertIn("block", finding["device_site"])

    def test_an_error_in_a_cluster_has_its_kernel_but_a_later_line(self):
        program = build(HERE / "programs/causes.cu", "-cudart=shared")
        for way in ("ended_block", "outside_block"):
            with self.subTest(way):
                _, report = run_traced(f"dump_{way}", program, way, flags=["--gpu-dump"])
                (finding,) = [finding for finding in report["findings"] if finding["severity"] != "note"]
                self.assertIn("// blame", finding["site"]["source"])
                self.assertIn("only where the kernel stood", finding["advice"])
