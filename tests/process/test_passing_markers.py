"""A marker that may stand behind finished work gets time to pass, before a query would take it for work."""

from itertools import pairwise

from support.case import SHARED_AND_DRIVER, Case

# The first kernel keeps every marker from passing, so that each pause lasts as long as it may.
PROGRAM = """
    const Kernel kLong{"_Z4spinv", 5'000'000};
    cudaStream_t busy, other;
    void* data;
    char host[8];
    void Round();
    int main() {
      OK(cudaStreamCreate(&busy) || cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking) || cudaMalloc(&data, 64));
      OK(LAUNCH(kEmpty, busy) || LAUNCH(kLong, busy));
      for (int i = 0; i < 10; ++i) Round();
      _exit(0);
    }
    #define ASK(stream) REQUIRE(cudaStreamQuery(stream) == cudaErrorNotReady)
"""
PAUSE_NS = 100_000


class PassingMarkersTest(Case):
    def assert_pauses(self, body, **env):
        """Between the entry of each query and that of the last work before it."""
        self.run_preloaded(self.compile(f"{PROGRAM} void Round() {{ {body}; }}"), env=env)
        calls = [call for call in self.records()[0]["calls"] if call["api"] != "cudaStreamSynchronize"]
        pauses = [b["entered"] - a["entered"] for a, b in pairwise(calls) if b["api"] == "cudaStreamQuery"]
        self.assertEqual([pause >= PAUSE_NS for pause in pauses], [True] * 10)

    def test_behind_a_call_that_can_block(self):
        self.assert_pauses("OK(cudaMemcpyAsync(data, host, 8, cudaMemcpyHostToDevice, busy)); ASK(busy)")

    def test_behind_a_launch_that_blocks(self):
        self.assert_pauses("OK(LAUNCH(kEmpty, busy)); ASK(busy)", CUDA_LAUNCH_BLOCKING=1)

    def test_one_that_came_late(self):
        self.assert_pauses("OK(LAUNCH(kEmpty, busy) || cudaStreamSynchronize(other)); ASK(busy)", CULPRIT_MARKERS=16)


class MarkersPassedByTheHostTest(Case):
    def enqueued(self, call, **env):
        """Whether the call's marker went to the GPU. Either way, it clears the call of the fault that follows."""
        self.setUp()
        text = f"""
            int main() {{
              static const Kernel kBrief{{"_Z4spinv", 200'000}};
              void *data, *pinned;
              char pageable[8];
              cudaStream_t other;
              OK(cudaMalloc(&data, 8) || cudaMallocHost(&pinned, 8));
              OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
              static bool enqueued;
              StandinBeforeNextWrite([] {{ enqueued = true; }});
              OK({call});
              printf("%d", enqueued);
              usleep(400'000);
              LAUNCH(kFault, other);  // blame
              REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
            }}"""
        program = self.compile(text, link=SHARED_AND_DRIVER)
        result = self.run_preloaded(program, env=env)
        self.assertEqual(self.records()[0]["markers"][0]["value"], 1)
        (fault,) = (finding for finding in self.report()["findings"] if finding["kind"] == "device-fault")
        self.assertEqual((fault["site"]["line"], fault["exact"]), (self.line_of(program, "// blame"), True))
        return result.stdout == "1"

    def test_behind_a_blocking_copy_of_pinned_memory(self):
        self.assertFalse(self.enqueued("cudaMemcpy(data, pinned, 8, cudaMemcpyHostToDevice)"))

    def test_not_behind_a_call_that_need_not_wait(self):
        self.assertTrue(self.enqueued("cudaMemcpy(data, pageable, 8, cudaMemcpyHostToDevice)"))
        self.assertTrue(self.enqueued("cudaMemcpyAsync(data, pinned, 8, cudaMemcpyHostToDevice, nullptr)"))

    def test_not_while_the_stream_is_busy(self):
        """The stand-in's launches never block."""
        self.assertTrue(self.enqueued("LAUNCH(kBrief, nullptr)", CUDA_LAUNCH_BLOCKING=1))
