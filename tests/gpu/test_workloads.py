"""Real programs keep their results under culprit, and get no error, and no warning of a race or of growth."""

import importlib.util
import re
import shutil
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

from gpu import (
    CUDA_AWARE_MPIRUN,
    CULPRIT,
    HERE,
    MPIRUN,
    WORK,
    build_for_mpi,
    build_offloaded,
    build_with,
    execute,
    fresh_trace,
    needs_gpu,
    report_of,
    run_traced,
)
from scenes.directives import OFFLOADED
from scenes.libraries import (
    COMPILED_IN,
    GRAPH_LAYERS,
    HALO,
    JAX_WAITS,
    OWN_WAITS,
    QUANTIZED_OPTIMIZER,
    WARP,
    halo_mismatches,
    own_wait_mismatches,
)
from scenes.matching import mismatches
from scenes.workloads import (
    AUTOTUNED,
    BAD_ARGUMENTS,
    COMPILED_HOST_CODE,
    COPIED_KERNEL,
    GENERATED_KERNELS,
    INDEXING_STREAMS,
    LAUNCHERS,
    MISTAKES,
    PYCUDA,
    RACED_INDICES,
    TIMED,
    WAITING,
    operation_mismatches,
    timed_mismatches,
)

WORKLOADS = {
    "generate": "transformers",
    "trainer": "accelerate",
    "lightning_fit": "lightning",
    "sharded": "torch",
    "checkpointed": "torch",
    "vision": "torchvision",
    "compiled": "triton",
    "server": "torch",
    "jax_training": "jax",
    "cupy_solver": "cupy",
}
RANKS = HERE / "workloads/ranks.py"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node"]
needs_torch = unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")


def errors(report):
    loud = [finding for finding in report["findings"] if finding["severity"] != "note"]
    return [f"{f['kind']}: {f['message']}" for f in loud if f["kind"] not in ("hidden-sync", "slow-copy")]


def python(script):
    return sys.executable, HERE / f"workloads/{script}.py"


def assert_ways(test, name, command, ways, *more):
    for way, expected in ways.items():
        with test.subTest(way=way):
            test.assertFalse(mismatches(expected, run_traced(f"{name}_{way}", *command, way, *more)[1]))


@needs_gpu
class WorkloadTest(unittest.TestCase):
    def test_results_are_the_same_bit_for_bit(self):
        scripts = {n: HERE / f"workloads/{n}.py" for n, module in WORKLOADS.items() if importlib.util.find_spec(module)}
        with ThreadPoolExecutor(2 * len(WORKLOADS)) as pool:
            plain = {name: pool.submit(execute, sys.executable, script) for name, script in scripts.items()}
            traced = {name: pool.submit(run_traced, name, sys.executable, script) for name, script in scripts.items()}
        for name, module in WORKLOADS.items():
            with self.subTest(name):
                if name not in scripts:
                    self.skipTest(f"{module} is not installed")
                result, report = traced[name].result()
                self.assertEqual(plain[name].result().returncode, 0, plain[name].result().stderr[-800:])
                self.assertEqual(result.returncode, 0, result.stderr[-800:])
                self.assertTrue(result.stdout)
                self.assertEqual(result.stdout, plain[name].result().stdout)
                self.assertEqual((report["caveats"], errors(report)), ([], []))

    @needs_torch
    def test_every_kernel_that_cupti_counts_is_a_launch_in_the_trace(self):
        script = HERE / "workloads/count_kernels.py"
        profiled = execute(sys.executable, script, "profile")
        result, report = run_traced("training", sys.executable, script)
        kernels = int(re.search(r"kernels (\d+)", profiled.stderr)[1])
        print(f"CUPTI counts {kernels} kernels, culprit {report['processes'][0]['launches']}", file=sys.stderr)
        self.assertEqual(result.stdout, profiled.stdout)
        self.assertEqual(report["processes"][0]["launches"], kernels)

    @unittest.skipUnless(importlib.util.find_spec("cupy"), "CuPy is not installed")
    def test_a_fault_in_a_kernel_from_a_string_has_that_strings_line(self):
        _, report = run_traced("raw_kernel", *python("cupy_raw_kernel"))
        fault = report["findings"][0]
        self.assertEqual((fault["kind"], fault["exact"], len(errors(report))), ("device-fault", True, 1))
        self.assertIn("# blame", fault["site"]["source"])
        self.assertEqual(fault["device_site"]["site"]["line"], 2)

    @unittest.skipUnless(importlib.util.find_spec("numba_cuda"), "numba-cuda is not installed")
    def test_a_numba_kernels_arguments_are_numbered_as_in_its_source(self):
        for way in ("null", "freed", "misaligned"):
            with self.subTest(way):
                _, report = run_traced(f"numba_{way}", *python("numba_kernel"), way)
                self.assertEqual(len(errors(report)), 1)
                fault = report["findings"][0]
                self.assertIn("# blame", fault["site"]["source"])
                self.assertIn("__main__::blend(...) ", fault["message"])
                self.assertRegex(" ".join(fault["evidence"]), r"argument 4\b.*argument 6 = 1048576")
                if way == "misaligned":
                    self.assertIn("# reads", fault["device_site"]["site"]["source"])


