"""Each check fires where it should and stays quiet on the near miss: the cases of tests/traces."""

import json
import shlex
import shutil

from support import paths
from support.case import Case
from support.text_trace import write_trace
from support.wire import write_lane


def fits(finding, words, sites):
    severity, kind, *details = words
    text = " ".join([finding["message"], *finding["evidence"], finding["advice"]])
    for detail in details:
        key, _, value = detail.partition("=")
        role, _, site = detail.partition("@")
        if key == "says":
            holds = value in text
        elif value:
            holds = value in (finding.get(key), json.dumps(finding.get(key)))
        else:
            holders = [r for r in finding["related"] if r["role"] == role] if role else [finding]
            holds = any(holder["site"].get("line") == sites[site] for holder in holders)
        if not holds:
            return False
    return (finding["severity"], finding["kind"]) == (severity, kind)


class TextTraceTest(Case):
    def check(self, lines):
        shutil.rmtree(self.trace, ignore_errors=True)
        rules = [shlex.split(line) for line in lines if line.startswith(("expect ", "absent ", "flags "))]
        sites = write_trace(
            self.trace, [line for line in lines if not line.startswith(("expect ", "absent ", "flags "))]
        )
        flags = [word for head, *words in rules if head == "flags" for word in words]
        report = json.loads(self.culprit("report", self.trace, *flags, "--format", "json", status=None).stdout)
        self.assertEqual(report["complete"], "lost" not in lines, report["caveats"])
        findings = report["findings"]
        shown = "".join(
            f"\n{f['severity']} {f['kind']} x{f['count']}: {f['message']} {f['evidence']}" for f in findings
        )
        for head, *words in rules:
            if head == "expect":
                found = [finding for finding in findings if fits(finding, words, sites)]
                self.assertEqual(len(found), 1, f"expected {words}, and got:{shown}")
                findings.remove(found[0])
            elif head == "absent":
                self.assertNotIn(words[0], [finding["kind"] for finding in findings], shown)
        self.assertFalse(any(finding["severity"] != "note" for finding in findings), f"unexpected findings:{shown}")

    def test_cases(self):
        cases = [
            (file, case)
            for file in sorted((paths.SOURCE / "tests/traces").glob("*.txt"))
            for case in file.read_text().split("== ")[1:]
        ]
        self.assertTrue(cases)
        for file, case in cases:
            title, *lines = [line.strip() for line in case.splitlines() if line.strip()]
            with self.subTest(f"{file.stem}: {title}"):
                self.check(lines)

    def test_a_lane_that_cannot_be_followed_makes_the_trace_incomplete(self):
        write_trace(self.trace, ["cudaGetDevice"])
        (folder,) = self.trace.glob("made-up-*")
        write_lane(folder, 0, [{"process": {"pid": 1}}, {"lane": {"id": 1}}, {"lane": {"id": 1}}, {"ended": {}}])
        self.assertFalse(self.report()["complete"])
