"""Each check fires where it should and stays quiet on the near miss: the cases of tests/traces."""

import json
import shlex
import shutil

from support import paths
from support.case import Case
from support.text_trace import write_trace
from support.wire import write_lane

RULES = ("expect ", "absent ", "flags ", "caveat ", "only-with-markers")
LIGHT, NO_MARKERS = 16, 0


def cases():
    for file in sorted((paths.SOURCE / "tests/traces").glob("*.txt")):
        for case in file.read_text().split("== ")[1:]:
            title, *lines = [line.strip() for line in case.splitlines() if line.strip()]
            rules = [shlex.split(line) for line in lines if line.startswith(RULES)]
            yield f"{file.stem}: {title}", [line for line in lines if not line.startswith(RULES)], rules


def accused_lines(finding):
    roles = ("suspect", "captured", "replay")
    return {entry["site"].get("line") for entry in (finding, *(r for r in finding["related"] if r["role"] in roles))}


def fits(finding, words, sites):
    severity, kind, *details = words
    text = " ".join([finding["message"], *finding["evidence"], finding["advice"]])
    for detail in set(details) - {"first"}:
        key, _, value = detail.partition("=")
        role, _, site = detail.partition("@")
        if key in ("says", "unsaid"):
            holds = (value in text) == (key == "says")
        elif key == "device":
            holds = finding.get("device_site", {"site": {}})["site"].get("function") == value
        elif value:
            holds = value in (finding.get(key), json.dumps(finding.get(key)))
        else:
            holders = [r for r in finding["related"] if r["role"] == role] if role else [finding]
            holds = any(holder["site"].get("line") == sites[site] for holder in holders)
        if not holds:
            return False
    return (finding["severity"], finding["kind"]) == (severity, kind)


