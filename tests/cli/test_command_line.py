"""Arguments, exit statuses, output files, and what the command says about itself."""

import json
import os
import re
import shutil
import signal
import stat
import unittest

from support import paths
from support.samples import CommandCase, loud


class ArgumentsTest(CommandCase):
    def test_the_program_gets_its_arguments_untouched(self):
        words = ["[a,b]", "--", "++", "", "-o", "--test=", "--help", "a b"]
        for separator in (["--"], []):
            result = self.culprit("run", "-o", "trace", *separator, "printf", "%s\\n", *words)
            self.assertEqual(result.stdout.splitlines(), words)

    def test_mistakes_exit_125_and_start_nothing(self):
        for arguments, named in (
            (["--fail-onn", "leak"], "--fail-on"),
            (["--fail-on", "laek"], "leak"),
            (["--fail-on", "leak:straem"], "stream"),
            (["--fail-on", "hang:stream"], "hang:stream"),
            (["--fail-on", ""], "--fail-on"),
            (["--fail-on="], "--fail-on"),
            (["--fail-on"], "--fail-on"),
            (["--test=", "--notes"], "--test"),
            (["-x"], "-x"),
            (["--debug-log=/dev/null/log"], "/dev/null/log"),
            (["--format", "sariff"], "sarif"),
            (["--format", "json=/dev/null/report.json"], "/dev/null/report.json"),
            (["--format", "json=/proc/report.json"], "/proc/report.json"),
            (["--format", "json=" + "x" * 300], "too long"),
            (["--format", "json=-", "--format", "sarif=-"], "standard output"),
            (["--wait-for-children", "ever"], "ever"),
            (["--hang-timeout", "soon"], "soon"),
            (["--hang-timeout", "-5s"], "-5s"),
            (["--graph-markers=0"], "--graph-markers"),
            (["--light=no"], "--light"),
            (["--warm-up", "2"], "--no-sync"),
            (["--baseline", "absent.json"], "absent.json"),
            (["--config", "absent.toml"], "absent.toml"),
        ):
            with self.subTest(arguments):
                result = self.run_traced("touch", "started", flags=arguments, status=125)
                self.assertIn(named, result.stderr)
                self.assertEqual(os.listdir(self.folder), [])

    def test_wrong_commands_and_operands(self):
        for arguments in (
            [],
            ["run"],
            ["report"],
            ["log", "a", "b"],
            ["diff", "a"],
            ["report", "."],
            ["log", "absent"],
        ):
            self.assertEqual(self.culprit(*arguments, status=125).stdout, "")
        self.assertIn("report", self.culprit("reprot", status=125).stderr)

    def test_operands_and_values_are_taken_as_typed(self):
        for name in ("[a,b]", "++", "-t"):
            self.culprit("run", "-o", name, "true")
            report = self.culprit("report", "--format=json", "--", name).stdout
            self.assertEqual(json.loads(report)["traces"], [name])
        self.assertIn("--format needs a value", self.culprit("report", "++", "--format", status=125).stderr)

    def test_cupti_off_is_no_file(self):
        self.write("off", "")
        self.assertEqual(self.culprit("run", "--cupti", "off", "printenv", "CULPRIT_CUPTI").stdout, "off\n")

    def test_tracing_options_reach_the_shim(self):
        for flags, variable, value in (
            (["--light"], "CULPRIT_MARKERS", "16"),
            (["--no-markers"], "CULPRIT_MARKERS", "0"),
            (["--graph-markers"], "CULPRIT_GRAPH_MARKERS", "1"),
            (["--graph-markers=8"], "CULPRIT_GRAPH_MARKERS", "8"),
            (["--gpu-dump"], "CULPRIT_GPU_DUMP", "1"),
            (["--all-calls"], "CULPRIT_ALL_CALLS", "1"),
        ):
            self.assertEqual(self.culprit("run", *flags, "printenv", variable).stdout, value + "\n")


class ExitStatusTest(CommandCase):
    def test_fail_on(self):
        self.trouble("stream", "sync", "probe")
        for words, status in (
            ("leak", 86),
            ("leak:stream", 86),
            ("leak:event", 0),
            ("leak:event, LEAK:Stream", 86),
            ("Hidden_Sync", 86),
            ("device-fault,hang", 0),
            ("failed-call", 0),  # the probe is a note
            ("error", 86),
            ("none", 0),
        ):
            with self.subTest(words):
                self.culprit("report", self.trace, "--fail-on", words, status=status)

    def test_a_severity_includes_those_above_it(self):
        for word, statuses in (("probe", (86, 0, 0)), ("sync", (86, 86, 0)), ("stream", (86, 86, 86))):
            self.trace = self.folder / word
            self.trouble(word)
            for severity, status in zip(("note", "warning", "error"), statuses, strict=True):
                self.culprit("report", self.trace, "--fail-on", severity, status=status)

    def test_the_programs_failure_comes_first(self):
        self.trouble("stream", flags=["--fail-on", "leak"], status=86)
        self.trouble("stream", "exit7", flags=["--fail-on", "warning"], status=7)
        self.trouble("die", flags=["--fail-on", "note"], status=128 + signal.SIGKILL)
        self.trouble("exit7", flags=["--format", "json=/dev/full"], status=7)
        self.trouble(flags=["--format", "json=/dev/full"], status=125)

    def test_a_run_without_cuda_passes_no_gate(self):
        self.run_traced("true")
        self.run_traced("true", flags=["--fail-on", "leak"], status=86)
        self.culprit("report", self.trace, "--fail-on", "leak", status=86)


