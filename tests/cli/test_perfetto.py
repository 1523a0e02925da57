"""--format perfetto"""

from support import paths, perfetto
from support.samples import CommandCase
from support.text_trace import write_trace

RECORDED = paths.SOURCE / "tests/recorded"


class PerfettoTest(CommandCase):
    def read(self, trace=None):
        self.culprit("report", trace or self.trace, "-o", "out.pftrace")
        return perfetto.read(self.folder / "out.pftrace")

    def test_every_recorded_trace_has_its_calls_its_work_and_its_findings(self):
        for folder in sorted(filter(lambda path: path.is_dir(), RECORDED.iterdir())):
            with self.subTest(folder.name):
                trace, report = self.read(folder), self.report(folder)
                calls = trace.of("call") + trace.of("hidden wait")
                self.assertEqual(len(calls), sum(process["calls"] for process in report["processes"]))
                self.assertFalse([call for call in calls if call.parent])
                launches = [(call, work) for call, work in trace.flows if work.category == "work"]
                self.assertEqual(len(launches), len(trace.of("work")))
                self.assertTrue(all(call.details["call"] == work.details["call"] for call, work in launches))
                starts = {(call.details["call"], call.start) for call in calls}
                markers = trace.of("finding")
                self.assertCountEqual([it.details["call"] for it in markers], [it["call"] for it in report["findings"]])
                self.assertLessEqual({(it.details["call"], it.start) for it in markers}, starts)

    def test_a_hidden_wait_is_tied_to_its_work(self):
        trace = self.read(RECORDED / "demo")
        (sync,) = [it for it in self.report(RECORDED / "demo")["findings"] if it.get("waited_ns")]
        ties = [(work, end.parent) for work, end in trace.flows if end.parent in trace.of("hidden wait")]
        self.assertEqual([(work.name, wait.name) for work, wait in ties], [("diffuse(float*, int)", "cudaFree")] * 10)
        self.assertEqual(sum(wait.details["waited_ns"] for _, wait in ties), sync["waited_ns"])

    def test_only_gpu_times_give_work_a_length(self):
        self.assertEqual({work.end for work in self.read(RECORDED / "demo").of("work")}, {None})
        work = self.read(RECORDED / "gpu_times").of("work")
        waited = self.report(RECORDED / "gpu_times")["findings"][0]["waited_ns"]
        self.assertAlmostEqual(sum(it.end - it.start for it in work) / waited, 1, delta=0.05)

    def test_ranges_hold_their_calls(self):
        trace = self.read(RECORDED / "training")
        sync = next(it for it in self.report(RECORDED / "training")["findings"] if it.get("waited_ns") and it["ranges"])
        (call,) = [it for it in trace.of("hidden wait") if it.details["call"] == sync["call"]]
        self.assertEqual([it.name for it in trace.of("nvtx") if it.start <= call.start < it.end], sync["ranges"])

    def test_live_bytes_are_counters(self):
        write_trace(self.trace, ["cudaMalloc a bytes=100 @one", "cudaMalloc b bytes=30 @one", "cudaFree a"])
        self.assertEqual(list(self.read().counters.values()), [[100, 130, 30]])

    def test_users_text_is_valid_and_whole(self):
        source = """
            int main() {
              static char name[12000] = "\\x1b\\xff";
              memset(name + 2, 'T', 10000);
              Kernel kernel{name};
              LAUNCH(kernel, nullptr);
            }"""
        self.run_traced(self.compile(source), "\udcff")
        (work,) = self.read().of("work")
        self.assertEqual(work.details["kernel"], "\\x1b\\xff" + "T" * 10000)

    def test_an_incomplete_trace_says_so(self):
        self.run_traced("true")
        self.assertEqual([it.name for it in self.read().of("caveat")], self.report()["caveats"])

    def test_a_terminal_gets_no_binary(self):
        shown = self.on_terminal("report", RECORDED / "demo", "--format", "perfetto")
        self.assertIn(b"-o", shown)
        self.assertNotIn(b"cudaMalloc", shown)
