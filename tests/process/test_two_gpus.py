"""A process that uses two GPUs, from the real shim to the report."""

from support.case import Case

START = """
    constexpr Kernel kLong{"_Z4longv", 500'000};
    int main() {
      void* data[2];
      cudaStream_t streams[2];
      for (int device : {1, 0}) {
        OK(cudaSetDevice(device) || cudaMalloc(&data[device], 4096) || cudaStreamCreate(&streams[device]));  // made
        OK(LAUNCH(kEmpty, streams[device]) || cudaDeviceSynchronize());
      }
"""
END = """
      for (int device : {0, 1}) {
        OK(cudaSetDevice(device) || cudaDeviceSynchronize());
        OK(cudaFree(data[device]) || cudaStreamDestroy(streams[device]));
      }
    }"""
FAULT_BESIDE_A_BUSY_GPU = """
      OK(LAUNCH(kStuck, streams[0]));
      OK(cudaSetDevice(1));
      OK(LAUNCH(kFault, streams[1]));  // guilty
      REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
      OK(cudaSetDevice(0));
      REQUIRE(cudaStreamQuery(streams[0]) == cudaErrorNotReady);
    }"""


class TwoGpusTest(Case):
    def loud(self, text):
        self.program = self.compile("#include <initializer_list>\n" + START + text)
        self.run_preloaded(self.program, env={"STANDIN_GPUS": 2})
        report = self.report()
        self.assertEqual(sorted(gpu["ordinal"] for gpu in report["processes"][0]["gpus"]), [0, 1])
        return [finding for finding in report["findings"] if finding["severity"] != "note"]

    def check_fault(self, text, exact):
        (fault,) = self.loud(text)
        found = (fault["kind"], fault["site"]["line"], fault["exact"])
        self.assertEqual(found, ("device-fault", self.line_of(self.program, "// guilty"), exact))

    def test_a_fault_accuses_only_its_own_gpu(self):
        self.check_fault(FAULT_BESIDE_A_BUSY_GPU, True)

    def test_with_peer_access_the_other_gpu_is_not_ruled_out(self):
        self.check_fault("OK(cudaDeviceEnablePeerAccess(1, 0));" + FAULT_BESIDE_A_BUSY_GPU, False)

    def test_a_peer_copy_that_an_event_orders(self):
        text = """
            cudaEvent_t filled;
            OK(cudaEventCreate(&filled) || LAUNCH(kLong, streams[0]) || cudaMemsetAsync(data[0], 0, 4096, streams[0]));
            OK(cudaEventRecord(filled, streams[0]) || cudaSetDevice(1) || cudaStreamWaitEvent(streams[1], filled));
            OK(cudaMemcpyPeerAsync(data[1], 1, data[0], 0, 4096, streams[1]));
            REQUIRE(cudaStreamQuery(streams[1]) == cudaErrorNotReady);
            OK(cudaStreamSynchronize(streams[1]) || cudaEventDestroy(filled));"""
        self.assertEqual(self.loud(text + END), [])

    def test_a_peer_copy_that_nothing_orders(self):
        text = """
            OK(cudaMemsetAsync(data[0], 0, 4096, streams[0]));
            OK(cudaSetDevice(1) || cudaDeviceSynchronize());
            OK(cudaMemcpyPeerAsync(data[1], 1, data[0], 0, 4096, streams[1]));  // racing
            OK(cudaDeviceSynchronize());"""
        (race,) = self.loud(text + END)
        self.assertEqual((race["kind"], race["site"]["line"]), ("stream-race", self.line_of(self.program, "// racing")))

    def test_a_synchronous_peer_copy_holds_up_the_other_gpu_but_not_the_host(self):
        text = """
            OK(LAUNCH(kLong, streams[0]) || cudaMemcpyPeer(data[1], 1, data[0], 0, 4096));
            OK(cudaSetDevice(1) || LAUNCH(kEmpty, streams[1]));
            REQUIRE(cudaStreamQuery(streams[1]) == cudaErrorNotReady);"""
        self.assertEqual(self.loud(text + END), [])

    def test_a_reset_reclaims_only_its_own_gpu(self):
        text = """
            void* lost;
            OK(cudaFree(data[0]) || cudaStreamDestroy(streams[0]) || cudaSetDevice(1));
            OK(cudaMalloc(&lost, 64));  // lost
            OK(cudaSetDevice(0) || cudaDeviceReset() || cudaSetDevice(1));
            OK(cudaFree(data[1]) || cudaStreamDestroy(streams[1]));
          }"""
        found = [(finding["kind"], finding["severity"], finding["site"]["line"]) for finding in self.loud(text)]
        self.assertEqual(found, [("leak", "error", self.line_of(self.program, "// lost"))])
