"""Beside another CUPTI client, without CUPTI, and with NVTX."""

from support import paths
from support.case import SHARED, STATIC, Case

CLIENT = """
    #include <cupti_callbacks.h>
    #include <cupti_runtime_cbid.h>
    extern "C" int cuptiFinalize();
    int seen = 0;
    void Count(void* counter, CUpti_CallbackDomain, CUpti_CallbackId, const void*) { ++*(int*)counter; }
    int main(int count, char**) {
      if (count > 1) OK(cudaFree(nullptr));
      for (int round = 0; round < 2; ++round) {
        CUpti_SubscriberHandle client, second;
        OK(cuptiSubscribe(&client, Count, &seen));
        REQUIRE(cuptiSubscribe(&second, Count, &seen) == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
        OK(cuptiEnableCallback(1, client, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000));
        OK(LAUNCH(kEmpty, nullptr) || cudaDeviceSynchronize());
        printf("%d\\n", seen);
        OK(cuptiEnableDomain(1, client, CUPTI_CB_DOMAIN_DRIVER_API));
        OK(cuptiEnableDomain(1, client, CUPTI_CB_DOMAIN_RUNTIME_API));
        for (int i = 0, device; i < 1500; ++i) OK(cudaGetDevice(&device));
        OK(LAUNCH(kEmpty, nullptr));
        printf("%d\\n", seen);
        OK(round == 0 ? cuptiUnsubscribe(client) : cuptiFinalize());
        OK(LAUNCH(kEmpty, nullptr));
        printf("%d\\n", seen);
      }
    }"""

WORK = """
    int main() {
      void* data;
      OK(cudaMalloc(&data, 64));
      OK(LAUNCH(kEmpty, nullptr));
      OK(cudaFree(data));
    }"""
WORK_CALLS = ["cudaMalloc", "cudaLaunchKernel", "cudaFree"]


def names(process):
    return [call["api"] for call in process["calls"] if call["api"].startswith("cuda")]


class CuptiTest(Case):
    def test_second_client_sees_what_it_would_alone(self):
        for name, link in (("shared", SHARED), ("static", STATIC)):
            program = self.compile(CLIENT, name, [*link, "-lcupti"])
            for late in ([], ["late"]):
                with self.subTest(link=name, late=late):
                    trace = self.folder / f"{name}{len(late)}"
                    traced = self.run_preloaded(program, *late, env={"CULPRIT_OUTPUT": trace})
                    self.assertEqual(traced.stdout, self.execute(program, *late).stdout)
                    (process,) = self.records(trace)
                    self.assertEqual(names(process).count("cudaLaunchKernel"), 6)
                    self.assertEqual(names(process).count("cudaGetDevice"), 1000 if link == SHARED else 3000)
                    self.assertEqual(len(process["markers"]), 6)

    def test_no_callback_of_the_drivers_goes_off_for_a_client(self):
        text = """
            #include <cupti.h>
            extern "C" bool cuptiStandinIsEnabled(CUpti_CallbackDomain, CUpti_CallbackId);
            int main() {
              const auto driver = CUPTI_CB_DOMAIN_DRIVER_API;
              const auto getter = CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent;
              CUpti_SubscriberHandle client;
              OK(cudaFree(nullptr));
              OK(cuptiSubscribe(&client, [](void*, auto, auto, const void*) { puts("heard"); }, nullptr));
              REQUIRE(!cuptiStandinIsEnabled(driver, getter));
              OK(cuptiEnableDomain(1, client, driver));
              OK(cuptiEnableCallback(0, client, driver, getter) || cuptiEnableDomain(0, client, driver));
              OK(LAUNCH(kEmpty, nullptr));
              OK(cuptiUnsubscribe(client));
              REQUIRE(cuptiStandinIsEnabled(driver, getter));
            }"""
        self.assertEqual(self.run_preloaded(self.compile(text, link=[*SHARED, "-lcupti"])).stdout, "")

    def check_interposed(self, state, calls=WORK_CALLS):
        (process,) = self.records()
        self.assertEqual((names(process), process["sources"]["cupti"]), (calls, state))
        self.assertFalse(self.report()["complete"])

    def test_cupti_missing(self):
        self.run_preloaded(self.compile(WORK), env={"CULPRIT_CUPTI": self.folder / "absent.so"})
        self.check_interposed("CUPTI_STATE_MISSING")

    def test_cupti_missing_beside_a_static_runtime(self):
        self.run_preloaded(self.compile(WORK, link=STATIC), env={"CULPRIT_CUPTI": self.folder / "absent.so"})
        self.check_interposed("CUPTI_STATE_MISSING", [])

    def test_cupti_taken_by_an_injected_tool(self):
        tool = self.compile(
            """
            #include <cupti_callbacks.h>
            void Say(void*, CUpti_CallbackDomain, CUpti_CallbackId id, const void*) { printf("%u\\n", id); }
            extern "C" int InitializeInjection() {
              CUpti_SubscriberHandle tool;
              OK(cuptiSubscribe(&tool, Say, nullptr) || cuptiEnableDomain(1, tool, CUPTI_CB_DOMAIN_DRIVER_API));
              return 1;
            }""",
            "tool.so",
            ["-lcupti"],
            ["-shared", "-fPIC"],
        )
        program, env = self.compile(WORK), {"CUDA_INJECTION64_PATH": tool}
        alone = self.execute(program, env=env).stdout
        self.assertNotEqual(alone, "")
        self.assertEqual(self.run_preloaded(program, env=env).stdout, alone)
        self.check_interposed("CUPTI_STATE_TAKEN")

    def test_cupti_taken_behind_the_shims_back(self):
        subscribe = f"""
            void Ignore() {{}}
            void* handle;
            const char* name = "libcupti.so.{paths.CUDA_MAJOR}";
            void* subscribe = dlvsym(dlopen(name, RTLD_NOW), "cuptiSubscribe", name);
            int taken = ((int (*)(void**, void (*)(), void*))subscribe)(&handle, Ignore, nullptr);"""
        self.run_preloaded(self.compile(subscribe + WORK))
        self.check_interposed("CUPTI_STATE_TAKEN")

    def test_cupti_detaches(self):
        text = WORK.replace("OK(LAUNCH", "cuptiStandinGiveUp(); OK(LAUNCH")
        self.run_preloaded(self.compile('extern "C" void cuptiStandinGiveUp();' + text, link=[*SHARED, "-lcupti"]))
        self.check_interposed("CUPTI_STATE_DETACHED")


