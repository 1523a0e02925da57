"""What the shim must have read in each program of programs/records.cu: live on a GPU, and in its recorded trace."""

from collections import defaultdict


class RecordChecks:
    """For a test case with `process_of(name, flags)`, which returns what print_records says of that program."""

    has_struct_offsets = True

    def traced(self, name, *flags):
        """The process, and its calls by function."""
        process = self.process_of(name, flags)
        self.assertEqual([call["api"] for call in process["calls"] if call["op"] == "OP_UNKNOWN"], [])
        calls = defaultdict(list)
        for call in process["calls"]:
            calls[call["api"]].append(call)
        return process, calls

    def test_sizes_pieces_and_arguments(self):
        process, calls = self.traced("copies")
        self.assertEqual(calls["cudaGetSymbolAddress"][0]["bytes"], 4000)
        self.assertEqual([calls["cudaMemcpy3D"][0][field] for field in ("bytes", "source_span")], [512, 992])
        (batch,), (launch,), (wait,) = (
            calls[name] for name in ("cuMemcpyBatchAsync", "cudaLaunchKernel", "cuStreamWaitValue32")
        )
        self.assertEqual((batch["bytes"], batch["pieces"][2::5]), (48, [16, 32]))
        keys, values = launch["arguments"][::2], launch["arguments"][1::2]
        self.assertEqual(keys, [(word << 16 if self.has_struct_offsets else 0) | 1 for word in range(300)])
        self.assertEqual(values, [calls["cudaHostAlloc"][0]["handle"]] * 300)
        marked = [marker["value"] for marker in process["markers"] if marker["stream"] == wait["stream"]["id"]]
        self.assertEqual(marked, [1, 2, 3, 4])

    def test_marked_graphs_still_run(self):
        process, calls = self.traced("graphs", "--graph-markers")
        loop, kernel = calls["cudaGraphAddNode"]
        self.assertEqual((loop["node"], kernel["kernel"]), ("NODE_KIND_CONDITIONAL", "_Z3addPii"))
        end = calls["cudaStreamEndCapture"][-1]
        self.assertEqual(([end["handle"]], end["implicit"]), (loop["bodies"], True))
        for end in calls["cudaStreamEndCapture"]:
            self.assertEqual(end["stream"]["graph"], end["handle"])
        marked = {marker["stream"] for marker in process["markers"] if "value" in marker}
        self.assertLessEqual({call["stream"]["id"] for call in calls["cudaLaunchKernel"]}, marked)

    def test_green_context(self):
        process, calls = self.traced("green")
        (green,) = [context for context in process["contexts"] if "primary" in context]
        self.assertEqual(green["primary"], calls["cudaMalloc"][0]["context"])
        for name in ("cuGreenCtxCreate", "cuGreenCtxRecordEvent", "cuCtxSynchronize", "cuGreenCtxDestroy"):
            self.assertEqual(calls[name][0]["context"], green["id"], name)
