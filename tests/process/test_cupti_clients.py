"""Profilers that find CUPTI for themselves, and the choice among several CUPTI files."""

import shutil

from support import paths
from support.case import SHARED, STATIC, Case

NAME = f"libcupti.so.{paths.CUDA_MAJOR}"
VERSION = 130001 if paths.CUDA_MAJOR == 13 else 28
LIBRARY = ["-shared", "-fPIC"]

# Each profiler defines CUPTI(name) as the way to call one of CUPTI's functions.
PROFILE = """
    #include <cupti.h>
    extern "C" CUptiResult cuptiStandinEnabledKinds(CUpti_SubscriberHandle, uint64_t*);
    extern "C" CUptiResult cuptiGetEnabledCallbacks(CUpti_SubscriberHandle, CUpti_CallbackDomain, uint32_t*, uint32_t*, uint32_t*);
    int seen = 0;
    void Count(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) { ++seen; }
    extern "C" void Profile(void (*work)()) {
      for (int round = 0; round < 2; ++round) {
        CUpti_SubscriberHandle handle, second;
        uint64_t before, kinds;
        uint32_t ids[2] = {}, size = sizeof ids[0], count;
        OK(CUPTI(cuptiSubscribe)(&handle, Count, nullptr));
        REQUIRE(CUPTI(cuptiSubscribe)(&second, Count, nullptr) == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
        for (uint32_t id : {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch}) {
          OK(CUPTI(cuptiEnableCallback)(1, handle, CUPTI_CB_DOMAIN_DRIVER_API, id));
        }
        OK(CUPTI(cuptiStandinEnabledKinds)(handle, &before));
        OK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMSET));
        OK(CUPTI(cuptiStandinEnabledKinds)(handle, &kinds));
        OK(CUPTI(cuptiGetEnabledCallbacks)(handle, CUPTI_CB_DOMAIN_DRIVER_API, ids, &size, &count));
        work();
        OK(CUPTI(cuptiUnsubscribe)(handle));
        REQUIRE(CUPTI(cuptiUnsubscribe)(handle) == CUPTI_ERROR_INVALID_PARAMETER);
        OK(CUPTI(cuptiFinalize)());
        work();
        printf("seen %d, kinds %lu then %lu, %u enabled: %u %u\\n", seen, before, kinds, count, ids[0], ids[1]);
      }
    }"""
LOOKED_UP = """
    #include <initializer_list>
    #define CUPTI(name) ((decltype(&name))dlsym(dlopen(getenv("FILE"), RTLD_LAZY), #name))"""
GLOBAL = """
    #include <initializer_list>
    #define CUPTI(name) (dlopen(getenv("FILE"), RTLD_LAZY | RTLD_GLOBAL), (decltype(&name))dlsym(RTLD_DEFAULT, #name))"""
LINKED = """
    #include <initializer_list>
    #define CUPTI(name) name"""
HOST = """
    void Work() { OK(LAUNCH(kEmpty, nullptr)); }
    int main(int count, char** words) {
      if (count > 2) OK(cudaFree(nullptr));
      ((void (*)(void (*)()))dlsym(dlopen(words[1], RTLD_NOW), "Profile"))(Work);
    }"""
WORK = "int main() { OK(LAUNCH(kEmpty, nullptr)); }"


class CuptiCase(Case):
    def copy_of_cupti(self, folder):
        (self.folder / folder).mkdir(parents=True)
        return shutil.copy(paths.STANDIN / NAME, self.folder / folder / NAME)

    def other_cupti(self, folder, version, subscribe="return 15;", more=""):
        """A CUPTI of some version, which by default refuses to start."""
        (self.folder / folder).mkdir(parents=True)
        text = f"""
            extern "C" {{
            int cuptiGetVersion(unsigned* version) {{ return *version = {version}, 0; }}
            int cuptiSubscribe(void** handle) {{ {subscribe} }}
            int cuptiEnableCallback() {{ return 0; }}
            int cuptiEnableDomain() {{ return 0; }}
            {more}
            }}"""
        return self.compile(text, f"{folder}/{NAME}", [], LIBRARY)

    def sources(self):
        return self.records()[0]["sources"]


