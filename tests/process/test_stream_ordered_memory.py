"""cudaMallocAsync and cudaFreeAsync, from the real shim to the report."""

from support.case import Case

START = """
    constexpr Kernel kSlowStore{"_Z9slowStorePi", 300'000, cudaSuccess, 1};
    int main() {
      cudaStream_t stream, other;
      cudaEvent_t event;
      void* block;
      OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
      OK(cudaEventCreate(&event));
      OK(cudaMallocAsync(&block, 4096, stream));  // allocated
      OK(LAUNCH(kSlowStore, stream, &block));  // used
"""
END = """
      OK(cudaDeviceSynchronize());
      OK(cudaStreamDestroy(stream) || cudaStreamDestroy(other) || cudaEventDestroy(event));
    }"""


class StreamOrderedMemoryTest(Case):
    def loud(self, middle):
        self.program = self.compile(START + middle + END)
        self.run_preloaded(self.program)
        return [finding for finding in self.report()["findings"] if finding["severity"] != "note"]

    def test_a_block_that_is_freed_and_reused_on_its_stream_is_right(self):
        findings = self.loud("""
            void* again;
            OK(cudaFreeAsync(block, stream));
            OK(cudaMallocAsync(&again, 4096, stream));
            REQUIRE(again == block && cudaStreamQuery(stream) == cudaErrorNotReady);
            OK(LAUNCH(kStore, stream, &again));
            OK(cudaFreeAsync(again, stream));""")
        self.assertEqual(findings, [])

    def test_a_free_on_another_stream_while_the_block_is_in_use(self):
        (finding,) = self.loud("OK(cudaFreeAsync(block, other));  // freed")
        self.assertEqual(finding["kind"], "use-after-release")
        self.assertEqual(finding["site"]["line"], self.line_of(self.program, "// used"))
        released = [related["site"]["line"] for related in finding["related"] if related["role"] == "released"]
        self.assertEqual(released, [self.line_of(self.program, "// freed")])

    def test_an_event_makes_that_free_right(self):
        findings = self.loud("""
            OK(cudaEventRecord(event, stream) || cudaStreamWaitEvent(other, event));
            OK(cudaFreeAsync(block, other));""")
        self.assertEqual(findings, [])

    def test_a_block_that_is_never_freed(self):
        (finding,) = self.loud("")
        found = (finding["kind"], finding["api"], finding["bytes"], finding["site"]["line"])
        self.assertEqual(found, ("leak", "cudaMallocAsync", 4096, self.line_of(self.program, "// allocated")))

    def test_the_stand_in_is_no_kinder_than_cuda(self):
        middle = """
            void *second, *kept;
            size_t before, after, total;
            OK(cudaFreeAsync(block, stream) || cudaMallocAsync(&second, 4096, other));
            REQUIRE(second != block);
            OK(cudaFree(second));
            REQUIRE(cudaStreamQuery(stream) == cudaErrorNotReady);
            OK(cudaMemGetInfo(&before, &total) || cudaDeviceSynchronize() || cudaMemGetInfo(&after, &total));
            REQUIRE(before == total - 4096 && after == total);
            OK(cudaMallocAsync(&kept, 64, stream) || cudaDeviceReset() || cudaFree(kept));
            return 0;"""
        self.execute(self.compile(START + middle + END))
