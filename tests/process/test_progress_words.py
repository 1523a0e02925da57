"""The driver's progress words: found wherever they lie, trusted only once proven, and withdrawn when they go wrong."""

from support.case import SHARED_AND_DRIVER, Case, suspect_lines

# Short kernels on `stream`, until its words are in use.
PROGRAM = """
    #include <thread>
    const Kernel kBrief{"_Z5briefv", 300};
    cudaStream_t stream;
    void* data;
    void Launches(int count) {
      for (int i = 0; i < count; ++i) OK(LAUNCH(kBrief, stream));
    }
    void ShowWords() {
      for (int round = 0; round < 40; ++round) {
        static Kernel kernel{"_Z5briefv", 5000};
        OK(LAUNCH(kernel, stream));
        usleep(2000);  // so that the next launch finds it running, however busy the machine is
        Launches(3);
        OK(cudaStreamSynchronize(stream));
      }
    }
    int Body();
    int main(int argc, char**) {
      if (argc == 1) OK(cudaStreamCreate(&stream));
      OK(cudaMalloc(&data, 64));
      ShowWords();
      return Body();
    }
"""
FAULT = """
    Launches(300);
    OK(LAUNCH(kFault, stream));  // blame
    Launches(20);
    REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress)"""


class ProgressWordsTest(Case):
    def traced(self, body, *arguments, layout=None, connections=None, **options):
        self.program = self.compile(f"{PROGRAM} int Body() {{ {body}; return 0; }}", link=SHARED_AND_DRIVER)
        env = {"STANDIN_WORDS": layout, "CUDA_DEVICE_MAX_CONNECTIONS": connections}
        self.run_traced(self.program, *arguments, env=env, **options)
        report = self.report()
        self.uses_words = "progress-words" in report["processes"][0]["sources"]
        self.loud = [finding for finding in report["findings"] if finding["severity"] != "note"]
        return report

    def assert_blames(self, kind):
        found = [(f["site"]["line"], f.get("exact", True)) for f in self.loud if f["kind"] == kind]
        self.assertEqual(found, [(self.line_of(self.program, "// blame"), True)])

    def markers(self):
        return len(self.records()[0]["markers"])

    def test_a_fault_is_exact_with_few_markers(self):
        for layout, arguments in ((None, ()), ("moved", ()), ("crowded", ()), (None, ("legacy",))):
            with self.subTest(layout=layout, arguments=arguments):
                self.setUp()
                self.assertTrue(self.traced(FAULT, *arguments, layout=layout)["complete"])
                self.assert_blames("device-fault")
                self.assertTrue(self.uses_words)
                self.assertLess(self.markers(), 170)

    def test_words_are_proven_by_markers_that_come_late(self):
        self.assertTrue(self.traced(FAULT, connections=1)["complete"])
        self.assert_blames("device-fault")
        self.assertTrue(self.uses_words)

    def test_every_launch_has_a_marker_where_no_word_is_proven(self):
        unsound = [(layout, ()) for layout in ("missing", "starts", "lags", "eager")]
        for layout, flags in (*unsound, (None, ("--no-progress-words",))):
            with self.subTest(layout=layout, flags=flags):
                self.setUp()
                self.assertTrue(self.traced(FAULT, layout=layout, flags=flags)["complete"])
                self.assert_blames("device-fault")
                self.assertEqual((self.uses_words, self.markers()), (False, 481))

    def test_a_search_that_failed_is_made_again(self):
        self.traced(f"Launches(1900); OK(cudaStreamSynchronize(stream)); ShowWords(); {FAULT}", layout="late")
        self.assert_blames("device-fault")
        self.assertTrue(self.uses_words)
        self.assertIn(self.markers(), range(2048, 2300))

    def test_the_debug_log_says_why_a_search_failed(self):
        program = self.compile("""
            int main() {
              for (int i = 0; i < 4200; ++i) {
                OK(LAUNCH(kEmpty, nullptr));
                OK(cudaStreamSynchronize(nullptr));
              }
            }""")
        for layout, reason in (
            ("missing", "the driver's objects hold no word that follows the launches"),
            ("idle", "no word was seen to serve a second launch"),
        ):
            with self.subTest(layout=layout):
                self.setUp()
                log = self.run_traced(program, env={"STANDIN_WORDS": layout}, flags=("--debug-log",)).stderr
                self.assertIn(f"a search for words failed ({reason})", log)

    def test_a_transfer_has_a_marker_unless_it_leaves_a_word(self):
        self.traced(f"""
            OK(cudaMemcpyAsync(data, (char*)data + 32, 32, cudaMemcpyDeviceToDevice, stream));
            OK(cudaMemsetAsync(data, 0, 64, stream));
            {FAULT}""")
        self.assert_blames("device-fault")
        transfers = [call for call in self.records()[0]["calls"] if call["api"].startswith("cudaMem")]
        self.assertEqual([(c.get("by_word"), c.get("marking")) for c in transfers], [(True, None), (None, True)])

    def unmarked_memsets(self):
        memsets = [call for call in self.records()[0]["calls"] if call["api"] == "cudaMemsetAsync"]
        return [at for at, call in enumerate(memsets) if not call.get("marking")]

    def test_the_start_of_a_kernel_takes_the_place_of_a_memsets_marker(self):
        self.traced("""
            static Kernel kernel{"_Z6kernelv"};
            for (int i = 0; i < 200; ++i) {
              OK(cudaMemsetAsync(data, 0, 4, stream));
              if (i == 199) kernel.fault = cudaErrorLaunchFailure;
              OK(LAUNCH(kernel, stream));  // blame
            }
            REQUIRE(cudaStreamSynchronize(stream) == cudaErrorLaunchFailure)""")
        self.assert_blames("device-fault")
        self.assertGreater(len(self.unmarked_memsets()), 100)
        self.assertGreaterEqual(self.unmarked_memsets()[0], 8)

    def test_a_memset_keeps_its_marker_unless_a_launch_follows_at_once(self):
        for between in (
            "usleep(1000)",
            "OK(cudaStreamSynchronize(stream))",
            "OK(cudaEventRecord(event, stream))",
            "OK(cudaStreamWaitEvent(stream, event, 0))",
            "OK(LAUNCH(kEmpty, nullptr))",
        ):
            with self.subTest(between):
                self.setUp()
                self.traced(f"""
                    cudaEvent_t event;
                    OK(cudaEventCreate(&event));
                    for (int i = 0; i < 60; ++i) {{
                      OK(cudaMemsetAsync(data, 0, 4, stream));
                      {between};
                      OK(LAUNCH(kEmpty, stream));
                    }}""")
                self.assertEqual((self.uses_words, self.unmarked_memsets()), (True, []))

    def test_a_memset_that_no_launch_followed_keeps_its_marker_from_then_on(self):
        self.traced("""
            for (int i = 0; i < 400; ++i) {
              OK(cudaMemsetAsync(data, 0, 4, stream));
              if (i % 50 == 49) OK(cudaStreamSynchronize(stream));
              OK(LAUNCH(kEmpty, stream));
            }""")
        unmarked = self.unmarked_memsets()
        self.assertEqual([at for at in unmarked if at % 50 == 49], [unmarked[-1]])

    def test_a_memset_that_no_launch_followed_gets_its_marker_late(self):
        self.traced("""
            static Kernel kernel{"_Z6kernelv"};
            cudaEvent_t event;
            OK(cudaEventCreate(&event));
            for (int i = 0; i < 200; ++i) {
              OK(cudaMemsetAsync(data, 0, 4, stream));
              if (i == 199) OK(cudaEventRecord(event, stream));
              if (i == 199) kernel.fault = cudaErrorLaunchFailure;
              OK(LAUNCH(kernel, stream));  // blame
            }
            REQUIRE(cudaStreamSynchronize(stream) == cudaErrorLaunchFailure)""")
        self.assertGreater(len(self.unmarked_memsets()), 100)
        self.assert_blames("device-fault")

    def test_a_start_that_shows_too_early_withdraws_the_words(self):
        report = self.traced(
            """
            static const Kernel kSlow{"_Z4slowv", 8000};
            for (int i = 0; i < 230; ++i) {
              OK(LAUNCH(kSlow, stream));
              OK(LAUNCH(kEmpty, stream) || LAUNCH(kEmpty, stream));
              OK(cudaStreamSynchronize(stream));
            }""",
            layout="turns-eager",
        )
        self.assertFalse(self.uses_words)
        self.assertIn("before the marker ahead of it", report["caveats"][0])

    def test_words_that_go_wrong_are_withdrawn(self):
        slowly = "for (int i = 0; i < 12; ++i) { Launches(100); OK(cudaStreamSynchronize(stream)); }"
        for layout, connections in (("early", None), ("never", None), ("early", 1), ("never", 1)):
            with self.subTest(layout, connections=connections):
                self.setUp()
                body = f"for (int i = 0; i < 700; ++i) OK(LAUNCH(kSlow, stream)); {slowly}; {FAULT}"
                body = f'static const Kernel kSlow{{"_Z4slowv", 1000}}; {body}'
                report = self.traced(body, layout=layout, connections=connections)
                self.assertFalse(self.uses_words)
                self.assertIn("--no-progress-words", report["caveats"][0])
                (fault,) = self.loud
                self.assertEqual(
                    (fault["site"]["line"], fault["exact"]), (self.line_of(self.program, "// blame"), False)
                )

    def test_launches_that_overtake_a_checking_marker_withdraw_nothing(self):
        report = self.traced("""
            static Kernel kernel{"_Z6kernelv"};
            OK(LAUNCH(kernel, stream) || cudaStreamSynchronize(stream));
            Launches(20);
            StandinBeforeNextWrite([] {
              std::thread([] {
                OK(cudaSetDevice(0));
                Launches(1);
                kernel.fault = cudaErrorIllegalAddress;
                OK(LAUNCH(kernel, stream));  // blame
              }).join();
            });
            Launches(300);
            REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress)""")
        self.assertEqual((report["caveats"], self.uses_words), ([], True))
        (fault,) = self.loud
        self.assertIn(self.line_of(self.program, "// blame"), suspect_lines(fault))
        self.assertFalse(fault["exact"])

    def test_words_that_vanish_crash_nothing(self):
        body = "OK(cudaStreamSynchronize(stream)); " + "for (int i = 0; i < 900; ++i) OK(LAUNCH(kEmpty, stream));"
        report = self.traced(f"{body} OK(cudaFree(data) || cudaStreamDestroy(stream))", layout="unmapped")
        self.assertEqual((self.loud, report["complete"]), ([], False))

    def test_only_a_free_that_waited_is_a_hidden_sync(self):
        self.traced("""
            void* other;
            OK(cudaMalloc(&other, 64) || LAUNCH(kSpin, stream) || cudaStreamSynchronize(stream));
            OK(LAUNCH(kSpin, stream));
            usleep(400'000);
            OK(cudaFree(other));
            OK(LAUNCH(kSpin, stream));
            OK(cudaFree(data));  // blame
            OK(cudaStreamDestroy(stream))""")
        self.assert_blames("hidden-sync")
        self.assertEqual(len(self.loud), 1)
        self.assertEqual([call.get("by_word") for call in self.records()[0]["calls"][-5:-2:2]], [True, True])

    def test_the_launcher_sees_which_kernel_hangs(self):
        body = """
            static Kernel kernel{"_Z6kernelv"};
            OK(LAUNCH(kernel, stream) || cudaStreamSynchronize(stream));
            kernel.microseconds = 200'000;
            OK(LAUNCH(kernel, stream));
            kernel.microseconds = 60'000'000;
            OK(LAUNCH(kernel, stream));  // blame
            Launches(3);
            cudaStreamSynchronize(stream)"""
        self.traced(body, flags=("--hang-timeout", "1s"), status=143)
        self.assert_blames("hang")
        self.assertTrue(self.uses_words)

    def test_a_busy_stream_gets_a_marker_before_it_is_destroyed(self):
        self.traced("Launches(500); OK(cudaStreamDestroy(stream) || cudaFree(data))")
        self.assertEqual(self.records()[0]["markers"][-1]["value"], 660)
