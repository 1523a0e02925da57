"""With --gpu-dump nothing is injected into the driver, and an exiting process gives it time to abort."""

from support.case import Case


class GpuDumpTest(Case):
    def test_the_driver_can_end_the_process_before_any_exit_handler_runs(self):
        program = self.compile("""
            int main() {
              REQUIRE(getenv("CUDA_INJECTION64_PATH") == nullptr);
              OK(cudaFree(nullptr));
              atexit([] { _exit(0); });  // as the driver's own handler would stop it watching
              pthread_t watcher;
              pthread_create(&watcher, nullptr, [](void*) -> void* { usleep(200'000); _exit(9); }, nullptr);
            }""")
        self.run_traced(program, flags=["--gpu-dump"], status=9)
