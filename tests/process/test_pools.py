"""A pool's blocks, from PyTorch's allocator or from NVTX, and `culprit memory`."""

import json
import os
import pty
import select
import subprocess

from support import paths
from support.background import BackgroundCase
from support.case import TIMEOUT_S

MIB = 1 << 20

LOAD = """
    pool = ctypes.CDLL(sys.argv[1])
    pool.Allocate.restype = ctypes.c_void_p
    MIB = 1 << 20
"""
TRAINING = """
    weights = pool.Allocate(0, 8 * MIB)  # weights
    for step in range(5):
        batch = pool.Allocate(8 * MIB, 32 * MIB)  # batch
        launch(EMPTY)
        pool.Free(ctypes.c_void_p(batch), 32 * MIB)
    launch(EMPTY)
    runtime.cudaDeviceSynchronize()
    print(ctypes.c_int64.in_dll(pool, "profiled_events").value)
"""

CHURN = """
    for step in range(12 * 2048):
        pool.Allocate(16 * MIB + 512 * step, 512)  # kept
        for _ in range(5):
            pool.Free(ctypes.c_void_p(pool.Allocate(8 * MIB, 512)), 512)
    launch(EMPTY)
"""

ON_THREAD = """
    #include <thread>
    extern "C" void OnThread(const char* name, void* (*allocate)(size_t, size_t), void (*free)(void*, size_t)) {
      std::thread([=] {
        pthread_setname_np(pthread_self(), name);
        free(allocate(64 << 20, 512), 512);
      }).join();
    }"""

NVTX_POOL = """
    #include <nvtx3/nvToolsExtMemCudaRt.h>

    void Describe(void* start, size_t bytes) {
      const nvtxMemVirtualRangeDesc_t range{bytes, start};
      nvtxMemRegionsRegisterBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof(batch), NVTX_MEM_TYPE_VIRTUAL_ADDRESS};
      batch.heap = NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE;
      batch.regionCount = 1;
      batch.regionDescElementSize = sizeof(range);
      batch.regionDescElements = &range;
      nvtxMemRegionsRegister(nullptr, &batch);  // block
    }

    int main() {
      void* segment;
      OK(cudaMalloc(&segment, 1 << 20));
      Describe(segment, 4096);
      OK(cudaMemset(segment, 0, 4096));
      OK(cudaMemset(segment, 0, 8192));  // blame
      OK(cudaFree(segment));
    }"""


