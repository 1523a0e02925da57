"""What each format holds, and that the program's text stays text in all of them."""

import gzip
import json
import os
import re
import subprocess
import time
import unicodedata
import urllib.parse
from pathlib import Path
from xml.etree import ElementTree

from support import paths
from support.samples import TROUBLE, CommandCase
from support.text_trace import write_trace

COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
HOSTILE = 'a\x1b]0;title\x07\x1b[2J\udcff\u009b\u202e<b>&"]]>{0}[x](y)\r\nz'


def columns_of(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


class FormatsCase(CommandCase):
    def rendered(self, form, *flags, **options):
        return self.culprit("report", self.trace, "--format", form, *flags, **options).stdout

    def hostile_trace(self):
        name = os.fsencode(HOSTILE + "漢字" * 50 + "<T, " * 2500)
        text = f"""
            kernel = Kernel({name!r}, 1000, 700)
            runtime.cudaLaunchKernel(ctypes.byref(kernel), Dim3(1, 1, 1), Dim3(1, 1, 1), None, None, None)  # \x1b[2J\u202e
            runtime.cudaDeviceSynchronize()"""
        return self.run_traced(*self.script(text, name=HOSTILE + ".py"), HOSTILE, flags=["--test", HOSTILE])


class TextTest(FormatsCase):
    def test_the_first_finding_is_the_one_to_fix_first(self):
        text = self.trouble("sync", "probe", "fault").stderr
        headings = re.compile(r"^\w+\[[\w-]+\]", re.MULTILINE)
        self.assertEqual(headings.findall(text), ["error[device-fault]"])  # after a crash, a small wait is folded away
        self.assertEqual(
            headings.findall(self.rendered("text", "-v"))[:2], ["error[device-fault]", "warning[hidden-sync]"]
        )
        self.assertIn(f"--> program.cc:{self.line_of(self.program, '// faults')} ", text)
        self.assertIn("LAUNCH(kFault, nullptr);", text)
        self.assertIn("note[failed-call]", self.rendered("text", "--notes"))

    def test_equals_of_one_line_leave_room_for_the_other_lines(self):
        launches = [f"cudaLaunchKernel k{i % 6} on=s{i} @loop" for i in range(7)]
        failure = "cudaDeviceSynchronize error=cudaErrorIllegalAddress"
        write_trace(self.trace, [*launches, "cudaLaunchKernel last on=t", failure])
        lines = [line for line in self.rendered("text").splitlines() if "-->" in line]
        names = [line.rpartition(": ")[2] for line in lines]
        self.assertEqual(names, ["k0() (2 times), k1(), k2(), k3(), k4() and 1 more", "last()"])

    def test_only_a_complete_trace_is_called_clean(self):
        green = b"\x1b[1;32m"
        self.assertIn("compute-sanitizer", self.trouble().stderr)
        self.assertIn(green, self.on_terminal("report", self.trace))
        self.culprit("run", "-o", "empty", "true")
        self.assertNotIn(green, self.on_terminal("report", "empty"))
        self.culprit("run", "-o", "killed", self.program, "stream", "die", status=137)
        self.assertNotIn(green, self.on_terminal("report", "killed"))
        self.assertIn(self.report("empty")["caveats"][0][:40], self.culprit("report", "empty").stdout)

    def test_colour_only_on_a_terminal(self):
        self.assertNotIn("\x1b", self.trouble("stream").stderr)
        self.assertRegex(self.on_terminal("report", self.trace), COLOUR)
        for env in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
            self.assertNotRegex(self.on_terminal("report", self.trace, env=env), COLOUR)
            self.assertNotRegex(self.on_terminal("report", "absent", env=env), COLOUR)

    def test_it_fits_the_terminal(self):
        self.hostile_trace()
        for columns in (40, 61, 80, 200):
            shown = self.on_terminal("report", self.trace, "--verbose", columns=columns, env={"NO_COLOR": "1"})
            widest = max(map(columns_of, shown.decode().replace("\x1b[K", "").splitlines()))
            self.assertTrue(columns - 20 < widest <= columns, f"{widest} on {columns} columns")

    def test_a_hung_process_shows_its_blocked_call(self):
        command = self.script("launch(Kernel(b'_Z5stuckv', 60_000_000))\nruntime.cudaDeviceSynchronize()")
        process = subprocess.Popen(command, env=self.environment(self.preloading()))
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        while "<unfinished>" not in self.culprit("log", self.trace, "--api", "*Synchronize", status=None).stdout:
            self.assertIsNone(process.poll())
            time.sleep(0.1)
        shown = self.rendered("text")
        self.assertRegex(shown, rf"thread {process.pid}: cudaDeviceSynchronize at script.py:3")
        self.assertIn("stuck()", shown)


class UsersTextTest(FormatsCase):
    def assert_inert(self, text):
        unsafe = {c for c in text if unicodedata.category(c) in ("Cc", "Cs") or c == "\u202e"} - {"\n"}
        self.assertEqual(unsafe, set())

    def test_everywhere(self):
        self.assert_inert(self.hostile_trace().stderr)
        for form in ("text", "json", "sarif", "junit"):
            self.assert_inert(self.rendered(form, "--verbose"))
        self.assert_inert(self.culprit("log", self.trace, "--stacks").stdout)
        self.assert_inert(self.culprit("diff", self.trace, self.trace).stdout)
        self.assert_inert(self.culprit("report", HOSTILE, status=125).stderr)
        self.assertLess(len(self.rendered("text")), 8000)

        (finding,) = self.report()["findings"]
        self.assertTrue(finding["kernel"].startswith(HOSTILE.replace("\udcff", "\ufffd")))
        self.assertGreater(len(finding["kernel"]), 10_000)
        names = [case.get("name") for case in ElementTree.fromstring(self.rendered("junit")).iter("testcase")]
        self.assertIn('<b>&"]]>', names[1])

    def test_baselines_and_suppressions_still_match(self):
        self.hostile_trace()
        self.culprit("report", self.trace, "--write-baseline", "baseline.json", "--gen-suppressions=made.toml")
        self.culprit("report", self.trace, "--fail-on", "error", status=86)
        self.culprit("report", self.trace, "--fail-on", "error", "--baseline", "baseline.json")
        self.culprit("report", self.trace, "--fail-on", "error", "--config", "made.toml")


class JsonTest(FormatsCase):
    def test_the_contract(self):
        self.trouble("sync", "fault")
        report = self.report()
        self.assertEqual((report["schema"], report["complete"], report["caveats"]), (1, True, []))
        (process,) = report["processes"]
        self.assertEqual((process["command"], process["lost_records"]), ([str(self.program), "sync", "fault"], 0))
        self.assertEqual({sync["api"] for sync in report["syncs"]}, {"cudaDeviceSynchronize"})
        fault, sync = report["findings"]
        expected = {"kind": "device-fault", "severity": "error", "api": "cudaLaunchKernel", "count": 1, "exact": True}
        expected |= {"error": "cudaErrorIllegalAddress", "kernel": "fault()"}
        expected |= {"launch": {"grid": [2, 1, 1], "block": [256, 1, 1], "shared_bytes": 0, "stream": 1}}
        self.assertEqual({key: fault[key] for key in expected}, expected)
        site = [fault["site"][key] for key in ("file", "line", "function", "module")]
        self.assertEqual(
            site, [f"{self.program}.cc", self.line_of(self.program, "// faults"), "main", str(self.program)]
        )
        self.assertIn(("seen-at", "cudaDeviceSynchronize"), [(r["role"], r["api"]) for r in fault["related"]])
        self.assertGreater(sync["waited_ns"], 0)

    def test_every_key_is_documented(self):
        self.write(
            "culprit.toml", "[[suppress]]\nkind = 'leak'\nreason = 'r'\n[[suppress]]\nkind = 'hang'\nreason = 'r'"
        )
        self.trouble("stream", "sync", "fault")
        keys = set(re.findall(r'^ *"(\w+)":', self.rendered("json"), re.MULTILINE))
        self.assertEqual(keys - set(re.findall(r"`(\w+)`", (paths.SOURCE / "docs/json.md").read_text())), set())


class SarifTest(FormatsCase):
    def places(self, **options):
        results = json.loads(self.rendered("sarif", **options))["runs"][0]["results"]
        places = [result["locations"][0]["physicalLocation"] for result in results]
        return [(urllib.parse.unquote(p["artifactLocation"]["uri"]), p["region"]["startLine"]) for p in places]

    def test_it_is_valid(self):
        (self.folder / "schema").write_bytes(
            gzip.decompress((Path(__file__).parent / "data/sarif-schema-2.1.0.json.gz").read_bytes())
        )
        instances = []
        self.write("culprit.toml", "[[suppress]]\nkind = 'hang'\nreason = 'unused'")
        self.hostile_trace()
        self.culprit("run", "-o", "empty", "true")
        self.culprit("run", "-o", "full", "--write-baseline", "b.json", self.compile(TROUBLE), "stream", "probe")
        self.culprit("run", "-o", "stripped", self.compile(TROUBLE, "bare", flags=["-s"]), "sync", "fault")
        for trace in ("trace", "empty", "full", "stripped"):
            for flags in ([], ["--notes", "--baseline", "b.json"]):
                name = f"{trace}-{len(flags)}.sarif"
                self.culprit("report", trace, "-o", name, *flags, status=None)
                results = json.loads((self.folder / name).read_text())["runs"][0]["results"]
                self.assertEqual(bool(results), trace != "empty")
                instances += ["-i", name]
        validate = [self.python_with("jsonschema"), "-m", "jsonschema", "schema"]
        self.execute(*validate, *instances)
        self.write("wrong.sarif", self.rendered("sarif").replace('"error"', '"fatal"'))
        self.execute(*validate, "-i", "wrong.sarif", status=1)

    def test_paths_are_relative_to_the_repository(self):
        self.run_traced(*self.script("runtime.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))", "one/src/my app.py"))
        (self.folder / "one/.git").mkdir()
        self.assertEqual(self.places(cwd=self.folder / "one/src"), [("src/my app.py", 2)])
        (self.folder / "one").rename(self.folder / "two")
        self.assertEqual(self.places(cwd=self.folder / "two"), [("src/my app.py", 2)])


class JunitTest(FormatsCase):
    def outcomes(self, *flags):
        (suite,) = ElementTree.fromstring(self.rendered("junit", *flags, status=None))
        counts = [len(suite.findall(path)) for path in ("testcase", "*/failure", "*/skipped")]
        self.assertEqual([int(suite.get(name)) for name in ("tests", "failures", "skipped")], counts)
        return {case.get("classname"): "".join(child.tag for child in case) for case in suite}

    def test_red_where_the_job_fails(self):
        self.trouble("stream", "sync", "probe")
        self.assertEqual(self.outcomes(), {"culprit": "", "culprit.leak": "failure", "culprit.hidden-sync": "failure"})
        expected = {"culprit": "", "culprit.leak": "failure", "culprit.hidden-sync": "skipped"}
        self.assertEqual(self.outcomes("--fail-on", "leak"), expected)

    def test_an_incomplete_trace_is_red(self):
        self.run_traced("true")
        self.assertEqual(self.outcomes(), {"culprit": "failure"})
