"""Each call makes one record that holds what matters of it, however the program reaches CUDA."""

from support import paths
from support.case import REAL, SHARED, STATIC, Case

PIPELINE = """
    int main() {
      void* data;
      cudaStream_t stream;
      OK(cudaMalloc(&data, 4096));
      OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      OK(LAUNCH(kStore, stream, &data));
      OK(LAUNCH(kSpin, stream));
      OK(cudaFree(data));
      OK(cudaStreamDestroy(stream));
    }"""
PIPELINE_CALLS = (
    ["cudaMalloc", "cudaStreamCreateWithFlags"] + ["cudaLaunchKernel"] * 2 + ["cudaFree", "cudaStreamDestroy"]
)


def runtime_calls(process):
    return [call for call in process["calls"] if call["api"].startswith("cuda")]


class CallsTest(Case):
    def traced(self, text, link=SHARED, flags=(), env=None):
        self.run_preloaded(self.compile(text, link=link, flags=flags), env=env)
        (process,) = self.records()
        self.assertEqual((process["damage"], process["lost"]), ([], 0))
        return process

    def check_pipeline(self, link, runtime, flags=()):
        process = self.traced(PIPELINE, link, flags)
        calls = runtime_calls(process)
        self.assertEqual([call["api"] for call in calls], PIPELINE_CALLS)
        self.assertNotIn("cuLaunchKernel", [call["api"] for call in process["calls"]])
        allocation, creation, store, _, release, _ = calls
        self.assertEqual((allocation["bytes"], allocation["handle"]), (4096, release["handle"]))
        self.assertEqual((store["kernel"], store["shape"]), ("_Z5storePi", [2, 1, 1, 256, 1, 1, 0]))
        self.assertEqual(store["arguments"], [0, allocation["handle"]])
        self.assertEqual(store["stream"], creation["stream"])
        self.assertEqual(store["stream"]["kind"], "STREAM_KIND_NON_BLOCKING")
        self.assertTrue(store["loaded_module"])
        self.assertEqual([marker["value"] for marker in process["markers"]], [1, 2])
        self.assertEqual((release["before"]["done"], release["after"]), ([1], {}))
        for call in calls:
            self.assertEqual(call["modules"][:3], [runtime, "program", "libc.so.6"], call["api"])
        self.assertEqual(process["sources"]["cupti"], "CUPTI_STATE_LIVE")
        self.assertEqual(process["contexts"][0]["device"]["name"], "Stand-in GPU")
        self.assertEqual(process["ended"], {})

    def test_shared_runtime(self):
        self.check_pipeline(SHARED, f"libcudart.so.{paths.CUDA_MAJOR}")

    def test_static_runtime(self):
        self.check_pipeline(STATIC, "program")

    def test_optimized_program_at_a_fixed_address(self):
        self.check_pipeline(SHARED, f"libcudart.so.{paths.CUDA_MAJOR}", ["-O2", "-no-pie", "-fno-plt"])

    def test_driver_calls_outside_the_runtime(self):
        process = self.traced(
            """
            #include <cuda.h>
            int main() {
              CUcontext context;
              CUdeviceptr data;
              void* arguments[] = {&data};
              OK(cuInit(0));
              OK(cuDevicePrimaryCtxRetain(&context, 0));
              OK(cuCtxSetCurrent(context));
              OK(cuMemAlloc(&data, 64));
              OK(cuLaunchKernel((CUfunction)&kStore, 3, 1, 1, 32, 1, 1, 16, nullptr, arguments, nullptr));
            }""",
            link=["-lcuda"],
        )
        *_, allocation, launch = process["calls"]
        self.assertEqual([allocation["api"], launch["api"]], ["cuMemAlloc", "cuLaunchKernel"])
        self.assertEqual((launch["kernel"], launch["arguments"]), ("_Z5storePi", [0, allocation["handle"]]))
        self.assertEqual(launch["modules"][:2], ["libcuda.so.1", "program"])

    def test_packed_arguments_have_their_sizes_only_where_those_differ(self):
        process = self.traced(
            """
            #include <cuda.h>
            int main() {
              CUcontext context;
              CUdeviceptr packed[2] = {};
              OK(cuInit(0));
              OK(cuDevicePrimaryCtxRetain(&context, 0));
              OK(cuCtxSetCurrent(context));
              for (size_t bytes = 4; bytes <= 16; bytes *= 2) {
                void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, nullptr};
                cuLaunchKernel((CUfunction)&kStore, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra);
              }
            }""",
            link=["-lcuda"],
        )
        sizes = [(call.get("packed_bytes"), call.get("parameter_bytes")) for call in process["calls"][-3:]]
        self.assertEqual(sizes, [(4, 8), (None, None), (16, 8)])

    def test_compiler_generated_launch_has_the_public_name(self):
        process = self.traced("""
            extern "C" cudaError_t __cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t);
            int main() {
              for (int i = 0; i < 2; ++i) OK(__cudaLaunchKernel(&kEmpty, 1, 1, nullptr, 0, nullptr));
            }""")
        launches = [(call["api"], call["kernel"], call["ticket"]) for call in runtime_calls(process)]
        self.assertEqual(launches, [("cudaLaunchKernel", "_Z5emptyv", ticket) for ticket in (1, 2)])

    def test_per_thread_default_streams_differ(self):
        process = self.traced(
            """
            void* Work(void*) { OK(LAUNCH(kEmpty, nullptr)); OK(cudaStreamSynchronize(nullptr)); return nullptr; }
            int main() {
              Work(nullptr);
              pthread_t thread;
              pthread_create(&thread, nullptr, Work, nullptr);
              pthread_join(thread, nullptr);
            }""",
            flags=["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"],
        )
        streams = [call["stream"] for call in runtime_calls(process)]
        self.assertEqual({stream["kind"] for stream in streams}, {"STREAM_KIND_PER_THREAD"})
        self.assertEqual([stream["id"] for stream in streams], [1, 1, 2, 2])
        self.assertEqual([marker["value"] for marker in process["markers"]], [1, 1])

    def test_reused_handle_is_a_new_stream(self):
        process = self.traced("""
            int main() {
              for (int i = 0; i < 2; ++i) {
                cudaStream_t stream;
                OK(cudaStreamCreate(&stream));
                OK(LAUNCH(kSpin, stream));
                OK(cudaStreamDestroy(stream));
              }
            }""")
        first, second = [call["stream"] for call in process["calls"] if call["api"] == "cudaLaunchKernel"]
        handles = [call["handle"] for call in process["calls"] if call["api"] == "cudaStreamCreate"]
        self.assertEqual(handles, [handles[0]] * 2)
        self.assertNotEqual(first["id"], second["id"])

    def test_failed_launch_has_limits_and_the_drivers_words(self):
        process = self.traced("int main() { cudaLaunchKernel(&kEmpty, 1, 1025, nullptr, 0, nullptr); }", STATIC)
        launch = process["calls"][-1]
        self.assertEqual((launch["result"], launch["limits"]["max_threads"]), (1, 1024))
        if paths.CUDA_MAJOR >= 13:
            self.assertEqual(launch["driver_log"], "The launch configuration is out of range")
        self.assertEqual(process["markers"], [])

    def test_fault_leaves_the_last_finished_launch(self):
        process = self.traced("""
            int main() {
              for (int i = 1; i <= 60; ++i) OK(LAUNCH(i == 37 ? kAssert : kEmpty, nullptr));
              REQUIRE(cudaDeviceSynchronize() == cudaErrorAssert);
            }""")
        self.assertEqual(process["calls"][-1]["after"]["done"], [36])
        self.assertIn("index < size", process["device_assert"])

    def test_markers_work_again_after_a_reset(self):
        process = self.traced("""
            int main() {
              OK(LAUNCH(kFault, nullptr));
              REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
              OK(cudaDeviceReset());
              OK(LAUNCH(kSpin, nullptr));
              OK(cudaDeviceSynchronize());
            }""")
        before, _, reset, after, _ = runtime_calls(process)
        self.assertEqual(reset["destroyed_context"], before["context"])
        self.assertNotEqual(before["context"], after["context"])
        self.assertEqual([marker.get("value") for marker in process["markers"]], [1, 1])

    def test_markers_stay_out_of_a_capture_unless_asked_for(self):
        program = self.compile("""
            int main() {
              cudaStream_t stream, side;
              cudaEvent_t event;
              cudaGraph_t graph;
              cudaGraphExec_t executable;
              OK(cudaStreamCreate(&stream) || cudaStreamCreate(&side) || cudaEventCreate(&event));
              OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
              OK(LAUNCH(kEmpty, stream));
              OK(cudaEventRecord(event, stream) || cudaStreamWaitEvent(side, event));
              OK(LAUNCH(kFault, side));
              OK(cudaEventRecord(event, side) || cudaStreamWaitEvent(stream, event));
              OK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&executable, graph, 0));
              OK(cudaGraphLaunch(executable, stream));
              REQUIRE(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress);
            }""")
        for interval, markers in ((0, 1), (1, 3)):
            with self.subTest(interval):
                trace = self.folder / f"trace{interval}"
                self.run_preloaded(program, env={"CULPRIT_GRAPH_MARKERS": interval, "CULPRIT_OUTPUT": trace})
                (process,) = self.records(trace)
                kinds = [
                    call["stream"].get("kind")
                    for call in process["calls"]
                    if call["api"].endswith(("Kernel", "Launch")) and "stream" in call
                ]
                self.assertEqual(kinds, ["STREAM_KIND_CAPTURE"] * 2 + [None])
                self.assertEqual(len([marker for marker in process["markers"] if "value" in marker]), markers)

    def test_real_runtime_without_a_driver(self):
        program = self.compile(
            """
            int main() {
              void* data;
              const cudaError_t result = cudaMalloc(&data, 64);
              printf("%d %d %s %d\\n", result, cudaPeekAtLastError(), cudaGetErrorName(result),
                     cudaCreateChannelDesc(8, 16, 0, 0, cudaChannelFormatKindFloat).y);
            }""",
            link=[paths.REAL_RUNTIME],
        )
        plain = self.execute(program, env=REAL).stdout
        self.assertEqual(self.run_preloaded(program, env=REAL).stdout, plain)
        calls = runtime_calls(self.records()[0])
        self.assertEqual((calls[0]["api"], calls[0]["result"]), ("cudaMalloc", int(plain.split()[0])))
        self.assertEqual(len(calls), 4)
        self.assertEqual(calls[0]["modules"][1], "program")

    def test_a_call_that_is_refused_in_a_host_function(self):
        program = self.compile("""
            void Release(void* buffer) {
              REQUIRE(cudaFreeHost(buffer) == cudaErrorNotPermitted);  // refused
            }
            int main() {
              void* buffer;
              OK(cudaMallocHost(&buffer, 64) || cudaLaunchHostFunc(nullptr, Release, buffer) || cudaDeviceSynchronize());
            }""")
        self.run_traced(program)
        (leak,) = [finding for finding in self.report()["findings"] if finding["kind"] == "leak"]
        related = [(each["role"], each["site"]["line"]) for each in leak["related"]]
        self.assertEqual(related, [("refused-release", self.line_of(program, "// refused"))])

    def test_a_refusal_that_cupti_reports_is_recorded_once(self):
        process = self.traced("""
            const Kernel kRefused{"_Z7refusedv", 0, cudaErrorNotPermitted};
            int main() { OK(LAUNCH(kRefused, nullptr)); REQUIRE(cudaDeviceSynchronize() == cudaErrorNotPermitted); }""")
        self.assertEqual(
            [call["api"] for call in runtime_calls(process)], ["cudaLaunchKernel", "cudaDeviceSynchronize"]
        )

    def test_runtime_loaded_locally(self):
        host = self.compile(
            """
            int main(int, char** words) { return ((int (*)())dlsym(dlopen(words[1], RTLD_NOW | RTLD_LOCAL), "Work"))() < 0; }
            """,
            "host",
            link=[],
        )
        work = 'extern "C" int Work() { void* data; return cudaMalloc(&data, 64) + 1; }'
        plugin = self.compile(work, "plugin.so", flags=["-shared", "-fPIC"])
        for name, env in (("real", REAL), ("standin", {})):
            with self.subTest(name):
                self.run_preloaded(host, plugin, env=env | {"CULPRIT_OUTPUT": name})
                (call,) = runtime_calls(self.records(self.folder / name)[0])
                self.assertEqual((call["api"], call["modules"][1:3]), ("cudaMalloc", ["plugin.so", "host"]))

    def test_each_copy_of_the_runtime_is_named(self):
        work = 'extern "C" int Work() { return cudaSetDevice(9) + 1; }'
        library = self.compile(work, "libclosed.so", STATIC, ["-shared", "-fPIC", "-Wl,--exclude-libs,ALL"])
        process = self.traced(
            'extern "C" int Work(); int main() { Work(); OK(cudaGetLastError()); cudaSetDevice(9); }',
            [library, *SHARED],
        )
        failures = [call["modules"][0] for call in runtime_calls(process) if call["result"] != 0]
        self.assertEqual(failures, ["libclosed.so", f"libcudart.so.{paths.CUDA_MAJOR}"])