@needs_gpu
@unittest.skipUnless(all(map(importlib.util.find_spec, ("torch", "triton", "cupy"))), "needs PyTorch, Triton and CuPy")
class KernelAuthorTest(unittest.TestCase):
    def report(self, script, *way):
        return run_traced("_".join([script, *way]), *python(script), *way)[1]

    def reports(self, script, ways):
        with ThreadPoolExecutor(len(ways)) as pool:
            return {way: pool.submit(self.report, script, way) for way in ways}

    def test_bad_arguments_of_kernels_without_a_signature(self):
        assert_ways(self, "bad_arguments", python("bad_arguments"), BAD_ARGUMENTS)

    @unittest.skipUnless(importlib.util.find_spec("numba_cuda"), "needs numba-cuda, which brings cuda.core")
    def test_a_kernel_is_the_users_own_through_each_launcher(self):
        for way, expected in LAUNCHERS.items():
            with self.subTest(way):
                if way[0] == "pycuda" and not importlib.util.find_spec("pycuda"):
                    self.skipTest("needs PyCUDA")
                self.assertFalse(mismatches(expected, self.report("launchers", *way)))

    def test_a_fault_says_whether_an_autotuner_was_trying_the_kernel(self):
        assert_ways(self, "autotuned", python("autotuned"), AUTOTUNED)

    def test_the_device_line_of_a_kernel_that_inductor_copied_is_the_users(self):
        assert_ways(self, "copied_kernel", python("copied_kernel"), COPIED_KERNEL, WORK)

    @unittest.skipUnless(importlib.util.find_spec("jax"), "needs JAX")
    def test_only_a_kernel_with_a_source_is_to_be_built_with_lines(self):
        assert_ways(self, "generated_kernels", python("generated_kernels"), GENERATED_KERNELS)

    def test_a_fault_names_the_race_that_spoiled_its_indices(self):
        assert_ways(self, "raced_indices", python("raced_indices"), RACED_INDICES)

    def test_each_indexing_operation_shows_its_races_and_no_others(self):
        assert_ways(self, "indexing_streams", python("indexing_streams"), INDEXING_STREAMS)

    def test_host_code_that_inductor_generated_is_installed_code(self):
        assert_ways(self, "compiled_host_code", python("compiled_host_code"), COMPILED_HOST_CODE)

    @unittest.skipUnless(importlib.util.find_spec("pycuda"), "needs PyCUDA")
    def test_pycuda(self):
        assert_ways(self, "pycuda_program", python("pycuda_program"), PYCUDA)

    @unittest.skipUnless(importlib.util.find_spec("warp"), "needs Warp")
    def test_warp(self):
        assert_ways(self, "warp_program", python("warp_program"), WARP)

    @unittest.skipUnless(importlib.util.find_spec("bitsandbytes"), "needs bitsandbytes")
    def test_a_librarys_device_sync_is_no_read(self):
        self.assertFalse(mismatches(QUANTIZED_OPTIMIZER, self.report("quantized_optimizer")))

    def test_each_operation_is_named_and_its_cure_ends_the_wait(self):
        for name in WAITING:
            with self.subTest(name):
                self.assertFalse(operation_mismatches(name, self.report(name)))

    @unittest.skipUnless(importlib.util.find_spec("transformers"), "needs transformers")
    def test_everyday_mistakes_get_their_own_cure(self):
        for way, report in self.reports("mistakes", MISTAKES).items():
            with self.subTest(way):
                self.assertFalse(mismatches(MISTAKES[way], report.result()))

    def test_waits_that_belong_to_the_job_are_no_warnings(self):
        for way, report in self.reports("timed", TIMED).items():
            with self.subTest(way):
                self.assertFalse(timed_mismatches(way, report.result()))


