"""The HTML report in headless Chromium. The scenarios are in tests/browser."""

import json
import os

from support import browser, paths
from support.samples import LONG_RUN, CommandCase
from support.text_trace import write_trace

RECORDED = paths.SOURCE / "tests/recorded"


class PageTest(CommandCase):
    def setUp(self):
        super().setUp()
        if browser.MISSING:
            give_up = self.fail if "CI" in os.environ else self.skipTest
            give_up(browser.MISSING)

    def visit(self, scenario, trace, *flags, holds=(), status=0):
        self.culprit("report", trace, "-o", "page.html", "--format", "json=report.json", *flags, status=status)
        environment = {"LD_LIBRARY_PATH": None, "PAGE_HOLDS": json.dumps(holds)}
        self.execute(*browser.command(scenario, "page.html", "report.json"), env=environment)

    def test_a_recorded_crash(self):
        self.visit("crash", RECORDED / "demo", "--fail-on", "error", status=86)

    def test_a_recorded_training_loop(self):
        self.visit("training", RECORDED / "training")

    def test_recorded_gpu_times(self):
        self.visit("gpu_times", RECORDED / "gpu_times")

    def test_a_recorded_hang(self):
        self.visit("any_page", RECORDED / "hang")

    def test_a_recorded_programs_tensors(self):
        self.visit("memory", RECORDED / "prefetch")

    def test_recorded_equal_suspects_in_a_small_window(self):
        self.visit("equals", RECORDED / "fault_beside_other_work")

    def test_a_run_without_cuda(self):
        self.run_traced("true")
        self.visit("any_page", self.trace)

    def test_a_killed_process_is_not_shown_as_clean(self):
        write_trace(self.trace, ["cudaLaunchKernel step", "cudaDeviceSynchronize until=all", "signal 9"])
        self.visit("any_page", self.trace, holds=["No errors or warnings, but a process was not seen to exit"])

    def test_more_threads_and_streams_than_rows(self):
        busy = ["repeat 150", "cudaLaunchKernel step on=s$i thread=1$i", "end", "cudaDeviceSynchronize until=all"]
        fault = ["cudaLaunchKernel bad on=s149", "cudaDeviceSynchronize error=cudaErrorIllegalAddress"]
        write_trace(self.trace, busy + fault)
        self.visit("any_page", self.trace)

    def test_a_summarised_run(self):
        self.run_traced(self.compile(LONG_RUN), "80000")
        self.visit("any_page", self.trace)

    def test_users_text_stays_text(self):
        markup = "</script></pre><img src=x><marquee>&amp;"
        source = f"""
            int main() {{
              static char name[12000] = "{markup}\\x1b[31m\\xff\\u202e";
              memset(name + strlen(name), 'T', 10000);
              Kernel kernel{{name, 1000, cudaErrorIllegalAddress}};
              LAUNCH(kernel, nullptr);  // {markup}
              cudaDeviceSynchronize();
            }}"""
        self.run_traced(self.compile(source, name="<marquee>"), markup + "\x07")
        holds = [f"{markup}\\x1b[31m\\xff\\u202e{'T' * 10000}", f"// {markup}", f"{markup}\\x07", "<marquee>.cc"]
        self.visit("any_page", self.trace, holds=holds)
        self.visit("no_script", self.trace, holds=[markup])
