"""The data that the HTML report carries, read without a browser."""

import base64
import hashlib
import itertools
import json
import re
import zlib

from support import paths
from support.samples import LONG_RUN, CommandCase
from support.text_trace import write_trace

RECORDED = paths.SOURCE / "tests/recorded"
HIDDEN = 2


def calls_of(process):
    """By number. The times after `start` count from it."""
    columns = process["calls"] | {name: itertools.accumulate(process["calls"][name]) for name in ("number", "start")}
    calls = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return {call["number"]: call for call in calls}


class TimelineTest(CommandCase):
    def page(self, trace=None):
        return self.culprit("report", trace or self.trace, "--format", "html").stdout

    def data(self, trace=None):
        packed = re.search(r'<script id="data"[^>]*>([^<]*)<', self.page(trace))[1]
        return json.loads(zlib.decompress(base64.b64decode(packed, validate=True)))

    def made_up(self, *lines):
        write_trace(self.trace, lines)
        return self.data()["timeline"]

    def test_the_policy_allows_only_the_pages_own_script_and_style(self):
        page = self.page(RECORDED / "demo")
        policy = re.search(r'"Content-Security-Policy" content="([^"]*)"', page)[1]
        wanted = {"default-src": "'none'", "img-src": "data:", "base-uri": "'none'", "form-action": "'none'"}
        for element in ("script", "style"):
            (text,) = re.findall(f"<{element}>(.*?)</{element}>", page, re.DOTALL)
            wanted[f"{element}-src"] = f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
        self.assertEqual(dict(rule.split(" ", 1) for rule in policy.split("; ")), wanted)

    def test_every_recorded_trace_is_whole_and_agrees_with_its_report(self):
        for trace in sorted(filter(lambda path: path.is_dir(), RECORDED.iterdir())):
            with self.subTest(trace.name):
                data = self.data(trace)
                report, timeline = data["report"], data["timeline"]
                self.assertEqual(report["findings"], self.report(trace)["findings"])
                calls = [calls_of(process) for process in timeline["processes"]]
                self.assertEqual([len(it) for it in calls], [process["calls"] for process in report["processes"]])
                for finding in report["findings"]:
                    self.assertIn(finding["call"], calls[finding["process"]])

    def test_run_writes_the_page_too(self):
        self.trouble("sync", flags=["--format", "html"])
        self.assertEqual((self.trace / "report.html").read_text(encoding="utf-8"), self.page())

    def test_without_gpu_times_work_has_only_the_time_of_its_proof(self):
        timeline = self.made_up(
            "cudaMalloc a bytes=64",
            "cudaLaunchKernel first on=s",
            "cudaLaunchKernel second on=s",
            "cudaFree a took=20ms until=all",
            "cudaLaunchKernel third on=s",
        )
        _, first, second, free, third = calls_of(timeline["processes"][0]).values()
        for work in (first, second):
            self.assertEqual(work["start"] + work["finishedBy"], free["start"] + free["end"])
        self.assertEqual((free["wait"], free["waitedCall"], free["waitedNs"]), (HIDDEN, second["number"], 20_000_000))
        self.assertIsNone(third["finishedBy"])
        self.assertEqual([work["gpuEnd"] for work in (first, second, third)], [None] * 3)

    def test_a_blocking_copy_has_finished_when_it_returns(self):
        timeline = self.made_up("cudaMalloc a bytes=64", "cudaMemcpy host from=a bytes=64 dir=d2h took=1ms")
        self.assertEqual(calls_of(timeline["processes"][0])[2]["finishedBy"], 1_000_000)

    def test_captured_and_failed_launches_are_counted_but_are_no_work(self):
        timeline = self.made_up(
            "cudaLaunchKernel step on=s",
            "cudaLaunchKernel step on=s block=4096 error=cudaErrorInvalidConfiguration",
            "cudaStreamBeginCapture on=s",
            "cudaLaunchKernel step on=s",
            "cudaStreamEndCapture g on=s",
        )
        self.assertEqual(timeline["processes"][0]["calls"]["ticket"], [1, 0, 0, 0, 0])
        _, kernel = timeline["kernels"]
        self.assertEqual((kernel["launches"], kernel["failed"], kernel["captured"]), (3, 1, 1))
        self.assertEqual([(it["shape"][3], it["launches"]) for it in kernel["configurations"]], [(32, 2), (4096, 1)])

    def test_live_bytes_follow_creations_and_releases(self):
        timeline = self.made_up("cudaMalloc a bytes=100 @one", "cudaMalloc b bytes=30 @one", "cudaFree a")
        (series,) = timeline["processes"][0]["live"]
        self.assertEqual([step[4:] for step in series["steps"]], [[1, 100], [2, 130], [1, 30]])

    def test_a_long_run_keeps_the_calls_around_its_findings_and_counts_the_rest(self):
        self.run_traced(self.compile(LONG_RUN), "80000")
        data = self.data()
        (process,), total = data["timeline"]["processes"], data["report"]["processes"][0]["calls"]
        calls = calls_of(process)
        self.assertTrue(49_000 < len(calls) <= 50_000 < total)
        self.assertEqual(len(calls) + sum(gap["calls"] for gap in process["summarised"]), total)
        self.assertEqual(sum(sum(row["calls"]) for row in process["threads"]), total)
        (sync,) = [finding for finding in data["report"]["findings"] if finding["severity"] == "warning"]
        self.assertLessEqual({1, total, *range(sync["call"] - 1000, sync["call"] + 1000)}, calls.keys())
        self.assertEqual(sum(sum(row["hiddenNs"]) for row in process["threads"]), sync["waited_ns"])
