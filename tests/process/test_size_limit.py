"""--max-size bounds the disk, and what is kept still explains leaks and faults."""

import json

from support.case import SHARED_AND_DRIVER, Case

LIMIT = 4 << 20

PROGRAM = """
    void Work(cudaStream_t stream, int rounds) {
      for (int i = 0; i < rounds; ++i) {
        cudaEvent_t event;
        if (cudaEventCreate(&event) == cudaSuccess) cudaEventDestroy(event);
        if (i % 8 == 0) LAUNCH(kEmpty, stream);
      }
    }

    int main(int, char** argv) {
      cudaStream_t stream;
      cudaGraph_t graph;
      cudaGraphExec_t executable;
      void* leaked;
      void* freed;
      OK(cudaStreamCreate(&stream));
      OK(cudaMalloc(&leaked, 64));  // leaked
      OK(cudaMalloc(&freed, 64));
      OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
      OK(LAUNCH(kFault, stream));  // captured
      OK(cudaStreamEndCapture(stream, &graph));
      OK(cudaGraphInstantiate(&executable, graph, 0));
      OK(cudaGraphDestroy(graph));
      OK(LAUNCH(kSpin, stream));
      OK(cudaFree(freed));  // early wait
      Work(stream, 150'000);
      if (argv[1] != nullptr) {
        OK(cudaGraphLaunch(executable, stream));  // replay
        REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
        Work(stream, 150'000);
        return 0;
      }
      OK(cudaStreamSynchronize(stream));
      OK(cudaGraphExecDestroy(executable));
      OK(cudaStreamDestroy(stream));
    }"""


class SizeLimitTest(Case):
    def loud(self):
        self.assertLessEqual(sum(file.stat().st_size for file in self.trace.rglob("*") if file.is_file()), LIMIT)
        report = self.report()
        self.assertEqual((report["processes"][0]["rotated"], report["complete"]), (True, False))
        return [finding for finding in report["findings"] if finding["severity"] != "note"]

    def test_a_leak_from_before_the_oldest_call_is_still_named(self):
        program = self.compile(PROGRAM)
        self.run_preloaded(program, env={"CULPRIT_MAX_SIZE": LIMIT})
        found = [(finding["kind"], finding["site"]["line"], finding["count"]) for finding in self.loud()]
        self.assertEqual(found, [("leak", self.line_of(program, "// leaked"), 1)])

    def test_a_fault_keeps_its_graph_and_outlasts_later_calls(self):
        program = self.compile(PROGRAM)
        self.run_preloaded(program, "fault", env={"CULPRIT_MAX_SIZE": LIMIT})
        (fault,) = self.loud()
        self.assertEqual((fault["site"]["line"], fault["exact"]), (self.line_of(program, "// replay"), True))
        captured = [related["site"]["line"] for related in fault["related"] if related["role"] == "captured"]
        self.assertEqual(captured, [self.line_of(program, "// captured")])

    def test_a_collector_reports_on_calls_that_were_rotated_away(self):
        # Its own compaction keeps the usual program within the limit. Random sizes do not compress.
        filler = """
            void* data;
            OK(cudaMalloc(&data, 1 << 30));
            for (int i = 0; i < 400'000; ++i) {
              OK(cudaMemsetAsync((char*)data + rand() % (1 << 29), rand(), rand() % (1 << 29), stream));
              if (i % 1000 == 0) OK(cudaStreamSynchronize(stream) || usleep(5'000));
            }
            OK(cudaStreamSynchronize(stream) || cudaFree(data));"""
        program = self.compile(PROGRAM.replace("Work(stream, 150'000);", filler, 1))
        live = self.folder / "live.json"
        self.run_traced(program, flags=["--max-size", LIMIT, f"--format=json={live}"])
        self.assertTrue(self.report()["processes"][0]["rotated"])
        early_wait = self.line_of(program, "// early wait")
        kept = self.culprit("log", self.trace, "--api", "cudaFree").stdout
        self.assertEqual(kept.count("cudaFree("), 1, kept)
        self.assertNotIn(f"program.cc:{early_wait}", kept)
        findings = json.loads(live.read_text())["findings"]
        waits = [finding["site"]["line"] for finding in findings if finding["kind"] == "hidden-sync"]
        self.assertIn(early_wait, waits)

    def test_an_executable_keeps_its_conditional_body_and_its_edits(self):
        program = self.compile(
            """
            #include "tests/standin/reported.h"
            int main() {
              cudaStream_t outer, inner;
              cudaGraph_t graph, body, unused;
              cudaGraphExec_t executable;
              OK(cudaStreamCreate(&outer) || cudaStreamCreate(&inner) || cuGraphCreate(&body, 0));
              OK(cudaStreamBeginCapture(outer, cudaStreamCaptureModeRelaxed));
              OK(cudaStreamEndCapture(outer, &graph) || cudaGraphDestroy(graph));  // its handle comes next
              OK(cudaStreamBeginCapture(outer, cudaStreamCaptureModeRelaxed));
              CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_CONDITIONAL};
              node.conditional = {0, CU_GRAPH_COND_TYPE_IF, 1, &body};
              DRIVER_CALL(cuGraphAddNode_v2, {.hGraph = graph, .nodeParams = &node});
              OK(cuStreamBeginCaptureToGraph(inner, body, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
              OK(LAUNCH(kFault, inner) || cudaStreamEndCapture(inner, nullptr));
              OK(cudaStreamEndCapture(outer, &graph) || cudaGraphInstantiate(&executable, graph, 0));
              OK(cudaGraphDestroy(graph) || cudaStreamBeginCapture(outer, cudaStreamCaptureModeRelaxed));
              OK(LAUNCH(kSpin, outer) || cudaStreamEndCapture(outer, &unused) || cudaGraphDestroy(unused));
              for (int i = 0; i < 9; ++i) {
                DRIVER_CALL(cuGraphExecEventWaitNodeSetEvent, {executable, nullptr, (CUevent)8});
                DRIVER_CALL(cuGraphNodeSetEnabled, {executable});
              }
              for (int i = 0; i < 800'000; ++i) cudaPeekAtLastError();
            }""",
            link=SHARED_AND_DRIVER,
        )
        self.run_preloaded(program, env={"CULPRIT_MAX_SIZE": LIMIT})
        kept = self.culprit("log", self.trace, "--api", "cu*Graph*,cudaLaunchKernel").stdout
        names = ("cuGraphAddNode(", "CaptureToGraph(", "fault()", "spin()", "NodeSetEvent(", "NodeSetEnabled(")
        self.assertEqual([kept.count(name) for name in names], [1, 1, 1, 0, 1, 1], kept)

    def test_bad_sizes(self):
        for size in ("big", "-1", "1KiB", "5 parsecs"):
            self.assertIn(size, self.run_traced("true", flags=[f"--max-size={size}"], status=125).stderr)
