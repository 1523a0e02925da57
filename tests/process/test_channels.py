"""Few markers wait behind kernels at once, so that other streams keep a channel. The rest come late."""

from support.case import Case

PROGRAM = """
    #include <initializer_list>
    cudaStream_t streams[6];
    cudaEvent_t event;
    void *data, *pinned;
    const Kernel kLong{"_Z4spinv", 400'000};
    void OnEach() {
      for (cudaStream_t stream : streams) OK(LAUNCH(kLong, stream));
    }
    int Body();
    int main() {
      for (cudaStream_t& stream : streams) OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      OK(cudaMalloc(&data, 64) || cudaMallocHost(&pinned, 64) || cudaEventCreate(&event));
      OK(LAUNCH(kEmpty, nullptr) || cudaDeviceSynchronize());
      return Body();
    }
"""
REMARK = "a larger CUDA_DEVICE_MAX_CONNECTIONS"


class ChannelsTest(Case):
    def markers(self, body, connections=1, **env):
        """The values of the body's markers. It ends with no further call."""
        self.setUp()
        self.program = self.compile(f"{PROGRAM} int Body() {{ {body}; _exit(0); }}")
        self.run_preloaded(self.program, env={"CUDA_DEVICE_MAX_CONNECTIONS": connections, **env})
        return [marker["value"] for marker in self.records()[0]["markers"][1:]]

    def test_half_of_the_channels_and_at_least_three_stay_free(self):
        for connections, blocked in {None: 4, "": 4, "0": 4, "many": 4, 1: 0, 3: 0, 4: 1, 5: 2, 7: 3, 64: 6}.items():
            with self.subTest(connections=connections):
                self.assertEqual(self.markers("OnEach()", connections), [1] * blocked)
                self.assertEqual(REMARK in str(self.report()["remarks"]), blocked < 6)

    def test_a_hang_says_so_if_there_are_more_streams_than_channels(self):
        body = """
            static const Kernel kStuck{"_Z4spinv", 60'000'000};
            for (auto s : streams) OK(LAUNCH(kStuck, s));
            return cudaDeviceSynchronize()"""
        program = self.compile(f"{PROGRAM} int Body() {{ {body}; }}")
        for connections, shared in ((6, True), (7, False)):
            with self.subTest(connections=connections):
                self.setUp()
                env = {"CUDA_DEVICE_MAX_CONNECTIONS": connections}
                self.run_traced(program, flags=("--hang-timeout", "500ms"), env=env, status=143)
                (hang,) = (finding for finding in self.report()["findings"] if finding["kind"] == "hang")
                self.assertEqual(f"share {connections} channels" in str(hang), shared)

    def test_one_behind_a_host_function_needs_a_channel_too(self):
        body = "for (auto s : streams) OK(cudaLaunchHostFunc(s, [](void*) { pause(); }, nullptr))"
        self.assertEqual(self.markers(body, 5), [1, 1])

    def test_a_stream_needs_one_channel_and_gives_it_back(self):
        body = "for (auto s : streams) OK(LAUNCH(kSpin, s) || LAUNCH(kSpin, s) || cudaStreamSynchronize(s))"
        self.assertEqual(self.markers(body, 5), [1, 2] * 6)
        self.assertNotIn(REMARK, str(self.report()["remarks"]))

    def test_a_marker_comes_once_there_is_a_channel(self):
        self.assertEqual(
            self.markers(
                """for (int i : {0, 1, 2, 2}) OK(LAUNCH(kLong, streams[i]));
                OK(cudaStreamSynchronize(streams[0]) || cudaStreamSynchronize(streams[3]))""",
                connections=5,
            ),
            [1, 1, 1, 2],
        )

    def test_it_gets_time_to_pass_before_a_free_in_stream_order(self):
        body = """
            void* spare;
            OK(cudaMallocAsync(&data, 64, streams[3]) || cudaMallocAsync(&spare, 64, streams[3]));
            OK(cudaFreeAsync(spare, streams[3]) || LAUNCH(kLong, streams[0]));
            static const Kernel kLonger{"_Z4spinv", 5'000'000};
            for (int i : {1, 2}) OK(LAUNCH(kLonger, streams[i]));
            OK(cudaStreamSynchronize(streams[0]) || cudaEventQuery(event) || cudaFreeAsync(data, streams[3]))"""
        self.assertEqual(self.markers(body, connections=5), [1, 1, 1])
        *_, query, free = self.records()[0]["calls"]
        self.assertGreaterEqual(free["entered"] - query["entered"], 100_000)

    def test_it_goes_ahead_of_what_waits_for_the_kernel_anyway(self):
        for call, expected in {
            "LAUNCH(kLong, s)": [1],
            "cudaMemsetAsync(data, 0, 64, s)": [1, 2],
            "cudaMemcpyAsync(&event, data, 8, cudaMemcpyDeviceToHost, s)": [1, 2],
            "cudaEventRecord(event, streams[1]) || cudaStreamWaitEvent(s, event, 0)": [1],
            "cudaDeviceSynchronize()": [1],
            "cudaFree(data)": [1],
        }.items():
            with self.subTest(call):
                self.assertEqual(self.markers(f"auto s = streams[0]; OK(LAUNCH(kLong, s) || {call})"), expected)

    def test_it_goes_ahead_of_nothing_else(self):
        for interval in (1, 16):
            for call, expected in {
                "cudaEventRecord(event, s)": [],
                "cudaStreamSynchronize(streams[1])": [],
                "cudaMalloc(&data, 64)": [],
                "cudaStreamDestroy(s)": [],
                "cudaMemcpyAsync(pinned, data, 64, cudaMemcpyDeviceToHost, s)": [2] * (interval == 1),
            }.items():
                with self.subTest(call, interval=interval):
                    body = f"auto s = streams[0]; OK(LAUNCH(kLong, s) || {call})"
                    self.assertEqual(self.markers(body, CULPRIT_MARKERS=interval), expected)

    def test_it_is_not_left_for_after_work_on_the_legacy_stream(self):
        self.assertEqual(
            self.markers("""
                cudaStream_t blocking;
                OK(cudaStreamCreate(&blocking) || LAUNCH(kLong, streams[0]) || LAUNCH(kLong, blocking));
                OK(LAUNCH(kLong, nullptr))"""),
            [1],
        )
        *_, blocking, _ = self.records()[0]["calls"]
        self.assertEqual(self.records()[0]["markers"][-1]["stream"], blocking["stream"]["id"])

    def test_a_fault_is_still_exact_on_one_stream(self):
        self.markers("""
            OK(LAUNCH(kSpin, streams[0]) || LAUNCH(kLong, streams[0]));
            OK(LAUNCH(kFault, streams[0]));  // blame
            OK(LAUNCH(kSpin, streams[0]));
            REQUIRE(cudaStreamSynchronize(streams[0]) == cudaErrorIllegalAddress)""")
        (fault,) = (finding for finding in self.report()["findings"] if finding["kind"] == "device-fault")
        self.assertEqual((fault["site"]["line"], fault["exact"]), (self.line_of(self.program, "// blame"), True))

    def test_a_free_that_may_have_come_too_early_is_no_pass(self):
        self.markers("""
            static const Kernel kSlowStore{"_Z9slowStorePi", 400'000, cudaSuccess, 1};
            OK(cudaMallocAsync(&data, 64, streams[0]) || LAUNCH(kSlowStore, streams[0], &data));
            OK(cudaFreeAsync(data, streams[1]))""")
        (caveat,) = self.report()["caveats"]
        self.assertIn("1 operation may have been in flight when its memory was released", caveat)
