"""The shim's fingerprints of pinned memory that a queued upload has yet to read."""

from support.case import Case

PROGRAM = """
    int main() {
      cudaStream_t stream;
      void *device, *pinned;
      OK(cudaStreamCreate(&stream) || cudaMalloc(&device, BYTES) || cudaMallocHost(&pinned, BYTES));
      OK(LAUNCH(kEmpty, stream) || cudaStreamSynchronize(stream));
      static const Kernel slow{"_Z4slowv", 500'000};
      OK(LAUNCH(slow, stream));
      strcpy(static_cast<char*>(pinned), "a private text");
      OK(cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyHostToDevice, stream));  // blame
      BETWEEN;
      OK(cudaStreamSynchronize(stream));
      OK(cudaStreamDestroy(stream) || cudaFree(device) || cudaFreeHost(pinned));
    }"""
REFILL = "memset(pinned, 1, BYTES)"


class ChangedSourceTest(Case):
    def races(self, between, size=4096):
        self.program = self.compile(PROGRAM, flags=(f"-DBYTES={size}", f"-DBETWEEN={between}"))
        self.run_traced(self.program)
        return [finding["site"]["line"] for finding in self.report()["findings"] if finding["kind"] == "host-race"]

    def test_a_source_that_is_refilled_too_early(self):
        self.assertEqual(self.races(REFILL), [self.line_of(self.program, "// blame")])

    def test_one_that_is_left_alone_and_whose_contents_stay_out_of_the_trace(self):
        self.assertEqual(self.races(""), [])
        self.trace = self.folder / "uncompressed"
        self.run_preloaded(self.program)
        whole = b"".join(file.read_bytes() for file in self.trace.rglob("*") if file.is_file())
        self.assertEqual((b"_Z4slowv" in whole, b"private text" in whole), (True, False))

    def test_one_that_is_refilled_after_the_copy_has_run(self):
        self.assertEqual(self.races(f"sleep(1); {REFILL}"), [])

    def test_a_large_one_is_said_to_be_unchecked(self):
        self.assertEqual(self.races(REFILL, size=1 << 20), [])
        self.assertIn("large queued uploads", " ".join(self.culprit("report", self.trace).stdout.split()))
