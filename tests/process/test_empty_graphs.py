"""The replay of a graph that holds nothing is no work, so no marker may order it."""

from support.case import Case

PROGRAM = """
    cudaStream_t stream;
    cudaGraphExec_t Captured(int launches) {
      cudaGraph_t graph;
      cudaGraphExec_t executable;
      OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
      for (int i = 0; i < launches; ++i) OK(LAUNCH(kEmpty, stream));
      OK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&executable, graph, 0));
      return executable;
    }
    int main() { OK(cudaStreamCreate(&stream)); %s; }"""


class EmptyGraphsTest(Case):
    def replays(self, body):
        """Each replay's ticket, and the values of all markers."""
        self.run_preloaded(self.compile(PROGRAM % body))
        (process,) = self.records()
        tickets = [call.get("ticket") for call in process["calls"] if call["api"] == "cudaGraphLaunch"]
        return tickets, [marker["value"] for marker in process["markers"]]

    def test_only_a_graph_with_work_gets_a_ticket_and_a_marker(self):
        replays = self.replays("""
            const cudaGraphExec_t empty = Captured(0), full = Captured(1);
            OK(cudaGraphLaunch(empty, stream) || cudaGraphLaunch(full, stream) || cudaGraphLaunch(empty, nullptr))""")
        self.assertEqual(replays, ([None, 1, None], [1]))

    def test_a_graph_that_inherits_an_empty_ones_handle_is_work(self):
        replays = self.replays("""
            const cudaGraphExec_t empty = Captured(0);
            cudaGraph_t graph;
            cudaGraphExec_t full;
            OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) || LAUNCH(kEmpty, stream));
            OK(cudaStreamEndCapture(stream, &graph) || cudaGraphLaunch(empty, stream) || cudaGraphExecDestroy(empty));
            OK(cudaGraphInstantiate(&full, graph, 0));
            REQUIRE(full == empty);
            OK(cudaGraphLaunch(full, stream))""")
        self.assertEqual(replays, ([None, 1], [1]))