@needs_gpu
class DirectiveTest(unittest.TestCase):
    def test_openmp_and_openacc(self):
        for name, (source, compiler, ways) in OFFLOADED.items():
            with self.subTest(name):
                assert_ways(self, name, [build_offloaded(HERE / "workloads" / source, *compiler)], ways)


@needs_gpu
class LibraryTest(unittest.TestCase):
    def test_the_site_is_not_in_a_library_that_is_compiled_in(self):
        for name, (header, flags, ways) in COMPILED_IN.items():
            with self.subTest(name):
                assert_ways(self, name, [build_with(header, HERE / f"workloads/{name}.cu", *flags)], ways)

    def test_a_cuda_aware_mpi(self):
        job = (*CUDA_AWARE_MPIRUN, build_for_mpi(HERE / "workloads/halo.cu"))
        for way in HALO:
            with self.subTest(way):
                self.assertFalse(halo_mismatches(way, run_traced(f"halo_{way}", *job, way)[1]))

    @unittest.skipUnless(importlib.util.find_spec("torch_geometric"), "needs PyTorch Geometric")
    def test_the_site_is_not_in_a_generated_file(self):
        assert_ways(self, "graph_layers", python("graph_layers"), GRAPH_LAYERS)

    @unittest.skipUnless(importlib.util.find_spec("jax"), "needs JAX")
    def test_waits_inside_xla_are_named_with_their_cures(self):
        assert_ways(self, "jax_waits", python("jax_waits"), JAX_WAITS)

    def test_a_packages_own_waits_and_memory_are_notes(self):
        for name in OWN_WAITS:
            with self.subTest(name):
                if not importlib.util.find_spec(name):
                    self.skipTest(f"needs {name}")
                _, report = run_traced(f"own_waits_{name}", *python("own_waits"), name)
                self.assertFalse(own_wait_mismatches(report))


@needs_gpu
@needs_torch
class JobTest(unittest.TestCase):
    def assert_merged(self, report, ranks):
        self.assertEqual(sorted(p["rank"] for p in report["processes"] if "rank" in p), list(range(ranks)))
        (finding,) = [
            f for f in report["findings"] if f["severity"] == "warning" and "# every rank" in f["site"]["source"]
        ]
        self.assertEqual((len(finding["processes"]), finding["count"]), (ranks, 5 * ranks))

    def test_outside_torchrun_the_rank_that_failed_first_leads(self):
        _, report = run_traced("torchrun", *TORCHRUN, 3, RANKS, "fault")
        self.assert_merged(report, 3)
        first = report["findings"][0]
        self.assertEqual((first["kind"], report["processes"][first["process"]]["rank"]), ("device-fault", 1))
        self.assertIn("# blame", first["site"]["source"])
        self.assertIn("victim", [related["role"] for related in first["related"]])
        self.assertEqual(len(errors(report)), 1)

    def test_inside_torchrun(self):
        trace = fresh_trace("torchrun_inside")
        result = execute(*TORCHRUN, 2, "--no-python", CULPRIT, "run", "-o", trace, "--", sys.executable, RANKS, "plain")
        self.assertEqual(result.returncode, 0, result.stderr[-800:])
        self.assert_merged(report_of(trace), 2)

    def test_nccl(self):
        result, report = run_traced("nccl", *TORCHRUN, 1, RANKS, "nccl")
        self.assertEqual((result.returncode, errors(report)), (0, []), result.stderr[-800:])

    @unittest.skipUnless(shutil.which("mpirun"), "there is no mpirun")
    def test_inside_and_outside_mpirun(self):
        trace = fresh_trace("mpirun_inside")
        result = execute(*MPIRUN, CULPRIT, "run", "-o", trace, "--", sys.executable, RANKS, "plain")
        self.assertEqual(result.returncode, 0, result.stderr[-800:])
        self.assert_merged(report_of(trace), 2)
        self.assert_merged(run_traced("mpirun", *MPIRUN, sys.executable, RANKS, "plain")[1], 2)

    @unittest.skipUnless(importlib.util.find_spec("mpi4py"), "needs mpi4py")
    def test_one_rank_without_mpirun_is_seen_to_its_end(self):
        script = "from mpi4py import MPI; import torch; torch.ones(1, device='cuda')"
        self.assertEqual(run_traced("singleton", sys.executable, "-c", script)[1]["caveats"], [])
