"""PyTorch's tensors: planted mistakes, and its own count of their bytes."""

import importlib.util
import sys
import unittest
from pathlib import Path

from gpu import CULPRIT, HERE, WORK, build, execute, needs_gpu, run_traced
from scenes.matching import mismatches
from scenes.workloads import (
    BAD_LABEL,
    COMPILED_INDEX,
    FREED_INPUTS,
    FREED_OPERAND,
    OPTIONAL_NULL,
    PREFETCH,
    REPLACED_WEIGHT,
    RESIZED_STORAGE,
    REUSED_TENSOR,
    bad_index,
)

TORCH = importlib.util.find_spec("torch")


@needs_gpu
@unittest.skipUnless(TORCH, "PyTorch is not installed")
class TensorTest(unittest.TestCase):
    def check_live_bytes(self, name, env):
        result, report = run_traced(name, sys.executable, HERE / "workloads/live_bytes.py", CULPRIT, env=env)
        pairs = [line.split() for line in result.stdout.splitlines()]
        print(pairs, file=sys.stderr)
        self.assertEqual(len(pairs), 5, result.stderr[-800:])
        self.assertEqual([ours for _, ours in pairs], [theirs for theirs, _ in pairs])
        self.assertIn("tensors", report["processes"][0]["sources"])

    def test_live_bytes_are_pytorchs_own_and_its_profiler_keeps_them(self):
        self.check_live_bytes("live_bytes", {})

    def test_likewise_with_expandable_segments(self):
        self.check_live_bytes("expandable", {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})

    def test_a_prefetcher_without_record_stream(self):
        _, report = run_traced("prefetch", sys.executable, HERE / "workloads/prefetch.py")
        report["findings"] = [f for f in report["findings"] if f["kind"] != "hidden-sync"]
        self.assertFalse(mismatches(PREFETCH, report))

    def test_a_number_and_its_padding_are_no_pointer_to_a_tensor(self):
        result, report = run_traced("padding", sys.executable, HERE / "workloads/padding.py")
        self.assertEqual(result.returncode, 0, result.stderr[-800:])
        severities = {finding["severity"] for finding in report["findings"] if finding["kind"] == "stream-race"}
        if not severities:
            self.skipTest("no padding looked like the address of one of the tensors")
        self.assertEqual(severities, {"note"})

    @unittest.skipUnless(importlib.util.find_spec("triton"), "Triton is not installed")
    def test_an_assertion_names_the_kernel_next_door(self):
        _, report = run_traced("neighbour", sys.executable, HERE / "workloads/overrun_into_indices.py")
        says = ["PYTORCH_NO_CUDA_MEMORY_CACHING=1", "kns=fill"]
        expected = {"kind": "device-fault", "at": "# asserts", "related": {"neighbour": "# overruns"}, "says": says}
        self.assertFalse(mismatches([expected], report))

    @unittest.skipUnless(importlib.util.find_spec("triton"), "Triton is not installed")
    def test_an_overrun_names_the_tensor_that_the_kernel_was_given(self):
        result, report = run_traced("reused_tensor", sys.executable, HERE / "workloads/reused_tensor.py")
        self.assertNotIn("AssertionError", result.stderr)
        self.assertFalse(mismatches(REUSED_TENSOR, report))

    def test_a_tensor_without_memory_is_not_put_down_to_an_optional_bias(self):
        _, report = run_traced("resized_storage", sys.executable, HERE / "workloads/resized_storage.py")
        self.assertFalse(mismatches(RESIZED_STORAGE, report))

    def test_a_replay_after_its_input_was_freed(self):
        for way, expected in FREED_INPUTS.items():
            with self.subTest(way):
                _, report = run_traced(f"freed_{way}", sys.executable, HERE / "workloads/freed_inputs.py", way)
                self.assertFalse(mismatches(expected, report))

    def test_a_replay_after_its_weight_has_made_way_for_a_smaller_one(self):
        _, report = run_traced("replaced_weight", sys.executable, HERE / "workloads/replaced_weight.py")
        self.assertFalse(mismatches(REPLACED_WEIGHT, report))

    def test_a_null_argument_leads_only_if_it_was_never_harmless(self):
        library = build(HERE / "workloads/optional_null.cu", "-shared", "-Xcompiler=-fPIC")
        for way, expected in OPTIONAL_NULL.items():
            with self.subTest(way):
                _, report = run_traced(f"null_{way}", sys.executable, HERE / "workloads/optional_null.py", library, way)
                self.assertFalse(mismatches(expected, report))

    def test_a_replay_after_a_matrix_products_operand_was_freed(self):
        _, report = run_traced("freed_operand", sys.executable, HERE / "workloads/freed_operand.py")
        self.assertFalse(mismatches(FREED_OPERAND, report))

    def test_an_assertion_picks_its_kernel_from_a_graph(self):
        _, report = run_traced("bad_label", sys.executable, HERE / "workloads/bad_label.py")
        self.assertFalse(mismatches(BAD_LABEL, report))

    @unittest.skipUnless(importlib.util.find_spec("triton"), "Triton is not installed")
    def test_so_does_a_compiled_kernels(self):
        _, report = run_traced("compiled_index", sys.executable, HERE / "workloads/compiled_index.py")
        self.assertFalse(mismatches(COMPILED_INDEX, report))

    def test_and_one_that_names_no_kernel(self):
        for operation in ("index", "scatter", "take", "label"):
            with self.subTest(operation):
                _, report = run_traced(
                    f"bad_{operation}_index", sys.executable, HERE / "workloads/bad_index.py", operation
                )
                self.assertFalse(mismatches(bad_index(operation), report))

    def test_libtorch(self):
        root, program = Path(TORCH.origin).parent, WORK / "libtorch"
        link = [f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-Wl,--no-as-needed", "-ltorch_cuda", "-ltorch_cpu", "-lc10"]
        built = execute(
            "g++", "-std=c++20", "-g1", f"-I{root}/include", HERE / "workloads/libtorch.cpp", "-o", program, *link
        )
        self.assertEqual(built.returncode, 0, built.stderr[-800:])
        _, report = run_traced("libtorch", program)
        self.assertFalse(mismatches([{"kind": "growth", "at": "// grows", "count": 200}], report))
