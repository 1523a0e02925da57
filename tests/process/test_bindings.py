"""A wrapper leads each library to the runtime that it was linked with, however many of both a process holds."""

from support import paths
from support.case import Case

LIBRARIES = 7  # more than have a place in a wrapper's cache line
HOST = """
    int Ask(void* plugin) { return ((int (*)())dlsym(plugin, "Work"))(); }
    void* Open(const char* path) { void* plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL); REQUIRE(plugin); return plugin; }"""
PLUGIN = """
    extern "C" int Work() {
      int first = -1, second = -2;
      OK(cudaGetDevice(&first));
      OK(cudaGetDevice(&second));
      REQUIRE(first == second);
      return first;
    }"""


class BindingsTest(Case):
    def plugins(self):
        """Each has a runtime of its own, whose device is its number."""
        script = self.write("runtime.map", f"libcudart.so.{paths.CUDA_MAJOR} {{ global: cudaGetDevice; local: *; }};")
        built = []
        for number in range(LIBRARIES):
            text = f'extern "C" cudaError_t cudaGetDevice(int* device) {{ *device = {number}; return cudaSuccess; }}'
            flags = ["-shared", "-fPIC"]
            runtime = self.compile(text, f"runtime{number}.so", [], [*flags, f"-Wl,--version-script={script}"])
            built.append(self.compile(PLUGIN, f"plugin{number}.so", [runtime], flags))
        return built

    def answers(self, main, env=None):
        result = self.run_preloaded(self.compile(HOST + main, "host", link=[]), *self.plugins(), env=env)
        return [int(word) for word in result.stdout.split()]

    def test_libraries_side_by_side(self):
        answers = self.answers("""
            int main(int count, char** words) {
              for (int round = 0; round < 100; ++round)  // until the getter is hot, and beyond
                for (int i = 1; i < count; ++i) printf("%d\\n", Ask(Open(words[i])));
            }""")
        self.assertEqual(answers, list(range(LIBRARIES)) * 100)

    def test_a_library_at_the_address_of_an_unloaded_one(self):
        self.check_unloading({})

    def test_likewise_where_no_trace_can_be_written(self):
        self.check_unloading({"CULPRIT_OUTPUT": self.write("file", "") / "trace"})

    def check_unloading(self, env):
        main = """
            int main(int count, char** words) {
              for (int i = 1; i < count; ++i) {  // the runtimes stay, so that only the plugins come and go
                char runtime[32];
                snprintf(runtime, sizeof runtime, "./runtime%d.so", i - 1);
                Open(runtime);
              }
              void* last = nullptr;
              int reused = 0;
              for (int i = 1; i < count; ++i) {
                void* plugin = Open(words[i]);
                reused += dlsym(plugin, "Work") == last;
                last = dlsym(plugin, "Work");
                printf("%d\\n", Ask(plugin));
                dlclose(plugin);
              }
              REQUIRE(reused > 0);
            }"""
        self.assertEqual(self.answers(main, env), list(range(LIBRARIES)))