class ClientTest(CuptiCase):
    def check_both_see_all(self, name, profiler, env):
        for link, libraries in (("shared", SHARED), ("static", STATIC)):
            program = self.folder / link if (self.folder / link).exists() else self.compile(HOST, link, libraries)
            for late in ([], ["late"]):
                with self.subTest(name, link=link, late=late):
                    self.trace = self.folder / f"{name}-{link}-{len(late)}"
                    alone = self.execute(program, profiler, *late, env=env).stdout
                    self.assertIn("seen 4, kinds 0 then 4, 2 enabled", alone)
                    traced = self.run_preloaded(program, profiler, *late, env=env)
                    self.assertEqual((traced.stdout, traced.stderr), (alone, ""))
                    (process,) = self.records()
                    self.assertEqual(process["sources"]["cupti"], "CUPTI_STATE_LIVE")
                    self.assertEqual([call["api"] for call in process["calls"]].count("cudaLaunchKernel"), 4)
                    self.assertEqual(len(process["markers"]), 4)

    def test_client_that_looks_cupti_up(self):
        copy = self.copy_of_cupti("own")
        for way, prelude in (("handle", LOOKED_UP), ("global", GLOBAL)):
            profiler = self.compile(prelude + PROFILE, f"{way}.so", [], LIBRARY)
            self.check_both_see_all(f"{way}-same", profiler, {"FILE": NAME})
            self.check_both_see_all(f"{way}-other", profiler, {"FILE": copy})

    def test_client_that_is_linked_against_another_file(self):
        profiler = self.compile(LINKED + PROFILE, "linked.so", ["-lcupti"], LIBRARY)
        program = self.compile(HOST, link=[*SHARED, "-Wl,--no-as-needed", "-lcupti"])
        alone = self.execute(program, profiler).stdout
        copy = self.copy_of_cupti("named")
        self.assertEqual(self.run_preloaded(program, profiler, env={"CULPRIT_CUPTI": copy}).stdout, alone)
        self.assertEqual((self.sources()["cupti"], self.sources()["cupti_detail"]), ("CUPTI_STATE_LIVE", str(copy)))

    def test_client_has_cupti_to_itself_when_it_is_switched_off(self):
        profiler, program = self.compile(LOOKED_UP + PROFILE, "profiler.so", [], LIBRARY), self.compile(HOST)
        env = {"FILE": self.copy_of_cupti("own"), "CULPRIT_CUPTI": "off"}
        traced = self.run_preloaded(program, profiler, "late", env=env)
        self.assertEqual(traced.stdout, self.execute(program, profiler, "late", env=env).stdout)
        self.assertFalse(self.report()["complete"])

    def test_client_of_a_newer_file_is_told_of_the_older_one(self):
        newer = self.other_cupti("newer", VERSION + 900, more="int cuptiNew() { return 0; }")
        program = self.compile(f"""
            int main() {{
              OK(cudaFree(nullptr));
              void *cupti = dlopen("{newer}", RTLD_LAZY), *handle;
              REQUIRE(dlsym(cupti, "cuptiNew") == nullptr && dlerror() != nullptr);
              OK(((int (*)(void**, void*, void*))dlsym(cupti, "cuptiSubscribe"))(&handle, nullptr, nullptr));
            }}""")
        (line,) = self.run_preloaded(program).stderr.splitlines()
        self.assertIn(str(newer), line)
        self.assertIn("--cupti", line)

    def test_client_gets_the_nvtx_callbacks_that_it_asks_for(self):
        text = """
            #include <cupti.h>
            #include <nvtx3/nvToolsExt.h>
            void Print(void*, CUpti_CallbackDomain, CUpti_CallbackId id, const void* data) {
              auto* call = (const CUpti_NvtxData*)data;
              printf("%s %s\\n", call->functionName, id == CUPTI_CBID_NVTX_nvtxRangePop ? "" : *(char**)call->functionParams);
            }
            int main() {
              CUpti_SubscriberHandle handle;
              OK(cuptiSubscribe(&handle, Print, nullptr));
              nvtxRangePushA("unasked"), nvtxRangePop();
              OK(cuptiEnableDomain(1, handle, CUPTI_CB_DOMAIN_NVTX));
              nvtxRangePushA("step"), cudaFree(nullptr), nvtxRangePop();
            }"""
        traced = self.run_preloaded(self.compile(text, link=[*SHARED, "-lcupti"]))
        self.assertEqual(traced.stdout, "nvtxRangePushA step\nnvtxRangePop \n")
        self.assertEqual(self.records()[0]["calls"][0]["ranges"], ["step"])


class ChoiceTest(CuptiCase):
    """The loader's search path comes before CUDA_HOME, and the file beside the runtime before both."""

    def run_with(self, first, **env):
        runtime = self.folder / "runtime"
        runtime.mkdir(exist_ok=True)
        for name in (f"libcudart.so.{paths.CUDA_MAJOR}", "libcuda.so.1"):
            shutil.copy(paths.STANDIN / name, runtime)
        self.good = self.copy_of_cupti("toolkit/lib")
        env |= {"LD_LIBRARY_PATH": f"{runtime}:{first.parent}", "CUDA_HOME": self.folder / "toolkit"}
        self.run_preloaded(self.compile(WORK), env=env)

    def check_gives_way(self, first):
        self.run_with(first)
        self.assertEqual(
            (self.sources()["cupti"], self.sources()["cupti_detail"]), ("CUPTI_STATE_LIVE", str(self.good))
        )
        self.assertEqual(len(self.records()[0]["markers"]), 1)

    def test_one_that_refuses_gives_way(self):
        self.check_gives_way(self.other_cupti("first", VERSION))

    def test_one_too_new_for_the_driver_gives_way(self):
        self.check_gives_way(self.other_cupti("first", 140000, "abort();"))

    def test_one_too_old_for_the_runtime_gives_way(self):
        self.check_gives_way(self.other_cupti("first", 18, "abort();"))

    def test_a_file_that_is_no_cupti_gives_way(self):
        (self.folder / "first").mkdir()
        self.check_gives_way(self.compile("int unrelated;", f"first/{NAME}", [], LIBRARY))

    def test_a_named_one_that_refuses_is_reported(self):
        named = self.other_cupti("first", VERSION)
        self.run_with(named, CULPRIT_CUPTI=named)
        self.assertEqual(self.sources()["cupti"], "CUPTI_STATE_MISSING")
        self.assertIn(str(named), self.sources()["cupti_detail"])

    def test_one_older_than_the_runtime_cannot_vouch(self):
        named = self.other_cupti("first", 18, "return *handle = handle, 0;")
        self.run_with(named, CULPRIT_CUPTI=named)
        self.assertEqual(self.sources()["cupti"], "CUPTI_STATE_OLD")
        report = self.report()
        self.assertFalse(report["complete"])
        self.assertIn(str(named), str(report["caveats"]))