class PoolTest(BackgroundCase):
    def with_pytorch(self, text, version="KNOWN"):
        command = self.python(LOAD + text)
        self.script = command[-1]
        return [*command, paths.STANDIN / version / "site-packages/torch/lib/libc10_cuda.so"]

    def memory(self):
        (process,) = json.loads(self.culprit("memory", self.trace, "--format", "json").stdout)["processes"]
        (gpu,) = process["memory"]
        return gpu

    def held(self, moment):
        return {line["site"]["line"]: line["bytes"] for line in moment["lines"] if line["held_as"] == "block"}

    def lines(self, **sizes):
        return {self.line_of(self.script, f"# {name}"): size * MIB for name, size in sizes.items()}

    def test_tensors_are_held_by_their_lines_and_the_profiler_still_hears_of_them(self):
        self.assertEqual(self.run_traced(*self.with_pytorch(TRAINING)).stdout, "11\n")
        gpu = self.memory()
        self.assertEqual(self.held(gpu["peak"]), self.lines(weights=8, batch=32))
        self.assertEqual(self.held(gpu["end"]), self.lines(weights=8))
        self.assertEqual((gpu["end"]["block_bytes"], gpu["end"]["reserved_bytes"]), (8 * MIB, 256 * MIB))
        text = self.culprit("memory", self.trace, "--at", "peak", "--top", "1").stdout
        self.assertIn(f"program.py:{self.line_of(self.script, '# batch')}", text)
        self.assertNotIn(f"program.py:{self.line_of(self.script, '# weights')}", text)

    def test_switched_off_or_not_understood_there_are_only_segments_and_the_report_says_so(self):
        for flags, version, says in ((["--no-tensors"], "KNOWN", "--no-tensors"), ([], "OLD", "version of PyTorch")):
            with self.subTest(says):
                self.trace = self.folder / f"trace{len(flags)}"
                self.assertEqual(self.run_traced(*self.with_pytorch(TRAINING, version), flags=flags).stdout, "11\n")
                self.assertEqual([line["held_as"] for line in self.memory()["peak"]["lines"]], ["unseen-pool"])
                self.assertIn(says, " ".join(self.culprit("report", self.trace).stdout.split()))

    def test_only_the_autograd_threads_frees_go_without_a_stack_of_their_own(self):
        helper = self.compile(ON_THREAD, "helper.so", flags=["-shared", "-fPIC"])
        threads = f"""
    for name in (b"pt_autograd_0", b"loader"):
        ctypes.CDLL("{helper}").OnThread(name, pool.Allocate, pool.Free)"""
        self.run_preloaded(*self.with_pytorch(TRAINING + threads))
        self.assertEqual(["stack" in block for block in self.records()[0]["blocks"][-4:]], [True, False, True, True])

    def test_the_shim_defines_none_of_pytorchs_names(self):
        names = [line.split()[-1] for line in self.execute("nm", "-D", paths.SHIM).stdout.splitlines()]
        self.assertEqual([name for name in names if "c10" in name], [])

    def test_a_refusal_names_the_holder(self):
        self.run_traced(
            *self.with_pytorch(TRAINING + "    sys.exit(not pool.Allocate(0, 300 * MIB))  # asks"), status=1
        )
        finding = self.report()["findings"][0]
        self.assertEqual((finding["severity"], finding["site"]["line"]), ("error", self.line_of(self.script, "# asks")))
        self.assertEqual([r["site"]["line"] for r in finding["related"]], list(self.lines(weights=8)))

    def test_live_tensors_outlast_rotation(self):
        self.run_preloaded(*self.with_pytorch(TRAINING + CHURN), env={"CULPRIT_MAX_SIZE": 4 * MIB})
        self.assertTrue(self.report()["processes"][0]["rotated"])
        self.assertEqual(self.held(self.memory()["end"]), self.lines(weights=8, kept=12))

    def test_a_running_program_is_shown_as_it_is_now_and_watched_until_it_ends(self):
        launcher = self.start(self.with_pytorch(TRAINING + "    sys.stdin.read()"))
        self.read_line(launcher.stdout)
        self.assertEqual(self.held(self.memory()["now"]), self.lines(weights=8))
        self.assertNotIn("end", self.memory())
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        command = [paths.CULPRIT, "memory", self.trace, "--watch"]
        watcher = subprocess.Popen(command, stdout=theirs, env=self.environment(), start_new_session=True)
        self.addCleanup(self.end, watcher)
        shown = b""
        while shown.count(b"8 MiB") < 4:
            self.assertTrue(select.select([ours], [], [], TIMEOUT_S)[0])
            shown += os.read(ours, 4096)
        self.assertIsNone(watcher.poll())
        self.finish(launcher, 0)
        self.assertEqual(watcher.wait(TIMEOUT_S), 0)

    def test_any_pool_can_describe_itself_with_nvtx(self):
        if not (paths.CUDA_INCLUDE / "nvtx3/nvToolsExtMem.h").exists():
            self.skipTest("this toolkit lacks NVTX's memory extension")
        program = self.compile(NVTX_POOL)
        self.run_traced(program)
        (finding,) = [finding for finding in self.report()["findings"] if finding["severity"] != "note"]
        self.assertEqual(
            (finding["kind"], finding["site"]["line"]), ("out-of-bounds", self.line_of(program, "// blame"))
        )
        self.assertEqual(finding["related"][0]["site"]["line"], self.line_of(program, "// block"))