class NvtxTest(Case):
    def test_calls_know_their_ranges(self):
        program = self.compile("""
            #include <nvtx3/nvToolsExt.h>
            void* Helper(void*) { cudaDeviceSynchronize(); return nullptr; }
            int main() {
              nvtxRangePushA("over"), nvtxRangePop();
              const nvtxRangeId_t epoch = nvtxRangeStartA("epoch");
              printf("%d\\n", nvtxRangePushW(L"gr\\u00f6\\u00dfe"));
              cudaFree(nullptr);
              const nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
              nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
              event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
              event.message.registered = nvtxDomainRegisterStringA(domain, "gemm");
              nvtxDomainRangePushEx(domain, &event);
              printf("%d\\n", nvtxRangePop());
              cudaMemset(nullptr, 0, 0);
              pthread_t thread;
              pthread_create(&thread, nullptr, Helper, nullptr), pthread_join(thread, nullptr);
              nvtxDomainRangePop(domain), nvtxRangeEnd(epoch), nvtxRangePop(), nvtxMarkA("end");
              cudaGetLastError();
            }""")
        self.assertEqual(self.run_preloaded(program).stdout, self.execute(program).stdout)
        ranges = [call["ranges"] for call in self.records()[0]["calls"]]
        self.assertEqual(ranges, [["größe", "epoch"], ["gemm", "epoch"], ["epoch"], []])

    def with_payloads(self, *flags):
        if not (paths.CUDA_INCLUDE / "nvtx3/nvToolsExtPayload.h").exists():
            self.skipTest("this toolkit lacks NVTX's payload extension")
        text = """
            #include <nvtx3/nvToolsExtPayload.h>
            int main() {
              const nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
              nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
              event.messageType = NVTX_MESSAGE_TYPE_ASCII, event.message.ascii = "job";
              const nvtxRangeId_t job = nvtxDomainRangeStartEx(domain, &event);
              event.message.ascii = "init", nvtxDomainRangePushEx(domain, &event);
              printf("%d\\n", nvtxRangePushPayload(domain, nullptr, 0));
              cudaFree(nullptr);
              nvtxDomainRangePop(domain), nvtxRangeEndPayload(domain, job, nullptr, 0);
              cudaFree(nullptr);
              printf("%d %d\\n", nvtxRangePopPayload(domain, nullptr, 0), nvtxDomainIsEnabled(domain));
              cudaFree(nullptr);
            }"""
        return self.compile(text, flags=flags)

    def test_a_range_can_end_with_a_payload_as_nccls_do(self):
        program = self.with_payloads()
        self.assertEqual(self.run_preloaded(program).stdout, self.execute(program).stdout)
        self.assertEqual([call["ranges"] for call in self.records()[0]["calls"]], [["init", "job"], ["init"], []])

    def test_the_older_version_of_payloads_gets_its_own_answers(self):
        program = self.with_payloads("-DNVTX_EXT_PAYLOAD_COMPATID=0x0103")
        self.assertEqual(self.run_preloaded(program).stdout.split()[:2], ["-1", "-1"])
        self.assertEqual([call["ranges"] for call in self.records()[0]["calls"]], [["init", "job"], ["init"], []])

    def test_an_unknown_version_of_payloads_is_declined(self):
        program = self.with_payloads("-DNVTX_EXT_PAYLOAD_COMPATID=0x0200")
        self.assertEqual(self.run_preloaded(program).stdout, self.execute(program).stdout)
        self.assertIn("job", self.records()[0]["calls"][-1]["ranges"])

    def test_ranges_alone_leave_no_files(self):
        self.run_preloaded(
            self.compile('#include <nvtx3/nvToolsExt.h>\nint main() { nvtxRangePushA("load"); }', link=[])
        )
        self.assertFalse(self.trace.exists())
