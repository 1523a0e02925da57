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
        self.assertEqual(
            visible,
            {"InitializeInjection", "InitializeInjectionNvtx2", "_exit", "_Exit", "dlclose", "__asan_default_options"},
        )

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
