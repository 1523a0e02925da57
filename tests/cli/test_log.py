"""culprit log and its filters."""

import re

from support.samples import CommandCase

LINE = re.compile(r"^ *(\d+) +[\d.]+ \[(\d+)\] (cuda\w+)\(", re.MULTILINE)


class LogTest(CommandCase):
    def setUp(self):
        super().setUp()
        self.program = self.compile("""
            void* Helper(void*) { cudaSetDevice(99); return nullptr; }
            int main() {
              cudaStream_t stream;
              void* data;
              OK(cudaStreamCreate(&stream));
              OK(cudaMalloc(&data, 4096));  // allocates
              int device;
              OK(cudaGetDevice(&device));
              OK(LAUNCH(kEmpty, nullptr));
              OK(LAUNCH(kSpin, stream));
              OK(cudaFree(data));
              pthread_t thread;
              pthread_create(&thread, nullptr, Helper, nullptr), pthread_join(thread, nullptr);
            }""")
        self.run_traced("sh", "-c", "RANK=0 ./program; RANK=1 ./program")

    def log(self, *filters):
        return self.culprit("log", self.trace, *filters).stdout

    def test_filters(self):
        launch = "cudaLaunchKernel"
        whole = ["cudaStreamCreate", "cudaMalloc", launch, launch, "cudaFree", "cudaSetDevice"]
        pid = self.report()["processes"][0]["pid"]
        for filters, apis in (
            ([], whole * 2),
            (["--process", pid], whole),
            (["--rank", "1"], whole),
            (["--rank", "0,1"], whole * 2),
            (["--rank", "2"], []),
            (["--thread", pid], whole[:-1]),
            (["--stream", "1"], ["cudaStreamCreate", launch] * 2),
            (["--api", "cudaM*,cudaFree"], ["cudaMalloc", "cudaFree"] * 2),
            (["--kernel", "spin"], [launch] * 2),
            (["--failed"], ["cudaSetDevice"] * 2),
            (["--all", "--rank", "0"], [*whole[:2], "cudaGetDevice", *whole[2:]]),
            (["--exclude", "cudaS*,spin", "--rank", "0"], ["cudaMalloc", launch, "cudaFree"]),
            (["--last", "2"], whole[-2:] * 2),
            (["--last", "1", "--api", "cuda[LM]*", "--rank", "0"], [launch]),
        ):
            with self.subTest(filters):
                self.assertEqual([api for _, _, api in LINE.findall(self.log(*filters))], apis)

    def test_the_calls_around_a_finding(self):
        number, wait = next((n, f) for n, f in enumerate(self.report()["findings"], 1) if f["kind"] == "hidden-sync")
        shown = LINE.findall(self.log("--around", number, "--context", "1"))
        self.assertEqual([api for _, _, api in shown], ["cudaLaunchKernel", "cudaFree", "cudaSetDevice"])
        self.assertEqual(int(shown[1][0]), wait["call"])
        self.assertIn("finding", self.culprit("log", self.trace, "--around", "99", status=None).stderr)

    def test_a_line_holds_arguments_result_and_site(self):
        site = f"program.cc:{self.line_of(self.program, '// allocates')}"
        self.assertRegex(self.log("--api", "cudaMalloc"), rf"\(\[0x\w+\], 4 KiB\) = cudaSuccess <.+> at {site}\n")
        self.assertIn("cudaErrorInvalidDevice", self.log("--failed"))
        self.assertIn("Helper", self.log("--failed", "--stacks"))
