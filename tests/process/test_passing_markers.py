"""A marker that may stand behind finished work gets time to pass, before a query would take it for work."""

from itertools import pairwise

from support.case import Case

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
