"""culprit.toml: finding it, reading it as people write it, suppressions and no-sync ranges."""

import json

from support.samples import CommandCase, loud
from support.text_trace import write_trace

SETTINGS = """fail-on = ["leak:stream", "hidden-sync"]

[thresholds]
hidden-sync = "1 h"

[[suppress]]
kind = "leak"
resource = "event"
reason = "größe"
"""


class SettingsCase(CommandCase):
    def verdict(self, settings, *flags, status=None):
        (self.folder / "culprit.toml").write_bytes(settings.encode() if isinstance(settings, str) else settings)
        return json.loads(self.culprit("report", self.trace, "--format", "json", *flags, status=status).stdout)


class ReadingTest(SettingsCase):
    def test_files_as_people_save_them(self):
        self.trouble("stream", "event", "sync")
        expected = self.verdict(SETTINGS, status=86)
        self.assertEqual((loud(expected), expected["suppressed"][0]["reason"]), (["leak:stream"], "größe"))
        for variant in (
            "\ufeff" + SETTINGS.replace("\n", "\r\n"),
            SETTINGS.rstrip(),
            SETTINGS.replace("leak", "LEAK").replace("event", "Event").replace("hidden-sync", "Hidden_Sync"),
            SETTINGS.replace('fail-on = ["leak:stream", "hidden-sync"]', "fail_on = 'leak:stream, hidden-sync'"),
            SETTINGS.replace('"1 h"', '"60.0min"').replace("[[suppress]]", "[suppress]"),
        ):
            self.assertEqual(self.verdict(variant), expected, variant)

    def test_a_mistake_names_its_line_and_the_right_word(self):
        for right, wrong, line, named in (
            ("fail-on", "failon", 1, "fail-on"),
            (":stream", ":streams", 1, "stream"),
            ("[thresholds]", "[treshold]", 3, "thresholds"),
            ('"1 h"', "5", 4, "5"),
            ("[[suppress]]", "[[supress]]", 6, "suppress"),
            ("[[suppress]]", "[[suppressions]]", 6, "suppress"),
            ('"leak"', '"laek"', 7, "leak"),
            ('"leak"', "leak", 7, ""),
            ('"leak"', "[]", 7, ""),
            ("resource", "resorce", 8, "resource"),
            ("reason =", "#", 6, "reason"),
            ('kind = "leak"\nresource = "event"', "", 6, "kind"),
            ("\n\n[thr", "\nFail_On = 'leak'\n[thr", 1, "fail-on"),
        ):
            with self.subTest(wrong):
                self.write("culprit.toml", SETTINGS.replace(right, wrong))
                self.assertRegex(self.run_traced("true", status=125).stderr, rf"culprit.toml:{line}: .*\b{named}\b")

    def test_utf_16_is_refused_by_name(self):
        (self.folder / "culprit.toml").write_text(SETTINGS, encoding="utf-16")
        self.assertIn("UTF-8", self.run_traced("true", status=125).stderr)

    def test_it_is_found_above_and_the_command_line_wins(self):
        self.trouble("stream")
        self.write("culprit.toml", "fail-on = 'leak'")
        self.write("other.toml", "fail-on = 'hang'")
        below = self.folder / "build/tests"
        below.mkdir(parents=True)
        self.culprit("report", self.trace, cwd=below, status=86)
        for flags in (["--no-config"], ["--config", "../../other.toml"], ["--fail-on", "hang"], ["--fail-on", "none"]):
            self.culprit("report", self.trace, *flags, cwd=below)

    def test_own_claims_a_package(self):
        self.script("def make(): runtime.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))", "site-packages/engine.py")
        self.run_traced(*self.script("import sys; sys.path.append('site-packages'); import engine; engine.make()"))
        for settings, name in (
            ("", "script.py"),
            ("own = 'engine'", "engine.py"),
            ("own = ['./site-packages/']", "engine.py"),
        ):
            self.assertTrue(self.verdict(settings)["findings"][0]["site"]["file"].endswith(name), settings)


