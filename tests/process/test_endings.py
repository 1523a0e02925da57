"""However a process ends, its trace holds every call up to the last; and its children are followed."""

import os
import signal

from support import paths
from support.case import REAL, Case

ENDINGS = """
    #include <sys/resource.h>
    const char* how;
    void End(void*) {
      usleep(200'000);  // until the main thread is waiting
      if (!strcmp(how, "segfault")) *(volatile int*)nullptr = 0;
      if (!strcmp(how, "abort")) abort();
      if (!strcmp(how, "_exit")) _exit(7);
      if (!strcmp(how, "exit")) exit(7);
      kill(strcmp(how, "group") ? getpid() : 0, SIGKILL);
    }
    int main(int, char** words) {
      how = words[1];
      const rlimit no_core_file = {0, 0};
      setrlimit(RLIMIT_CORE, &no_core_file);
      for (int i = 0; i < 5000; ++i) OK(LAUNCH(kEmpty, nullptr));
      OK(cudaLaunchHostFunc(nullptr, End, nullptr));
      cudaDeviceSynchronize();
    }"""
STATUSES = {"segfault": -signal.SIGSEGV, "abort": -signal.SIGABRT, "_exit": 7, "exit": 7, "kill": -signal.SIGKILL}


def names(process):
    return [call["api"] for call in process["calls"] if call["api"].startswith("cuda")]


class EndingsTest(Case):
    def check_whole(self, trace, ended):
        (process,) = self.records(trace)
        self.assertEqual(names(process), ["cudaLaunchKernel"] * 5000 + ["cudaLaunchHostFunc", "cudaDeviceSynchronize"])
        self.assertEqual([call["api"] for call in process["calls"] if not call["returned"]], ["cudaDeviceSynchronize"])
        self.assertEqual((process["ended"], process["damage"]), (ended, []))

    def test_sudden_ends(self):
        program = self.compile(ENDINGS)
        for how, status in STATUSES.items():
            for write in (0, 1):
                with self.subTest(how=how, write=write):
                    trace = self.folder / f"{how}{write}"
                    self.run_preloaded(
                        program, how, status=status, env={"CULPRIT_OUTPUT": trace, "CULPRIT_WRITE": write}
                    )
                    self.check_whole(trace, {"status": 7} if status == 7 else None)

    def test_whole_group_killed_with_the_collector(self):
        self.run_traced(self.compile(ENDINGS), "group", status=-signal.SIGKILL, start_new_session=True)
        self.check_whole(self.trace, None)
        self.assertIn("cudaDeviceSynchronize", self.culprit("log", self.trace).stdout)
        self.assertGreater(self.report()["processes"][0]["calls"], 5000)

    def test_launcher_and_bare_preload_give_the_same_trace(self):
        program = self.compile("""
            int main() {
              void* data;
              cudaStream_t stream;
              OK(cudaMalloc(&data, 64) || cudaStreamCreate(&stream));
              for (int i = 0; i < 3000; ++i) OK(LAUNCH(kEmpty, stream));
              cudaSetDevice(9);
            }""")
        self.run_traced(program)
        self.run_preloaded(program, env={"CULPRIT_OUTPUT": "bare"})
        kept = ("api", "result", "bytes", "kernel", "shape", "ticket", "modules", "marking")
        launched, bare = (
            [[call.get(key) for key in kept] for call in self.records(trace)[0]["calls"]]
            for trace in (self.trace, self.folder / "bare")
        )
        self.assertGreater(len(bare), 3000)
        self.assertTrue(launched == bare)
        launched, bare = (
            [(finding["kind"], finding["site"], finding["count"]) for finding in self.report(trace)["findings"]]
            for trace in (self.trace, self.folder / "bare")
        )
        self.assertEqual((launched, len(bare)), (bare, 3))


class ChildrenTest(Case):
    def test_forked_child_starts_afresh(self):
        program = self.compile("""
            #include <sys/wait.h>
            int main() {
              int device, status;
              OK(LAUNCH(kEmpty, nullptr));
              if (fork() == 0) return LAUNCH(kEmpty, nullptr) + cudaGetDevice(&device);
              wait(&status);
              if (fork() == 0) exit(0);
              wait(&status);
              OK(cudaDeviceSynchronize());
            }""")
        self.run_preloaded(program)
        parent, child = sorted(self.records(), key=lambda process: process["monotonic_ns"])
        self.assertEqual((names(parent), parent["ended"]), (["cudaLaunchKernel", "cudaDeviceSynchronize"], {}))
        self.assertEqual((names(child), child["ended"]), (["cudaLaunchKernel", "cudaGetDevice"], {"status": 6}))
        self.assertEqual(child["parent_pid"], parent["pid"])
        self.assertIn(parent["pid"], [process["parent_pid"] for process in self.report()["processes"]])

    def test_vfork_child_does_not_end_its_parent(self):
        program = self.compile("""
            int main() {
              OK(cudaFree(nullptr));
              if (vfork() == 0) _exit(9);
              OK(cudaDeviceSynchronize());
              raise(SIGKILL);
            }""")
        self.run_preloaded(program, status=-signal.SIGKILL)
        (process,) = self.records()
        self.assertEqual((names(process), process["ended"]), (["cudaFree", "cudaDeviceSynchronize"], None))

    def test_exec_chain(self):
        program = self.compile("""
            int main(int count, char** words) {
              OK(LAUNCH(kEmpty, nullptr));
              words[count - 1] = nullptr;
              if (count > 1) execv(words[0], words);
            }""")
        self.run_preloaded(program, "a", "b", "c")
        processes = self.records()
        self.assertEqual([len(process["command"]) for process in processes], [4, 3, 2, 1])
        self.assertEqual([names(process) for process in processes], [["cudaLaunchKernel"]] * 4)
        self.assertEqual(len({process["pid"] for process in processes}), 1)

    def test_shell_script_shares_one_trace_wherever_it_goes(self):
        program = self.compile("int main() { cudaFree(nullptr); }")
        script = self.write("job.sh", f"{program} 1; mkdir -p deep; cd deep; {program} 2 & env {program} 3; wait")
        for shell, env in (("bash", {}), ("sh", {}), ("bash", REAL)):
            with self.subTest(shell=shell, env=env):
                before = set(self.folder.rglob("culprit-trace"))
                self.run_preloaded(shell, script, env=env | {"CULPRIT_OUTPUT": None})
                (label,) = set(self.folder.rglob("culprit-trace")) - before
                self.assertEqual(label.parent.parent, self.folder)
                self.assertEqual(
                    sorted(process["command"][1] for process in self.records(label.parent)), ["1", "2", "3"]
                )

    def test_relative_preload_still_reaches_the_driver_after_a_change_of_folder(self):
        program = self.compile('int main() { OK(chdir("/")); OK(LAUNCH(kEmpty, nullptr)); }')
        self.run_preloaded(
            program, env={"LD_PRELOAD": os.path.relpath(paths.SHIM, self.folder), "CULPRIT_OUTPUT": "trace"}
        )
        self.assertEqual(self.records()[0]["calls"][-1]["kernel"], "_Z5emptyv")
