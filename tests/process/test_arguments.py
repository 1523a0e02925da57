"""What the records say of copies, graphs' nodes, contexts and functions that the shim does not understand."""

from support.case import SHARED_AND_DRIVER, Case

PRELUDE = """
    #include <vector>
    #include "tests/standin/reported.h"
    template <typename Handle = void*> Handle At(uint64_t number) { return (Handle)number; }
    cudaStream_t stream;
    int Body();
    int main() { OK(cudaStreamCreate(&stream)); return Body(); }
"""


class ArgumentsTest(Case):
    def calls(self, body, env=None):
        """The calls that the body makes."""
        self.run_preloaded(
            self.compile(f"{PRELUDE} int Body() {{ {body}; return 0; }}", link=SHARED_AND_DRIVER), env=env
        )
        (self.process,) = self.records()
        self.assertEqual((self.process["damage"], self.process["lost"]), ([], 0))
        names = [call["api"] for call in self.process["calls"]]
        return self.process["calls"][names.index("cudaStreamCreate") + 1 :]

    def assert_fields(self, call, **expected):
        self.assertEqual({name: call.get(name) for name in expected}, expected, call["api"])

    def test_copies_have_their_real_extents(self):
        flat, box, array, empty, memset, peer = self.calls("""
            CUDA_MEMCPY2D flat{.srcXInBytes = 4, .srcY = 2, .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = 1000,
                               .srcPitch = 100, .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = At(5000), .dstPitch = 10,
                               .WidthInBytes = 10, .Height = 3};
            DRIVER_CALL(cuMemcpy2D_v2, {&flat});
            cudaMemcpy3DParms box{.srcPtr = {At(1000), 8, 8, 2}, .dstPos = {1, 1, 1}, .dstPtr = {At(5000), 16, 16, 4},
                                  .extent = {8, 2, 3}, .kind = cudaMemcpyHostToDevice};
            RUNTIME_CALL(cudaMemcpy3D_v3020, {&box});
            box.dstArray = At<cudaArray_t>(7);
            CUDA_MEMCPY3D inner{.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = At(1000), .srcPitch = 32, .srcHeight = 2,
                                .dstMemoryType = CU_MEMORYTYPE_ARRAY, .WidthInBytes = 32, .Height = 2, .Depth = 3};
            RUNTIME_CALL(cudaMemcpy3D_v3020, {&box}, [&] { DRIVER_CALL(cuMemcpy3D_v2, {&inner}); });
            OK(cudaMemcpy(At(1000), At(5000), 0, cudaMemcpyDeviceToHost));
            RUNTIME_CALL(cudaMemset3D_v3020, {{At(5000), 16, 16, 4}, 0, {16, 2, 2}});
            RUNTIME_CALL(cudaMemcpyPeer_v4000, {At(1000), 1, At(5000), 0, 64})""")
        self.assert_fields(flat, source=1204, source_span=210, handle=5000, handle_span=None, bytes=30)
        self.assert_fields(box, source=1000, source_span=None, handle=5081, handle_span=152, bytes=48)
        self.assert_fields(array, source=1000, handle=None, bytes=192)
        self.assert_fields(empty, bytes=0)
        self.assert_fields(memset, bytes=64, handle_span=96)
        self.assert_fields(peer, peer_devices=[1, 0], bytes=64)

    def test_size_that_nothing_shows_is_absent(self):
        (copy,) = self.calls("""
            cudaMemcpy3DParms box{.srcPtr = {At(1000), 8, 8, 2}, .dstArray = At<cudaArray_t>(7), .extent = {8, 2, 3}};
            RUNTIME_CALL(cudaMemcpy3D_v3020, {&box})""")
        self.assert_fields(copy, op="OP_COPY", bytes=None)

    def test_batch_of_either_major_version_has_every_piece(self):
        batches = self.calls("""
            std::vector<size_t> to, from, sizes;
            for (size_t i = 1; i <= 5000; ++i) to.push_back(i << 20), from.push_back(i << 30), sizes.push_back(i);
            cudaMemcpyAttributes attributes[] = {{cudaMemcpySrcAccessOrderStream}, {cudaMemcpySrcAccessOrderDuringApiCall}};
            size_t starts[] = {0, 4999}, failed;
            struct { void *to, *from, *sizes; size_t count; void *attributes, *starts; size_t two; void *a, *b; } call{
                to.data(), from.data(), sizes.data(), 5000, attributes, starts, 2, &failed, stream};
            standin::Report(CUPTI_CB_DOMAIN_RUNTIME_API, 482, "cudaMemcpyBatchAsync", call);
            call.a = stream;
            standin::Report(CUPTI_CB_DOMAIN_RUNTIME_API, 509, "cudaMemcpyBatchAsync", call)""")
        pieces = [number for i in range(1, 5001) for number in (i << 20, i << 30 if i < 5000 else 0, i, 0, 0)]
        self.assertEqual([batch["ticket"] for batch in batches], [1, 2])
        for batch in batches:
            self.assert_fields(batch, op="OP_COPY", bytes=5000 * 5001 // 2, pieces=pieces)

    def test_imported_memory_is_sized_by_the_driver(self):
        _, opened = self.calls("""
            void *memory, *opened;
            OK(cudaMalloc(&memory, 12345));
            RUNTIME_CALL(cudaIpcOpenMemHandle_v4010, {&opened}, [&] { opened = memory; })""")
        self.assert_fields(opened, bytes=12345)

    def test_each_kind_of_node(self):
        kernel, copy, memset, wait, child, alloc, conditional, future, edit = self.calls("""
            const auto add = [](cudaGraphNodeParams node, auto body) {
              struct { void *node, *graph, *before; size_t count; cudaGraphNodeParams* what; } call{nullptr, At(9), nullptr, 0, &node};
              standin::Report(CUPTI_CB_DOMAIN_RUNTIME_API, 445, "cudaGraphAddNode", call, [&] { body(node); });
            };
            void* pointer = At(1ULL << 40);
            void* arguments[] = {&pointer};
            CUgraphNodeParams inner{CU_GRAPH_NODE_TYPE_KERNEL};
            inner.kernel = {(CUfunction)&kStore, 2, 1, 1, 32, 1, 1, 0, arguments};
            add({cudaGraphNodeTypeKernel}, [&](auto&) { DRIVER_CALL(cuGraphAddNode_v2, {.nodeParams = &inner}); });
            RUNTIME_CALL(cudaGraphAddMemcpyNode1D_v11010,
                         {nullptr, At<cudaGraph_t>(9), nullptr, 0, At(100), At(200), 8, cudaMemcpyHostToDevice});
            cudaGraphNodeParams node{cudaGraphNodeTypeMemset};
            node.memset = {At(100), 64, 0, 4, 8, 2};
            add(node, [](auto&) {});
            node.type = cudaGraphNodeTypeWaitEvent;
            node.eventWait.event = At<cudaEvent_t>(77);
            add(node, [](auto&) {});
            node.type = cudaGraphNodeTypeGraph;
            node.graph = {At<cudaGraph_t>(8), cudaGraphChildGraphOwnershipMove};
            add(node, [](auto&) {});
            node.type = cudaGraphNodeTypeMemAlloc;
            node.alloc.bytesize = 512;
            add(node, [](auto& made) { made.alloc.dptr = At(4096); });
            node.type = cudaGraphNodeTypeConditional;
            node.conditional = {0, cudaGraphCondTypeIf, 2, At<cudaGraph_t*>(8)};
            cudaGraph_t bodies[] = {At<cudaGraph_t>(5), At<cudaGraph_t>(6)};
            add(node, [&](auto& made) { made.conditional.phGraph_out = bodies; });
            add({(cudaGraphNodeType)15}, [](auto&) {});
            DRIVER_CALL(cuGraphExecEventRecordNodeSetEvent, {At<CUgraphExec>(3), nullptr, At<CUevent>(78)})""")
        self.assert_fields(kernel, handle=9, node="NODE_KIND_KERNEL", kernel="_Z5storePi", arguments=[0, 1 << 40])
        self.assert_fields(
            copy, node="NODE_KIND_COPY", pieces=[100, 200, 8, 0, 0], direction="DIRECTION_HOST_TO_DEVICE"
        )
        self.assert_fields(memset, node="NODE_KIND_MEMSET", pieces=[100, 0, 64, 96, 0])
        self.assert_fields(wait, node="NODE_KIND_EVENT_WAIT", event=77)
        self.assert_fields(child, node="NODE_KIND_CHILD", source=8, moved=True)
        self.assert_fields(alloc, handle=9, node="NODE_KIND_ALLOC", pieces=[4096, 0, 512, 0, 0])
        self.assert_fields(conditional, node="NODE_KIND_CONDITIONAL", bodies=[5, 6])
        self.assert_fields(future, op="OP_ADD_NODE", node=None)
        self.assert_fields(edit, op="OP_EDIT_GRAPH", handle=3, node="NODE_KIND_EVENT_RECORD", event=78)

    def test_capture_to_a_graph_makes_no_new_one_and_its_markers_break_nothing(self):
        graph, begin, *_, end, executable = self.calls(
            """
            CUgraph graph;
            cudaGraphExec_t executable;
            OK(cuGraphCreate(&graph, 0));
            OK(cuStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
            OK(LAUNCH(kEmpty, stream));
            OK(cudaStreamEndCapture(stream, nullptr));
            OK(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagDeviceLaunch))""",
            env={"CULPRIT_GRAPH_MARKERS": 1},
        )
        self.assertEqual(begin["stream"]["graph"], graph["handle"])
        self.assert_fields(end, handle=graph["handle"], implicit=True)
        self.assert_fields(executable, unknowable=True)
        self.assertEqual([marker["value"] for marker in self.process["markers"]], [1])

    def test_what_holds_a_stream_has_a_stack_a_ticket_and_a_marker(self):
        *work, wait = self.calls(
            """
            OK(cudaLaunchHostFunc(stream, [](void*) {}, nullptr));
            DRIVER_CALL(cuStreamWaitValue32_v2, {stream});
            DRIVER_CALL(cuMemBatchDecompressAsync, {.stream = stream});
            DRIVER_CALL(cuStreamWaitEvent, {stream, At<CUevent>(7), CU_EVENT_WAIT_EXTERNAL})""",
            env={"CULPRIT_MARKERS": 16},
        )
        self.assertEqual([call["op"] for call in work], ["OP_HOST_FUNCTION", "OP_WAIT_SIGNAL", "OP_UNKNOWN"])
        self.assertEqual([call["ticket"] for call in work], [1, 2, 3])
        self.assertEqual([marker["value"] for marker in self.process["markers"]], [1, 2, 3])
        self.assert_fields(wait, external=True, ticket=None)
        for call in (*work, wait):
            self.assertIn("program", call["modules"])

    def test_function_newer_than_the_table_is_unknown_work(self):
        wrapped, bare, variant, getter = self.calls("""
            standin::Report(CUPTI_CB_DOMAIN_RUNTIME_API, 1000, "cudaTeleportAsync_v14000", 0,
                            [] { DRIVER_CALL(cuMemsetD8Async, {.hStream = stream}); });
            standin::Report(CUPTI_CB_DOMAIN_DRIVER_API, 1001, "cuTeleportAsync", 0);
            standin::Report(CUPTI_CB_DOMAIN_DRIVER_API, 1002, "cuModuleGetGlobal_v3", 0);
            standin::Report(CUPTI_CB_DOMAIN_DRIVER_API, 1003, "cuDeviceGetColour", 0)""")
        self.assert_fields(wrapped, api="cudaTeleportAsync", op="OP_UNKNOWN", ticket=1, marking=True)
        self.assert_fields(bare, op="OP_UNKNOWN", stream=None)
        self.assertIn("program", bare["modules"])
        self.assertEqual((variant["op"], getter["op"]), ("OP_UNKNOWN", "OP_OTHER"))

    def test_call_concerns_the_context_that_it_names(self):
        *_, named, current, peer = self.calls(
            """
            CUcontext own, other;
            OK(cuDevicePrimaryCtxRetain(&own, 0) || cuDevicePrimaryCtxRetain(&other, 1));
            standin::Report(CUPTI_CB_DOMAIN_RUNTIME_API, 534, "cudaExecutionCtxSynchronize", other);
            OK(cuCtxSynchronize());
            DRIVER_CALL(cuMemcpyPeer, {1000, other, 5000, own, 8})""",
            env={"STANDIN_GPUS": 2, "STANDIN_NEWER_CUPTI": 1},
        )
        ordinals = {context["id"]: context["device"].get("ordinal", 0) for context in self.process["contexts"]}
        self.assertEqual(
            (named["op"], ordinals[named["context"]], ordinals[current["context"]]), ("OP_SYNC_CONTEXT", 1, 0)
        )
        self.assertEqual(peer["peer_contexts"], [named["context"], current["context"]])

    def test_once_a_green_context_is_made_the_driver_is_asked_which_is_current(self):
        """The current context plays the green one, and the other GPU's the primary one that CUPTI names for it."""
        *_, made, sync = self.calls(
            """
            CUcontext green, primary;
            OK(cuDevicePrimaryCtxRetain(&green, 0) || cuDevicePrimaryCtxRetain(&primary, 1));
            DRIVER_CALL(cuGreenCtxCreate, {(CUgreenCtx*)&green});
            CUresult result = CUDA_SUCCESS;
            for (const auto site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
              const CUpti_CallbackData data{site, "cuCtxSynchronize", nullptr, &result, nullptr, primary};
              standin::Notify(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, &data);
            }""",
            env={"STANDIN_GPUS": 2},
        )
        self.assert_fields(sync, api="cuCtxSynchronize", context=made["context"])

    def test_every_argument_of_a_kernel(self):
        *_, launch = self.calls("""
            static const Kernel wide{"_Z4wide", 0, cudaSuccess, 4000};
            std::vector<uint64_t> values(4000);
            std::vector<void*> arguments;
            for (uint64_t& value : values) arguments.push_back(&value), value = arguments.size();
            OK(cudaLaunchKernel(&wide, 1, 1, arguments.data(), 0, stream))""")
        self.assertEqual(launch["arguments"], [number for index in range(4000) for number in (2 * index, index + 1)])

    def test_limit_that_is_reached_is_recorded(self):
        self.calls("""
            const auto descend = [](auto self, int depth) -> int { return depth == 0 ? cudaFree(nullptr) : self(self, depth - 1); };
            OK(descend(descend, 300) || descend(descend, 400))""")
        self.assertEqual(self.process["sources"]["limits_reached"], ["LIMIT_STACK_DEPTH"])

    def test_failure_to_load_a_kernel_belongs_to_its_launch(self):
        _, load, launch, *_, other = self.calls("""
            LAUNCH(kNoImage, stream);
            cudaLaunchKernel(&kEmpty, 1, 1025, nullptr, 0, nullptr)""")
        self.assert_fields(load, api="cuLibraryGetKernel", result=209)
        self.assert_fields(launch, result=209, repeats_failure=True, kernel="_Z7foreignv")
        self.assert_fields(other, result=1, repeats_failure=None)

    def test_driver_call_on_a_dead_context_does_not_end_the_markers(self):
        self.calls("""
            OK(cudaDeviceReset());
            DRIVER_CALL(cuLibraryUnload, {});
            OK(LAUNCH(kEmpty, nullptr))""")
        self.assertNotIn("marker_failure", self.process["sources"])
        self.assertEqual([marker["value"] for marker in self.process["markers"]], [1])

    def test_forked_child_knows_who_started_cuda(self):
        program = self.compile("""
            #include <sys/wait.h>
            int main() {
              int count;
              OK(cudaGetDeviceCount(&count));
              if (fork() == 0) return cudaGetDeviceCount(&count) == 0;
              wait(nullptr);
            }""")
        self.run_preloaded(program)
        parent, child = sorted(self.records(), key=lambda process: "cuda_starter_pid" in process)
        self.assertEqual(
            (child["cuda_starter_pid"], child["cuda_starter_ticks"]), (parent["pid"], parent["start_ticks"])
        )
        self.assertNotIn("cuda_starter_pid", parent)
        self.assertIn("stack", parent["sources"]["start"])
        self.assertNotIn("start", child["sources"])