class SuppressionsTest(SettingsCase):
    def test_each_field(self):
        self.compile(
            'extern "C" void VendorInit() { cudaEvent_t e; cudaEventCreate(&e); }',
            "libvendor.so.2",
            flags=["-shared", "-fPIC"],
        )
        (self.folder / "src/io").mkdir(parents=True)
        program = self.compile(
            """
            #include <nvtx3/nvToolsExt.h>
            namespace io { void Open(int) { cudaStream_t s; cudaStreamCreate(&s); } }
            int main(int argc, char**) {
              nvtxRangePushA("warm up"), io::Open(1), nvtxRangePop();
              reinterpret_cast<void (*)()>(dlsym(dlopen("./libvendor.so.2", RTLD_NOW), "VendorInit"))();
              if (argc > 1) LAUNCH(kFault, nullptr), cudaDeviceSynchronize();
            }""",
            "src/io/reader",
        )
        self.run_traced(program, "fault")
        stream, event, fault = "cudaStreamCreate", "cudaEventCreate", "cudaLaunchKernel"
        for field, apis in (
            ("kind = 'leak'", {stream, event}),
            ("kind = ['hang', 'device-fault']", {fault}),
            ("resource = 'event'", {event}),
            ("api = 'cuda*Create'", {stream, event}),
            ("function = 'io::Open'", {stream}),
            ("function = 'io::Open(int)'", {stream}),
            ("function = 'main'", {fault}),
            ("file = 'reader.cc'", {stream, fault}),
            ("file = './src/'", {stream, fault}),
            ("file = 'src/*/*.cc'", {stream, fault}),
            ("file = 'eader.cc'", set()),
            ("library = 'vendor'", {event}),
            ("library = 'libvendor.so'", {event}),
            ("kernel = 'fault'", {fault}),
            ("range = 'warm*'", {stream}),
            ("kind = 'leak'\nfile = 'reader.cc'", {stream}),
            ("test = '*'", set()),
        ):
            with self.subTest(field):
                report = self.verdict(f"[[suppress]]\n{field}\nreason = 'r'")
                self.assertEqual({finding["api"] for finding in report["suppressed"]}, apis)
                self.assertEqual({finding["api"] for finding in report["findings"]}, {stream, event, fault} - apis)

    def test_a_kernel_that_nvcc_renamed_goes_by_both_names(self):
        symbol = "__nv_static_21__6345034d_4_a_cu_main__Z4stepi"
        calls = [f"cudaLaunchKernel {symbol} unmangled", "cudaDeviceSynchronize error=cudaErrorAssert"]
        write_trace(self.trace, calls, 1)
        for glob, kernels in (("step", ["step(int)"]), (symbol, ["step(int)"]), ("*4stepi", ["step(int)"]), ("a", [])):
            report = self.verdict(f"[[suppress]]\nkernel = '{glob}'\nreason = 'r'")
            self.assertEqual([finding["kernel"] for finding in report["suppressed"]], kernels, glob)

    def test_a_kernel_goes_by_its_long_symbol_and_by_its_launchers_name(self):
        functor = "Step" * 300
        impl = "_ZN6Kokkos4Impl33cuda_parallel_launch_local_memoryINS0_11ParallelFor"
        symbol = f"{impl}I{len(functor)}{functor}EEEEvT_"
        calls = [f"cudaLaunchKernel {symbol} unmangled", "cudaDeviceSynchronize error=cudaErrorAssert"]
        write_trace(self.trace, calls, 1)
        launcher = "Kokkos::Impl::cuda_parallel_launch_local_memory<...>(...)"
        for glob, count in ((symbol, 1), (launcher, 1), ("parallel_for<Step*", 1), ("parallel_reduce*", 0)):
            report = self.verdict(f"[[suppress]]\nkernel = '{glob}'\nreason = 'r'")
            self.assertEqual(len(report["suppressed"]), count, glob)

    def test_among_many_each_finding_gets_the_first_that_matches(self):
        self.trouble("stream", "event")
        fields = [f"function = 'Make{n}*'" for n in range(200)]
        fields[50], fields[100] = "function = ['Other', 'MakeS[a-z]ream']", "function = '*Event'\nkind = 'leak'"
        fields[150] = "api = 'cuda*'"
        report = self.verdict("".join(f"[[suppress]]\n{field}\nreason = '{n}'\n" for n, field in enumerate(fields)))
        reasons = {finding["api"]: finding["reason"] for finding in report["suppressed"]}
        self.assertEqual(reasons, {"cudaStreamCreate": "50", "cudaEventCreate": "100"})
        self.assertEqual(len(report["gate"]["unused_suppressions"]), 197)

    def test_unused_ones_are_reported(self):
        self.trouble("stream")
        rules = "\n[[suppress]]\nkind = 'leak'\nreason = 'used'\n[[suppress]]\nkind = 'hang'\nreason = 'stale'"
        (unused,) = self.verdict(rules, status=0)["gate"]["unused_suppressions"]
        self.assertEqual((unused["line"], unused["reason"]), (5, "stale"))
        self.assertIn("culprit.toml:5", self.culprit("report", self.trace).stdout)
        self.verdict("unused-suppressions = 'fail'" + rules, status=86)
        self.assertEqual(self.verdict("unused-suppressions = 'ignore'" + rules)["gate"]["unused_suppressions"], [])

    def test_generated_ones_cover_what_failed_and_no_more(self):
        self.write("culprit.toml", "# ours\nfail-on = 'leak'")
        self.trouble("stream", "sync", status=86)
        printed = self.culprit("report", self.trace, "--gen-suppressions", status=86).stdout
        for status in (86, 0):
            self.culprit("report", self.trace, "--gen-suppressions=culprit.toml", status=status)
            self.assertEqual(
                (self.folder / "culprit.toml").read_text().split(), f"# ours fail-on = 'leak' {printed}".split()
            )
        self.assertEqual(loud(self.report()), ["hidden-sync"])
        self.trouble("stream", "event", status=86)


class NoSyncTest(SettingsCase):
    def test_rounds_after_the_warm_up(self):
        self.run_traced(
            self.compile("""
                #include <nvtx3/nvToolsExt.h>
                int main() {
                  for (int round = 0; round < 5; ++round) {
                    nvtxRangePushA("step");
                    OK(LAUNCH(kEmpty, nullptr));
                    if (round < 2) OK(cudaDeviceSynchronize());
                    nvtxRangePop();
                    OK(cudaDeviceSynchronize());
                  }
                }""")
        )
        for warm_up, status in ((0, 86), (1, 86), (2, 0)):
            self.verdict("", "--no-sync", "step", "--warm-up", warm_up, status=status)
            report = self.verdict(f"[[no-sync]]\nrange = 'st*'\nwarm-up = {warm_up}", status=status)
            self.assertEqual(
                sum(f["count"] for f in report["findings"] if f["api"] == "cudaDeviceSynchronize"), 2 - warm_up
            )

        self.verdict("", "--no-sync", "stpe", status=86)
        self.verdict("", "--no-sync", "step", "--warm-up", "5", status=86)
        self.assertEqual(self.verdict("no-sync = 'stpe'", status=0)["gate"]["unchecked_ranges"], ["stpe"])
        self.verdict("[[no-sync]]\nrange = 'stpe'\nrequired = true", status=86)