class TextTraceTest(Case):
    def analyse(self, lines, rules, *more, marker_interval=1):
        shutil.rmtree(self.trace, ignore_errors=True)
        sites = write_trace(self.trace, lines, marker_interval)
        flags = [word for head, *words in rules if head == "flags" for word in words]
        result = self.culprit("report", self.trace, *flags, *more, "--format", "json", status=None)
        return json.loads(result.stdout), sites

    def check(self, lines, rules):
        report, sites = self.analyse(lines, rules)
        caveats = [words[0] for head, *words in rules if head == "caveat"]
        self.assertEqual(report["complete"], "lost" not in lines and not caveats, report["caveats"])
        for caveat in caveats:
            self.assertIn(caveat, " ".join(report["caveats"]))
        ranked, findings = report["findings"], list(report["findings"])
        shown = "".join(
            f"\n{f['severity']} {f['kind']} x{f['count']}: {f['message']} {f['evidence']}" for f in findings
        )
        for head, *words in rules:
            if head == "expect":
                found = [finding for finding in findings if fits(finding, words, sites)]
                self.assertEqual(len(found), 1, f"expected {words}, and got:{shown}")
                self.assertTrue("first" not in words or found[0] is ranked[0], shown)
                findings.remove(found[0])
            elif head == "absent":
                self.assertNotIn(words[0], [finding["kind"] for finding in findings], shown)
        self.assertFalse(any(finding["severity"] != "note" for finding in findings), f"unexpected findings:{shown}")

    def check_with_fewer_markers(self, lines, rules, marker_interval):
        """A cheaper mode may know less. It may not accuse anybody new, lose the guilty one, or let the gate pass."""
        full, _ = self.analyse(lines, rules)
        expected = [finding for finding in full["findings"] if finding["severity"] != "note"]
        gate = ["--fail-on", "warning"]
        report, _ = self.analyse(lines, rules, *gate, marker_interval=marker_interval)
        loud = [finding for finding in report["findings"] if finding["severity"] != "note"]
        for finding in loud:
            # Among more suspects, a fault on released memory is only a fault.
            same = [f for f in expected if f["kind"] == finding["kind"] or (f["fatal"] and finding["fatal"])]
            self.assertTrue(any(accused_lines(f) & accused_lines(finding) for f in same), finding["message"])
        for finding in expected:
            if "exact" in finding and finding["fatal"]:
                (now,) = [f for f in loud if "exact" in f and f.get("error") == finding.get("error")]
                self.assertLessEqual(accused_lines(finding), accused_lines(now))
            elif not any(f["kind"] == finding["kind"] for f in loud):
                self.assertFalse(report["complete"], f"lost in silence: {finding['message']}")
                self.assertNotEqual(marker_interval, LIGHT, f"lost: {finding['message']}")
        self.assertTrue(report["gate"]["failed"] or not expected)

    def test_cases(self):
        self.assertGreater(len(list(cases())), 100)
        for title, lines, rules in cases():
            with self.subTest(title):
                self.check(lines, rules)

    def test_cases_with_fewer_markers(self):
        for title, lines, rules in cases():
            for interval in () if ["only-with-markers"] in rules else (LIGHT, NO_MARKERS):
                with self.subTest(title, marker_interval=interval):
                    self.check_with_fewer_markers(lines, rules, interval)

    def test_a_blinded_check_fails_only_the_gates_that_rely_on_it(self):
        lines = ["cudaMalloc a bytes=64", "cudaLaunchKernel spin on=s", "cudaFree a took=20ms until=all"]
        for rule, fails in (("hidden-sync", True), ("warning", True), ("leak", False), ("error", False)):
            report, _ = self.analyse(lines, [], "--fail-on", rule, marker_interval=NO_MARKERS)
            self.assertEqual((report["complete"], report["gate"]["failed"]), (False, fails), rule)

    def test_a_slow_launch_behind_unmarked_work_may_hide_a_sync_only_if_it_is_its_kernels_first(self):
        for kernel, complete in (("step", True), ("other", False)):
            lines = ["cudaLaunchKernel step on=s first", f"cudaLaunchKernel {kernel} on=t first took=20ms"]
            report, _ = self.analyse(lines, [], marker_interval=NO_MARKERS)
            self.assertEqual(report["complete"], complete, report["caveats"])

    def test_what_excuses_a_proven_wait_does_not_excuse_an_unproven_one_at_its_line(self):
        scenes = {
            "a repeated launch": ("cudaLaunchKernel step on=s first", "cudaLaunchKernel {} on=t first"),
            "one transfer": ("cudaMemsetAsync a bytes=64 on=s", "cudaLaunchKernel {} on=t loads"),
            "its own work": (
                "cudaLaunchKernel inner on=s by=library @line",
                "cudaStreamSynchronize on=s by=library inner=2",
            ),
        }
        for title, (work, call) in scenes.items():
            for took, complete in (("20ms", False), ("20us", True)):
                with self.subTest(title, took=took):
                    lines = [
                        "markers-withheld",
                        work,
                        f"{call.format('step')} took=20ms until=all @line",
                        "cudaLaunchKernel spin on=s unmarked",
                        f"{call.format('other')} took={took} @line",
                    ]
                    report, _ = self.analyse(lines, [], "--fail-on", "hidden-sync")
                    self.assertEqual([(f["severity"], f["count"]) for f in report["findings"]], [("note", 1)])
                    self.assertEqual((report["complete"], report["gate"]["failed"]), (complete, not complete))

    def test_a_gate_on_faults_fails_on_a_misuse_that_led_to_one(self):
        lines = ["cudaMalloc a bytes=64", "cudaMemsetAsync a bytes=4194304 on=s"]
        for ending, fails in (("", False), (" error=cudaErrorLaunchFailure", True)):
            report, _ = self.analyse([*lines, "cudaDeviceSynchronize" + ending], [], "--fail-on", "device-fault")
            kinds = {finding["kind"] for finding in report["findings"]} - {"leak"}
            self.assertEqual((kinds, report["gate"]["failed"]), ({"out-of-bounds"}, fails))

    def test_a_threshold_that_is_given_holds_however_long_the_run(self):
        lines = ["cudaMalloc a bytes=64", "cudaLaunchKernel spin on=s", "cudaFree a took=20ms until=all"]
        lines += ["cudaLaunchKernel spin on=s", "cudaDeviceSynchronize took=10s until=all"]
        self.write("culprit.toml", '[thresholds]\nhidden-sync = "5ms"\n')
        report, _ = self.analyse(lines, [])
        self.assertEqual([(f["severity"], f["kind"]) for f in report["findings"]], [("warning", "hidden-sync")])

    def test_a_lane_that_cannot_be_followed_makes_the_trace_incomplete(self):
        write_trace(self.trace, ["cudaGetDevice"])
        (folder,) = self.trace.glob("made-up-*")
        write_lane(folder, 0, [{"process": {"pid": 1}}, {"lane": {"id": 1}}, {"lane": {"id": 1}}, {"ended": {}}])
        self.assertFalse(self.report()["complete"])