class OutputsTest(CommandCase):
    def test_one_run_writes_several_formats(self):
        result = self.trouble("stream", flags=["--format", "sarif=out/a,os=linux,junit=out/b.xml", "--format", "json"])
        self.assertEqual(result.stdout, "")
        self.assertEqual(sorted(os.listdir(self.folder / "out")), ["a,os=linux", "b.xml"])
        self.assertEqual(loud(json.loads((self.trace / "report.json").read_text())), ["leak:stream"])

    def test_the_extension_picks_the_format(self):
        self.trouble("stream")
        self.assertEqual(self.culprit("report", self.trace, "-o", "r.json").stdout, "")
        self.assertEqual(json.loads((self.folder / "r.json").read_text()), self.report())
        self.culprit("report", self.trace, "--format", "json,sarif", status=125)

    def test_a_dash_is_standard_output(self):
        self.assertEqual(json.loads(self.trouble("stream", flags=["--format", "json=-"]).stdout), self.report())
        self.assertEqual(json.loads(self.culprit("report", self.trace, "--format", "json=-").stdout), self.report())
        self.assertIn("culprit_baseline", json.loads(self.culprit("report", self.trace, "--write-baseline=-").stdout))
        self.assertIn("[[suppress]]", self.culprit("report", self.trace, "--gen-suppressions=-").stdout)
        self.culprit("report", self.trace, "--format", "json=-", "--format", "text", status=125)
        self.assertFalse((self.folder / "-").exists())

    def test_a_link_that_leads_nowhere_is_noticed_before_the_run(self):
        (self.folder / "link").symlink_to("absent/report.json")
        self.run_traced("touch", "started", flags=["--format", "json=link"], status=125)
        self.assertEqual(os.listdir(self.folder), ["link"])

    def test_links_and_devices_are_written_through(self):
        self.trouble("stream")
        (self.folder / "link").symlink_to("target")
        self.culprit("report", self.trace, "--format", "json=link", "-o", "/dev/null")
        self.assertEqual(json.loads((self.folder / "target").read_text())["schema"], 1)
        self.assertTrue(stat.S_ISCHR(os.stat("/dev/null").st_mode))
        self.execute("sh", "-c", '"$0" report trace > /dev/full', paths.CULPRIT, status=125)

    def test_each_rank_stores_its_first_fault_while_it_still_runs(self):
        command = self.script("""
            import glob, os, time
            launch(FAULT)
            runtime.cudaDeviceSynchronize()
            while len(glob.glob("trace/first-fault*.json")) <= int(os.environ["RANK"]):
                time.sleep(0.05)""")
        for rank in (0, 1):
            self.run_traced(*command, env={"RANK": rank, "CULPRIT_RUN_ID": "job"})
        stored = [json.loads(path.read_text()) for path in self.trace.glob("first-fault*.json")]
        self.assertEqual([loud(report) for report in stored], [["device-fault"]] * 2)
        self.assertEqual(len(list(self.trace.glob("first-fault*.txt"))), 2)
        self.assertIn("0-1", self.culprit("report", self.trace).stdout)


class SelfDescriptionTest(CommandCase):
    def options(self):
        """Each command's long options, from --help."""
        overview = self.culprit("--help").stdout.split("\n\n")[1]
        helps = {name: self.culprit(name, "--help").stdout for name in re.findall(r"^  (\w+)", overview, re.MULTILINE)}
        self.assertLessEqual({"run", "report", "log", "diff"}, set(helps))
        return {name: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE) for name, text in helps.items()}

    def test_the_manual_and_the_docs_have_every_option(self):
        manual = self.culprit("manual").stdout.replace("\\-", "-")
        docs = (paths.SOURCE / "docs/options.md").read_text()
        for command, options in self.options().items():
            for word in [f"culprit {command}", *options]:
                self.assertTrue(word in manual, f"the manual page lacks {word}")
                self.assertTrue(word in docs, f"docs/options.md lacks {word}")

    @unittest.skipUnless(shutil.which("groff"), "groff is not installed")
    def test_the_manual_is_valid_roff(self):
        result = self.execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", input=self.culprit("manual").stdout)
        self.assertEqual(result.stderr, "")
        self.assertIn("--fail-on LIST", result.stdout)

    def test_bash_completion(self):
        self.write("script", self.culprit("completion", "bash").stdout)
        complete = '. ./script; COMP_WORDS=(culprit "$@"); COMP_CWORD=$#; _culprit; echo "${COMPREPLY[@]}"'
        for words, offered in (
            (["rep"], "report"),
            (["run", "--hang"], "--hang-timeout"),
            (["report", "--format", "sa"], "sarif"),
            (["report", "--format", "=", "sa"], "sarif"),
            (["run", "--fail-on", "leak,hid"], "leak,hidden-sync"),
            (["completion", "z"], "zsh"),
            (["run", "--", "prog", "--hang"], ""),
            (["report", "tr"], ""),
        ):
            self.assertEqual(self.execute("bash", "-c", complete, "bash", *words).stdout.strip(), offered)

    @unittest.skipUnless(shutil.which("fish"), "fish is not installed")
    def test_fish_completion(self):
        self.write("script", self.culprit("completion", "fish").stdout)
        result = self.execute(
            "fish", "-c", "source script; complete -C 'culprit report --format sa'", env={"HOME": self.folder}
        )
        self.assertEqual(result.stdout.split()[0], "sarif")

    @unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
    def test_zsh_completion(self):
        self.write("_culprit", self.culprit("completion", "zsh").stdout)
        typist = """
            zmodload zsh/zpty
            zpty shell zsh -f
            zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D; culprit() { print -r "<$*>"; exit }'
            zpty -w shell $'culprit rep\\t--form\\tsar\\t'
            zpty -r shell seen '*<rep*>*'
            print -r $seen"""
        self.assertIn("<report --format=sarif", self.execute("zsh", "-fc", typist, env={"TERM": "xterm"}).stdout)
