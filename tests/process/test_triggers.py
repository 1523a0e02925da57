"""A kernel that triggers a dependent launch gets its marker only ahead of a call that waits for its end."""

import itertools
import unittest

from support import paths
from support.case import SHARED_AND_DRIVER, Case

CUBIN = paths.STANDIN.parent / "sm_90.cubin"

# The arguments are the cubin and the number of the way to go on behind the kernel.
PROGRAM = """
    #include <thread>
    #include "tests/standin/cubin_file.h"
    int main(int, char** words) {
      cudaStream_t own, other;
      cudaEvent_t event;
      cudaGraph_t graph;
      void *data, *block;
      char host[8];
      OK(cudaStreamCreate(&own) || cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
      OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming) || cudaMalloc(&data, 64));
      Kernel& kernel = KernelIn(LoadCubin(words[1]), "triggers");
      kernel.microseconds = 300'000;
      void* arguments[] = {&data};
      OK(cuLaunchKernel((CUfunction)&kernel, 1, 1, 1, 32, 1, 1, 0, own, arguments, nullptr));
      switch (atoi(words[2])) { %s }
      _Exit(0);
    }"""


@unittest.skipUnless(CUBIN.exists(), "nvcc was not found, so there is no device code")
class TriggersTest(Case):
    def runs(self, *ways):
        """Traces each way with and without a marker interval."""
        cases = " ".join(f"case {number}: {way}; break;" for number, way in enumerate(ways))
        program = self.compile(PROGRAM % cases, link=SHARED_AND_DRIVER)
        for (number, way), interval in itertools.product(enumerate(ways), (1, 16)):
            self.trace = self.folder / f"{number}-{interval}"
            self.run_preloaded(program, CUBIN, number, env={"CULPRIT_MARKERS": interval})
            yield self.subTest(way, interval=interval)

    def assert_marked(self, expected, *ways):
        for run in self.runs(*ways):
            with run:
                (process,) = self.records()
                launch = next(call for call in process["calls"] if call["api"] == "cuLaunchKernel")
                marker = {"stream": launch["stream"]["id"], "value": launch["ticket"]}
                self.assertEqual(marker in process["markers"], expected)

    def test_a_call_that_leaves_the_kernel_running_adds_no_marker(self):
        self.assert_marked(
            False,
            "OK(cudaEventRecord(event, own))",
            "OK(cudaMemsetAsync(data, 0, 0, own))",
            "OK(cudaMemcpy(data, host, 0, cudaMemcpyHostToDevice))",
            "REQUIRE(cudaStreamQuery(own) == cudaErrorNotReady)",
            "OK(cudaStreamSynchronize(other))",
            "OK(cudaMallocAsync(&block, 64, other) || cudaFreeAsync(block, other))",
            "OK(cudaMallocAsync(&block, 64, other) || cudaFree(block))",
            "OK(cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed) || cudaStreamEndCapture(other, &graph))",
            "std::thread([] { OK(cudaDeviceSynchronize()); }).join()",
        )

    def test_a_call_that_waits_for_it_adds_one(self):
        self.assert_marked(
            True,
            "OK(cudaMemsetAsync(data, 0, 8, own))",
            "OK(cudaEventRecord(event, own) || LAUNCH(kEmpty, own))",
            "OK(LAUNCH(kEmpty, nullptr))",
            "OK(cudaStreamSynchronize(own))",
            "OK(cudaDeviceSynchronize())",
            "OK(cudaStreamDestroy(own))",
        )

    def test_a_hidden_wait_for_it_is_a_warning(self):
        for run in self.runs("OK(cudaFree(data))", "OK(cudaMemcpy(host, data, 8, cudaMemcpyDeviceToHost))"):
            with run:
                waits = [finding for finding in self.report()["findings"] if finding["kind"] == "hidden-sync"]
                self.assertEqual([finding["severity"] for finding in waits], ["warning"])

    def test_a_wait_that_cannot_be_proven_is_a_caveat(self):
        for run in self.runs(
            "std::thread([&] { OK(cudaFree(data)); }).join()",
            "OK(cudaMallocAsync(&block, 64, other) || cudaFree(data))",
        ):
            with run:
                self.assertIn("1 call may have hidden a sync", " ".join(self.report()["caveats"]))
