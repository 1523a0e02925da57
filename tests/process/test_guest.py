"""The shim is a guest: the program cannot tell that it is there."""

import re
import stat

from support import paths
from support.case import REAL, SHARED, STATIC, Case

EXPORTS_TABLE = paths.SOURCE / "shim/api/runtime_exports.txt"


class ExportsTest(Case):
    def exports(self, library):
        lines = self.execute("nm", "--dynamic", "--defined-only", "--with-symbol-versions", library).stdout.splitlines()
        return {line.split()[2] for line in lines if line.split()[1] != "A"}

    def test_needs_only_libc(self):
        needed = set(re.findall(r"NEEDED.*\[(.*)\]", self.execute("readelf", "--dynamic", paths.SHIM).stdout))
        self.assertEqual(needed - {"ld-linux-x86-64.so.2", "libdl.so.2", "libpthread.so.0"}, {"libc.so.6"})

    def test_default_exports_are_few(self):
        visible = {name.partition("@")[0] for name in self.exports(paths.SHIM) if not re.search(r"\w@libcu", name)}
        from_libc = {"_exit", "_Exit", "dlclose", "dlsym"}
        injection = {"InitializeInjection", "InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"}
        self.assertEqual(visible, {"__asan_default_options", *injection, *from_libc})

    def test_every_function_of_the_toolkits_runtime_is_known(self):
        glue = {line.split()[0] for line in EXPORTS_TABLE.read_text().splitlines() if line.endswith(" glue")}
        real = {name.replace("@@", "@") for name in self.exports(paths.REAL_RUNTIME)}
        self.assertGreater(len(real), 300)
        unknown = {name for name in real - self.exports(paths.SHIM) if name.partition("@")[0] not in glue}
        self.assertEqual(unknown, set(), f"add these to {EXPORTS_TABLE}")

    def test_invents_no_cuda(self):
        program = self.compile(
            """
            #pragma weak cudaMalloc
            extern "C" [[gnu::weak]] int cuptiFinalize();
            int main() {
              REQUIRE(&cudaMalloc == nullptr && &cuptiFinalize == nullptr);
              REQUIRE(dlsym(RTLD_DEFAULT, "cudaFree") == nullptr && dlsym(RTLD_DEFAULT, "cuptiSubscribe") == nullptr);
            }""",
            link=[],
        )
        self.run_preloaded(program)

    def test_includes_go_one_way(self):
        allowed = {"shim": ("shim/",), "collector": ("collector/", "shim/protocol/")}
        allowed["viewer"] = ("viewer/", *allowed["collector"])
        for folder, prefixes in allowed.items():
            for source in (paths.SOURCE / folder).rglob("*"):
                if source.suffix in (".h", ".cc"):
                    for included in re.findall(r'^#include "(.*)"', source.read_text(encoding="utf-8"), re.MULTILINE):
                        self.assertTrue(included.startswith(prefixes), f"{source} includes {included}")


