"""Baselines and culprit diff: which findings count as the same."""

import json
from pathlib import Path

from support.samples import TROUBLE, CommandCase

FORMAT_1 = Path(__file__).parent / "data/baseline-format-1.json"
LEAKS = """
    namespace pool {
    template <typename T> void Grow(T) {
      cudaStream_t stream;
      cudaStreamCreate(&stream);
    }
    }
    int main() {
      pool::Grow(1);
      cudaEvent_t event;
      cudaEventCreate(&event);
      /* more */
      return 0;
    }"""


class BaselineTest(CommandCase):
    def judged(self, text, *flags, status, name="program", build=()):
        program = self.compile(text, name, flags=build)
        return self.run_traced(program, flags=["--format", "json=report.json", *flags], status=status)

    def findings(self):
        return json.loads((self.folder / "report.json").read_text())["findings"]

    def test_format_1_stays_readable(self):
        self.judged(LEAKS, "--baseline", FORMAT_1, status=0)
        self.assertEqual(
            {(f["fingerprint"], f["known"]) for f in self.findings()},
            {("39808c1795fd4525:1", True), ("92bd6956c8b21119:1", True)},
        )

    def test_it_survives_moved_lines_rebuilds_and_another_checkout(self):
        self.judged(LEAKS, "--fail-on", "leak", "--write-baseline", "b.json", status=0)
        fingerprints = [finding["fingerprint"] for finding in self.findings()]
        self.assertNotIn(str(self.folder), (self.folder / "b.json").read_text())
        (self.folder / "elsewhere").mkdir()
        moved = "\n\n" + LEAKS.replace("(&stream);", "( &stream );  // ours").replace("Grow(1)", "Grow(1.0)")
        self.judged(moved, "--baseline", "b.json", name="elsewhere/program", build=["-O2"], status=0)
        self.assertEqual([finding["fingerprint"] for finding in self.findings()], fingerprints)

    def test_it_matches_without_sources_or_lines(self):
        self.judged(LEAKS, "--baseline", FORMAT_1, build=["-g0"], status=0)
        program = self.compile(LEAKS)
        (self.folder / "program.cc").unlink()
        self.run_traced(program, flags=["--baseline", FORMAT_1])

    def test_a_twin_of_a_known_leak_is_new(self):
        self.judged(LEAKS.replace("/* more */", "cudaEventCreate(&event);"), "--baseline", FORMAT_1, status=86)
        self.assertEqual(sorted(finding["fails"] for finding in self.findings()), [False, False, True])
        self.assertEqual(len({finding["fingerprint"] for finding in self.findings()}), 3)

    def test_a_fixed_leak_does_not_pay_for_a_new_one(self):
        swapped = LEAKS.replace("/* more */", "cudaEventDestroy(event);\ncudaEvent_t other;\ncudaEventCreate(&other);")
        self.judged(swapped, "--baseline", FORMAT_1, status=86)
        self.assertEqual(len(json.loads((self.folder / "report.json").read_text())["gate"]["gone"]), 1)

    def test_a_finding_that_became_more_severe_is_new_unless_by_noise(self):
        self.trouble("sync", flags=["--write-baseline", "b.json"])
        baseline = json.loads((self.folder / "b.json").read_text())
        (entry,) = [entry for entry in baseline["findings"] if entry["api"] == "cudaFree"]
        waited = entry["waited_ns"]
        for share, status in ((2, 0), (10, 86)):
            entry |= {"severity": "note", "waited_ns": waited // share}
            self.write("b.json", json.dumps(baseline))
            self.culprit("report", self.trace, "--baseline", "b.json", status=status)

    def test_an_incomplete_trace_leaves_the_baseline_alone(self):
        baseline = self.write("b.json", FORMAT_1.read_text())
        self.run_traced("true", flags=["--write-baseline", baseline], status=125)
        self.assertEqual(json.loads(baseline.read_text()), json.loads(FORMAT_1.read_text()))

    def test_files_that_are_no_baseline(self):
        good = FORMAT_1.read_text()
        for text, named in (
            (good.replace('"culprit_baseline": 1', '"culprit_baseline": 3'), "3"),
            (good.replace('"count"', '"callers": [{"functions": [], "paths": -1}], "count"'), "paths"),
            (good.replace('"leak"', '"laek"'), "leak"),
            (good.replace('"api"', '"ipa"'), "api"),
            (good.replace("\n", "\n<<<<<<< HEAD\n", 1), "line 2"),
            ("[]", ""),
            ("", ""),
        ):
            self.write("b.json", text)
            self.assertRegex(
                self.run_traced("true", flags=["--baseline", "b.json"], status=125).stderr, f"b.json.*{named}"
            )
        (self.folder / "b.json").write_bytes(b"\xef\xbb\xbf" + good.replace("\n", "\r\n").encode())
        self.judged(LEAKS, "--baseline", "b.json", status=0)


class DiffTest(CommandCase):
    def difference(self, *arguments):
        document = json.loads(self.culprit("diff", *arguments, "--format", "json").stdout)
        return document, [
            sorted(finding["api"] for finding in document[part]) for part in ("new", "fixed", "remaining")
        ]

    def test_new_fixed_and_time_lost(self):
        program = self.compile(TROUBLE)
        self.culprit(
            "run", "-o", "a", "--write-baseline", "a.base", "--format", "json=a.json", program, "stream", "sync"
        )
        self.culprit("run", "-o", "b", program, "stream", "event")
        waited = sum(f["waited_ns"] for f in self.report("a")["findings"] if f["kind"] == "hidden-sync")
        for before in ("a", "a.base", "a.json"):
            document, parts = self.difference(before, "b")
            self.assertEqual(parts, [["cudaEventCreate"], ["cudaFree"], ["cudaStreamCreate"]])
            self.assertEqual(document["waited_ns"], {"before": waited, "after": 0})
        self.assertEqual(self.difference("b", "a")[1], [["cudaFree"], ["cudaEventCreate"], ["cudaStreamCreate"]])
        text = self.culprit("diff", "a", "b", "--fail-on", "leak", status=86).stdout
        self.assertRegex(text, r"(?s)cudaEventCreate.*cudaFree.*cudaStreamCreate")
        self.culprit("diff", "a", "b", "--fail-on", "leak:stream,hidden-sync")

    def test_a_run_that_was_cut_short_fixes_no_leak(self):
        self.trouble("stream")
        self.culprit("run", "-o", "killed", self.program, "stream", "die", status=137)
        self.culprit("run", "-o", "empty", "true")
        self.assertEqual(self.difference("trace", "killed")[1], [[], [], ["cudaStreamCreate"]])
        document, parts = self.difference("trace", "empty")
        self.assertEqual((document["complete"], parts), (False, [[], [], []]))
