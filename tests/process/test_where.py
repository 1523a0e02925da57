"""Where a finding is said to be, and which time it was: libraries, packages, tests, threads and ranks."""

import sys

from support import paths
from support.background import BackgroundCase

LIBRARY = """
    import ctypes
    from cuda.stand_in import *

    def step():
        launch(FAULT)  # inside
        runtime.cudaDeviceSynchronize()

    def leak():
        runtime.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))  # one
        runtime.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))  # other
"""


class WhereTest(BackgroundCase):
    def setUp(self):
        super().setUp()
        self.install("site-packages/cuda/stand_in.py", (paths.SOURCE / "tests/support/cuda.py").read_text())
        self.library = self.install("site-packages/trainer/models/net.py", LIBRARY)

    def install(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.write(name, text)

    def first(self, *arguments, flags=(), status=0):
        env = {"PYTHONPATH": self.folder / "site-packages"}
        self.run_traced(sys.executable, *arguments, flags=flags, env=env, status=status)
        return self.report()["findings"][0]

    def assert_inside(self, site):
        self.assertEqual((site["file"], site["line"]), (str(self.library), self.line_of(self.library, "# inside")))

    def test_the_librarys_line_stands_under_the_users(self):
        finding = self.first(self.write("train.py", "from trainer.models import net\nnet.step()\n"))
        self.assertEqual((finding["site"]["file"], finding["site"]["line"]), (str(self.folder / "train.py"), 2))
        self.assert_inside(finding["library_site"])
        self.assertIn("in step, from trainer/.../net.py:", finding["evidence"][0])

    def test_a_package_that_is_run_with_m_is_the_users(self):
        self.install("site-packages/trainer/__main__.py", "from trainer.models import net\nnet.step()\n")
        finding = self.first("-X", "utf8", "-m", "trainer")
        self.assert_inside(finding["site"])
        self.assertTrue(finding["site"]["own"])

    def test_a_console_script_is_not_and_the_own_that_helps_is_named(self):
        script = self.install("env/bin/train", "import sys\nfrom trainer.models.net import step\nsys.exit(step())\n")
        self.assertIn("add --own trainer", " ".join(self.first(script)["evidence"]))
        self.assert_inside(self.report(self.trace, "--own", "trainer")["findings"][0]["site"])

    def test_a_compilers_file_is_not_the_users_wherever_its_cache_lies(self):
        generated = self.install(f"cache/ab/cab{'x' * 49}.py", LIBRARY)
        script = self.write("serve.py", f"import runpy\nrunpy.run_path({str(generated)!r})['step']()\n")
        finding = self.first(script)
        self.assertEqual((finding["site"]["file"], finding["library_site"]["file"]), (str(script), str(generated)))

    def test_the_test_has_its_parameter(self):
        text = """
            import os
            from cuda.stand_in import *
            for size in (1, 2, 3, 4):
                os.environ["PYTEST_CURRENT_TEST"] = f"test_net.py::test_step[{size}] (call)"
                launch(FAULT if size == 2 else EMPTY)
                runtime.cudaDeviceSynchronize()
            """
        finding = self.first(self.write("pytest_stand_in.py", text))
        self.assertEqual(finding["tests"], ["test_net.py::test_step[2]"])
        self.assertIn("2 other tests", " ".join(finding["evidence"]))

    def test_which_time_it_was_and_on_which_thread(self):
        program = self.compile("""
            void* Work(void*) {
              pthread_setname_np(pthread_self(), "loader");
              for (long i = 0; i < 9; ++i) {
                const Kernel* kernel = new Kernel{"_Z4stepl", 0, i == 6 ? cudaErrorIllegalAddress : cudaSuccess, 1};
                long index = 1000 + i;
                LAUNCH(*kernel, nullptr, &index);
              }
              cudaDeviceSynchronize();
              return nullptr;
            }
            int main() {
              pthread_t thread;
              OK(pthread_create(&thread, nullptr, Work, nullptr) || pthread_join(thread, nullptr));
            }""")
        self.run_traced(program)
        finding = self.report()["findings"][0]
        self.assertEqual(finding["thread_name"], "loader")
        self.assertRegex(" ".join(finding["evidence"]), "7th .*1006")

    def test_the_summary_has_the_users_command_and_status_and_not_a_workers(self):
        worker = self.compile("int main() { OK(LAUNCH(kEmpty, nullptr) || cudaDeviceSynchronize()); }", "worker")
        self.run_traced("sh", "-c", f"{worker}; exit 5", status=5)
        self.assertRegex(self.culprit("report", self.trace).stdout, r"(?s)sh -c .*exit status 5")

    def test_a_running_process_is_not_said_to_have_ended(self):
        launcher = self.start(self.python("launch(EMPTY)\nprint()\nsys.stdin.read()"))
        self.read_line(launcher.stdout)
        text = self.culprit("report", self.trace).stdout
        self.assertIn("still running", text)
        self.assertNotRegex(text, "ended|killed|exit")
        self.finish(launcher, 0)
