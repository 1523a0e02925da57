"""The program runs on unharmed when the machine, or the program itself, takes away what the shim needs."""

from support import paths
from support.case import SHARED, STATIC, Case

# Runs TROUBLE and then RELIEF, among calls that fill several chunks.
TROUBLED = """
    #include <sys/resource.h>
    void Work() { for (int i = 0; i < 10000; ++i) OK(LAUNCH(kEmpty, nullptr)); }
    int main() {
      OK(cudaFree(nullptr));
      TROUBLE;
      Work();
      RELIEF;
      usleep(150'000);
      Work();
      OK(cudaDeviceSynchronize());
      puts("finished");
    }"""


class UnderFireTest(Case):
    def troubled(self, trouble, relief=""):
        return self.compile(TROUBLED.replace("TROUBLE", trouble).replace("RELIEF", relief))

    def launches(self):
        (process,) = self.records(counts=True)
        self.assertEqual(process["damage"], [])
        return sum(thread.get("cudaLaunchKernel", 0) for thread in process["counts"])

    def check_losses_are_reported(self, report):
        self.assertGreater(report["processes"][0]["lost_records"], 0)
        self.assertFalse(report["complete"])
        self.assertEqual([finding for finding in report["findings"] if finding["severity"] != "note"], [])

    def on_small_disks(self, script):
        """Runs a script in a mount namespace of its own, where ./disk holds 96 KiB and /dev/shm next to nothing."""
        (self.folder / "disk").mkdir(exist_ok=True)
        mounts = "mount -t tmpfs -o size=96k none disk && mount -t tmpfs -o size=4k none /dev/shm"
        namespace = ("unshare", "--map-root-user", "--mount", "sh", "-ec")
        if (probe := self.execute(*namespace, mounts, status=None)).returncode != 0:
            self.skipTest(f"cannot make a mount namespace: {probe.stderr}")
        return self.execute(*namespace, f'{mounts}; {script}; test -z "$(ls -A /dev/shm)"')

    def test_disk_full(self):
        program = self.troubled("")
        for write in (0, 1):
            with self.subTest(write=write):
                variables = f"CULPRIT_WRITE={write} CULPRIT_OUTPUT=disk/trace LD_PRELOAD={paths.SHIM}"
                result = self.on_small_disks(f"{variables} {program}; cp -r disk/trace {write}")
                self.assertEqual(result.stdout, "finished\n")
                self.check_losses_are_reported(self.report(self.folder / str(write)))

    def test_disk_full_under_the_launcher(self):
        fill = 'OK(system("cat /dev/zero >disk/filler 2>/dev/null; true"))'
        result = self.on_small_disks(f"{paths.CULPRIT} run -o disk/trace -- {self.troubled(fill)}; cp -r disk/trace .")
        self.assertEqual(result.stdout, "finished\n")
        self.check_losses_are_reported(self.report())

    def test_disk_full_from_the_start(self):
        variables = f"CULPRIT_OUTPUT=disk/trace LD_PRELOAD={paths.SHIM}"
        result = self.on_small_disks(f"cat /dev/zero >disk/filler 2>&- || true; {variables} {self.troubled('')}")
        self.assertEqual((result.stdout, len(result.stderr.splitlines())), ("finished\n", 1))

    def test_tiny_shared_memory_costs_nothing(self):
        self.on_small_disks(f"{paths.CULPRIT} run -o trace -- {self.troubled('')}")
        self.assertEqual(self.launches(), 20000)
        self.assertTrue(self.report()["complete"])

    def test_file_size_limit_raises_no_signal(self):
        program = self.troubled("const rlimit limit = {40000, 40000}; setrlimit(RLIMIT_FSIZE, &limit)")
        self.assertEqual(self.run_preloaded(program).stdout, "finished\n")
        self.check_losses_are_reported(self.report())

    def test_folder_removed(self):
        program = self.troubled('OK(system("until rm -rf trace; do true; done"))')
        self.assertEqual(self.run_preloaded(program).stdout, "finished\n")
        self.assertEqual(self.run_traced(program, flags=["--fail-on", "error"], status=86).stdout, "finished\n")

    def test_no_descriptors_left(self):
        exhaust = 'const rlimit limit = {64, 64}; setrlimit(RLIMIT_NOFILE, &limit); while (open("/", O_RDONLY) >= 0)'
        self.assertEqual(self.run_preloaded(self.troubled(exhaust, "close(63)")).stdout, "finished\n")
        self.assertTrue(10000 <= self.launches() < 20000)
        self.check_losses_are_reported(self.report())

    def test_program_closes_every_descriptor_and_reuses_the_numbers(self):
        reuse = """
            for (int fd = 3; fd < 1024; ++fd) close(fd);
            const int own = open("own", O_WRONLY | O_CREAT | O_TRUNC, 0600);
            for (int fd = 4; fd < 900; ++fd) dup2(own, fd)"""
        program = self.troubled(reuse, "for (int fd = 3; fd < 900; ++fd) REQUIRE(fcntl(fd, F_GETFD) == 0)")
        for write in (0, 1):
            with self.subTest(write=write):
                self.trace = self.folder / str(write)
                self.run_preloaded(program, env={"CULPRIT_WRITE": write})
                self.assertEqual((self.launches(), (self.folder / "own").read_bytes()), (20000, b""))

    def test_program_changes_folder_and_clears_its_environment(self):
        self.run_preloaded(self.troubled('OK(chdir("/") || clearenv())'), env={"CULPRIT_OUTPUT": "trace"})
        self.assertEqual(self.launches(), 20000)
        self.assertTrue(self.report()["complete"])

    def test_environment_cleared_before_cuda_starts(self):
        text = """
            int main() {
              void* data;
              OK(clearenv() || cudaMalloc(&data, 64) || LAUNCH(kEmpty, nullptr) || cudaFree(data));
            }"""
        for name, link, status in (("shared", SHARED, "CUPTI_STATE_LATE"), ("static", STATIC, None)):
            with self.subTest(name):
                self.trace = self.folder / f"{name}.trace"
                result = self.run_traced(self.compile(text, name, link), flags=["--fail-on", "error"], status=None)
                if status is None:
                    self.assertEqual(result.returncode, 86)
                else:
                    (process,) = self.records()
                    self.assertEqual((process["sources"]["cupti"], len(process["markers"])), (status, 1))

    def test_threads_do_not_use_up_the_programs_descriptors(self):
        program = self.compile("""
            #include <sys/resource.h>
            pthread_barrier_t barrier;
            void* Work(void*) { OK(LAUNCH(kEmpty, nullptr)); pthread_barrier_wait(&barrier); pause(); return nullptr; }
            int main() {
              const rlimit limit = {256, 256};
              setrlimit(RLIMIT_NOFILE, &limit);
              pthread_barrier_init(&barrier, nullptr, 2);
              for (pthread_t i = 0, thread; i < 300; ++i) {
                OK(pthread_create(&thread, nullptr, Work, nullptr));
                pthread_barrier_wait(&barrier);
              }
              for (int i = 0; i < 200; ++i) REQUIRE(open("/", O_RDONLY) >= 0);
            }""")
        self.run_preloaded(program, env={"CULPRIT_WRITE": 1})
        self.assertEqual(self.launches(), 300)

    def test_stopped_collector_never_stalls_the_program(self):
        program = self.troubled("kill(getppid(), SIGSTOP)", "Work(); Work(); kill(getppid(), SIGCONT)")
        self.assertEqual(self.run_traced(program).stdout, "finished\n")
        self.assertEqual(self.launches(), 40000)
