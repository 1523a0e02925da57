"""With a marker interval, work gets its marker late wherever a check needs one, and that orders nothing anew."""

from support.case import Case

STREAMS = """
    cudaStream_t first, second, blocking;
    void* data;
    int Body();
    int main() {
      OK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
      OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
      OK(cudaStreamCreate(&blocking) || cudaMalloc(&data, 64));
      OK(LAUNCH(kEmpty, second) || cudaDeviceSynchronize());
      return Body();
    }
    void InThread(void* (*work)(void*)) {
      pthread_t thread;
      pthread_create(&thread, nullptr, work, nullptr);
      pthread_join(thread, nullptr);
    }
    const Kernel kLong{"_Z4spinv", 400'000};
"""


class LateMarkersTest(Case):
    def traced(self, body):
        """Also sets self.markers: pairs of stream and value, but for that of the first launch."""
        self.run_preloaded(self.compile(f"{STREAMS} int Body() {{ {body}; return 0; }}"), env={"CULPRIT_MARKERS": 16})
        (process,) = self.records()
        self.markers = [(marker["stream"], marker["value"]) for marker in process["markers"][1:]]
        return process["calls"]

    def test_free_sees_another_threads_work(self):
        *_, launch, free = self.traced("""
            InThread([](void*) -> void* { OK(LAUNCH(kLong, first) || LAUNCH(kEmpty, first)); return nullptr; });
            OK(cudaFree(data))""")
        self.assertEqual(self.markers, [(launch["stream"]["id"], 2)])
        self.assertEqual((free["before"]["stream"], free["after"]), ([launch["stream"]["id"]], {}))

    def test_free_in_stream_order_sees_other_streams(self):
        *_, launch, _, free = self.traced("""
            OK(cudaMallocAsync(&data, 64, second));
            OK(LAUNCH(kLong, first) || LAUNCH(kEmpty, second) || cudaFreeAsync(data, second))""")
        self.assertEqual(self.markers, [(launch["stream"]["id"], 1)])
        self.assertEqual(free["after"]["stream"], [launch["stream"]["id"]])

    def test_launches_alone_keep_the_interval(self):
        self.traced("for (int i = 0; i < 40; ++i) OK(LAUNCH(kSpin, first) || LAUNCH(kEmpty, blocking))")
        self.assertEqual([value for _, value in self.markers if value > 1], [16, 16, 32, 32])

    def test_no_marker_on_the_legacy_stream_follows_later_work(self):
        *_, legacy, _ = self.traced("OK(LAUNCH(kSpin, nullptr) || LAUNCH(kSpin, blocking))")
        self.assertEqual(self.markers, [(legacy["stream"]["id"], 1)])

    def test_none_follows_another_threads_work_on_the_legacy_stream(self):
        *_, legacy, _ = self.traced("""
            OK(LAUNCH(kEmpty, cudaStreamPerThread));
            InThread([](void*) -> void* { OK(LAUNCH(kLong, nullptr)); return nullptr; });
            OK(cudaStreamSynchronize(cudaStreamPerThread))""")
        self.assertEqual(self.markers, [(legacy["stream"]["id"], 1)])

    def test_a_call_that_enqueues_nothing_gets_none(self):
        self.traced("""
            OK(cudaMemset(data, 0, 0) || cudaStreamSynchronize(nullptr));
            REQUIRE(LAUNCH(kNoImage, nullptr) != cudaSuccess && LAUNCH(kNoImage, nullptr) != cudaSuccess);
            OK(LAUNCH(kEmpty, blocking))""")
        self.assertEqual(self.markers, [])
        self.assertEqual(self.report()["caveats"], [])

    def test_work_ahead_of_a_refused_call_still_gets_one(self):
        *_, launch, _, free = self.traced("""
            OK(LAUNCH(kLong, first));
            REQUIRE(cudaMemsetAsync(nullptr, 0, 8, first) != cudaSuccess);
            OK(cudaFree(data))""")
        self.assertEqual(free["before"]["stream"], [launch["stream"]["id"]])

    def test_a_query_adds_one_only_behind_work_that_it_finds_unfinished(self):
        *_, query = self.traced("""
            OK(LAUNCH(kLong, first) || LAUNCH(kEmpty, second) || cudaStreamQuery(second));
            REQUIRE(cudaStreamQuery(first) == cudaErrorNotReady)""")
        self.assertEqual(self.markers, [(query["stream"]["id"], 1)])

    def test_a_wait_without_markers_is_a_caveat_also_in_a_first_call(self):
        for wait in ("cudaFree(data)", "cudaMemcpy(host, data, 8, cudaMemcpyDeviceToHost)"):
            with self.subTest(wait):
                self.trace = self.folder / wait[:8]
                body = f"""
                    static char host[8];
                    OK(LAUNCH(kLong, blocking));
                    InThread([](void*) -> void* {{ OK({wait}); return nullptr; }})"""
                program = self.compile(f"{STREAMS} int Body() {{ {body}; return 0; }}")
                self.run_preloaded(program, env={"CULPRIT_MARKERS": 0})
                self.assertIn("1 call may have hidden a sync", " ".join(self.report()["caveats"]))

    def test_no_late_marker_falls_into_a_capture(self):
        self.traced("""
            cudaGraph_t graph;
            OK(cudaMallocAsync(&data, 64, second) || LAUNCH(kEmpty, first));
            OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeRelaxed) || LAUNCH(kEmpty, first));
            OK(LAUNCH(kEmpty, blocking) || cudaFreeAsync(data, second));
            OK(cudaStreamEndCapture(first, &graph));
            cudaGraphExec_t executable;  // which a captured stream write would prevent
            OK(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagDeviceLaunch))""")
        self.assertEqual([value for _, value in self.markers], [1, 1])

    def test_destroyed_stream_has_its_marker(self):
        *_, launch, _, free = self.traced("OK(LAUNCH(kLong, first) || cudaStreamDestroy(first) || cudaFree(data))")
        self.assertEqual(free["before"]["stream"], [launch["stream"]["id"]])

    def test_per_thread_stream_that_another_thread_missed_is_always_marked(self):
        self.traced("""
            OK(LAUNCH(kEmpty, cudaStreamPerThread));
            InThread([](void*) -> void* { OK(cudaFree(data)); return nullptr; });
            OK(LAUNCH(kEmpty, cudaStreamPerThread) || LAUNCH(kEmpty, cudaStreamPerThread))""")
        self.assertEqual([value for _, value in self.markers], [2, 3])
