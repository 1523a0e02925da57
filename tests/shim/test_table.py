"""Every function of the toolkit has a row in the table, or is listed as needing none."""

import importlib.util
import os
import unittest
from fnmatch import fnmatchcase
from pathlib import Path

from support import paths

_spec = importlib.util.spec_from_file_location("generate", paths.SOURCE / "shim/api/generate.py")
generate = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(generate)

# CULPRIT_TEST_HEADERS names the include folders of further toolkits, as PATH names folders.
TOOLKITS = [paths.CUPTI_INCLUDE, *map(Path, filter(None, os.environ.get("CULPRIT_TEST_HEADERS", "").split(":")))]

# Variants that have a row, but whose parameters no header of CUDA 12.9 to 13.2 gives. They are recorded as unknown.
UNREADABLE = {
    *("cuArrayCreate", "cuArray3DCreate", "cuMemcpy2D", "cuMemcpy2DAsync", "cuMemcpy2DUnaligned", "cuMemcpy3D"),
    *("cuMemcpy3DAsync", "cuMemcpy_v2", "cuMemHostAlloc_v2", "cudaStreamDestroy_v3020"),
    *("cudaGraphInstantiate_v10000", "cudaCreateTextureObject_v2_v11080"),
}


def matches(function, patterns):
    return any(fnmatchcase(generate.public_name(function.variant), pattern) for pattern in patterns)


class TableTest(unittest.TestCase):
    def on_each_toolkit(self, check):
        for include in TOOLKITS:
            with self.subTest(str(include)):
                functions = generate.read_functions(include)
                self.assertEqual(generate.apply_rows(functions, generate.read_rows()), [], "rows that match nothing")
                check([function for function in functions if not function.variant.startswith("__")])

    def test_each_function_has_a_row_or_needs_none(self):
        listed = generate.read_without_row()
        self.on_each_toolkit(
            lambda functions: self.assertEqual(
                [f.variant for f in functions if not f.row.patterns and not matches(f, listed)], []
            )
        )

    def test_a_row_that_cannot_be_applied_gives_unknown_work(self):
        meant = [pattern for row in generate.read_rows() if row.op == "unknown" for pattern in row.patterns]
        self.on_each_toolkit(
            lambda functions: self.assertEqual(
                {f.variant for f in functions if f.row.op == "unknown" and not matches(f, meant)}, UNREADABLE
            )
        )

    def test_no_asynchronous_function_is_listed_as_harmless(self):
        def check(functions):
            harmless = [f for f in functions if f.row.op == "other" and f.stream]
            asking = ("cu*Get*", "cu*IsCapturing", "cu*SetAttribute", "cu*CaptureToCig")
            self.assertEqual([f.variant for f in harmless if not matches(f, asking)], [])

        self.on_each_toolkit(check)

    def test_the_runtimes_readers_of_a_kernel_node_give_a_kernel(self):
        def check(functions):
            readers = [f for f in functions if matches(f, ("cudaGraphKernelNodeGetParams", "cudaGraphNodeGetParams"))]
            self.assertEqual({"gives-kernel" in f.row.flags for f in readers}, {True})

        self.on_each_toolkit(check)

    def test_other_toolkits_variants_agree_with_the_headers(self):
        compared = 0
        for include in TOOLKITS:
            own = {function.slot: function for function in generate.read_headers(include)}
            for other in generate.read_other_toolkits():
                if other.slot not in own:
                    continue
                self.assertEqual(generate.public_name(other.variant), generate.public_name(own[other.slot].variant))
                if own[other.slot].parameters is not None:
                    compared += 1
                    names = [[name for _, name in function.parameters] for function in (other, own[other.slot])]
                    self.assertEqual(*names, other.variant)
        self.assertGreater(compared, 0)