class GuestTest(Case):
    def test_errno_last_error_and_dlerror_are_untouched(self):
        text = """
            #define QUIET(call) errno = EDOM, (call), printf("%d %d\\n", errno, cudaPeekAtLastError())
            int main() {
              void* data;
              cudaStream_t stream;
              cudaFree(nullptr);
              cudaSetDevice(9);
              for (int i = 0; i < 5000; ++i) {
                QUIET(cudaStreamCreate(&stream));
                QUIET(LAUNCH(kStore, stream, &data));
                QUIET(cudaStreamDestroy(stream));
              }
              QUIET(cudaMalloc(&data, size_t{1} << 50));
              QUIET(cudaGetLastError());
              REQUIRE(dlerror() == nullptr);
            }"""
        for name, link in (("shared", SHARED), ("static", STATIC)):
            with self.subTest(name):
                program = self.compile(text, name, link)
                traced = self.run_preloaded(program, env={"CULPRIT_OUTPUT": f"{name}.trace"})
                self.assertTrue(traced.stdout == self.execute(program).stdout)
                self.assertGreater(len(self.records(self.folder / f"{name}.trace")[0]["calls"]), 30000)

    def test_signals_threads_and_low_descriptors_are_untouched(self):
        program = self.compile("""
            int main() {
              OK(LAUNCH(kEmpty, nullptr));
              printf("%d\\n", open("/dev/null", O_RDONLY));
              FILE* status = fopen("/proc/self/status", "r");
              for (char line[256]; fgets(line, sizeof line, status);) {
                if (strstr(line, "SigCgt") || strstr(line, "SigIgn") || strstr(line, "SigBlk") || strstr(line, "Threads")) {
                  fputs(line, stdout);
                }
              }
            }""")
        traced = self.run_preloaded(program)
        self.assertEqual((traced.stdout, traced.stderr), (self.execute(program).stdout, ""))

    def test_process_without_cuda_leaves_no_files(self):
        linked = self.compile("int main(int count, char**) { return count > 1 ? cudaFree(nullptr) : 0; }")
        before = set(self.folder.iterdir())
        for env in ({}, {"CULPRIT_OUTPUT": None}):
            result = self.run_preloaded("bash", "-c", f"{linked} | cat; (exit 0)", env=env)
            self.assertEqual((set(self.folder.iterdir()), result.stderr), (before, ""))

    def test_program_built_with_address_sanitizer(self):
        text = "int main() { void* data; cudaMalloc(&data, 64); cudaFree(data); LAUNCH(kEmpty, nullptr); }"
        program = self.compile(text, flags=["-fsanitize=address"])
        for name, env in (("real", REAL | {"ASAN_OPTIONS": "detect_leaks=0"}), ("standin", {})):
            with self.subTest(name):
                self.assertEqual(self.run_preloaded(program, env=env | {"CULPRIT_OUTPUT": name}).stderr, "")
                self.assertEqual(self.records(self.folder / name)[0]["calls"][0]["api"], "cudaMalloc")

    def test_address_sanitizer_keeps_the_programs_own_options(self):
        text = """
            extern "C" const char* __asan_default_options() { return "exitcode=42:detect_leaks=0"; }
            int main(int count, char**) {
              OK(cudaFree(nullptr));
              return ((volatile char*)malloc(1))[count];
            }"""
        program = self.compile(text, flags=["-fsanitize=address"])
        for name, options, status in (("own", None, 42), ("variable", "exitcode=43", 43), ("other", "color=never", 42)):
            with self.subTest(name):
                env = {"ASAN_OPTIONS": options}
                self.trace = self.folder / name
                self.execute(program, env=env, status=status)
                self.run_traced(program, env=env, status=status)
                self.assertEqual(self.records()[0]["calls"][0]["api"], "cudaFree")
                self.run_preloaded("sh", "-c", f"{program}; exit $?", env=env, status=status)

    def test_dlsym_still_answers_for_its_caller(self):
        layer = """
            extern "C" int NAME() {
              int (*next)() = (int (*)())dlsym(RTLD_NEXT, "NAME");
              return DIGIT + (next ? 10 * next() : 0);
            }"""
        shared = ["-shared", "-fPIC"]
        for digit in (1, 2):
            text = "".join(layer.replace("NAME", name) for name in ("layers", "cuptiLayers"))
            self.compile(text, f"liblayer{digit}.so", [], [*shared, f"-DDIGIT={digit}"])
        plugin = """
            extern "C" int hidden() { return 7; }
            extern "C" int cuptiHidden() { return 8; }
            extern "C" int find(const char* name) { return ((int (*)())dlsym(RTLD_DEFAULT, name))(); }"""
        self.compile(plugin, "plugin.so", [], shared)
        program = self.compile(
            """
            extern "C" int layers(), cuptiLayers();
            int main() {
              OK(cudaFree(nullptr));
              auto find = (int (*)(const char*))dlsym(dlopen("plugin.so", RTLD_NOW), "find");
              printf("%d %d %d %d\\n", layers(), cuptiLayers(), find("hidden"), find("cuptiHidden"));
              for (const char* name : {"hidden", "cuptiHidden"}) REQUIRE(!dlsym(RTLD_DEFAULT, name) && strstr(dlerror(), name));
            }""",
            link=[*SHARED, "-L.", "-Wl,--no-as-needed", "-llayer1", "-llayer2", "-Wl,-rpath,$ORIGIN"],
            flags=["-include", "initializer_list"],
        )
        self.assertEqual(self.run_preloaded(program).stdout, "21 21 7 8\n")

    def test_immediate_exit_never_allocates(self):
        # The first child finds how many streams fill the first chunk of definitions. The others stop just short of it.
        program = self.compile("""
            #include <glob.h>
            #include <sys/mman.h>
            #include <sys/wait.h>
            extern "C" void* __libc_malloc(size_t);
            bool exiting = false;
            extern "C" void* malloc(size_t bytes) { return exiting ? (raise(SIGKILL), nullptr) : __libc_malloc(bytes); }
            int main() {
              int& filling = *(int*)mmap(nullptr, 4, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
              for (int fewer = 0; fewer < 8; ++fewer) {
                if (fork() == 0) {
                  glob_t found;
                  for (int made = 0; fewer == 0 ? glob("trace/*/0.1", 0, nullptr, &found) : made < filling - fewer; ++made) {
                    cudaStream_t stream;
                    OK(cudaStreamCreate(&stream) || cudaStreamDestroy(stream));
                    if (fewer == 0) REQUIRE(++filling < 100000);
                  }
                  signal(SIGUSR1, [](int) { exiting = true, _exit(7); });
                  raise(SIGUSR1);
                }
                int status;
                wait(&status);
                REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 7);
              }
            }""")
        self.run_preloaded(program)
        self.assertEqual([process["exit_status"] for process in self.report()["processes"]], [7] * 8)

    def test_small_stacks(self):
        program = self.compile((paths.SOURCE / "tests/process/small_stack.cc").read_text())

        def used(run, place):
            lines = run(program, place, 128, env={"LD_BIND_NOW": "1"}).stdout.splitlines()
            return {name: int(size) for name, size in map(str.split, lines)}

        for place in ("thread", "fiber", "signal"):
            with self.subTest(place):
                self.trace = self.folder / place
                self.run_preloaded(program, place, 16)
                launches = [call for call in self.records()[0]["calls"] if call["api"] == "cudaLaunchKernel"]
                self.assertEqual(len(launches), 2)
                alone, traced = used(self.execute, place), used(self.run_preloaded, place)
                self.assertLess(traced["first"] - alone["first"], 4096)
                self.assertLess(traced["later"] - alone["later"], 2048)

    def test_trace_is_private_and_holds_no_environment_or_buffers(self):
        program = self.compile("""
            int main() {
              void* data;
              char* secret = getenv("TOKEN");
              OK(cudaMalloc(&data, 64) || cudaMemcpy(data, secret, strlen(secret), cudaMemcpyHostToDevice));
              OK(LAUNCH(kStore, nullptr, &secret));
            }""")
        self.run_preloaded(program, env={"TOKEN": "open-sesame"}, umask=0)
        self.assertEqual(len(self.records()), 1)
        for path in [self.trace, *self.trace.rglob("*")]:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)
            self.assertFalse(path.is_file() and b"open-ses" in path.read_bytes(), path)

    def test_unwritable_output_is_said_once_and_harms_nothing(self):
        program = self.compile("int main() { for (int i = 0; i < 3; ++i) OK(LAUNCH(kEmpty, nullptr)); }")
        output = self.write("file", "") / "trace"
        (line,) = self.run_preloaded(program, env={"CULPRIT_OUTPUT": output}).stderr.splitlines()
        self.assertIn(str(output), line)

    def test_second_run_takes_a_sibling_name(self):
        program = self.compile("int main() { OK(cudaFree(nullptr)); }")
        self.run_preloaded(program)
        self.assertIn(f"{self.trace}-2", self.run_preloaded(program).stderr)
        self.assertEqual((len(self.records()), len(self.records(f"{self.trace}-2"))), (1, 1))
